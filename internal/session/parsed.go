package session

import (
	"slices"
	"sync"

	"hyades/internal/sql"
)

// A tree takes some fifty times the bytes of its text.
const (
	maxCachedText  = 8 << 10
	maxCachedTexts = 512 << 10
)

// parseCache keeps the trees of recent queries, which dashboards repeat. Nothing changes a tree. The zero value is ready for use.
type parseCache struct {
	mu    sync.Mutex
	trees map[string][]sql.Statement
	bytes int
}

func (p *parseCache) parse(text string) ([]sql.Statement, error) {
	p.mu.Lock()
	statements, known := p.trees[text]
	p.mu.Unlock()
	if known {
		return statements, nil
	}
	statements, err := sql.Parse(text)
	if err != nil || len(text) > maxCachedText || slices.ContainsFunc(statements, func(st sql.Statement) bool { return st.Node.GetSelectStmt() == nil }) {
		return statements, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bytes += len(text); p.trees == nil || p.bytes > maxCachedTexts {
		p.trees, p.bytes = map[string][]sql.Statement{}, len(text)
	}
	p.trees[text] = statements
	return statements, nil
}
