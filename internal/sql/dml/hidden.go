package dml

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/storage/store"
)

// WithHidden adds to rows for a table the NULLs of its hidden columns.
func WithHidden(t *schema.Table, rows batch.Reader) batch.Reader {
	if !t.Kind.Numbered() {
		return rows
	}
	fields := append(rows.Schema().Fields(), store.Columns(t)[len(t.Visible()):]...)
	return &padded{Reader: rows, schema: arrow.NewSchema(fields, nil)}
}

type padded struct {
	batch.Reader
	schema *arrow.Schema
	last   arrow.RecordBatch
}

func (p *padded) Schema() *arrow.Schema { return p.schema }

func (p *padded) Next() (arrow.RecordBatch, error) {
	p.release()
	rec, err := p.Reader.Next()
	if err != nil {
		return nil, err
	}
	columns := slices.Clone(rec.Columns())
	for _, field := range p.schema.Fields()[len(columns):] {
		columns = append(columns, array.MakeArrayOfNull(memory.DefaultAllocator, field.Type, int(rec.NumRows())))
	}
	p.last = array.NewRecordBatch(p.schema, columns, rec.NumRows())
	return p.last, nil
}

func (p *padded) Close() {
	p.release()
	p.Reader.Close()
}

func (p *padded) release() {
	if p.last != nil {
		p.last.Release()
		p.last = nil
	}
}
