package dialect

// collected is the list of an aggregate's one argument, in the call's order. With DISTINCT it
// keeps one of each run of equal values, and not the key by which they were compared.
func (b *binder) collected(c *call) expr {
	x := b.scalarElement(b.column(c.args[0]))
	if !c.distinct || c.original.sql == "" {
		return c.inOrder(x.bare().array(), "list", x)
	}
	all := *c
	all.distinct = false
	if len(all.order) == 0 {
		all.order = []ordering{{key: x, direction: " ASC NULLS LAST"}}
	}
	values := all.inOrder(c.original.bare().array(), "list", c.original)
	keys := all.inOrder(x.array(), "list", x)
	return b.expand(values.dataType, "list_filter($1, lambda e, i: i = 1 OR $2[i] IS DISTINCT FROM $2[i - 1])", values, keys)
}
