package tree

import (
	"slices"
	"strconv"

	"hyades/internal/base/lists"
)

// Every relation can be printed as a query. SQL evaluates a SELECT's clauses in a fixed order:
//
//	FROM, WHERE, GROUP BY or windows, QUALIFY, the select list, ORDER BY, DISTINCT, LIMIT
//
// so a stack of operators in that order becomes one SELECT, and whatever is beneath them is
// its FROM item. Few nested queries keep the text short, and within the depth that the engine parses.

// selectBlock is the operators that are printed as one SELECT. Any but from may be absent.
type selectBlock struct {
	from      Relation
	where     []Scalar
	aggregate *Aggregate
	window    *Window
	qualify   Scalar
	// outputs are those of a Project or of aggregate. Without either the select list is *.
	outputs    []Output
	hasOutputs bool
	// shown is how many outputs are in the select list. The others are only keys of sort or distinct.
	shown    int
	sort     *Sort
	distinct *Distinct
	limit    *Limit
	barrier  bool
}

// mergeBlock takes operators from the top of r for as long as they fit in one SELECT.
func mergeBlock(r Relation) *selectBlock {
	b := &selectBlock{}
	switch top := r.(type) {
	case *Barrier:
		b.barrier = true
		b.mergeSelectList(top.Input)
		return b
	case *Project:
		if b.mergeWithHiddenKeys(top) {
			return b
		}
		b = &selectBlock{}
	}
	r = b.mergeOrdering(r)
	b.mergeSelectList(r)
	if b.hasOutputs && slices.ContainsFunc(b.keys(), func(key Scalar) bool { return b.position(key) < 0 }) {
		// The keys compute something from the outputs, so they go in a SELECT of their own.
		return &selectBlock{from: r, sort: b.sort, distinct: b.distinct, limit: b.limit}
	}
	return b
}

// mergeOrdering takes LIMIT, DISTINCT and ORDER BY, and returns what is beneath them.
func (b *selectBlock) mergeOrdering(r Relation) Relation {
	if n, ok := r.(*Limit); ok {
		b.limit, r = n, n.Input
	}
	if n, ok := r.(*Distinct); ok {
		b.distinct, r = n, n.Input
	}
	if n, ok := r.(*Sort); ok {
		b.sort, r = n, n.Input
	}
	// Without ON it makes no difference which comes first.
	if n, ok := r.(*Distinct); ok && b.distinct == nil && n.On == nil {
		b.distinct, r = n, n.Input
	}
	return r
}

// mergeSelectList takes the select list, and the clauses that are evaluated before it.
func (b *selectBlock) mergeSelectList(r Relation) {
	switch n := r.(type) {
	case *Aggregate:
		b.aggregate, b.outputs, b.hasOutputs = n, n.outputs(), true
		r = n.Input
	case *Project:
		b.outputs, b.hasOutputs = n.Outputs, true
		r = b.mergeWindow(n.Input)
	default:
		r = b.mergeWindow(r)
	}
	b.shown = len(b.outputs)
	for {
		n, ok := r.(*Filter)
		if !ok {
			break
		}
		b.where = slices.Insert(b.where, 0, n.Condition)
		r = n.Input
	}
	b.from = r
}

// mergeWindow takes a Window, with one Filter over it, and returns what is beneath.
func (b *selectBlock) mergeWindow(r Relation) Relation {
	var qualify Scalar
	beneath := r
	if n, ok := r.(*Filter); ok {
		qualify, beneath = n.Condition, n.Input
	}
	n, ok := beneath.(*Window)
	if !ok {
		return r
	}
	b.window, b.qualify = n, qualify
	return n.Input
}

// mergeWithHiddenKeys recognizes a Project that only drops the last columns of
// another, once they have served as keys. SQL can sort by what it does not select.
func (b *selectBlock) mergeWithHiddenKeys(top *Project) bool {
	beneath, ok := b.mergeOrdering(top.Input).(*Project)
	if !ok || len(top.Outputs) >= len(beneath.Outputs) || b.distinct != nil && b.distinct.On == nil {
		return false
	}
	b.mergeSelectList(beneath)
	b.shown = len(top.Outputs)
	for i, o := range top.Outputs {
		if c, ok := o.Value.(*Column); !ok || c.Table != "" || c.Name != o.Name || o.Name != b.outputs[i].Name {
			return false
		}
	}
	positions := lists.Map(b.keys(), b.position)
	for i := b.shown; i < len(b.outputs); i++ {
		if !slices.Contains(positions, i) {
			return false
		}
	}
	return !slices.Contains(positions, -1)
}

// keys returns those of DISTINCT ON and ORDER BY.
func (b *selectBlock) keys() (keys []Scalar) {
	if b.distinct != nil {
		keys = slices.Clone(b.distinct.On)
	}
	if b.sort != nil {
		for _, key := range b.sort.Keys {
			keys = append(keys, key.Value)
		}
	}
	return keys
}

// position returns which output a key is, or -1.
func (b *selectBlock) position(key Scalar) int { return outputIndex(b.outputs, key) }

