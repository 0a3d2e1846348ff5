package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/parse"
	"hyades/internal/query/tree"
)

// Write is a change to a table, as a query for the rows to add or end. A row to end
// is given once, as its identity and the old values of Env.Watched. A row to add has
// every column as batch.InputType, with defaults, casts and length checks applied.
type Write struct {
	Table *schema.Table
	Query *Query
	// Assigned lists the columns that an update may change.
	Assigned []schema.ColumnID
	// Returning describes RETURNING, whose values end the query's rows.
	Returning []schema.Field
	// Conflict is set for ON CONFLICT. Query then gives only the proposed rows.
	Conflict *Conflict

	// kind is that of the Modify at the root of Query, which the proposed rows of a Conflict lack.
	kind tree.ModifyKind
}

// Insert translates INSERT.
func Insert(s *pg.InsertStmt, env *Env) (*Write, error) {
	return write(env, s.Relation, s.WithClause, schema.Insert, func(b *binder, w *Write) *relation {
		r := b.proposedRows(w.Table, s)
		if s.OnConflictClause != nil {
			b.onConflict(w, s)
			return r
		} else if w.Table.OnRepeat != "" {
			b.onRepeat(w, s)
			return r
		}
		return b.returning(w, r, s.ReturningList, len(r.columns), func(inner []column) []*source {
			return []*source{b.writtenRow(w.Table, s.Relation, inner)}
		})
	})
}

func (b *binder) proposedRows(t *schema.Table, s *pg.InsertStmt) *relation {
	given := b.targetColumns(t, s.Cols)
	source := s.SelectStmt.GetSelectStmt()
	overrides := s.Override != pg.OverridingKind_OVERRIDING_NOT_SET
	var r *relation
	switch {
	case source == nil:
		r = &relation{node: &tree.OneRow{}}
	case isPlainValues(source):
		r = b.insertValues(t, given, len(s.Cols) > 0, overrides, source.ValuesLists)
	default:
		r = b.subquery(source, true)
		b.checkInsertWidth(len(r.columns), given, len(s.Cols) > 0)
		r = r.mapColumns(func(i int, e expr) expr {
			b.checkGenerated(t.Columns[given[i]], overrides)
			return b.assign(e, t.Columns[given[i]])
		})
	}
	values := r.under(projected)
	for i := range values {
		if s.Override == pg.OverridingKind_OVERRIDING_USER_VALUE && t.Columns[given[i]].Identity != "" {
			values[i] = column{}
		}
	}
	return r.project(b.withDefaults(t, given, values))
}

func isPlainValues(s *pg.SelectStmt) bool {
	return len(s.GetValuesLists()) > 0 && s.WithClause == nil && len(s.SortClause)+len(s.LockingClause) == 0 && s.LimitCount == nil && s.LimitOffset == nil
}

// checkGenerated refuses an INSERT's own value for a column that is GENERATED ALWAYS.
func (b *binder) checkGenerated(c schema.Column, overrides bool) {
	if c.Identity == schema.Always && !overrides {
		b.raise(sqlerr.New(sqlerr.GeneratedAlways, `cannot insert a non-DEFAULT value into column "%s"`, c.Name).
			WithDetail(`Column "%s" is an identity column defined as GENERATED ALWAYS.`, c.Name).WithHint("Use OVERRIDING SYSTEM VALUE to override."))
	}
}

// Delete translates DELETE.
func Delete(s *pg.DeleteStmt, env *Env) (*Write, error) {
	return write(env, s.Relation, s.WithClause, schema.Delete, func(b *binder, w *Write) *relation {
		w.kind = tree.Delete
		q := b.targetRows(w.Table, s.Relation, s.UsingClause, s.WhereClause)
		width := len(q.targets)
		sources := b.carry(q, b.level.visible, s.ReturningList)
		return b.returning(w, b.buildSelect(q, false), s.ReturningList, width, sources)
	})
}

// Update translates UPDATE.
func Update(s *pg.UpdateStmt, env *Env) (*Write, error) {
	return write(env, s.Relation, s.WithClause, schema.Update, func(b *binder, w *Write) *relation {
		w.kind = tree.Update
		q := b.targetRows(w.Table, s.Relation, s.FromClause, s.WhereClause)
		first := len(q.targets)
		q.add(b.updated(w, b.level.visible[0], s.TargetList)...)
		width := len(q.targets)
		others := b.carry(q, b.level.visible[1:], s.ReturningList)
		return b.returning(w, b.buildSelect(q, false), s.ReturningList, width, func(inner []column) []*source {
			return append([]*source{b.writtenRow(w.Table, s.Relation, inner[first:])}, others(inner)...)
		})
	})
}

func (q *selection) add(values ...expr) {
	for _, e := range values {
		q.targets = append(q.targets, &target{bound: e})
	}
}

