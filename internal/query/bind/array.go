package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

func (b *binder) scalarElement(e expr) expr {
	if e.Array {
		b.unsupported("an array of more than one dimension")
	}
	return e
}

// arrayOf is ARRAY[...] without a cast.
func (b *binder) arrayOf(elements []expr) expr {
	if len(elements) == 0 {
		b.raise(sqlerr.New(sqlerr.IndeterminateDatatype, "cannot determine type of empty array").
			WithHint("Explicitly cast to the desired type, for example ARRAY[]::integer[]."))
	}
	elements, t := b.unify("ARRAY", lists.Map(elements, b.scalarElement))
	return b.list(t.array(), elements)
}

// listOf makes an array of type t from elements of its kind, which may be held in different ways.
func (b *binder) listOf(t dataType, elements []expr) expr {
	if t.Precision > 0 {
		t = stored(t.Type)
	}
	elements, t = b.unifyAs(t.element(), elements)
	return b.list(t.array(), elements)
}

func (b *binder) list(t dataType, elements []expr) expr {
	var e expr
	isPacked := false
	if len(elements) > shortList {
		e, isPacked = b.packedList(elements)
	}
	if !isPacked {
		e = listNode(t, elements...)
	}
	e = e.castTo(t)
	e.parts = lists.Map(elements, func(e expr) column { return column{expr: e} })
	return e
}

func (b *binder) indirection(n *pg.A_Indirection) expr {
	e := b.expr(n.Arg)
	if e.whole && n.Arg.GetColumnRef() != nil { // (t).x is t.x, under the aliases of t's columns
		e.parts = b.aliased(n.Arg.GetColumnRef(), e.parts)
	}
	for i, step := range n.Indirection {
		subscript := step.GetAIndices()
		switch {
		case subscript == nil:
			e = b.field(e, step.GetString_().GetSval())
		case e.is(schema.JSONB) && !subscript.IsSlice:
			key := b.settled(b.expr(subscript.Uidx))
			if !key.isString() && !key.is(schema.Int2, schema.Int4) {
				b.fail(sqlerr.DatatypeMismatch, "subscript type %s is not supported", key.name())
			}
			e = b.operator("#>", e, b.list(textType.array(), []expr{b.argument("a jsonb subscript", key, textType)}))
		case !e.Array:
			b.fail(sqlerr.DatatypeMismatch, "cannot subscript type %s because it does not support subscripting", e.name())
		case i < len(n.Indirection)-1:
			b.unsupported("an array of more than one dimension")
		default:
			e = b.subscript(e, subscript)
		}
	}
	return e
}

func (b *binder) field(row expr, name string) expr {
	if name == "" {
		b.unsupported("expanding a row value with .*")
	} else if !row.is(record) {
		b.fail(sqlerr.WrongObjectType, "column notation .%s applied to type %s, which is not a composite type", name, row.name())
	}
	i := slices.IndexFunc(row.parts, func(c column) bool { return c.name == name })
	if i < 0 {
		b.fail(sqlerr.UndefinedColumn, `could not identify column "%s" in record data type`, name)
	}
	return row.parts[i].expr
}

// subscript guards against the engine's reading of a negative index as one from the end.
func (b *binder) subscript(array expr, n *pg.A_Indices) expr {
	index := func(node *pg.Node, absent int) expr {
		if node == nil {
			return integer(absent)
		}
		e := b.expr(node)
		if coercionOf(e.dataType, int4Type) > assignment {
			b.fail(sqlerr.DatatypeMismatch, "array subscript must have type integer")
		}
		e = b.convert(e, int4Type)
		if array.fromZero {
			e = called(int4Type, tree.Add, e, integer(1))
		}
		if n, ok := e.knownInt(); ok && n >= 0 {
			return e
		}
		return b.expand(int4Type, "CASE WHEN $1 < 0 THEN 0 ELSE $1 END", e)
	}
	if n.IsSlice {
		return named(array.element().array(), "list_slice", array, index(n.Lidx, 1), index(n.Uidx, 1<<31-1))
	}
	return named(array.element(), "list_extract", array, index(n.Uidx, 0))
}
