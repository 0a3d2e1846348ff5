package session

import (
	"slices"
	"sync"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/settings"
)

// A tree takes some fifty times the bytes of its text.
const (
	maxCachedText  = 8 << 10
	maxCachedTexts = 512 << 10
)

// parseCache keeps the trees of recent queries, which dashboards repeat. Nothing changes a tree. The zero value is ready for use.
type parseCache struct {
	mu    sync.Mutex
	trees map[string][]parse.Statement
	bytes int
}

func (p *parseCache) parse(text string, anew func() ([]parse.Statement, error)) ([]parse.Statement, error) {
	p.mu.Lock()
	statements, known := p.trees[text]
	p.mu.Unlock()
	if known {
		return statements, nil
	}
	statements, err := anew()
	if err != nil || len(text) > maxCachedText || slices.ContainsFunc(statements, func(st parse.Statement) bool { return st.Node.GetSelectStmt() == nil }) {
		return statements, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bytes += len(text)
	if p.trees == nil || p.bytes > maxCachedTexts {
		p.trees, p.bytes = map[string][]parse.Statement{}, len(text)
	}
	p.trees[text] = statements
	return statements, nil
}

// maxTranslations bounds those that a session keeps.
const maxTranslations = 16

// translation is a query's engine SQL, with all that it depends on. Privileges are among the definitions.
type translation struct {
	tree        *pg_query.SelectStmt
	definitions schema.Revision
	settings    settings.Values
	params      []bind.Param

	query     *bind.Query
	borrowing bool
}

// translateQuery is dialect.Select, but spares a session that repeats a query the work.
func (c *call) translateQuery(v *view, st *pg_query.SelectStmt) (q *bind.Query, err error) {
	if v.set != nil || v.Snapshot.Dated {
		return bind.Select(st, v.env)
	}
	for _, spare := range c.recent {
		t := spare.Get()
		if t != nil && t.tree == st && t.definitions == v.Snapshot.Version && t.settings.Same(c.settings) && slices.Equal(t.params, c.params) {
			c.borrowing = t.borrowing
			return t.query, nil
		}
	}
	q, err = bind.Select(st, v.env)
	if err != nil || q.Clock || q.Volatile || q.SQL.Len() > maxCachedText || !c.cacheable {
		return q, err
	}
	if len(c.recent) == maxTranslations {
		c.recent[0].Release()
		c.recent = slices.Delete(c.recent, 0, 1)
	}
	t := &translation{st, v.Snapshot.Version, c.settings, c.params, q, c.borrowing}
	if spare := KeepIfSpare(c.Session, t, c.size+int64(q.SQL.Len())); spare != nil {
		c.recent = append(c.recent, spare)
	}
	return q, nil
}
