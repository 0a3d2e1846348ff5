package command

import (
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/query/bind"
	"hyades/internal/query/tree"
	"hyades/internal/sql/stmt"
)

// withDefaults adds to a client's rows the columns of t that are not given. The engine
// evaluates them for one batch at a time, so that it never waits for the client.
func withDefaults(ctx context.Context, c *stmt.Context, t *schema.Table, given []int, rows batch.Reader) (batch.Reader, error) {
	fields := tree.StoredFields(lists.Map(given, func(i int) schema.Column { return t.Columns[i] }))
	engine := c.Runner.DML.Engine
	complete := func(recs ...arrow.RecordBatch) (batch.Reader, error) {
		input, err := engine.Rows(rows.Schema(), recs)
		if err != nil {
			return nil, err
		}
		var completed batch.Reader
		query, err := bind.Defaults(t, given, input.Relation("source", fields...), c.Env)
		if err == nil {
			completed, err = engine.Query(ctx, c.Settings().TimeZone(), query.SQL.String())
		}
		if err != nil {
			input.Close()
			return nil, err
		}
		return batch.OnClose(completed, input.Close), nil
	}
	none, err := complete()
	if err != nil {
		rows.Close()
		return nil, err
	}
	return &defaulted{given: rows, complete: complete, Reader: none}, nil
}

// defaulted reads the completed rows of one given batch after another.
type defaulted struct {
	batch.Reader
	given    batch.Reader
	complete func(...arrow.RecordBatch) (batch.Reader, error)
}

func (d *defaulted) Next() (arrow.RecordBatch, error) {
	for {
		rec, err := d.Reader.Next()
		if !errors.Is(err, io.EOF) {
			return rec, err
		}
		d.Reader.Close()
		d.Reader = batch.Of(d.Schema())
		rec, err = d.given.Next()
		if err != nil {
			return nil, err
		}
		completed, err := d.complete(rec)
		if err != nil {
			return nil, err
		}
		d.Reader = completed
	}
}

func (d *defaulted) Close() {
	d.Reader.Close()
	d.given.Close()
}