func outputIndex(outputs []Output, n Node) int {
	c, ok := n.(*Column)
	if !ok || c.Table != "" {
		return -1
	}
	return slices.IndexFunc(outputs, func(o Output) bool { return o.Name == c.Name })
}

// inlined returns s with the block's window calls in place of their columns.
func (b *selectBlock) inlined(s Scalar) Scalar {
	if b.window == nil || s == nil {
		return s
	}
	return Rewrite(s, func(n Node) Node {
		if _, isSubquery := n.(Relation); isSubquery {
			return n
		}
		if i := outputIndex(b.window.Calls, n); i >= 0 {
			return b.window.Calls[i].Value
		}
		return nil
	})
}

func (b *selectBlock) print(p *printer) {
	key := func(key Scalar) { b.printKey(p, key) }
	p.write("SELECT ")
	if b.distinct != nil {
		p.write("DISTINCT ")
		if len(b.distinct.On) > 0 {
			p.keys("ON (", b.distinct.On, key)
			p.write(") ")
		}
	}
	b.printSelectList(p)
	if _, none := b.from.(*OneRow); !none {
		p.write(" FROM ")
		p.fromList(b.from)
	}
	if len(b.where) > 0 {
		p.list(" WHERE ", b.where, " AND ", "")
	}
	if b.aggregate != nil {
		p.groupBy(b.aggregate)
	}
	p.clause(" QUALIFY ", b.inlined(b.qualify))
	if b.sort != nil {
		p.orderBy(" ORDER BY ", b.sort.Keys, key)
	}
	if b.limit != nil {
		p.rowCount(" LIMIT ", b.limit.Count)
		p.rowCount(" OFFSET ", b.limit.Offset)
	}
	if b.barrier {
		p.write(" OFFSET 0")
	}
}

func (b *selectBlock) printSelectList(p *printer) {
	outputs, separator := b.outputs[:b.shown], ""
	switch {
	case !b.hasOutputs:
		p.write("*")
		if b.window != nil {
			outputs, separator = b.window.Calls, ", "
		}
	case len(outputs) == 0:
		p.write("true") // the engine needs a column
	}
	for i, o := range outputs {
		p.write(separator)
		value := b.inlined(o.Value)
		if b.aggregate != nil && i < len(b.aggregate.Keys) {
			p.key(value)
		} else {
			p.node(value)
		}
		// Each needless alias costs the engine a microsecond, in every scan of a table.
		if c, isColumn := value.(*Column); !isColumn || c.Name != o.Name {
			p.alias(o.Name)
		}
		separator = ", "
	}
}

// printKey writes a key of DISTINCT ON or ORDER BY, by position if it is in the select list.
func (b *selectBlock) printKey(p *printer, key Scalar) {
	switch i := b.position(key); {
	case i < 0:
		p.key(key)
	case i < b.shown:
		p.write(strconv.Itoa(i + 1))
	default:
		p.key(b.inlined(b.outputs[i].Value))
	}
}

// key writes what rows are sorted or grouped by. The engine would take a bare number for a position, and refuses other literals.
func (p *printer) key(key Scalar) {
	switch key.(type) {
	case *Constant, *Param, *Number:
		if t := key.Type(); t != (Type{}) {
			key = &Cast{Arg: key, To: t}
		}
	}
	p.node(key)
}

func (p *printer) keys(words string, keys []Scalar, print func(Scalar)) {
	for _, key := range keys {
		p.write(words)
		print(key)
		words = ", "
	}
}

func (p *printer) orderBy(words string, keys []SortKey, print func(Scalar)) {
	for _, key := range keys {
		p.write(words)
		print(key.Value)
		p.write(" ", key.String())
		words = ", "
	}
}

// rowCount writes LIMIT or OFFSET, whose constant needs no cast.
func (p *printer) rowCount(words string, count Scalar) {
	if c, ok := count.(*Constant); ok && !c.Null && c.Typ.IsInteger() {
		p.write(words, c.Text)
	} else {
		p.clause(words, count)
	}
}

// groupBy names the keys by their positions in the select list.
func (p *printer) groupBy(n *Aggregate) {
	if n.Sets == nil {
		words := " GROUP BY "
		for i := range n.Keys {
			p.write(words, strconv.Itoa(i+1))
			words = ", "
		}
		return
	}
	words := " GROUP BY GROUPING SETS (("
	for _, set := range n.Sets {
		p.write(words)
		for i, key := range set {
			if i > 0 {
				p.write(", ")
			}
			p.write(strconv.Itoa(key + 1))
		}
		words = "), ("
	}
	p.write("))")
}

func (p *printer) bracketed(query Relation) {
	p.clause("(", query)
	p.write(")")
}

// fromList writes a FROM clause, with commas for the cross joins at its top.
func (p *printer) fromList(r Relation) {
	if n, ok := r.(*Join); ok && n.Kind == CrossJoin {
		p.fromList(n.Left)
		p.write(", ")
		r = n.Right
	}
	p.fromItem(r)
}

