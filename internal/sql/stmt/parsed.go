package stmt

import (
	"slices"
	"sync"

	"hyades/internal/query/parse"
)

// A tree takes some fifty times the bytes of its text.
const (
	// MaxCachedText bounds the bytes of a statement whose tree or plan is kept.
	MaxCachedText  = 8 << 10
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
	if err != nil || len(text) > MaxCachedText || slices.ContainsFunc(statements, func(st parse.Statement) bool { return st.Node.GetSelectStmt() == nil }) {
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
