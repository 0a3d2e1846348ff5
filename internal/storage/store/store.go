// Package store keeps this node's table files: one DuckDB file for each generation of a table,
// holding row versions and the range of revisions at which each zone can be read.
// It must not know about other nodes, or how the commit log is stored and ordered.
//
// Storage is multi-version. Beside the table's columns, a row version has its zone, an identity
// (commit id and ordinal, the same on every copy), a begin revision and an end revision. It is visible
// at revision r if begin <= r < end. A delete sets the end revision, an update is a delete and an
// insert, and only Vacuum removes a version. The rows of a large commit are staged before it
// commits, as provisional versions whose begin revision is past every real one.
//
// Each protocol is explained in the file that implements it:
//
//	layout.go      the tables inside a file
//	pin.go         reading at a snapshot; overlay.go adds a transaction's own writes
//	allvisible.go  scans that need no visibility filter
//	staging.go     provisional rows
//	apply.go       applying commit records; receive.go copies zones from a peer
//	write.go       engine transactions and their retries; piece.go splits large ones
//	unfinished.go  recovery from a crash between those pieces
//	vacuum.go      removing versions behind the GC watermark
//	sort.go        moving versions into order; survey.go measures the order, and overlap.go picks what to move
//	attach.go      opening and closing files; damage.go and count.go detect corruption
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"hyades/internal/base/disk"
	"hyades/internal/base/schema"
	"hyades/internal/storage/duckdb"
)

const extension = ".duckdb"

// Config sizes a store.
type Config struct {
	Engine *duckdb.Engine
	Dir    string
	// Reserve is the engine's memory for writes. It sets the size of a piece, and how many are written at once.
	Reserve int64
	// PieceBytes bounds the rows that wait in Go's memory for one transaction.
	PieceBytes int64
	// MemoryTables bounds the bytes of the tables that have no file.
	MemoryTables int64
	// OpenFiles is how many files stay open when nothing uses them.
	OpenFiles int
	// BlockRows lets a test have small tables sorted, in blocks of so many rows. 0 means a row group.
	BlockRows int64
	// ReadOnly opens the directory without changing a byte of it.
	ReadOnly bool
	Log      *slog.Logger
	// BeforeWrite lets a test delay each write and checkpoint, and then fail it. It is called with no lock of the file's held.
	BeforeWrite func(schema.GenerationID) CommitHook
}

// CommitHook is called in place of each commit that a write attempts. It may fail before or after it calls commit.
type CommitHook func(commit func() error) error

// concurrency limits each of small writes, large writes and look-ups.
func (cfg Config) concurrency() int64 { return int64(min(max(cfg.OpenFiles/3, 2), 16)) }

// Store is the directory of table files.
type Store struct {
	cfg    Config
	memory memoryBudget
	// largeWrites shares out the reserve, and smallWrites bounds the others, which must not queue behind them.
	largeWrites, smallWrites *semaphore.Weighted
	// lookups bounds the store's own short queries. With the writes, it bounds the files that background work keeps open.
	lookups *semaphore.Weighted
	// naming is held to create or delete a file.
	naming   *semaphore.Weighted
	reopened atomic.Int64

	mu sync.Mutex
	// A generation's file is in at most one of files and quarantined.
	files       map[schema.GenerationID]*File
	quarantined map[schema.GenerationID]*File
	attached    map[*File]struct{} // those on disk that the engine has open
}

// Open reads the ranges of every file in a directory. A corrupt file is set aside, to be fetched
// again. One that cannot be opened for any other reason stays as it is, and is tried again when it is wanted.
func Open(ctx context.Context, cfg Config) (*Store, error) {
	s := &Store{
		cfg: cfg, largeWrites: semaphore.NewWeighted(cfg.Reserve), smallWrites: semaphore.NewWeighted(cfg.concurrency()),
		lookups: semaphore.NewWeighted(cfg.concurrency()), naming: semaphore.NewWeighted(1),
		files: map[schema.GenerationID]*File{}, quarantined: map[schema.GenerationID]*File{}, attached: map[*File]struct{}{},
	}
	s.memory.limit = cfg.MemoryTables
	entries, err := os.ReadDir(cfg.Dir)
	if err != nil {
		return nil, fmt.Errorf("list table files: %w", err)
	}
	for _, entry := range entries {
		id, err := strconv.ParseInt(strings.TrimSuffix(entry.Name(), extension), 10, 64)
		if err != nil {
			continue
		}
		f := s.newFile(schema.GenerationID(id))
		if err := s.discover(ctx, f); err != nil {
			return nil, fmt.Errorf("open %s: %s", f.path, duckdb.Explain(err))
		}
	}
	return s, nil
}

func (s *Store) discover(ctx context.Context, f *File) error {
	err := f.attach(ctx)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case IsCorrupt(err) && s.cfg.ReadOnly:
		return nil
	case IsCorrupt(err):
		s.cfg.Log.Error("setting a damaged table file aside", "file", f.path, "error", duckdb.Explain(err))
		return f.setAside(ctx)
	case s.cfg.ReadOnly:
		return err
	default:
		s.cfg.Log.Error("a table file cannot be opened; it is left as it is", "file", f.path, "error", duckdb.Explain(err))
		f.setFailure(err)
	}
	s.files[f.generation] = f
	return nil
}

