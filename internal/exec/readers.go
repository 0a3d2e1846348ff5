package exec

import (
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/sqlerr"
)

// minBatchBytes is what a batch is taken to hold at least, since the engine allocates for a full one.
const minBatchBytes = 16 << 10

func heldBytes(rec arrow.RecordBatch) int64 { return max(batch.Size(rec), minBatchBytes) }

// readAhead reads rows until it holds more than limit bytes or has them all, so
// that a failure within them comes before any is handed on. It owns rows.
func readAhead(rows batch.Reader, limit int64) (_ batch.Reader, complete bool, err error) {
	r := &ahead{Reader: rows}
	for held := int64(0); held <= limit; {
		rec, err := rows.Next()
		r.ended = errors.Is(err, io.EOF)
		if r.ended {
			break
		}
		if err != nil {
			r.Close()
			return nil, false, err
		}
		rec.Retain()
		r.held, held = append(r.held, rec), held+heldBytes(rec)
	}
	return r, r.ended, nil
}

type ahead struct {
	batch.Reader
	held  []arrow.RecordBatch
	lent  bool // held[0] is with the caller
	ended bool
}

func (r *ahead) Next() (arrow.RecordBatch, error) {
	if r.lent {
		r.held[0].Release()
		r.held = r.held[1:]
	}
	r.lent = len(r.held) > 0
	if r.lent {
		return r.held[0], nil
	}
	if r.ended {
		return nil, io.EOF
	}
	return r.Reader.Next()
}

func (r *ahead) Close() {
	batch.Release(r.held)
	r.held, r.lent = nil, false
	r.Reader.Close()
}

// piped reads batches that another goroutine has retained and sent. Only the
// closing of the channel is an end; a failure ends done instead.
type piped struct {
	schema  *arrow.Schema
	batches <-chan arrow.RecordBatch
	done    <-chan struct{}
	cause   func() error
	current arrow.RecordBatch
}

func (r *piped) Schema() *arrow.Schema { return r.schema }

func (r *piped) Next() (arrow.RecordBatch, error) {
	r.Close()
	select {
	case r.current = <-r.batches:
		if r.current == nil {
			return nil, io.EOF
		}
		return r.current, nil
	case <-r.done:
		return nil, r.cause()
	}
}

func (r *piped) Close() {
	if r.current != nil {
		r.current.Release()
		r.current = nil
	}
}

// lastChance reads another node's result once rows have been handed on, when a failure can no longer be hidden.
type lastChance struct{ batch.Reader }

func (r *lastChance) Next() (arrow.RecordBatch, error) {
	rec, err := r.Reader.Next()
	if sqlerr.Is(err, sqlerr.Unavailable) {
		err = sqlerr.New(sqlerr.SerializationFailure, "a node failed after part of the result had been sent").
			WithDetail("%s", err).WithHint("Discard the rows and run the query again.")
	}
	return rec, err
}
