package duckdb

import (
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	duck "github.com/duckdb/duckdb-go-bindings"

	"hyades/internal/base/batch"
)

// Query starts one SELECT and streams its rows, at most 2,048 to a batch, and
// about batch.MaxBytes unless one row is larger. The engine computes only a little
// ahead of the reader. The connection is busy until the reader is closed.
func (c *Conn) Query(ctx context.Context, query string) (batch.Reader, error) {
	return c.Run(ctx, Statement{SQL: query})
}

// Run is Query for a Statement, in the connection's present time zone.
func (c *Conn) Run(ctx context.Context, s Statement) (batch.Reader, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	r := &result{ctx: ctx, conn: c, stop: c.interruptOn(ctx)}
	if err := r.start(s); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

type result struct {
	ctx       context.Context
	conn      *Conn
	stop      func() // nil once closed
	statement duck.PreparedStatement
	raw       duck.Result
	options   duck.ArrowOptions
	schema    *arrow.Schema
	cutter    *cutter // has the rest of the present chunk, if there is any
	current   arrow.RecordBatch
	err       error // sticky; io.EOF after the last batch
}

// plan starts a statement, and replaces pending with it. Only a prepared statement can stream, and DuckDB
// plans one twice: when it is prepared and when it runs. A SELECT passed as a parameter is planned once.
func (r *result) plan(s Statement, pending *duck.PendingResult) error {
	if s.Parameterized.SQL != "" && r.conn.startParameterized(r.ctx, s.Parameterized, pending) {
		return nil
	}
	const indirect = "SELECT * FROM query($1)"
	statement, text := &r.statement, s.SQL
	if s.Into != "" {
		text = "CREATE TABLE " + s.Into + " AS " + indirect
	} else if !s.Utility {
		statement, text = &r.conn.anySelect, indirect
	}
	if statement.Ptr == nil {
		if err := r.conn.prepare(r.ctx, text, statement); err != nil {
			return err
		}
	}
	if text != s.SQL && duck.BindVarchar(*statement, 1, s.SQL) == duck.StateError {
		return r.conn.failure(r.ctx, "Invalid Input Error: the statement is not valid UTF-8")
	}
	duck.DestroyPending(pending)
	if duck.PendingPreparedStreaming(*statement, pending) == duck.StateError { //nolint:staticcheck // the only way to stream
		return r.conn.failure(r.ctx, duck.PendingError(*pending))
	}
	return nil
}

func (r *result) start(s Statement) error {
	var pending duck.PendingResult
	defer duck.DestroyPending(&pending)
	err := boundPlanning(r.ctx, s.SQL, func() error { return r.plan(s, &pending) })
	// Binding has begun a transaction on each file. Even its failure may come of rows that the condition rules out.
	if s.Holds != nil && !s.Holds() {
		return ErrOvertaken
	}
	if err != nil {
		return err
	}
	if err := r.conn.drive(r.ctx, duck.StateSuccess, pending, &r.raw); err != nil {
		return err
	}
	r.options = duck.ResultGetArrowOptions(&r.raw)
	columns, err := resultSchema(&r.raw, r.options)
	r.schema = columns
	return err
}

func (r *result) Schema() *arrow.Schema { return r.schema }

func (r *result) Next() (arrow.RecordBatch, error) {
	r.releaseCurrent()
	if r.err == nil {
		r.current, r.err = r.fetch()
	}
	return r.current, r.err
}

func (r *result) fetch() (arrow.RecordBatch, error) {
	if r.ctx.Err() != nil {
		return nil, context.Cause(r.ctx)
	}
	if r.cutter == nil {
		if err := r.fetchChunk(); err != nil {
			return nil, err
		}
	}
	rec, last, err := r.cutter.convert(r.options, r.schema)
	if last {
		r.releaseChunk()
	}
	return rec, err
}

func (r *result) fetchChunk() error {
	chunk := duck.FetchChunk(r.raw)
	if chunk.Ptr == nil {
		// The end and a failure look alike until the result is asked.
		if message := duck.ResultError(&r.raw); message != "" {
			return r.conn.failure(r.ctx, message)
		}
		if r.ctx.Err() != nil {
			return context.Cause(r.ctx)
		}
		return io.EOF
	}
	r.cutter = newCutter(chunk, r.schema)
	return checkIntervals(chunk, r.schema)
}

func (r *result) releaseChunk() {
	if r.cutter != nil {
		r.cutter.close()
		r.cutter = nil
	}
}

func (r *result) releaseCurrent() {
	if r.current != nil {
		r.current.Release()
		r.current = nil
	}
}

func (r *result) Close() {
	if r.stop == nil {
		return
	}
	r.stop()
	r.stop = nil
	r.releaseCurrent()
	r.releaseChunk()
	duck.DestroyArrowOptions(&r.options)
	duck.DestroyResult(&r.raw)
	duck.DestroyPrepare(&r.statement)
	if r.err != io.EOF { //nolint:errorlint // set above, never wrapped
		// An abandoned stream keeps its transaction and its tasks until the connection's next statement.
		if _, err := r.conn.Exec(context.WithoutCancel(r.ctx), "SELECT 1"); err != nil {
			r.conn.Discard()
		}
	}
	r.err = ErrClosed
}

// Integers returns the rows of a small query whose columns are all BIGINT. NULL reads as 0.
func (c *Conn) Integers(ctx context.Context, query string) ([][]int64, error) {
	reader, err := c.Query(ctx, query)
	if err != nil {
		return nil, err
	}
	var rows [][]int64
	err = batch.Each(reader, func(rec arrow.RecordBatch) error {
		for i := range int(rec.NumRows()) {
			row := make([]int64, rec.NumCols())
			for j, col := range rec.Columns() {
				if col.IsValid(i) {
					row[j] = col.(*array.Int64).Value(i)
				}
			}
			rows = append(rows, row)
		}
		return nil
	})
	return rows, err
}
