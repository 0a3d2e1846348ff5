package change

import (
	"math"
	"os"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/batch"
	"hyades/internal/sqlerr"
)

var numbers = arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int64}}, nil)

const (
	batchRows = 10_000
	// manyBatches is more than a spool keeps in memory.
	manyBatches = 2 * spoolMemory / (8 * batchRows)
)

// fill adds the numbers from 0.
func fill(s *spool, batches int) error {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, numbers)
	for i := range batches {
		for j := range batchRows {
			builder.Field(0).(*array.Int64Builder).Append(int64(i*batchRows + j))
		}
		if err := s.add(builder.NewRecordBatch()); err != nil {
			return err
		}
	}
	return nil
}

func TestSpoolIsReadAgainAndLeavesNoFile(t *testing.T) {
	for _, batches := range []int{0, 1, manyBatches} {
		s := newSpool(t.TempDir(), numbers)
		defer s.close()
		if err := fill(s, batches); err != nil {
			t.Fatal(err)
		}
		if files, err := os.ReadDir(s.dir); err != nil || len(files) > 0 || len(s.memory) > spoolMemory {
			t.Errorf("%d batches left the files %v (%v) and %d bytes in memory", batches, files, err, len(s.memory))
		}
		for range 2 {
			var next int64
			err := batch.Each(s.reader(), func(rec arrow.RecordBatch) error {
				for _, n := range rec.Column(0).(*array.Int64).Int64Values() {
					if n != next {
						t.Fatalf("read %d, want %d", n, next)
					}
					next++
				}
				return nil
			})
			if err != nil || next != int64(batches*batchRows) {
				t.Errorf("read %d rows of %d batches: %v", next, batches, err)
			}
		}
	}
}

func TestShortSpoolIsAnError(t *testing.T) {
	s := newSpool(t.TempDir(), numbers)
	defer s.close()
	if err := fill(s, manyBatches); err != nil {
		t.Fatal(err)
	}
	if err := s.file.Truncate(0); err != nil {
		t.Fatal(err)
	}
	if err := batch.Each(s.reader(), func(arrow.RecordBatch) error { return nil }); err == nil {
		t.Error("lost rows passed for the end of the stream")
	}
}

func TestSpoolLeavesTheDiskItsReserve(t *testing.T) {
	s := newSpool(t.TempDir(), numbers)
	defer s.close()
	s.reserve = math.MaxInt64
	if err := fill(s, 1); err != nil {
		t.Errorf("rows that fit in memory gave %v", err)
	}
	if err := fill(s, manyBatches); !sqlerr.Is(err, sqlerr.DiskFull) {
		t.Errorf("rows that need the disk gave %v", err)
	}
}
