package spool

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/disk"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

const (
	batchRows  = 20_000
	batchBytes = 8 * batchRows
	// manyBatches is more than a spool keeps in memory and in its first file.
	manyBatches = 2 * (maxInMemory + fileSize) / batchBytes
)

// counter gives the numbers from 0, and then its end.
type counter struct {
	batches, next int64
	end           error
	closed        atomic.Bool
}

func (c *counter) batch(rows int64) arrow.RecordBatch {
	return batch.RecordOf([]arrow.Array{batch.Integers(rows, func(row int64) int64 { return c.next*batchRows + row })})
}

func (c *counter) Schema() *arrow.Schema { return c.batch(0).Schema() }
func (c *counter) Close()                { c.closed.Store(true) }

func (c *counter) Next() (arrow.RecordBatch, error) {
	if c.next == c.batches {
		return nil, c.end
	}
	defer func() { c.next++ }()
	return c.batch(batchRows), nil
}

// checker reads what a counter gave.
type checker struct {
	batch.Reader
	t    *testing.T
	seen int64
}

// upTo reads until it has seen so many batches' worth, and returns the error that stops it sooner.
func (c *checker) upTo(batches int64) error {
	c.t.Helper()
	for c.seen/batchRows < batches {
		rec, err := c.Next()
		if err != nil {
			return err
		}
		for _, n := range arrow.GetValues[int64](rec.Column(0).Data(), 1) {
			if n != c.seen {
				c.t.Fatalf("read %d, want %d", n, c.seen)
			}
			c.seen++
		}
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func filled(t *testing.T, dir string, batches int64) *Spool {
	source := &counter{batches: batches, end: io.EOF}
	s := Scratch(dir, source.Schema())
	t.Cleanup(s.Close)
	must(t, batch.Each(source, s.Add))
	return s
}

func wantEmpty(t *testing.T, s *Space) {
	t.Helper()
	if files, err := os.ReadDir(s.dir); err != nil || len(files) > 0 || s.DiskUsed() != 0 || s.MemoryUsed() != 0 {
		t.Errorf("left the files %v (%v), %d bytes on disk and %d in memory", files, err, s.DiskUsed(), s.MemoryUsed())
	}
}

func TestSpoolIsReadAgainAndLeavesNoFile(t *testing.T) {
	for _, batches := range []int64{0, 1, manyBatches} {
		s := filled(t, t.TempDir(), batches)
		if s.space.MemoryUsed() > maxInMemory {
			t.Errorf("%d batches have %d bytes in memory", batches, s.space.MemoryUsed())
		}
		for range 2 {
			rows := &checker{Reader: s.Reader(), t: t}
			if err := rows.upTo(math.MaxInt64); !errors.Is(err, io.EOF) || rows.seen != batches*batchRows {
				t.Errorf("read %d rows of %d batches: %v", rows.seen, batches, err)
			}
		}
		s.Close()
		wantEmpty(t, s.space)
	}
}

func TestShortSpoolIsAnError(t *testing.T) {
	dir := t.TempDir()
	s := filled(t, dir, manyBatches)
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	must(t, os.Truncate(files[0], 0))
	if _, err := batch.Count(s.Reader()); err == nil {
		t.Error("lost rows passed for the end of the stream")
	}
}

func TestSpoolLeavesTheDiskItsReserve(t *testing.T) {
	room, err := disk.RoomAt(t.TempDir())
	must(t, err)
	if err := filled(t, t.TempDir(), 0).checkRoom(2 * room.Free); !errors.Is(err, disk.ErrFull) {
		t.Errorf("more than the disk has gave %v", err)
	}
}

func TestHoldIsBounded(t *testing.T) {
	space := NewSpace(t.TempDir(), 64<<20, 1<<20)
	rows, _, err := space.Hold(1, &counter{batches: 10, end: io.EOF})
	must(t, err) // since they fit in memory
	rows.Close()
	if _, _, err := space.Hold(1, &counter{batches: manyBatches, end: io.EOF}); !sqlerr.Is(err, sqlerr.DiskFull) {
		t.Errorf("rows that need the disk gave %v", err)
	}
	wantEmpty(t, space)
}

func start(ctx context.Context, t *testing.T, space *Space, user schema.RoleID, source *counter) *checker {
	rows, err := space.Ahead(ctx, Consumer{User: user, Client: true}, func(context.Context) (batch.Reader, error) { return source, nil })
	must(t, err)
	t.Cleanup(rows.Close)
	return &checker{Reader: rows, t: t}
}

func TestAhead(t *testing.T) {
	const disk = 96 << 20
	errLate := errors.New("a late failure")
	for name, test := range map[string]func(*testing.T, *Space){
		"a consumer that keeps up needs no disk": func(t *testing.T, space *Space) {
			rows := start(t.Context(), t, space, 1, &counter{batches: math.MaxInt64})
			for i := range int64(manyBatches) {
				must(t, rows.upTo(i+1))
				time.Sleep(period / 20)
				if space.DiskUsed() > 0 || space.MemoryUsed() > batchBytes+64 {
					t.Fatalf("%d bytes on disk and %d in memory", space.DiskUsed(), space.MemoryUsed())
				}
			}
		},
		"an idle one lets the source end, and gets its error last": func(t *testing.T, space *Space) {
			source := &counter{batches: manyBatches / 2, end: errLate}
			rows := start(t.Context(), t, space, 1, source)
			must(t, rows.upTo(1))
			time.Sleep(2 * period)
			if !source.closed.Load() {
				t.Error("the source is open")
			}
			if err := rows.upTo(math.MaxInt64); !errors.Is(err, errLate) || rows.seen != source.batches*batchRows {
				t.Errorf("%d rows, and then %v", rows.seen, err)
			}
		},
		"a slow one gets more than the disk holds": func(t *testing.T, space *Space) {
			rows := start(t.Context(), t, space, 1, &counter{batches: math.MaxInt64})
			for i := range int64(disk / batchBytes) {
				time.Sleep(idleLimit / 2)
				must(t, rows.upTo(i+1))
				if space.DiskUsed() > disk/3 {
					t.Fatalf("%d bytes on disk", space.DiskUsed())
				}
			}
		},
		"endless results end, and leave room for another user": func(t *testing.T, space *Space) {
			for range 8 {
				source := &counter{batches: math.MaxInt64}
				rows := start(t.Context(), t, space, 1, source)
				time.Sleep(idleLimit + 2*period)
				if !source.closed.Load() {
					t.Fatal("the source is open")
				}
				defer func() {
					if err := rows.upTo(math.MaxInt64); !sqlerr.Is(err, sqlerr.DiskFull) {
						t.Errorf("got %v", err)
					}
				}()
			}
			other := start(t.Context(), t, space, 2, &counter{batches: disk / 8 / batchBytes, end: io.EOF})
			time.Sleep(idleLimit + 2*period)
			if err := other.upTo(math.MaxInt64); !errors.Is(err, io.EOF) {
				t.Errorf("another user got %v", err)
			}
		},
		"a small result needs no room on disk": func(t *testing.T, space *Space) {
			space.disk.Add(2, disk)
			defer space.disk.Add(2, -disk)
			rows := start(t.Context(), t, space, 1, &counter{batches: 2, end: io.EOF})
			time.Sleep(2 * idleLimit)
			if err := rows.upTo(3); !errors.Is(err, io.EOF) {
				t.Errorf("got %v", err)
			}
		},
		"idle ones hold small pieces once their memory is taken": func(t *testing.T, space *Space) {
			var held int64
			for range 100 {
				rec, err := start(t.Context(), t, space, 1, &counter{batches: 1, end: io.EOF}).Next()
				must(t, err)
				held += batch.Size(rec)
			}
			if most := space.memory.Share() + 100*(32<<10); held > most {
				t.Errorf("they hold %d bytes, want at most %d", held, most)
			}
		},
		"a cancelled one gets no more": func(t *testing.T, space *Space) {
			ctx, cancel := context.WithCancelCause(t.Context())
			source := &counter{batches: math.MaxInt64}
			rows := start(ctx, t, space, 1, source)
			time.Sleep(2 * period)
			cancel(errLate)
			synctest.Wait()
			if err := rows.upTo(1); !errors.Is(err, errLate) || !source.closed.Load() {
				t.Errorf("got %v, and the source is closed: %v", err, source.closed.Load())
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			space := NewSpace(t.TempDir(), 2<<20, disk)
			synctest.Test(t, func(t *testing.T) { test(t, space) })
			wantEmpty(t, space)
		})
	}
}
