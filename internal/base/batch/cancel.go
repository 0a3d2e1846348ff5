package batch

import (
	"context"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
)

// CloseWith closes rows as soon as ctx ends, even if nobody is reading them. Their Next must return when it does.
func CloseWith(ctx context.Context, rows Reader) Reader {
	r := &cancelled{ctx: ctx, schema: rows.Schema(), rows: rows}
	r.stop = context.AfterFunc(ctx, r.closeRows)
	return r
}

type cancelled struct {
	ctx     context.Context
	stop    func() bool
	schema  *arrow.Schema
	current arrow.RecordBatch // retained, since rows may be closed while the caller has it

	mu   sync.Mutex
	rows Reader // nil once closed
}

func (r *cancelled) Schema() *arrow.Schema { return r.schema }

func (r *cancelled) Next() (arrow.RecordBatch, error) {
	r.releaseCurrent()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.rows == nil {
		return nil, context.Cause(r.ctx)
	}
	rec, err := r.rows.Next()
	if err != nil {
		return nil, err
	}
	rec.Retain()
	r.current = rec
	return rec, nil
}

func (r *cancelled) Close() {
	r.stop()
	r.releaseCurrent()
	r.closeRows()
}

func (r *cancelled) closeRows() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.rows != nil {
		r.rows.Close()
		r.rows = nil
	}
}

func (r *cancelled) releaseCurrent() {
	if r.current != nil {
		r.current.Release()
		r.current = nil
	}
}
