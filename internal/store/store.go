// Package store keeps this node's table files: one engine file for each
// generation of a table, holding versioned rows and the range of revisions for
// which each zone can answer. It knows nothing of other nodes or of the log.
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

	"hyades/internal/engine"
	"hyades/internal/schema"
	"hyades/internal/sql"
	"hyades/internal/sqlerr"
)

const extension = ".duckdb"

// Store is the directory of table files.
type Store struct {
	engine *engine.Engine
	dir    string
	memory allowance
	// naming is held to create or delete a file.
	naming chan struct{}

	mu        sync.Mutex
	files     map[schema.GenerationID]*File
	condemned map[schema.GenerationID]*File
}

// Open attaches every file in dir. A damaged one is set aside, to be fetched again. Memory bounds the tables that have no file.
func Open(ctx context.Context, e *engine.Engine, dir string, memory int64, log *slog.Logger) (*Store, error) {
	s := &Store{engine: e, dir: dir, naming: make(chan struct{}, 1), files: map[schema.GenerationID]*File{}, condemned: map[schema.GenerationID]*File{}}
	s.memory.limit = memory
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		id, err := strconv.ParseInt(strings.TrimSuffix(entry.Name(), extension), 10, 64)
		if err != nil {
			continue
		}
		f := s.newFile(schema.GenerationID(id))
		err = f.attach(ctx)
		switch {
		case err == nil:
			s.files[f.generation] = f
			continue
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case errors.Is(err, errBlank):
			err = f.remove(ctx, os.Remove)
		case sqlerr.Is(err, sqlerr.DataCorrupted, sqlerr.IOError):
			log.Error("setting a damaged table file aside", "file", f.path, "error", engine.Explain(err))
			err = f.setAside(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("open %s: %s", f.path, engine.Explain(err))
		}
	}
	return s, nil
}

func (s *Store) newFile(generation schema.GenerationID) *File {
	id := strconv.FormatInt(int64(generation), 10)
	return &File{
		engine: s.engine, generation: generation, name: "g" + id, path: filepath.Join(s.dir, id+extension),
		ranges: Ranges{}, pins: map[*Pin]struct{}{}, unpinned: make(chan struct{}, 1), restaging: make(chan struct{}, 1),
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

// LogSize returns the bytes of the engine's log that a checkpoint has yet to fold into the file.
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
	s.naming <- struct{}{}
	defer func() { <-s.naming }()
	if f := s.Find(t.Generation); f != nil {
		return f, nil
	}
	f, ctx := s.newFile(t.Generation), context.WithoutCancel(ctx)
	if t.InMemory {
		f.memory = &s.memory
	}
	if err := s.dispose(ctx, t.Generation); err != nil {
		return nil, err
	}
	if err := errors.Join(f.create(ctx, t), SyncDir(s.dir)); err != nil {
		return nil, errors.Join(err, f.remove(ctx, os.Remove))
	}
	f.users.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[f.generation] = f
	return f, nil
}

// Delete deletes a file of which the caller is the only user, unless rows have
// been staged in it since the census was taken.
func (s *Store) Delete(ctx context.Context, f *File, census Census) error {
	s.naming <- struct{}{}
	defer func() { <-s.naming }()
	s.mu.Lock()
	idle := f.users.Load() == 1 && f.stagings.Load() == census.stagings
	if idle = idle && s.files[f.generation] == f; idle {
		delete(s.files, f.generation)
	}
	s.mu.Unlock()
	if !idle {
		return nil
	}
	return f.remove(context.WithoutCancel(ctx), os.Remove)
}

// errBlank marks a file whose creation was cut short.
var errBlank = errors.New("the file has no tables")

func (f *File) attach(ctx context.Context) error {
	c, err := f.engine.Conn()
	if err != nil {
		return err
	}
	defer c.Close()
	if _, err := c.Exec(ctx, f.attachSQL()); err != nil {
		return err
	}
	rows, err := c.Integers(ctx, "SELECT zone::BIGINT, oldest, applied FROM "+f.name+".zones")
	if err != nil && strings.HasPrefix(engine.Explain(err), "Catalog Error") {
		return errBlank
	}
	for _, row := range rows {
		f.ranges[schema.Zone(row[0])] = Range{schema.Revision(row[1]), schema.Revision(row[2])}
	}
	return err
}

// attachSQL names the engine's storage version, so that a newer engine goes on writing the same format.
func (f *File) attachSQL() string {
	if f.memory != nil {
		return "ATTACH ':memory:' AS " + f.name
	}
	return fmt.Sprintf("ATTACH %s AS %s (TYPE duckdb, STORAGE_VERSION 'v2.0.0');", sql.String(f.path), f.name)
}

// create writes the tables of a file, whose layout is a storage format.
func (f *File) create(ctx context.Context, t *schema.Table) error {
	var columns strings.Builder
	for _, c := range slices.Concat(t.Columns, t.Retired) {
		fmt.Fprintf(&columns, ", %s %s", c.ID.Physical(), c.Type.Physical())
	}
	c, err := f.engine.Conn()
	if err != nil {
		return err
	}
	defer c.Close()
	if _, err := c.Exec(ctx, f.attachSQL()); err != nil {
		return err
	}
	return c.Transact(ctx, func() error {
		_, err := c.Exec(ctx, fmt.Sprintf(`
			CREATE TABLE %[1]s.rows (_zone INTEGER, _commit BIGINT, _ordinal BIGINT,
				_born BIGINT, _died BIGINT DEFAULT %[2]d %[3]s);
			CREATE TABLE %[1]s.ends (_by BIGINT, _zone INTEGER, _commit BIGINT, _ordinal BIGINT);
			CREATE TABLE %[1]s.zones (zone INTEGER, oldest BIGINT, applied BIGINT)`, f.name, schema.Never, &columns))
		return err
	})
}

// remove detaches the file, and disposes of it and of the engine's files beside it.
func (f *File) remove(ctx context.Context, dispose func(path string) error) error {
	// A failure to checkpoint does not matter to a file that is going.
	_, _ = f.engine.Exec(ctx, "DETACH DATABASE IF EXISTS "+f.name)
	if f.memory != nil {
		f.memory.used.Add(-f.held.Swap(0))
	}
	for _, suffix := range []string{".wal.checkpoint", ".wal.recovery", ".wal", ""} {
		if err := dispose(f.path + suffix); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}
