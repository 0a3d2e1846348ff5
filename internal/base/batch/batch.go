// Package batch is how rows move inside and between nodes: streams of Arrow
// record batches, and the Arrow type of each column type. It knows nothing of
// where rows come from.
package batch

import (
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// MaxBytes is about the most that a batch should hold, unless it has one row.
const MaxBytes = 4 << 20

// Reader is a stream of batches, read by one goroutine at a time.
type Reader interface {
	Schema() *arrow.Schema
	// Next returns the next batch, or io.EOF after the last. The batch is the
	// reader's until the next call or Close; Retain it to keep it.
	Next() (arrow.RecordBatch, error)
	// Close stops the stream and frees what it holds. It may be called twice.
	Close()
}

// Each calls visit on every remaining batch of r, and closes r.
func Each(r Reader, visit func(arrow.RecordBatch) error) error {
	defer r.Close()
	for {
		rec, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(rec); err != nil {
			return err
		}
	}
}

// Of returns a reader over batches that the caller keeps alive and releases.
func Of(s *arrow.Schema, recs ...arrow.RecordBatch) Reader { return &sliceReader{s, recs} }

type sliceReader struct {
	schema *arrow.Schema
	recs   []arrow.RecordBatch
}

func (r *sliceReader) Schema() *arrow.Schema { return r.schema }
func (r *sliceReader) Close()                { r.recs = nil }

func (r *sliceReader) Next() (arrow.RecordBatch, error) {
	if len(r.recs) == 0 {
		return nil, io.EOF
	}
	rec := r.recs[0]
	r.recs = r.recs[1:]
	return rec, nil
}

// OnClose returns r with a function that runs once, after r has been closed.
func OnClose(r Reader, release func()) Reader { return &closingReader{r, release} }

type closingReader struct {
	Reader
	release func()
}

func (r *closingReader) Close() {
	r.Reader.Close()
	if release := r.release; release != nil {
		r.release = nil
		release()
	}
}

// Empty returns a batch with no rows.
func Empty(s *arrow.Schema) arrow.RecordBatch {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, s)
	defer builder.Release()
	return builder.NewRecordBatch()
}

// Release releases each batch.
func Release(recs []arrow.RecordBatch) {
	for _, rec := range recs {
		rec.Release()
	}
}

// Size returns the bytes in a batch's buffers.
func Size(rec arrow.RecordBatch) int64 {
	var n int64
	for _, col := range rec.Columns() {
		n += int64(col.Data().SizeInBytes())
	}
	return n
}
