package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/query/parse"
)

const inCheck clause = "check constraints"

// DefineCheck checks the expression of a CHECK constraint, and returns the text to store.
func DefineCheck(t *schema.Table, node *pg.Node, env *Env) (string, error) {
	if _, err := translate(withoutParams(env), func(b *binder) *relation { return b.check(t, node) }); err != nil {
		return "", err
	}
	return rowExpression(t, node)
}

// CheckOf returns engine SQL for the BOOLEAN of a CHECK constraint, over a row's
// stored columns under their physical names. Only false is a violation.
func CheckOf(t *schema.Table, check schema.Check, env *Env) (string, error) {
	node, err := parse.ParseExpression(check.Expression)
	if err != nil {
		return "", err
	}
	q, err := translateWith(withoutParams(env), assumeNothing, func(b *binder) *relation {
		return inStoredText(b, func() *relation { return b.check(t, node) })
	})
	if err != nil {
		return "", err
	}
	return q.SQL.Encode(), nil
}

func (b *binder) check(t *schema.Table, node *pg.Node) *relation {
	b.level.visible = []*source{tableSource(t, "")}
	return &relation{sql: b.condition("CHECK", inCheck, node).firmSQL()}
}
