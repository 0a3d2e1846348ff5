package dml

import (
	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	spooling "hyades/internal/storage/spool"
)

// spool keeps a statement's batches, under one schema, so that they can be read any number of times once the last has been added.
type spool struct {
	batches *spooling.Spool
	rows    int64
}

func newSpool(dir string, columns *arrow.Schema) *spool {
	return &spool{batches: spooling.Scratch(dir, columns)}
}

func (s *spool) add(rec arrow.RecordBatch) error {
	rec, err := batch.Conform(rec, s.batches.Schema())
	if err != nil {
		return err
	}
	defer rec.Release()
	s.rows += rec.NumRows()
	return s.batches.Add(rec)
}

func (s *spool) reader() batch.Reader { return s.batches.Reader() }

func (s *spool) close() { s.batches.Close() }
