package dml

import (
	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/storage/spool"
)

// columnsOf returns the columns of rows from first up to limit.
func columnsOf(rows batch.Reader, first, limit int) batch.Reader {
	positions := make([]int, limit-first)
	for i := range positions {
		positions[i] = first + i
	}
	return batch.Select(rows, positions)
}

// returning keeps the last columns of a statement's rows for the client, who may not see them before it has succeeded.
type returning struct {
	dir   string
	width int
	rows  *spool.Spool // nil until the first row
}

// divert moves the returned columns out of rows.
func (r *returning) divert(rows batch.Reader) batch.Reader {
	if r.width == 0 {
		return rows
	}
	return columnsOf(batch.Observe(rows, r.add), 0, rows.Schema().NumFields()-r.width)
}

func (r *returning) add(rec arrow.RecordBatch) error {
	if r.width == 0 {
		return nil
	}
	part := batch.Project(rec, int(rec.NumCols())-r.width, int(rec.NumCols()))
	defer part.Release()
	if r.rows == nil {
		r.rows = spool.Scratch(r.dir, part.Schema())
	}
	return r.rows.Add(part)
}

func (r *returning) outcome(n int64, err error) (Outcome, error) {
	switch {
	case err != nil && r.rows != nil:
		r.rows.Close()
	case r.rows != nil:
		return Outcome{n, batch.OnClose(r.rows.Reader(), r.rows.Close)}, nil
	case err == nil && r.width > 0:
		return Outcome{n, batch.Of(arrow.NewSchema(nil, nil))}, nil
	}
	return Outcome{Rows: n}, err
}