// updated binds a SET list, and returns all of a row's new values.
func (b *binder) updated(w *Write, old *source, list []*pg.Node) []expr {
	t := w.Table
	values := make([]expr, len(t.Columns))
	b.level.clause = "UPDATE"
	for _, node := range list {
		i := b.targetColumn(t, node.GetResTarget())
		c, value := t.Columns[i], node.GetResTarget().Val
		if values[i].node != nil {
			b.fail(sqlerr.SyntaxError, `multiple assignments to same column "%s"`, c.Name)
		}
		if c.Identity == schema.Always && !isDefault(value) {
			b.raise(sqlerr.New(sqlerr.GeneratedAlways, `column "%s" can only be updated to DEFAULT`, c.Name).
				WithDetail(`Column "%s" is an identity column defined as GENERATED ALWAYS.`, c.Name))
		}
		values[i] = b.newValue(value, c)
		w.Assigned = append(w.Assigned, c.ID)
	}
	return b.orOld(t, values, old)
}

// orOld fills the gaps among a row's new values with its old ones.
func (b *binder) orOld(t *schema.Table, values []expr, old *source) []expr {
	for i, c := range t.Columns {
		if values[i].node == nil {
			values[i] = b.assign(old.columns[i].expr, c)
		}
	}
	return values
}

func isDefault(node *pg.Node) bool {
	if several := node.GetMultiAssignRef(); several != nil {
		args := several.Source.GetRowExpr().GetArgs()
		return int(several.Colno) <= len(args) && isDefault(args[several.Colno-1])
	}
	return node.GetSetToDefault() != nil
}

// Defaults returns the query for all of t's columns as batch.InputType, from a
// FROM item that has the given ones under their physical names.
func Defaults(t *schema.Table, given []int, from tree.Relation, env *Env) (*Query, error) {
	return translateWith(env, assumeNothing, func(b *binder) *relation {
		b.within = t.ID
		values := lists.Map(given, func(i int) column { return column{expr: columnOf("", t.Columns[i].ID.Physical(), dataType{})} })
		return selectFrom(from, b.withDefaults(t, given, values))
	})
}

func write(env *Env, name *pg.RangeVar, with *pg.WithClause, needs schema.Privileges, bind func(*binder, *Write) *relation) (*Write, error) {
	return translateWrite(env, nil, func(b *binder, w *Write) *relation {
		w.Table, _ = b.lookupRelation(name)
		if w.Table == nil {
			b.unsupported(`changing the view "%s"`, name.Relname)
		} else if w.Table.ID < 0 {
			b.fail(sqlerr.InsufficientPrivilege, "permission denied for table %s", w.Table.Name)
		}
		b.within = w.Table.ID
		b.permit(w.Table.ID, needs)
		ctes := b.with(with)
		r := bind(b, w)
		r.node = withCTEs(ctes, r.node)
		return r
	})
}

func translateWrite(env *Env, t *schema.Table, bind func(*binder, *Write) *relation) (*Write, error) {
	var latest *Write // of the translations so far
	q, err := translate(env, func(b *binder) *relation {
		if t != nil {
			b.within = t.ID
		}
		latest = &Write{Table: t}
		r := bind(b, latest)
		if r.node != nil && latest.Conflict == nil {
			r.node = &tree.Modify{Kind: latest.kind, Table: latest.Table, Input: r.node}
		}
		return r
	})
	if err != nil {
		return nil, err
	}
	latest.Query = q
	return latest, nil
}

func (b *binder) targetColumn(t *schema.Table, n *pg.ResTarget) int {
	i := t.ColumnIndex(n.Name)
	b.at = n.Location
	if i < 0 {
		b.fail(sqlerr.UndefinedColumn, `column "%s" of relation "%s" does not exist`, n.Name, t.Name.Name)
	} else if t.Columns[i].Hidden {
		b.fail(sqlerr.GeneratedAlways, `cannot give a value to column "%s"`, n.Name)
	} else if len(n.Indirection) > 0 {
		b.unsupported("assignment to a part of a column")
	}
	return i
}

// targetColumns returns the positions of an INSERT's columns; with none named, of all.
func (b *binder) targetColumns(t *schema.Table, nodes []*pg.Node) (given []int) {
	for _, node := range nodes {
		i := b.targetColumn(t, node.GetResTarget())
		if slices.Contains(given, i) {
			b.fail(sqlerr.DuplicateColumn, `column "%s" specified more than once`, t.Columns[i].Name)
		}
		given = append(given, i)
	}
	for i := 0; len(nodes) == 0 && i < len(t.Visible()); i++ {
		given = append(given, i)
	}
	return given
}

func (b *binder) checkInsertWidth(width int, given []int, named bool) {
	if width > len(given) {
		b.fail(sqlerr.SyntaxError, "INSERT has more expressions than target columns")
	} else if width < len(given) && named {
		b.fail(sqlerr.SyntaxError, "INSERT has more target columns than expressions")
	}
}

// insertValues converts each value to its own column's type, not to a type common to the list.
func (b *binder) insertValues(t *schema.Table, given []int, named, overrides bool, lists []*pg.Node) *relation {
	width := b.valuesWidth(lists)
	b.checkInsertWidth(width, given, named)
	b.level.clause = "VALUES"
	r := &relation{columns: make([]column, width)}
	r.node = b.valuesOf(len(lists), width, func(row, i int) tree.Scalar {
		node, c := lists[row].GetList().Items[i], t.Columns[given[i]]
		b.checkGenerated(c, overrides || isDefault(node))
		e := b.newValue(node, c)
		r.columns[i].dataType = e.dataType
		return e.firm()
	})
	return r
}

