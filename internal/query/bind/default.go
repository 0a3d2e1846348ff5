package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// DefaultValue returns the query for one row that has a default, as Insert's gives it for the column.
func DefaultValue(node *pg.Node, c schema.Column, env *Env) (*Query, error) {
	return translate(withoutParams(env), func(b *binder) *relation {
		b.level.clause = inDefault
		columns := []column{{c.Name, b.assign(b.expr(node), c)}}
		return selectFrom(&tree.OneRow{}, columns)
	})
}
