package exec

import (
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/batch"
	"hyades/internal/sqlerr"
)

// maxWithheld is how much of a result is kept back while its query may yet have to run again.
const maxWithheld = batch.MaxBytes

// queryOrFallBack runs a query that counts on its numbers' fitting the engine's types, and its fallback if
// they do not. That can be done only while no row has been handed on, so the first are withheld.
func (x *Executor) queryOrFallBack(ctx context.Context, req Request) (batch.Reader, error) {
	fallback := req.Fallback
	req.Fallback = nil
	rows, err := x.Query(ctx, req)
	if err == nil {
		rows, err = withhold(rows)
	}
	if !sqlerr.Is(err, sqlerr.NumericValueOutOfRange) {
		return rows, err
	}
	slower, err := fallback()
	if err != nil {
		return nil, err
	}
	req.SQL = slower.SQL
	return x.Query(ctx, req)
}

// withheld is a result whose first batches have been read already.
type withheld struct {
	batch.Reader
	first []arrow.RecordBatch
	next  int // in first
	ended bool
}

func withhold(rows batch.Reader) (batch.Reader, error) {
	w := &withheld{Reader: rows}
	for size := int64(0); size < maxWithheld && !w.ended; {
		rec, err := rows.Next()
		switch {
		case errors.Is(err, io.EOF):
			w.ended = true
		case err != nil:
			w.Close()
			return nil, err
		default:
			rec.Retain()
			w.first = append(w.first, rec)
			size += batch.Size(rec)
		}
	}
	return w, nil
}

func (w *withheld) Next() (arrow.RecordBatch, error) {
	if w.next < len(w.first) {
		w.next++
		return w.first[w.next-1], nil
	}
	w.release()
	if w.ended {
		return nil, io.EOF
	}
	return w.Reader.Next()
}

func (w *withheld) Close() {
	w.release()
	w.Reader.Close()
}

func (w *withheld) release() {
	batch.Release(w.first)
	w.first = nil
}
