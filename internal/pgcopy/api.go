// Package pgcopy reads and writes the data of COPY.
package pgcopy

import (
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/batch"
	"hyades/internal/pgvalue"
	"hyades/internal/schema"
)

// Options are a COPY statement's options.
type Options struct{}

// ParseOptions checks a COPY statement's options.
func ParseOptions([]*pg_query.Node) (Options, error) { return Options{}, errors.ErrUnsupported }

// Binary reports whether the data is not text.
func (Options) Binary() bool { return false }

// Check refuses options that do not suit the direction or name a column that is not copied.
func (Options) Check(from bool, columns []string) error { return nil }

// NewReader returns the rows of COPY FROM as batches of batch.InputType.
func NewReader(io.Reader, string, []schema.Column, Options, pgvalue.Settings) (batch.Reader, error) {
	return nil, errors.ErrUnsupported
}

// Writer writes the rows of COPY TO.
type Writer struct{}

// NewWriter returns a writer that hands each row to emit.
func NewWriter([]schema.Field, Options, pgvalue.Settings, func(row []byte) error) *Writer {
	return &Writer{}
}

// Write writes a batch.
func (*Writer) Write(arrow.RecordBatch) error { return errors.ErrUnsupported }

// Close ends the data.
func (*Writer) Close() error { return errors.ErrUnsupported }
