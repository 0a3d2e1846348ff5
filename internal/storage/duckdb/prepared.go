package duckdb

import (
	"context"
	"fmt"
	"math"

	duck "github.com/duckdb/duckdb-go-bindings"
	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// A connection keeps the queries that it has run with parameters, parsed. That saves a third of the time of
// a small query. It keeps no plan: each execution is bound and optimized with its values as constants, so it gets
// the plan that it would get without parameters, and nothing that is kept refers to a file that may be detached.

const (
	// MaxParameterized is the most bytes of SQL that are worth keeping parsed.
	MaxParameterized = 8 << 10
	// maxParsed bounds the SQL that one connection keeps. Parsed, it is some thirty times as large.
	maxParsed = 32 << 10
)

// Parameterized is a SELECT that reads each of Values, as text, by its number: $1, $2 and so on.
type Parameterized struct {
	SQL    string
	Values []string
}

// parsedQueries has the most recently used statements of a connection, by their SQL. The zero value is ready for use.
type parsedQueries struct {
	statements *simplelru.LRU[string, duck.PreparedStatement]
	bytes      int // of the keys; at most maxParsed
}

func (p *parsedQueries) get(sql string) (_ duck.PreparedStatement, found bool) {
	if p.statements == nil {
		return duck.PreparedStatement{}, false
	}
	return p.statements.Get(sql)
}

func (p *parsedQueries) add(sql string, statement duck.PreparedStatement) {
	if p.statements == nil {
		p.statements, _ = simplelru.NewLRU(math.MaxInt, p.destroy) // fails only for a count below 1
	}
	for p.bytes > 0 && p.bytes+len(sql) > maxParsed {
		p.statements.RemoveOldest()
	}
	p.statements.Add(sql, statement)
	p.bytes += len(sql)
}

func (p *parsedQueries) destroy(sql string, statement duck.PreparedStatement) {
	p.bytes -= len(sql)
	duck.DestroyPrepare(&statement)
}

func (p *parsedQueries) clear() {
	if p.statements != nil {
		p.statements.Purge()
	}
}

// startParameterized plans a query, replaces pending with it, and reports whether that worked.
// The engine accepts a constant in a few places where it refuses a parameter.
func (c *Conn) startParameterized(ctx context.Context, query Parameterized, pending *duck.PendingResult) bool {
	// The engine keeps no plan for a statement that has a parameter whose type it cannot infer.
	untyped := len(query.Values) + 1
	statement, found := c.parsed.get(query.SQL)
	if !found {
		if c.prepare(ctx, fmt.Sprintf("SELECT * FROM (%s) WHERE $%d IS NULL", query.SQL, untyped), &statement) != nil {
			return false
		}
		c.parsed.add(query.SQL, statement)
	}
	for i, value := range query.Values {
		if duck.BindVarchar(statement, duck.IdxT(i+1), value) == duck.StateError {
			return false
		}
	}
	duck.DestroyPending(pending)
	return duck.BindNull(statement, duck.IdxT(untyped)) == duck.StateSuccess &&
		duck.PendingPreparedStreaming(statement, pending) == duck.StateSuccess //nolint:staticcheck // the only way to stream
}
