package bind

import (
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/rewrite"
)

// level is the state of one query while it is bound.
type level struct {
	parent *level
	depth  int
	// sealed hides the enclosing levels, from a view's query or a default.
	sealed bool
	// inFrom is set while a subquery in FROM is bound.
	inFrom bool
	// outermost is set on the statement's own query.
	outermost bool
	aliases   int
	// visible are the FROM items that a name may refer to now; declared are all so far.
	visible, declared []*source
	ctes              map[string]*cte
	clause            clause
	references        int // to this level's columns, from here or from subqueries

	// query is set if it is a plain SELECT.
	query    *pg.SelectStmt
	input    inputOrder
	orderUse orderUse
	// origins leaves out the columns for which an outer join may supply NULLs.
	origins origins

	// joined counts the tables in FROM. The engine merges a subquery there with this query, so its tables count too.
	joined int
	// subqueries weighs those in this query's expressions.
	subqueries int
	// guards counts the CASEs, COALESCEs and ORs around the expression being bound, which may keep it from some rows.
	guards int

	grouping
	windows map[string]*pg.WindowDef
	// windowCalls and setCalls count the window and set-returning functions bound.
	windowCalls, setCalls int
	// setLists has the list that each of the latter unnests.
	setLists []expr
}

// clause is the part of a statement being bound, as messages name it.
type clause string

const (
	selectList  clause = "SELECT" // also ORDER BY and DISTINCT ON
	having      clause = "HAVING"
	groupBy     clause = "GROUP BY"
	inWindow    clause = "window definitions"
	inAggregate clause = "aggregate function calls"
	inFunction  clause = "functions in FROM"
	inJoin      clause = "JOIN conditions"
)

// afterGrouping reports whether the clause sees groups rather than rows.
func (c clause) afterGrouping() bool { return c == selectList || c == having || c == inWindow }

// push starts a nested query, and returns what ends it.
func (b *binder) push() (pop func()) {
	outer := b.level
	b.level = &level{parent: outer, depth: outer.depth + 1}
	return func() { b.level = outer }
}

// within binds something as part of another clause.
func within[T any](b *binder, c clause, bind func() T) T {
	outer := b.level.clause
	b.level.clause = c
	result := bind()
	b.level.clause = outer
	return result
}

// alias returns a name that no enclosing query uses. It depends only on the
// place in the tree, so equal subqueries get equal nodes.
func (l *level) alias() string {
	l.aliases++
	return "t" + strconv.Itoa(l.depth) + "_" + strconv.Itoa(l.aliases)
}

// outward yields the levels that a name may refer to, innermost first.
func (l *level) outward(yield func(*level) bool) {
	for l != nil && yield(l) && !l.sealed {
		l = l.parent
	}
}

// references counts those to the columns of the present query and of those around it.
func (b *binder) references() (sum int) {
	for l := range b.level.outward {
		sum += l.references
	}
	return sum
}

// source is a FROM item as names see it.
type source struct {
	name    schema.Name // Schema is empty unless it is a table or view without an alias
	columns []column
	// table is set for a stored table, whose physical columns are qualified by alias.
	table *schema.Table
	alias string
	// guard is set for the target of a write.
	guard schema.RelationID
	// merged means that a join offers these columns, so only a qualified name finds them here.
	merged bool
	// scalar marks a function of one column, for which the item's name means that column.
	scalar bool
	// fieldNames are those of a table's or a view's row, which column aliases do not change.
	fieldNames []string
	// nullable means that an outer join may supply NULLs for it.
	nullable bool
	index    map[string]int // built on first use; -1 marks a name that two columns have
}

func (b *binder) find(s *source, name string) (column, bool) {
	if s.index == nil {
		s.index = make(map[string]int, len(s.columns))
		for i, c := range s.columns {
			if _, twice := s.index[c.name]; twice {
				i = -1
			}
			s.index[c.name] = i
		}
	}
	i, ok := s.index[name]
	if !ok {
		return column{}, false
	} else if i < 0 {
		b.ambiguous(name)
	}
	return s.columns[i], true
}

func (b *binder) ambiguous(name string) {
	b.fail(sqlerr.AmbiguousColumn, `column reference "%s" is ambiguous`, name)
}

// reference is a column that a name was resolved to.
type reference struct {
	column
	source *source
	owner  *level
}

func (b *binder) lookupIn(l *level, name string) (found reference, ok bool) {
	b.spend(len(l.visible) * 16)
	for _, s := range l.visible {
		if s.merged {
			continue
		}
		if c, has := b.find(s, name); has {
			if ok {
				b.ambiguous(name)
			}
			found, ok = reference{c, s, l}, true
		}
	}
	return found, ok
}

