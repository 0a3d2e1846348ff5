package store

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
)

// crashAfter returns a context that ends once some more writes to the file have ended.
func (f fixture) crashAfter(writes int64) context.Context {
	ctx, cancel := context.WithCancel(f.Context())
	return countdown{ctx, cancel, f.file, f.file.writesEnded.Load() + writes}
}

type countdown struct {
	context.Context
	cancel context.CancelFunc
	file   *File
	at     int64
}

func (c countdown) Done() <-chan struct{} {
	if c.file.writesEnded.Load() >= c.at {
		c.cancel()
	}
	return c.Context.Done()
}

// restart reads the directory again, as after a crash.
func (f fixture) restart() fixture {
	f.engine.Close()
	return open(f.T, f.store.cfg.Dir)
}

// untilDone stops a change after each number of its transactions in turn, restarts, and checks the file.
func (f fixture) untilDone(change func(context.Context, fixture) error, meanwhile func(fixture)) fixture {
	f.Helper()
	for writes := int64(1); ; writes++ {
		err := change(f.crashAfter(writes), f)
		if err == nil {
			if writes < 3 {
				f.Fatalf("the change took only %d tries, so it was not made in pieces", writes)
			}
			return f
		}
		if !errors.Is(err, context.Canceled) {
			f.must(err)
		}
		f = f.restart()
		meanwhile(f)
		f.must(f.file.Recount(f.Context()))
	}
}

func TestALargeCommitSurvivesACrashAtEachPiece(t *testing.T) {
	const rows, ended = 30_000, 27_000
	f := open(t, t.TempDir())
	f.commit(5, Added, f.rows(5, 10, "'1'"))
	apply := func(w Work) func(context.Context, fixture) error {
		return func(ctx context.Context, f fixture) error {
			if f.file.Ranges()[1].Applied == w.Through {
				return nil
			}
			return f.file.Apply(ctx, w)
		}
	}
	f = f.untilDone(apply(f.stage(10, Added, f.rows(10, rows, "'1'"))), func(f fixture) { f.wantSums(map[schema.Revision]int64{5: 10}) })
	f = f.untilDone(apply(f.stage(20, Ended, f.rows(10, ended, "''"))), func(f fixture) { f.wantSums(map[schema.Revision]int64{10: 10 + rows}) })
	f.wantSums(map[schema.Revision]int64{5: 10, 10: 10 + rows, 20: 10 + rows - ended})
	f = f.untilDone(func(ctx context.Context, f fixture) error {
		_, err := f.file.Vacuum(ctx, both, 20, time.Time{})
		return err
	}, func(f fixture) { f.wantSums(map[schema.Revision]int64{10: -1, 20: 10 + rows - ended}) })
	defer f.engine.Close()
	if dead, err := f.file.Dead(t.Context(), 20); dead != 0 || err != nil || len(f.file.Unfinished()) > 0 {
		t.Errorf("%d dead versions and the marks %v are left: %v", dead, f.file.Unfinished(), err)
	}
}

func TestAGroupOfRecordsIsNeverAppliedInPieces(t *testing.T) {
	f := open(t, t.TempDir())
	defer f.engine.Close()
	first, second := f.stage(10, Added, f.rows(10, 4000, "'1'")), f.stage(20, Added, f.rows(20, 4000, "'1'"))
	f.must(f.file.Apply(t.Context(), Work{
		Zones: both, Through: 20, Grouped: true, Staged: append(first.Staged, second.Staged...),
		Counts: map[schema.Zone]Tally{1: {Added: 4000}, 2: {Added: 4000}},
	}))
	f.wantSums(map[schema.Revision]int64{10: 4000, 20: 8000})
}

func TestATransferSurvivesACrashAtEachPiece(t *testing.T) {
	source := open(t, t.TempDir())
	defer source.engine.Close()
	source.commit(10, Added, source.rows(10, 9000, "'1'"))
	source.commit(20, Added, source.rows(20, 9000, "'1'"))
	source.commit(30, Ended, source.rows(10, 7000, "''"))
	receive := func(transfer Transfer) func(context.Context, fixture) error {
		pin, _ := source.file.Pin(both, transfer.Since, transfer.Through)
		return func(ctx context.Context, f fixture) error {
			f.store.cfg.PieceBytes = 1 // a batch to a piece
			_, err := f.file.Receive(ctx, transfer, func(part Part) (batch.Reader, error) {
				if part == Ended {
					return pin.Deletes(t.Context(), transfer.Since)
				}
				return pin.Inserts(t.Context(), transfer.Since)
			})
			return err
		}
	}
	f := open(t, t.TempDir())
	f = f.untilDone(receive(Transfer{Zones: both, Through: 10}), func(f fixture) { f.wantSums(map[schema.Revision]int64{10: -1}) })
	f = f.untilDone(receive(Transfer{Zones: both, Since: 10, Through: 30}), func(f fixture) { f.wantSums(map[schema.Revision]int64{10: 9000, 30: -1}) })
	defer f.engine.Close()
	f.wantSums(map[schema.Revision]int64{10: 9000, 20: 18000, 30: 11000})
}

// A transfer that is given up leaves rows which the log then brings again.
func TestTheLogTakesOverFromAFailedTransfer(t *testing.T) {
	f := open(t, t.TempDir(), func(cfg *Config) { cfg.PieceBytes = 1 })
	defer f.engine.Close()
	f.commit(10, Added, f.rows(10, 100, "'1'"))
	lost := errors.New("the peer died")
	_, err := f.file.Receive(t.Context(), Transfer{Zones: both, Since: 10, Through: 20}, func(Part) (batch.Reader, error) {
		batches := 0
		return batch.Observe(f.rows(20, 5000, fmt.Sprintf("20::BIGINT _born, %d _died, '1'", schema.Never)), func(arrow.RecordBatch) error {
			batches++
			if batches > 1 {
				return lost
			}
			return nil
		}), nil
	})
	if !errors.Is(err, lost) {
		t.Fatal(err)
	}
	f.wantSums(map[schema.Revision]int64{10: 100, 20: -1})
	f.commit(20, Added, f.rows(20, 5000, "'1'"))
	f.wantSums(map[schema.Revision]int64{10: 100, 20: 5100})
}

func TestCompactionFreesAWideFile(t *testing.T) {
	f := open(t, t.TempDir(), func(cfg *Config) { cfg.Reserve = 64 << 20 })
	defer f.engine.Close()
	const rows = 6000
	f.commit(10, Added, f.rows(10, rows, "repeat(' ', 10000) || '1'"))
	most, err := f.engine.Query(t.Context(), "UTC", fmt.Sprintf("SELECT (i %% 2 + 1)::INT _zone, 10::BIGINT _commit, i _ordinal FROM range(%d) t(i) WHERE i %% 5 > 0", rows))
	f.must(err)
	f.commit(20, Ended, most)
	deleted, err := f.file.Vacuum(t.Context(), both, 20, time.Time{})
	f.must(err)
	if !f.file.NeedsCompact(deleted) {
		t.Fatalf("%d deleted rows call for no compaction", deleted)
	}
	finished, err := f.file.Compact(t.Context(), both, new(Compaction), time.Now().Add(time.Hour))
	f.must(errors.Join(err, f.file.Checkpoint(t.Context())))
	stored, err := f.integers("SELECT estimated_size FROM duckdb_tables() WHERE table_name = 'rows'")
	f.must(err)
	if !finished || stored[0][0] != rows/5 {
		t.Errorf("the file takes the space of %d rows, want %d", stored[0][0], rows/5)
	}
	f.wantSums(map[schema.Revision]int64{20: rows / 5})
}