func (p *printer) fromItem(r Relation) {
	switch n := r.(type) {
	case *Scan:
		p.placeholder(n.Table.ID.Placeholder())
		p.alias(n.Alias)
	case *Input:
		p.placeholder(n.Name)
		p.alias(n.Alias)
	case *CTEScan:
		p.write(n.Name)
		p.alias(n.Alias)
	case *EngineTable:
		n.printItem(p)
	case *Values:
		open := "(VALUES ("
		for _, row := range n.Rows {
			p.list(open, row, ", ", ")")
			open = ", ("
		}
		p.write(") AS ", n.Alias, "(", fieldNames(n.Fields), ")")
	case *TableFunction:
		p.list(n.Name+"(", n.Args, ", ", ")")
		if n.Ordinality {
			p.write(" WITH ORDINALITY")
		}
		p.alias(n.Alias)
		if len(n.Fields) > 0 {
			p.write("(", fieldNames(n.Fields), ")")
		}
	case *Alias:
		if n.Lateral {
			p.write("LATERAL ")
		}
		p.bracketed(n.Input)
		p.alias(n.Name)
	case *Join:
		p.join(n)
	default:
		p.bracketed(r)
		p.alias(AliasOf(r)) // so that its columns keep their names
	}
}

func (p *printer) join(n *Join) {
	p.fromItem(n.Left)
	p.write(" ", string(n.Kind), " ")
	if _, nested := n.Right.(*Join); nested {
		p.write("(")
		p.fromItem(n.Right)
		p.write(")")
	} else {
		p.fromItem(n.Right)
	}
	p.clause(" ON ", n.On)
}

func (p *printer) placeholder(name string) {
	if p.measuring {
		p.size += placeholderSize
	} else {
		p.out.WriteRelation(name)
	}
}

func (p *printer) alias(name string) {
	if name != "" {
		p.write(" AS ", name)
	}
}

func (n *SetOperation) print(p *printer) {
	// A chain of one operator needs no brackets, and so no depth in the engine's parser.
	if left, ok := n.Left.(*SetOperation); ok && left.Kind == n.Kind {
		p.node(left)
	} else {
		p.bracketed(n.Left)
	}
	n.printRight(p)
}

func (n *SetOperation) printRight(p *printer) {
	p.write(" ", string(n.Kind), " ")
	if n.All {
		p.write("ALL ")
	}
	p.bracketed(n.Right)
}

func (n *With) print(p *printer) {
	n.printCTEs(p)
	if _, nested := n.Input.(*With); nested {
		(&selectBlock{from: n.Input}).print(p)
	} else {
		p.node(n.Input)
	}
}

func (n *With) printCTEs(p *printer) {
	recursive := slices.ContainsFunc(n.CTEs, func(c CTE) bool { return c.Recursive })
	words := "WITH "
	if recursive {
		words = "WITH RECURSIVE "
	}
	for _, c := range n.CTEs {
		p.write(words, c.Name, " AS ")
		if c.Materialized {
			p.write("MATERIALIZED ")
		}
		p.write("(")
		switch {
		case c.Recursive:
			p.recursiveUnion(c.Query)
		case recursive && isUnion(c.Query): // which the engine would run as a recursion
			(&selectBlock{from: c.Query}).print(p)
		default:
			p.node(c.Query)
		}
		p.write(")")
		words = ", "
	}
	p.write(" ")
}

func isUnion(r Relation) bool {
	if n, ok := r.(*With); ok {
		r = n.Input
	}
	n, ok := r.(*SetOperation)
	return ok && n.Kind == Union
}

// recursiveUnion writes exactly two sides, even if the first is itself a union.
func (p *printer) recursiveUnion(r Relation) {
	if n, ok := r.(*With); ok {
		n.printCTEs(p)
		r = n.Input
	}
	union := r.(*SetOperation)
	p.bracketed(union.Left)
	union.printRight(p)
}

func (n *Modify) print(p *printer) { p.node(n.Input) }

func (n *Scan) print(p *printer)          { mergeBlock(n).print(p) }
func (n *Input) print(p *printer)         { mergeBlock(n).print(p) }
func (n *OneRow) print(p *printer)        { p.write("SELECT true") }
func (n *Values) print(p *printer)        { mergeBlock(n).print(p) }
func (n *TableFunction) print(p *printer) { mergeBlock(n).print(p) }
func (n *CTEScan) print(p *printer)       { mergeBlock(n).print(p) }
func (n *Alias) print(p *printer)         { mergeBlock(n).print(p) }
func (n *Join) print(p *printer)          { mergeBlock(n).print(p) }
func (n *Filter) print(p *printer)        { mergeBlock(n).print(p) }
func (n *Project) print(p *printer)       { mergeBlock(n).print(p) }
func (n *Aggregate) print(p *printer)     { mergeBlock(n).print(p) }
func (n *Window) print(p *printer)        { mergeBlock(n).print(p) }
func (n *Sort) print(p *printer)          { mergeBlock(n).print(p) }
func (n *Distinct) print(p *printer)      { mergeBlock(n).print(p) }
func (n *Limit) print(p *printer)         { mergeBlock(n).print(p) }
func (n *Barrier) print(p *printer)       { mergeBlock(n).print(p) }