// withDefaults returns all of a table's columns, of which values holds the first of those given.
func (b *binder) withDefaults(t *schema.Table, given []int, values []column) []column {
	all := make([]column, len(t.Columns))
	for i, value := range values {
		all[given[i]] = value
	}
	for i, c := range t.Columns {
		all[i].name = c.Name
		if all[i].node == nil {
			all[i].expr = b.defaultOf(c)
		}
	}
	return all
}

func (b *binder) defaultOf(c schema.Column) expr {
	if c.Default == "" {
		return b.assign(b.untyped(constant{null: true}), c)
	}
	b.spend(len(c.Default) * nodeWork / 4)
	node, err := parse.ParseExpression(c.Default)
	b.must(err)
	return inStoredText(b, func() expr { return b.assign(b.expr(node), c) })
}

// newValue binds what INSERT or UPDATE gives a column.
func (b *binder) newValue(node *pg.Node, c schema.Column) expr {
	if several := node.GetMultiAssignRef(); several != nil {
		if row := several.Source.GetRowExpr(); row != nil {
			b.checkAssignments(len(row.Args), several)
			return b.newValue(row.Args[several.Colno-1], c)
		}
		return b.assign(b.subqueryField(several), c)
	}
	if node.GetSetToDefault() != nil {
		return b.defaultOf(c)
	}
	return b.assign(b.expr(node), c)
}

func (b *binder) checkAssignments(values int, several *pg.MultiAssignRef) {
	if values != int(several.Ncolumns) {
		b.fail(sqlerr.SyntaxError, "number of columns does not match number of values")
	}
}

// subqueryField is one column's share of SET (a, b) = (SELECT ...).
func (b *binder) subqueryField(several *pg.MultiAssignRef) expr {
	link, volatile := several.Source.GetSubLink(), b.volatile
	if link.GetSubLinkType() != pg.SubLinkType_EXPR_SUBLINK {
		b.fail(sqlerr.FeatureNotSupported, "source for a multiple-column UPDATE item must be a sub-SELECT or ROW() expression")
	}
	row, columns := b.subqueryRow(link)
	b.checkAssignments(len(columns), several)
	if b.volatile > volatile {
		b.unsupported("assigning several columns from a subquery with a volatile function")
	}
	// Every column reads the same whole row, which the engine computes once.
	return structField(row, columns, int(several.Colno)-1)
}

// assign converts a value for a column, as batch.InputType.
func (b *binder) assign(e expr, c schema.Column) expr {
	t := stored(c.Type)
	if coercionOf(e.dataType, t) > assignment {
		b.raise(sqlerr.New(sqlerr.DatatypeMismatch, `column "%s" is of type %s but expression is of type %s`, c.Name, t.name(), e.name()).
			WithHint("You will need to rewrite or cast the expression."))
	}
	e = b.modified(e, c.Type, assignment)
	switch {
	case c.Type.TakesDigits():
		return b.decimalText(e)
	case c.Type.BareChar():
		return b.withPadding(e)
	}
	return e
}

// decimalText spells a NUMERIC for a column that takes digits.
func (b *binder) decimalText(e expr) expr {
	if e.Array {
		return b.mapArray(e, b.decimalText)
	}
	if digits, ok := e.known(); ok {
		b.showScales(e)
		return text(digits)
	}
	return b.printed(e)
}

// targetRows binds the FROM and WHERE of UPDATE or DELETE, and selects the rows to end.
func (b *binder) targetRows(t *schema.Table, name *pg.RangeVar, others []*pg.Node, where *pg.Node) *selection {
	l := b.level
	item := b.tableItem(t, l.alias(), name.Alias)
	item.sources[0].guarded(t)
	q := &selection{from: append([]tree.Relation{item.node}, b.from(others)...)}
	l.visible = b.beside(item.sources, l.visible)
	if where != nil {
		q.where = b.condition("WHERE", "WHERE", where).node
	}
	b.selectEnded(q, item.sources[0], len(others) > 0)
	return q
}

// selectEnded selects what ends the rows of a table. If they are joined, it takes each once.
func (b *binder) selectEnded(q *selection, s *source, joined bool) {
	for _, e := range s.identity() {
		q.add(e)
		if joined {
			q.distinctOn = append(q.distinctOn, ordering{key: e})
		}
	}
	if b.env.Watched != nil {
		for _, i := range b.env.Watched(s.table) {
			q.add(s.columns[i].expr)
		}
	}
}

// identity returns the columns that name a row of a stored table.
func (s *source) identity() []expr {
	return []expr{
		columnOf(s.alias, schema.ZoneColumn, int4Type),
		columnOf(s.alias, schema.CommitColumn, int8Type),
		columnOf(s.alias, schema.OrdinalColumn, int8Type),
	}
}