// Close checkpoints the files that are open, so that the next start has no log to replay.
func (s *Store) Close(ctx context.Context) {
	for _, f := range s.attachedFiles() {
		if f.LogSize() > 0 {
			_ = f.Checkpoint(ctx) // or else the log stays
		}
	}
}

func (s *Store) newFile(generation schema.GenerationID) *File {
	id := strconv.FormatInt(int64(generation), 10)
	return &File{
		store: s, engine: s.cfg.Engine, generation: generation, name: "g" + id, path: filepath.Join(s.cfg.Dir, id+extension),
		ranges: Ranges{}, hidden: map[schema.Zone]bool{}, pins: map[*Pin]struct{}{}, leases: map[*lease]struct{}{},
		attaching: semaphore.NewWeighted(1), restaging: semaphore.NewWeighted(1),
		stagers: semaphore.NewWeighted(allWriters), writers: semaphore.NewWeighted(allWriters), columns: map[string]bool{},
	}
}

// Sizes returns the bytes that each generation has on disk.
func (s *Store) Sizes() map[schema.GenerationID]int64 {
	sizes := map[schema.GenerationID]int64{}
	for _, generation := range s.Generations() {
		f := s.newFile(generation)
		sizes[generation] = sizeOf(f.path) + f.LogSize()
	}
	return sizes
}

// LogSize returns the bytes of the engine's log that has yet to be checkpointed.
func (f *File) LogSize() int64 { return sizeOf(f.path + ".wal") }

func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// Generations lists the generations that have a file.
func (s *Store) Generations() []schema.GenerationID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.files))
}

// Ranges returns what this node has of a generation.
func (s *Store) Ranges(generation schema.GenerationID) Ranges {
	f := s.Find(generation)
	if f == nil {
		return nil
	}
	defer f.Release()
	return f.Ranges()
}

// Find returns a generation's file, or nil. It cannot be deleted until Release.
func (s *Store) Find(generation schema.GenerationID) *File {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.files[generation]
	if f != nil {
		f.users.Add(1)
	}
	return f
}

// Ensure is Find, and makes the file if there is none.
func (s *Store) Ensure(ctx context.Context, t *schema.Table) (*File, error) {
	if f := s.Find(t.Generation); f != nil {
		return f, nil
	}
	if err := acquire(ctx, s.naming, 1); err != nil {
		return nil, err
	}
	defer s.naming.Release(1)
	if f := s.Find(t.Generation); f != nil {
		return f, nil
	}
	ctx = context.WithoutCancel(ctx)
	if err := s.dispose(ctx, t.Generation); err != nil {
		return nil, err
	}
	f := s.newFile(t.Generation)
	if t.Kind == schema.MemoryTable {
		f.memory = &s.memory
	}
	if _, err := os.Lstat(f.path); !errors.Is(err, os.ErrNotExist) {
		return nil, errors.Join(fmt.Errorf("%s is in the way of a new table file", f.path), err)
	}
	if err := f.create(ctx, t); err != nil {
		return nil, errors.Join(err, f.remove(ctx))
	}
	f.users.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[f.generation] = f
	return f, nil
}

// Delete deletes a file of which the caller is the only user, unless rows have
// been staged in it since they were counted.
func (s *Store) Delete(ctx context.Context, f *File, counted Provisional) error {
	if err := acquire(ctx, s.naming, 1); err != nil {
		return err
	}
	defer s.naming.Release(1)
	s.mu.Lock()
	idle := f.users.Load() == 1 && !f.StagedSince(counted) && s.files[f.generation] == f
	if idle {
		delete(s.files, f.generation)
	}
	s.mu.Unlock()
	if !idle {
		return nil
	}
	return f.remove(context.WithoutCancel(ctx))
}

// remove closes the file and deletes it.
func (f *File) remove(ctx context.Context) error {
	return f.closeFor(ctx, os.Remove)
}

// closeFor closes a file that has no users, and disposes of it and of the engine's files beside it.
func (f *File) closeFor(ctx context.Context, dispose func(path string) error) error {
	if err := acquire(ctx, f.attaching, 1); err != nil {
		return err
	}
	defer f.attaching.Release(1)
	if err := f.detach(); err != nil {
		return err
	}
	if f.memory != nil {
		f.memory.used.Add(-f.held.Swap(0))
	}
	// The file goes last, so that a crash leaves no log for a new file of its name to replay.
	for _, suffix := range engineFiles {
		if err := dispose(f.path + suffix); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}

// engineFiles are the suffixes of all that the engine keeps for one file.
var engineFiles = []string{".wal.checkpoint", ".wal.recovery", ".wal", ""}

// acquire is Acquire with the context's cause for an error.
func acquire(ctx context.Context, s *semaphore.Weighted, n int64) error {
	if s.Acquire(ctx, n) != nil {
		return context.Cause(ctx)
	}
	return nil
}

// Room returns the space for table files.
func (s *Store) Room() (disk.Room, error) { return disk.RoomAt(s.cfg.Dir) }
