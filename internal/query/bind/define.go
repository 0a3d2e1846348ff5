package bind

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/parse"
	"hyades/internal/query/tree"
)

// CreateAs translates the query of CREATE TABLE AS. Fields are the new columns,
// and the rows come as batch.InputType. A computed NUMERIC is bare.
func CreateAs(s *pg.SelectStmt, env *Env) (*Query, error) {
	return createAs(env, func(b *binder) *relation { return b.query(s) })
}

// Materialize is CreateAs for a stored query.
func Materialize(v *schema.View, env *Env) (*Query, error) {
	return createAs(withoutParams(env), func(b *binder) *relation { return b.view(v) })
}

func createAs(env *Env, bind func(*binder) *relation) (*Query, error) {
	return translate(env, func(b *binder) *relation {
		r := b.result(bind(b)).mapColumns(func(_ int, e expr) expr { return b.storable(e) })
		r.node = r.mapColumns(func(_ int, e expr) expr { return b.assign(e, schema.Column{Type: e.Type}) }).node
		return r
	})
}

// DefineView checks a view's query. It returns the text to store, in which every
// relation has its schema and a list of its present columns; the view's own
// columns; and the relations that it names.
func DefineView(s *pg.SelectStmt, aliases []string, env *Env) (query string, columns []schema.Field, uses []schema.RelationID, err error) {
	s = proto.CloneOf(s)
	var rewrites []func() // put off, because a part of the tree may be bound twice
	q, err := translate(withoutParams(env), func(b *binder) *relation {
		b.named = func(n *pg.RangeVar, id schema.RelationID, schemaName string, seen []column) {
			if !slices.Contains(uses, id) {
				uses = append(uses, id)
			}
			alias := &pg.Alias{
				Aliasname: cmp.Or(n.Alias.GetAliasname(), n.Relname),
				Colnames:  lists.Map(seen, func(c column) *pg.Node { return pg.MakeStrNode(c.name) }),
			}
			rewrites = append(rewrites, func() { n.Schemaname, n.Alias = schemaName, alias })
		}
		r := b.result(b.query(s))
		b.at = -1
		if len(aliases) > len(r.columns) {
			b.fail(sqlerr.SyntaxError, "CREATE VIEW specifies more column names than columns")
		}
		b.rename("view", r.columns, aliases)
		seen := map[string]bool{}
		for _, c := range r.columns {
			if seen[c.name] {
				b.fail(sqlerr.DuplicateColumn, `column "%s" specified more than once`, c.name)
			}
			seen[c.name] = true
		}
		return r
	})
	if err != nil {
		return "", nil, nil, err
	}
	for _, rewrite := range rewrites {
		rewrite()
	}
	uses = append(uses, qualifySequences(s, env)...)
	query, err = parse.Deparse(&pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: s}})
	return query, q.Fields, uses, err
}

func withoutParams(env *Env) *Env {
	c := *env
	c.Params, c.Describe, c.Parameterize = nil, false, false
	return &c
}

// Clauses that are stored in the catalog, and may hold no subquery.
const (
	inDefault clause = "DEFAULT expressions"
	inZone    clause = "zone expressions"
)

// DefineDefault checks a column's default, and returns the text to store.
func DefineDefault(node *pg.Node, t schema.Type, env *Env) (string, error) {
	_, err := translate(withoutParams(env), func(b *binder) *relation {
		b.level.clause = inDefault
		e := b.expr(node)
		if want := stored(t); coercionOf(e.dataType, want) > assignment {
			b.fail(sqlerr.DatatypeMismatch, "column is of type %s but default expression is of type %s", want.name(), e.name())
		}
		b.assign(e, schema.Column{Type: t})
		return &relation{}
	})
	if err != nil {
		return "", err
	}
	node = proto.CloneOf(node)
	qualifySequences(node, env)
	return parse.DeparseExpression(node)
}

// DefineZone checks a zone expression, and returns the text to store.
func DefineZone(t *schema.Table, expression string) (string, error) {
	node, _, err := bindZone(t, expression)
	if err != nil {
		return "", err
	}
	return rowExpression(t, node)
}

// ZoneOf returns engine SQL for the INTEGER zone of a row, over its stored columns under their physical names.
func ZoneOf(t *schema.Table) (tree.Scalar, error) {
	_, zone, err := bindZone(t, t.ZoneBy)
	return zone, err
}

func bindZone(t *schema.Table, expression string) (_ *pg.Node, zone tree.Scalar, _ error) {
	node, err := parse.ParseExpression(expression)
	if err != nil {
		return nil, nil, err
	}
	_, err = translateWith(&Env{}, assumeNothing, func(b *binder) *relation {
		return inStoredText(b, func() *relation {
			b.level.clause, b.level.visible = inZone, []*source{tableSource(t, "")}
			e := b.expr(node)
			// A row must have the same zone whoever writes it, and whenever.
			if b.volatile > 0 || b.clock || b.session {
				b.fail(sqlerr.InvalidObjectDefinition, "a zone expression must not depend on chance, the clock, the time zone or a setting")
			}
			// A bare NUMERIC column pads its whole values when a fraction joins them.
			mayBePadded := slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.Type.BareNumeric() && c.Type.Scale > 0 })
			if e.is(schema.Numeric) && mayBePadded {
				e = b.hold(e, wideType.held)
			}
			if !e.isInteger() && (!e.is(schema.Numeric) || e.held.scale > 0) {
				b.fail(sqlerr.DatatypeMismatch, "a zone expression must give an integer, not type %s", e.name())
			}
			if e.wide() { // only its values can tell
				e = b.expand(e.dataType, guarded("contains($1, '.')", sqlerr.DatatypeMismatch, "a zone expression must give an integer", "$1"), e)
			}
			zone = b.convert(e, int4Type).castTo(int4Type).node
			return &relation{}
		})
	})
	return node, zone, err
}
