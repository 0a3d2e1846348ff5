package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

const inRowValue clause = "expressions over a stream"

// Value is an expression over one row, whose columns have their physical names.
type Value struct {
	Node tree.Scalar
	// Type has a precision if it is a NUMERIC that one DECIMAL will always hold.
	Type schema.Type
}

// ValueOf translates an expression over a row of a stream. With a column, it is a value for that, as batch.InputType.
func ValueOf(t *schema.Table, node *pg.Node, into *schema.Column, env *Env) (Value, error) {
	return rowValue(t, env, func(b *binder) expr {
		if into == nil {
			return b.storable(b.column(b.expr(node)))
		}
		return b.assign(b.expr(node), *into)
	})
}

// ConditionOf is ValueOf for a WHERE clause.
func ConditionOf(t *schema.Table, node *pg.Node, env *Env) (Value, error) {
	return rowValue(t, env, func(b *binder) expr { return b.argument("WHERE", b.expr(node), boolType) })
}

func rowValue(t *schema.Table, env *Env, bind func(*binder) expr) (v Value, err error) {
	_, err = translateWith(withoutParams(env), assumeNothing, func(b *binder) *relation {
		b.level.visible, b.level.clause = []*source{tableSource(t, "")}, inRowValue
		e := bind(b)
		// It is translated once and evaluated for as long as the stream runs, and perhaps again after a failure.
		if b.volatile > 0 || b.clock {
			b.unsupported("chance, the clock or the catalog in %s", inRowValue)
		}
		v = Value{e.firm(), e.Type}
		// How a bare column is held depends on the rows that it has had so far.
		mayChange := slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.Type.BareNumeric() })
		if e.BareNumeric() && !e.wide() && !mayChange {
			v.Type.Precision, v.Type.Scale = e.held.digits, e.held.scale
		}
		return &relation{}
	})
	return v, err
}

// ColumnName returns the name of an item of a select list.
func ColumnName(t *pg.ResTarget) string { return targetName(t) }

// EachNode visits a tree's nodes, each before those within it. It may replace what a node holds.
func EachNode(root *pg.Node, visit func(*pg.Node)) { eachNode(root, visit) }