func (b *binder) lookupSource(qualifier []string) (*source, *level) {
	if len(qualifier) == 3 && qualifier[0] == schema.Database {
		qualifier = qualifier[1:]
	}
	if len(qualifier) > 2 {
		b.unsupported("a reference to another database")
	}
	for l := range b.level.outward {
		var found *source
		b.spend(len(l.visible) * 4)
		for _, s := range l.visible {
			if s.name.Name == qualifier[len(qualifier)-1] && (len(qualifier) == 1 || s.name.Schema == qualifier[0]) {
				if found != nil {
					b.fail(sqlerr.AmbiguousAlias, `table reference "%s" is ambiguous`, s.name.Name)
				}
				found = s
			}
		}
		if found != nil {
			return found, l
		}
	}
	return nil, nil
}

func (b *binder) mustSource(qualifier []string) (*source, *level) {
	s, owner := b.lookupSource(qualifier)
	if s != nil {
		return s, owner
	}
	name := qualifier[len(qualifier)-1]
	for l := range b.level.outward {
		if slices.ContainsFunc(l.declared, func(s *source) bool { return s.name.Name == name }) {
			b.fail(sqlerr.UndefinedTable, `invalid reference to FROM-clause entry for table "%s"`, name)
		}
	}
	b.fail(sqlerr.UndefinedTable, `missing FROM-clause entry for table "%s"`, name)
	return nil, nil
}

func (b *binder) columnRef(n *pg.ColumnRef) expr {
	if b.level.clause == inDefault {
		b.unsupported("a column in %s", inDefault)
	}
	parts := names(n.Fields)
	qualifier, name := parts[:len(parts)-1], parts[len(parts)-1]
	if len(qualifier) > 0 {
		s, owner := b.mustSource(qualifier)
		if name == "" { // t.*
			return b.wholeRow(s, owner)
		}
		c, ok := b.find(s, name)
		if !ok {
			b.fail(sqlerr.UndefinedColumn, "column %s.%s does not exist", s.name.Name, name)
		}
		return b.use(reference{c, s, owner}).expr
	}
	for l := range b.level.outward {
		if r, ok := b.lookupIn(l, name); ok {
			return b.use(r).expr
		}
	}
	s, owner := b.lookupSource(parts)
	if s == nil || name == "" {
		b.fail(sqlerr.UndefinedColumn, `column "%s" does not exist`, name)
	}
	return b.wholeRow(s, owner)
}

func (b *binder) wholeRow(s *source, owner *level) expr {
	fields := lists.Map(s.references(owner), b.use)
	if s.scalar {
		return fields[0].expr
	}
	if s.nullable {
		// It would be NULL, not a row of NULLs, where the join found no match.
		b.unsupported("a whole row from the nullable side of an outer join")
	}
	for i := range min(len(fields), len(s.fieldNames)) {
		fields[i].name = s.fieldNames[i]
	}
	row := recordOf(fields)
	row.whole = true
	return row
}

// aliased gives the fields of a FROM item's whole row the names of its columns.
func (b *binder) aliased(row *pg.ColumnRef, fields []column) []column {
	s, owner := b.lookupSource(slices.DeleteFunc(names(row.Fields), func(name string) bool { return name == "" }))
	if s == nil || len(s.references(owner)) != len(fields) {
		return fields
	}
	fields = slices.Clone(fields)
	for i, r := range s.references(owner) {
		fields[i].name = r.name
	}
	return fields
}

func (s *source) references(owner *level) []reference {
	return slices.DeleteFunc(lists.Map(s.columns, func(c column) reference { return reference{c, s, owner} }), func(r reference) bool { return r.hidden })
}

// use reads a column. After grouping, one that is not a key is noted, and is an
// error unless an enclosing expression turns out to be a key.
func (b *binder) use(r reference) column {
	if r.source.guard != 0 {
		b.permit(r.source.guard, schema.Select)
	}
	l := r.owner
	l.references++
	r.movable = true
	if r.fallible { // the engine may compute it here
		b.mayRaise()
	}
	if key, ok := l.key(r.expr); ok {
		r.expr = key
	} else if l.clause.afterGrouping() && l.determines(r.source) {
		r.expr = derived(r.dataType, l.aggregate(anyValue(r.expr)))
	} else if l.clause.afterGrouping() {
		l.ungrouped = append(l.ungrouped, ungroupedColumn{r.source.name.Name, r.name, b.at})
	}
	isOuter := l != b.level || l.clause == inFunction
	if isOuter && rewrite.EqualMayDiffer(r.tree()) {
		b.inexactOuter = true
	}
	return r.column
}

// star expands * or t.*, and returns false for any other expression.
func (b *binder) star(node *pg.Node) ([]reference, bool) {
	fields := node.GetColumnRef().GetFields()
	if len(fields) == 0 || fields[len(fields)-1].GetAStar() == nil {
		return nil, false
	}
	b.at = node.GetColumnRef().Location
	if len(fields) > 1 {
		s, owner := b.mustSource(names(fields[:len(fields)-1]))
		b.spend(len(s.columns) * nodeWork)
		return s.references(owner), true
	}
	if len(b.level.visible) == 0 {
		b.fail(sqlerr.SyntaxError, "SELECT * with no tables specified is not valid")
	}
	var all []reference
	for _, s := range b.level.visible {
		if !s.merged {
			all = append(all, s.references(b.level)...)
		}
	}
	b.spend(len(all) * nodeWork)
	return all, true
}
