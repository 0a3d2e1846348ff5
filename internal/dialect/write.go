package dialect

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/pgvalue"
	"hyades/internal/schema"
	"hyades/internal/sql"
	"hyades/internal/sqlerr"
)

// Insert translates INSERT. The query gives every column of the table, in order,
// as batch.InputType, with defaults, assignment casts and length checks applied.
func Insert(s *pg.InsertStmt, env *Env) (*Write, error) {
	return write(env, s.Relation, s.WithClause, s.ReturningList, func(b *binder, t *schema.Table) *relation {
		if s.OnConflictClause != nil {
			b.unsupported("ON CONFLICT")
		}
		given := b.targetColumns(t, s.Cols)
		source := s.SelectStmt.GetSelectStmt()
		var r *relation
		switch {
		case source == nil:
			r = &relation{sql: "SELECT true"}
		case len(source.ValuesLists) > 0 && source.WithClause == nil && len(source.SortClause) == 0 && source.LimitCount == nil && source.LimitOffset == nil:
			r = b.insertValues(t, given, len(s.Cols) > 0, source.ValuesLists)
		default:
			r = b.subquery(source, true)
			b.checkInsertWidth(len(r.columns), given, len(s.Cols) > 0)
			r = r.mapColumns(func(i int, e expr) expr { return b.assign(e, t.Columns[given[i]]) })
		}
		return r.project(b.withDefaults(t, given, r.under(projected)))
	})
}

// Delete translates DELETE. The query gives the identity of each row to end, once.
func Delete(s *pg.DeleteStmt, env *Env) (*Write, error) {
	return write(env, s.Relation, s.WithClause, s.ReturningList, func(b *binder, t *schema.Table) *relation {
		return b.render(b.targetRows(t, s.Relation, s.UsingClause, s.WhereClause), false)
	})
}

// Update translates UPDATE. The query gives each row's identity, once, and then its new values as Insert does.
func Update(s *pg.UpdateStmt, env *Env) (*Write, error) {
	return write(env, s.Relation, s.WithClause, s.ReturningList, func(b *binder, t *schema.Table) *relation {
		q := b.targetRows(t, s.Relation, s.FromClause, s.WhereClause)
		values := exprsOf(b.level.visible[0].columns)
		assigned := map[int]bool{}
		b.level.clause = "UPDATE"
		for _, node := range s.TargetList {
			i := b.targetColumn(t, node.GetResTarget())
			if assigned[i] {
				b.fail(sqlerr.SyntaxError, `multiple assignments to same column "%s"`, t.Columns[i].Name)
			}
			values[i], assigned[i] = b.newValue(node.GetResTarget().Val, t.Columns[i]), true
		}
		for i, c := range t.Columns {
			if !assigned[i] {
				values[i] = b.assign(values[i], c)
			}
			q.targets = append(q.targets, &target{name: c.Name, bound: values[i]})
		}
		return b.render(q, false)
	})
}

// Defaults returns engine SQL for all of t's columns as batch.InputType, from a
// FROM item that has the given ones under their physical names.
func Defaults(t *schema.Table, given []int, from string, env *Env) (string, error) {
	q, err := translate(env, func(b *binder) *relation {
		values := each(given, func(i int) column { return column{expr: expr{sql: t.Columns[i].ID.Physical()}} })
		return &relation{sql: "SELECT " + selectSQL(exprsOf(b.withDefaults(t, given, values))) + " FROM " + from}
	})
	if err != nil {
		return "", err
	}
	return string(q.SQL), nil
}

func write(env *Env, name *pg.RangeVar, with *pg.WithClause, returning []*pg.Node, bind func(*binder, *schema.Table) *relation) (*Write, error) {
	w := &Write{}
	q, err := translate(env, func(b *binder) *relation {
		if w.Table, _ = b.lookupRelation(name); w.Table == nil {
			b.unsupported(`changing the view "%s"`, name.Relname)
		} else if w.Table.ID < 0 {
			b.fail(sqlerr.InsufficientPrivilege, "permission denied for table %s", w.Table.Name)
		}
		if len(returning) > 0 {
			b.at = returning[0].GetResTarget().Location
			b.unsupported("RETURNING")
		}
		prefix := b.with(with)
		r := bind(b, w.Table)
		r.sql = prefix + r.sql
		return r
	})
	if err != nil {
		return nil, err
	}
	w.Query = q
	return w, nil
}

func (b *binder) targetColumn(t *schema.Table, n *pg.ResTarget) int {
	i := t.ColumnIndex(n.Name)
	if b.at = n.Location; i < 0 {
		b.fail(sqlerr.UndefinedColumn, `column "%s" of relation "%s" does not exist`, n.Name, t.Name.Name)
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
	for i := 0; len(nodes) == 0 && i < len(t.Columns); i++ {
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
func (b *binder) insertValues(t *schema.Table, given []int, named bool, lists []*pg.Node) *relation {
	width := b.valuesWidth(lists)
	b.checkInsertWidth(width, given, named)
	b.level.clause = "VALUES"
	r := &relation{columns: make([]column, width)}
	r.sql = valuesSQL(len(lists), width, func(row, i int) string {
		e := b.newValue(lists[row].GetList().Items[i], t.Columns[given[i]])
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
		if all[i].name = c.Name; all[i].sql == "" {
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
	node, err := sql.ParseExpression(c.Default)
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
	if b.checkAssignments(len(columns), several); b.volatile > volatile {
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
	if e = b.modified(e, c.Type, assignment); c.Type.BareNumeric() {
		return b.decimalText(e)
	}
	return e
}

// decimalText spells a bare NUMERIC for a column, whose scale may yet be widened to fit it.
func (b *binder) decimalText(e expr) expr {
	if e.Array {
		return b.mapArray(e, b.decimalText)
	}
	if digits, ok := e.known(); ok {
		canonical, err := pgvalue.Canonical(schema.Of(schema.Numeric), digits, pgvalue.Settings{})
		b.must(err)
		return text(canonical)
	}
	return b.printed(e)
}

// targetRows binds the FROM and WHERE of UPDATE or DELETE, and selects the identity of the rows.
func (b *binder) targetRows(t *schema.Table, name *pg.RangeVar, others []*pg.Node, where *pg.Node) *selection {
	l := b.level
	alias := l.alias()
	item := b.tableItem(t, alias, name.Alias)
	q := &selection{from: append([]string{item.sql}, b.from(others)...)}
	l.visible = b.beside(item.sources, l.visible)
	if where != nil {
		q.where = b.condition("WHERE", "WHERE", where).sql
	}
	for _, c := range []column{{schema.ZoneColumn, expr{dataType: int4Type}}, {schema.CommitColumn, expr{dataType: int8Type}}, {schema.OrdinalColumn, expr{dataType: int8Type}}} {
		c.sql = alias + "." + c.name
		q.targets = append(q.targets, &target{name: c.name, bound: c.expr})
		if len(others) > 0 {
			q.distinctOn = append(q.distinctOn, ordering{key: c.expr})
		}
	}
	return q
}
