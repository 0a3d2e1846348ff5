package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/query/parse"
	"hyades/internal/query/tree"
)

const inCheck clause = "check constraints"

// DefineCheck checks the expression of a CHECK constraint, and returns the text to store.
func DefineCheck(t *schema.Table, node *pg.Node, env *Env) (string, error) {
	_, err := translate(withoutParams(env), func(b *binder) *relation {
		b.check(t, node)
		return &relation{}
	})
	if err != nil {
		return "", err
	}
	return rowExpression(t, node)
}

// CheckOf returns the BOOLEAN of a CHECK constraint, over a row's stored
// columns, unqualified and under their physical names. Only false is a violation.
func CheckOf(t *schema.Table, check schema.Check, env *Env) (holds tree.Scalar, _ error) {
	node, err := parse.ParseExpression(check.Expression)
	if err != nil {
		return nil, err
	}
	_, err = translateWith(withoutParams(env), assumeNothing, func(b *binder) *relation {
		return inStoredText(b, func() *relation {
			holds = b.check(t, node)
			return &relation{}
		})
	})
	return holds, err
}

func (b *binder) check(t *schema.Table, node *pg.Node) tree.Scalar {
	b.level.visible = []*source{tableSource(t, "")}
	return b.condition("CHECK", inCheck, node).firm()
}
