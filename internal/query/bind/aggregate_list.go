package bind

import "hyades/internal/base/schema"

// collected is the list of an aggregate's one argument, in the call's order. With DISTINCT and no order, it is sorted.
func (b *binder) collected(c *call) expr {
	list := b.collectedByKey(c)
	if !c.distinct || list.Kind != schema.JSONB {
		return list
	}
	// The engine has sorted these as text.
	return b.share([]expr{list}, func(shared []expr) expr {
		keys := b.mapArray(shared[0], func(e expr) expr { return b.builtin(textType, "pg_jsonb_order", e) })
		return typed(list.dataType, "list_select($1, list_grade_up($2, 'ASC', 'NULLS LAST'))", shared[0], keys)
	})
}

// collectedByKey keeps, with DISTINCT, one of each run of equal values, and not the key by which they were compared.
func (b *binder) collectedByKey(c *call) expr {
	x := b.scalarElement(b.column(c.args[0]))
	if !c.distinct || c.original.node == nil {
		return c.inOrder(x.bare().array(), "list", x)
	}
	all := *c
	all.distinct = false
	if len(all.order) == 0 {
		all.order = []ordering{{key: x}}
	}
	values := all.inOrder(c.original.bare().array(), "list", c.original)
	keys := all.inOrder(x.array(), "list", x)
	return b.expand(values.dataType, "list_filter($1, lambda e, i: i = 1 OR $2[i] IS DISTINCT FROM $2[i - 1])", values, keys)
}
