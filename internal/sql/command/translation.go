package command

import (
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/query/bind"
	"hyades/internal/sql/session"
	"hyades/internal/sql/settings"
	"hyades/internal/sql/stmt"
)

// maxTranslations bounds those that a session keeps.
const maxTranslations = 16

// translation is a query's engine SQL, with all that it depends on. Privileges are among the definitions.
type translation struct {
	tree        *pg_query.SelectStmt
	definitions schema.Revision
	settings    settings.Values
	params      []bind.Param

	query       *bind.Query
	throughView bool
}

// recentTranslations is a session's cache.
type recentTranslations struct {
	spares []*session.Spare[translation] // oldest first
}

var translations session.Slot[*recentTranslations]

func (r *recentTranslations) Close() {
	for _, spare := range r.spares {
		spare.Release()
	}
}

// cacheable reports whether a statement and its parameters are small enough to keep.
func cacheable(c *stmt.Context) bool {
	tooLong := func(p bind.Param) bool { return len(p.Text) > stmt.MaxCachedText/len(c.Params) }
	return len(c.Statement.Text) <= stmt.MaxCachedText && !slices.ContainsFunc(c.Params, tooLong)
}

// translateQuery is bind.Select, but spares a session that repeats a query the work.
func translateQuery(c *stmt.Context, st *pg_query.SelectStmt) (q *bind.Query, err error) {
	if c.Set != nil || c.Snapshot.Dated {
		return bind.Select(st, c.Env)
	}
	recent, ok := translations.Get(c.Session)
	if !ok {
		recent = &recentTranslations{}
		translations.Set(c.Session, recent)
	}
	for _, spare := range recent.spares {
		t := spare.Get()
		if t != nil && t.tree == st && t.definitions == c.Snapshot.Version && t.settings.Same(c.Settings()) && slices.Equal(t.params, c.Params) {
			c.Redactor.ThroughView = t.throughView
			return t.query, nil
		}
	}
	q, err = bind.Select(st, c.Env)
	if err != nil || q.Clock || q.Volatile || q.SQL.Len() > stmt.MaxCachedText || !cacheable(c) {
		return q, err
	}
	if len(recent.spares) == maxTranslations {
		recent.spares[0].Release()
		recent.spares = slices.Delete(recent.spares, 0, 1)
	}
	t := &translation{st, c.Snapshot.Version, c.Settings(), c.Params, q, c.Redactor.ThroughView}
	if spare := session.KeepIfSpare(c.Session, t, c.Size+int64(q.SQL.Len())); spare != nil {
		recent.spares = append(recent.spares, spare)
	}
	return q, nil
}
