package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/parse"
	"hyades/internal/query/tree"
)

// Write is a change to a table, as a query for the rows to insert or delete. A row to delete
// is given once, as its identity and the old values of Env.Watched. A row to insert has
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

func isDefault(node *pg.Node) bool {
	if several := node.GetMultiAssignRef(); several != nil {
		args := several.Source.GetRowExpr().GetArgs()
		return int(several.Colno) <= len(args) && isDefault(args[several.Colno-1])
	}
	return node.GetSetToDefault() != nil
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
	var latest *Write // of the bindings so far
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
	switch {
	case i < 0:
		b.fail(sqlerr.UndefinedColumn, `column "%s" of relation "%s" does not exist`, n.Name, t.Name.Name)
	case t.Columns[i].Hidden:
		b.fail(sqlerr.GeneratedAlways, `cannot give a value to column "%s"`, n.Name)
	case len(n.Indirection) > 0:
		b.unsupported("assignment to a part of a column")
	}
	return i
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
	link := several.Source.GetSubLink()
	volatile := b.volatile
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
