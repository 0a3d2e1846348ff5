package duckdb

import (
	"context"
	"errors"
	"time"

	duck "github.com/duckdb/duckdb-go-bindings"

	"hyades/internal/base/batch"
	"hyades/internal/base/quote"
)

// Conn is a connection, used by one goroutine and for one statement at a time.
type Conn struct {
	engine   *Engine
	raw      duck.Connection
	timeZone string
	spoiled  bool // holds state that must not reach the next user
	// configured is set once the engine's connSetup has run.
	configured bool
	committed  bool // see Transact
	// anySelect runs the SELECT that it is given. It is prepared at first use.
	anySelect duck.PreparedStatement
	parsed    parsedQueries
}

func (c *Conn) disconnect() {
	duck.DestroyPrepare(&c.anySelect)
	c.parsed.clear()
	duck.Disconnect(&c.raw)
}

// Close gives the connection back. Close its reader first.
func (c *Conn) Close() { c.engine.put(c) }

// Discard makes Close end the connection, and with it its temporary tables.
func (c *Conn) Discard() { c.spoiled = true }

// SetTimeZone sets the zone in which timestamps with a time zone are taken apart.
// A connection keeps its last user's zone, so set it before running a user's SQL.
func (c *Conn) SetTimeZone(ctx context.Context, zone string) error {
	if zone == c.timeZone {
		return nil
	}
	if _, err := c.Exec(ctx, "SET SESSION TimeZone = "+quote.String(zone)); err != nil {
		return err
	}
	c.timeZone = zone
	return nil
}

// Exec runs statements for their effect, and returns the rows that the last one changed.
func (c *Conn) Exec(ctx context.Context, statements string) (int64, error) {
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	defer c.interruptOn(ctx)()
	var result duck.Result
	defer duck.DestroyResult(&result)
	if duck.Query(c.raw, statements, &result) == duck.StateError {
		return 0, c.failure(ctx, duck.ResultError(&result))
	}
	return int64(duck.RowsChanged(&result)), nil
}

// Transact runs body in one transaction, which may write to one file only. It is rolled back unless body calls Commit.
func (c *Conn) Transact(ctx context.Context, body func() error) error {
	if _, err := c.Exec(ctx, "BEGIN"); err != nil {
		c.Discard()
		return err
	}
	c.committed = false
	err := body()
	if !c.committed {
		c.Discard() // in case the rollback fails too
		_, _ = c.Exec(context.WithoutCancel(ctx), "ROLLBACK")
	}
	return err
}

// Commit ends the transaction of Transact. After an error, it may or may not be on disk.
func (c *Conn) Commit() error {
	_, err := c.Load(context.Background(), "COMMIT")
	c.committed = err == nil
	return err
}

// interruptOn interrupts the connection from the end of ctx until stop returns.
// DuckDB clears the flag when a statement starts, so once is not enough.
func (c *Conn) interruptOn(ctx context.Context) (stop func()) {
	leave := c.engine.callers.enter(ctx, c.raw)
	stopped, done := make(chan struct{}), make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(done)
		for {
			duck.Interrupt(c.raw)
			select {
			case <-stopped:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
	return func() {
		leave()
		if !cancel() {
			close(stopped)
			<-done
		}
	}
}

// Exec runs statements on a connection of its own.
func (e *Engine) Exec(ctx context.Context, statements string) (int64, error) {
	c, err := e.Conn()
	if err != nil {
		return 0, err
	}
	defer c.Close()
	return c.Exec(ctx, statements)
}

// Query streams a query's rows from a connection of its own, in the given time zone.
func (e *Engine) Query(ctx context.Context, timeZone, query string) (batch.Reader, error) {
	return e.Run(ctx, Statement{SQL: query, TimeZone: timeZone})
}

// Statement is a query with its circumstances. Into and Holds are only for a SELECT.
type Statement struct {
	SQL, TimeZone string
	// Utility says that SQL is not a SELECT, but such as EXPLAIN or DESCRIBE.
	Utility bool
	// Parameterized, if it is set, is SQL with parameters for the constants that will differ when it runs again.
	// It does not go with Into.
	Parameterized Parameterized
	// Into names a new table that takes the rows. The result is then their count.
	Into string
	// Holds is asked once the engine has taken its snapshot of each file. Unless it agrees, the error is ErrOvertaken.
	Holds func() bool
}

// ErrOvertaken says that a statement was given up, with no change to any table.
var ErrOvertaken = errors.New("the query was overtaken by a write")

// Run is Query for a Statement. A write that needs its memory ends it with ErrEvicted.
func (e *Engine) Run(ctx context.Context, s Statement) (batch.Reader, error) {
	ctx, leave, err := e.queries.enter(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := e.runOnOwnConn(ctx, s)
	if err != nil {
		leave()
		return nil, err
	}
	return batch.OnClose(rows, leave), nil
}

func (e *Engine) runOnOwnConn(ctx context.Context, s Statement) (batch.Reader, error) {
	c, err := e.Conn()
	if err != nil {
		return nil, err
	}
	var rows batch.Reader
	err = c.SetTimeZone(ctx, s.TimeZone)
	if err == nil {
		rows, err = c.Run(ctx, s)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return batch.OnClose(rows, c.Close), nil
}
