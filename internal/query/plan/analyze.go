package plan

import (
	"slices"

	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// Analyze is the fast-path analysis. It finds in a statement's tree the columns that are
// read, and the constants that WHERE compares them with. That is enough to route a look-up
// by key, in a hundredth of the time that an export takes. The query that it returns has
// no operators, so it can be gathered but not split.
func Analyze(st Statement) *Query {
	q := newQuery(st)
	a := &analyzer{reader: &reader{Query: q}, args: st.Args, uses: map[schema.RelationID]*use{}, named: map[string]bool{}}
	a.visit(st.Tree, nil)
	for _, u := range a.uses {
		for i, c := range StoredColumns(u.table) {
			u.read[u.cols[i]] = a.named[c.Name]
		}
	}
	q.uses = a.uses
	return q
}

type analyzer struct {
	*reader
	args []*tree.Constant
	uses map[schema.RelationID]*use
	// named has the name of each column that is read, of whatever relation. A scan's
	// columns can be read only by name, and keep their names until something reads them.
	named map[string]bool
}

// visit notes the scans and the columns beneath a node. If it is
// part of a FROM clause, where has the conditions of the WHERE above that.
func (a *analyzer) visit(n tree.Node, where []tree.Scalar) {
	switch n := n.(type) {
	case nil:
	case *tree.Column:
		a.named[n.Name] = true
	case *tree.Scan:
		a.addScan(n, where)
	case *tree.Filter:
		a.visit(n.Input, append(tree.Conjuncts(n.Condition), where...))
		a.visit(n.Condition, nil)
	case *tree.Join:
		// An unqualified name could be either side's.
		where = slices.DeleteFunc(slices.Clone(where), hasUnqualifiedColumn)
		a.visit(n.Left, where)
		if n.Kind == tree.SemiJoin || n.Kind == tree.AntiJoin {
			where = nil // which cannot see the right side
		}
		a.visit(n.Right, where)
		a.visit(n.On, nil)
	default:
		if scan := scanPassedOn(n); scan != nil {
			a.addScan(scan, where)
			for _, c := range tree.Columns(n) {
				a.visit(c, nil)
			}
			return
		}
		for _, child := range tree.Children(n) {
			a.visit(child, nil)
		}
	}
}

// scanPassedOn recognizes a FROM item that only adds computed columns to a scan, and keeps
// its alias, as rewrite.ExactCorrelations makes. A condition on the item is one on the scan.
func scanPassedOn(n tree.Node) *tree.Scan {
	item, ok := n.(*tree.Alias)
	if !ok {
		return nil
	}
	project, ok := item.Input.(*tree.Project)
	if !ok {
		return nil
	}
	scan, ok := project.Input.(*tree.Scan)
	if !ok || scan.Alias != item.Name {
		return nil
	}
	stored := scan.Columns()
	for _, o := range project.Outputs {
		i := slices.IndexFunc(stored, func(c *tree.Column) bool { return c.Name == o.Name })
		if tree.HasSubquery(o.Value) || i >= 0 && !tree.Equal(o.Value, stored[i]) {
			return nil
		}
	}
	return scan
}

func hasUnqualifiedColumn(s tree.Scalar) bool {
	operand, _ := asComparison(s)
	return slices.ContainsFunc(tree.Columns(operand), func(c *tree.Column) bool { return c.Table == "" })
}

func (a *analyzer) addScan(n *tree.Scan, where []tree.Scalar) {
	u := a.uses[n.Table.ID]
	if u == nil {
		// Columns are numbered by the statement's definition of the table, which is the one that callers ask about.
		i := slices.IndexFunc(a.tables, func(t *schema.Table) bool { return t.ID == n.Table.ID })
		if i < 0 {
			return // an index stands in for it
		}
		u = &use{scan: a.newScan(a.tables[i]), read: map[column]bool{}}
		a.uses[n.Table.ID] = u
	}
	var conds []expr
	for _, condition := range where {
		if cond, ok := a.keyFilter(condition, n.Alias, u); ok {
			conds = append(conds, cond)
		}
	}
	u.filters = append(u.filters, conds)
}

// asComparison takes x = y and x IN (...) apart, with any column of the former as the operand. Otherwise both results are nil.
func asComparison(s tree.Scalar) (operand tree.Scalar, values []tree.Scalar) {
	switch n := s.(type) {
	case *tree.In:
		return n.Arg, n.List
	case *tree.Compare:
		switch {
		case n.Op != tree.Eq:
		case tree.HasColumns(n.Left):
			return n.Left, []tree.Scalar{n.Right}
		default:
			return n.Right, []tree.Scalar{n.Left}
		}
	}
	return nil, nil
}

// keyFilter recognizes a column of a scan that is equal to one of some constants, of
// types that compare exactly. That is not true of NULL, so it holds of the table's own
// rows whatever outer joins lie between.
func (a *analyzer) keyFilter(condition tree.Scalar, alias string, u *use) (cond expr, ok bool) {
	operand, values := asComparison(condition)
	left := a.operand(operand, alias, u)
	c, isColumn := a.types.uncast(left).asColumn()
	if !isColumn {
		return nil, false
	}
	var list expr
	for i, value := range values {
		right := a.operand(value, alias, u)
		if right == nil || !right.constant() || !comparesExactly(a.types[c], value.Type().String()) {
			return nil, false
		}
		if i > 0 {
			list = append(list, token{kind: symbolToken, text: ","})
		}
		list = append(list, right...)
	}
	if len(values) == 1 {
		return slices.Concat(left, expr{{kind: symbolToken, text: "="}}, list), true
	}
	return append(left, token{kind: wordToken, text: "IN", spaced: true}, token{kind: groupToken, text: "(", kids: list, spaced: true}), true
}

func comparesExactly(a, b string) bool {
	_, exactA := exactScale(a)
	_, exactB := exactScale(b)
	return a == b || exactA && exactB
}

// operand returns the tokens of a constant or of a scan's column, under any casts. It is nil for anything else.
func (a *analyzer) operand(s tree.Scalar, alias string, u *use) expr {
	switch n := s.(type) {
	case *tree.Column:
		if n.Table != alias && n.Table != "" {
			return nil
		}
		if i := slices.IndexFunc(StoredColumns(u.table), func(c StoredColumn) bool { return c.Name == n.Name }); i >= 0 {
			return u.cols[i].sql()
		}
	case *tree.Constant:
		if !n.Null {
			return literal(n)
		}
	case *tree.Number:
		return literal(tree.Int(n.Value, n.Type()))
	case *tree.Param:
		return literal(a.args[n.Index])
	case *tree.Cast:
		if arg := a.operand(n.Arg, alias, u); arg != nil {
			return cast(arg, n.To)
		}
	}
	return nil
}

// literal returns a constant that is not NULL as the tokens that the reader would make of it.
func literal(c *tree.Constant) expr {
	if c.Typ.IsInteger() {
		return cast(word(c.Text).sql(), c.Typ)
	}
	quoted := expr{{kind: quotedToken, text: quote.String(c.Text)}}
	if c.Typ == tree.Varchar {
		return quoted
	}
	return cast(quoted, c.Typ)
}

func cast(operand expr, to tree.Type) expr {
	as := expr{{kind: wordToken, text: "AS", spaced: true}, {kind: wordToken, text: to.String(), spaced: true}}
	return expr{{kind: callToken, text: "CAST", kids: slices.Concat(operand, as), call: &call{name: "CAST"}}}
}
