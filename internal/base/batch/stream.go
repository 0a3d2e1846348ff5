package batch

import (
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Observe returns rows whose batches are each shown to see first, which may fail the stream.
func Observe(rows Reader, see func(arrow.RecordBatch) error) Reader { return &observer{rows, see} }

type observer struct {
	Reader
	see func(arrow.RecordBatch) error
}

func (o *observer) Next() (arrow.RecordBatch, error) {
	rec, err := o.Reader.Next()
	if err == nil && rec.NumRows() > 0 {
		err = o.see(rec)
	}
	return rec, err
}

// Select returns the columns of rows at some positions, of which none comes twice.
func Select(rows Reader, positions []int) Reader {
	if len(positions) == rows.Schema().NumFields() && slices.IsSorted(positions) {
		return rows
	}
	fields := make([]arrow.Field, len(positions))
	for i, position := range positions {
		fields[i] = rows.Schema().Field(position)
	}
	return &selection{Reader: rows, positions: positions, schema: arrow.NewSchema(fields, nil)}
}

type selection struct {
	Reader
	positions []int
	schema    *arrow.Schema
	current   arrow.RecordBatch
}

func (s *selection) Schema() *arrow.Schema { return s.schema }

func (s *selection) Next() (arrow.RecordBatch, error) {
	s.release()
	rec, err := s.Reader.Next()
	if err != nil {
		return nil, err
	}
	columns, fields := make([]arrow.Array, len(s.positions)), make([]arrow.Field, len(s.positions))
	for i, position := range s.positions {
		columns[i], fields[i] = rec.Column(position), rec.Schema().Field(position)
	}
	s.current = array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, rec.NumRows())
	return s.current, nil
}

func (s *selection) Close() {
	s.release()
	s.Reader.Close()
}

func (s *selection) release() {
	if s.current != nil {
		s.current.Release()
		s.current = nil
	}
}

// OnError returns rows that show any failure to see, before they return it.
func OnError(rows Reader, see func(error)) Reader { return &failing{rows, see} }

type failing struct {
	Reader
	see func(error)
}

func (f *failing) Next() (arrow.RecordBatch, error) {
	rec, err := f.Reader.Next()
	if err != nil && !errors.Is(err, io.EOF) {
		f.see(err)
	}
	return rec, err
}
