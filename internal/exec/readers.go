package exec

import (
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/sqlerr"
)

// readAhead reads rows until it holds more than limit bytes or has them all, so
// that a failure within them comes before any is handed on. It owns rows.
func readAhead(rows batch.Reader, limit int64) (_ batch.Reader, complete bool, err error) {
	r := &prefetched{Reader: rows}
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
		r.held = append(r.held, rec)
		held += batch.Footprint(rec)
	}
	return r, r.ended, nil
}

// prefetched gives the batches that have been read ahead, and then the rest.
type prefetched struct {
	batch.Reader
	held  []arrow.RecordBatch
	lent  bool // held[0] is with the caller
	ended bool
}

func (r *prefetched) Next() (arrow.RecordBatch, error) {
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

func (r *prefetched) Close() {
	batch.Release(r.held)
	r.held, r.lent = nil, false
	r.Reader.Close()
}

// unretryable reads another node's result once rows have been handed on, when a failure can no longer be hidden.
type unretryable struct{ batch.Reader }

func (r *unretryable) Next() (arrow.RecordBatch, error) {
	rec, err := r.Reader.Next()
	if sqlerr.Is(err, sqlerr.Unavailable) {
		err = sqlerr.New(sqlerr.SerializationFailure, "a node failed after part of the result had been sent").
			WithDetail("%s", err).WithHint("Discard the rows and run the query again.")
	}
	return rec, err
}
