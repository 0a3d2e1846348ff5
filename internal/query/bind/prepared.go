package bind

import (
	"slices"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
)

// Prepared is a query that has been bound, and can run again without that.
//
// A binding depends on nothing but its statement and what it reads of its Env. Prepare records
// the questions that the binder asks of the Env, and Reuse asks them all again of the new one.
// So privileges are checked at each execution, and nothing ever has to be invalidated: a change
// of a definition, a grant or a setting that matters gives another answer, and no other has any effect.
type Prepared struct {
	// query has no Fallback, which would keep the first execution's Env and with it a transaction's rows.
	query       *Query
	hasFallback bool

	scope     sessionScope
	relations []relationAnswer
	settings  []settingAnswer
	uses      []Use
}

// sessionScope has the plain values of an Env that can change within a session, but for Params and the time.
type sessionScope struct {
	role               schema.RoleID
	user, login        string
	searchPath         []string
	zone, preparedZone *time.Location
	floatDigits        int
}

func scopeOf(env *Env) sessionScope {
	return sessionScope{env.Role, env.User, env.Login, env.SearchPath, env.Values.Zone, env.PreparedZone, env.Values.ExtraFloatDigits}
}

func (s sessionScope) equal(other sessionScope) bool {
	return s.role == other.role && s.user == other.user && s.login == other.login &&
		s.zone == other.zone && s.preparedZone == other.preparedZone && s.floatDigits == other.floatDigits && slices.Equal(s.searchPath, other.searchPath)
}

// relationAnswer is a call of Env.Relation. Definitions are immutable, so one that has changed has another address.
type relationAnswer struct {
	schema, name string
	table        *schema.Table
	view         *schema.View
}

// settingAnswer is a call of Env.Setting.
type settingAnswer struct {
	name, value string
	found       bool
}

// Prepare is Select for a query that may run again in the same session. The Prepared is nil if it must be bound each time.
func Prepare(s *pg.SelectStmt, env *Env) (*Query, *Prepared, error) {
	recorded := Prepared{scope: scopeOf(env)}
	q, err := Select(s, recorded.recording(env))
	if err != nil || q.Volatile || q.binding.stale {
		return q, nil, err
	}
	p, kept := recorded, *q // q's Fallback may yet add to recorded
	p.hasFallback = q.Fallback != nil
	kept.Fallback = nil
	p.query = &kept
	return q, &p, nil
}

// recording returns an Env that answers as env does, and notes each answer in p.
func (p *Prepared) recording(env *Env) *Env {
	recording := *env
	recording.Parameterize = true
	recording.Relation = func(schemaName, name string) (*schema.Table, *schema.View, error) {
		table, view, err := env.Relation(schemaName, name)
		p.relations = withItem(p.relations, relationAnswer{schemaName, name, table, view})
		return table, view, err
	}
	if env.Setting != nil {
		recording.Setting = func(name string) (string, bool) {
			value, found := env.Setting(name)
			p.settings = withItem(p.settings, settingAnswer{name, value, found})
			return value, found
		}
	}
	if env.Permit != nil {
		recording.Permit = func(use Use) error {
			p.uses = withItem(p.uses, use)
			return env.Permit(use)
		}
	}
	return &recording
}

// withItem adds an item to a list, unless it is there.
func withItem[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// Reuse returns the query for env's parameters and time. It returns false if the statement must be bound
// again, which is also the way to learn of an error, such as a privilege that has been revoked.
func (p *Prepared) Reuse(env *Env) (*Query, bool) {
	if !p.scope.equal(scopeOf(env)) {
		return nil, false
	}
	for _, a := range p.relations {
		if table, view, err := env.Relation(a.schema, a.name); err != nil || table != a.table || view != a.view {
			return nil, false
		}
	}
	for _, a := range p.settings {
		if value, found := env.Setting(a.name); value != a.value || found != a.found {
			return nil, false
		}
	}
	if slices.ContainsFunc(p.uses, func(use Use) bool { return env.Permit(use) != nil }) {
		return nil, false
	}
	q, ok := p.query.WithParams(env)
	if ok && p.hasFallback {
		q.Fallback = fallback(env, q.binding.bind)
	}
	return q, ok
}

// Size estimates the memory of a Prepared, apart from its statement's.
func (p *Prepared) Size() int64 {
	// treeExpansion is about the memory that the tree takes for each byte of its SQL.
	const treeExpansion, argumentSize = 12, 512
	size := (1 + treeExpansion) * p.query.SQL.Len()
	for _, arg := range p.query.Args {
		size += argumentSize + len(arg.Text)
	}
	return int64(size)
}
