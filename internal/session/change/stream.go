package change

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/batch"
)

// observed returns rows whose batches are each shown to see first, which may fail the stream.
func observed(rows batch.Reader, see func(arrow.RecordBatch) error) batch.Reader {
	return &observer{rows, see}
}

type observer struct {
	batch.Reader
	see func(arrow.RecordBatch) error
}

func (o *observer) Next() (arrow.RecordBatch, error) {
	rec, err := o.Reader.Next()
	if err == nil && rec.NumRows() > 0 {
		err = o.see(rec)
	}
	return rec, err
}

// columnsOf returns the columns of rows from first up to limit.
func columnsOf(rows batch.Reader, first, limit int) batch.Reader {
	if first == 0 && limit == rows.Schema().NumFields() {
		return rows
	}
	return &projection{Reader: rows, first: first, schema: arrow.NewSchema(rows.Schema().Fields()[first:limit], nil)}
}

type projection struct {
	batch.Reader
	first   int
	schema  *arrow.Schema
	current arrow.RecordBatch
}

func (p *projection) Schema() *arrow.Schema { return p.schema }

func (p *projection) Next() (arrow.RecordBatch, error) {
	p.release()
	rec, err := p.Reader.Next()
	if err != nil {
		return nil, err
	}
	p.current = batch.Project(rec, p.first, p.first+p.schema.NumFields())
	return p.current, nil
}

func (p *projection) Close() {
	p.release()
	p.Reader.Close()
}

func (p *projection) release() {
	if p.current != nil {
		p.current.Release()
		p.current = nil
	}
}

// recordOf returns a batch of some columns, which the caller releases.
func recordOf(columns []arrow.Array) arrow.RecordBatch {
	fields := each(columns, func(c arrow.Array) arrow.Field { return arrow.Field{Type: c.DataType(), Nullable: true} })
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, int64(columns[0].Len()))
}

// result keeps the last columns of a statement's rows for the client, who may not see them before it has succeeded.
type result struct {
	dir   string
	width int
	rows  *spool // nil until the first row
}

// divert takes the result's columns out of rows.
func (r *result) divert(rows batch.Reader) batch.Reader {
	if r.width == 0 {
		return rows
	}
	return columnsOf(observed(rows, r.take), 0, rows.Schema().NumFields()-r.width)
}

func (r *result) take(rec arrow.RecordBatch) error {
	if r.width == 0 {
		return nil
	}
	part := batch.Project(rec, int(rec.NumCols())-r.width, int(rec.NumCols()))
	defer part.Release()
	if r.rows == nil {
		r.rows = newSpool(r.dir, part.Schema())
	}
	return r.rows.add(part)
}

func (r *result) outcome(n int64, err error) (Outcome, error) {
	switch {
	case err != nil && r.rows != nil:
		r.rows.close()
	case r.rows != nil:
		return Outcome{n, batch.OnClose(r.rows.reader(), r.rows.close)}, nil
	case err == nil && r.width > 0:
		return Outcome{n, batch.Of(arrow.NewSchema(nil, nil))}, nil
	}
	return Outcome{Rows: n}, err
}

func each[T, U any](list []T, f func(T) U) []U {
	out := make([]U, len(list))
	for i, item := range list {
		out[i] = f(item)
	}
	return out
}
