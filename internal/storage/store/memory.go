package store

import (
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/sqlerr"
)

// memoryBudget bounds the tables that have no file. They are in the engine's own memory, so past it they would crowd queries out.
type memoryBudget struct {
	limit int64
	used  atomic.Int64
}

// InMemory returns the bytes that have been staged in tables without a file.
func (s *Store) InMemory() int64 { return s.memory.used.Load() }

// charged counts rows against the budget, if the table has no file.
func (f *File) charged(rows batch.Reader) batch.Reader {
	if f.memory == nil {
		return rows
	}
	return batch.Observe(rows, func(rec arrow.RecordBatch) error {
		size := batch.Size(rec)
		f.held.Add(size)
		if f.memory.used.Add(size) > f.memory.limit {
			return sqlerr.New(sqlerr.OutOfMemory, "memory tables may take at most %d MB of a node", f.memory.limit>>20).WithHint("Close those that are no longer needed.")
		}
		return nil
	})
}
