package rollups

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"hyades/internal/base/disk"
	"hyades/internal/query/tree"
	"hyades/internal/storage/duckdb"
)

// A rollup is two files, named by a serial number: N.duckdb has its rows, and N.json its description.
// The description is written last and deleted first, so whatever lacks one is left over from a crash.

const storageVersion = "v2.0.0"

// blockSize is for a rollup of about some rows. With the engine's default, one row would take most
// of a megabyte. But in blocks of less than 64 KiB it does not compress 64-bit values.
func blockSize(rows int64) int {
	if rows < 2000 {
		return 16 << 10
	}
	return 64 << 10
}

// file is a rollup that is attached to the engine, read-only. Only its Usage and the fields below it change.
type file struct {
	Rollup
	serial  int64
	readers int
	// damaged is set once it could not be read.
	damaged bool
	// failures counts the refreshes that have failed, and failed is when the last did.
	failures int
	failed   time.Time
}

// tried returns when the file was written, or last failed to be replaced.
func (f *file) tried() time.Time {
	if f.failures > 0 {
		return f.failed
	}
	return f.Built
}

func (f *file) database() string { return "rollup" + strconv.FormatInt(f.serial, 10) }

func (f *file) table() *tree.EngineTable {
	return &tree.EngineTable{Database: f.database(), Name: "rows"}
}

func (m *Manager) path(f *file, extension string) string {
	return filepath.Join(m.Dir, strconv.FormatInt(f.serial, 10)+extension)
}

func (m *Manager) command(ctx context.Context, c tree.Command) error {
	_, err := m.Engine.Exec(context.WithoutCancel(ctx), tree.CommandSQL(c))
	return err
}

func (m *Manager) attach(ctx context.Context, f *file, readOnly bool) error {
	attach := tree.Attach{Database: f.database(), Path: m.path(f, ".duckdb"), StorageVersion: storageVersion, ReadOnly: readOnly}
	if !readOnly {
		attach.BlockSize = blockSize(f.Rows)
	}
	return m.command(ctx, attach)
}

// describe writes a rollup's description.
func (m *Manager) describe(f *file) error {
	m.mu.Lock()
	data, err := json.Marshal(f.Rollup)
	m.mu.Unlock()
	if err != nil {
		return err
	}
	return disk.WriteFile(m.path(f, ".json"), data)
}

// erase closes and deletes a rollup that has no readers.
func (m *Manager) erase(ctx context.Context, f *file) {
	err := m.command(ctx, tree.Detach{Database: f.database()})
	for _, extension := range []string{".json", ".duckdb.wal", ".duckdb"} {
		if failure := os.Remove(m.path(f, extension)); !errors.Is(failure, os.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	if err != nil {
		m.Log.Warn("a rollup could not be deleted", "file", m.path(f, ".duckdb"), "error", duckdb.Explain(err))
	}
}

// load attaches the rollups that an earlier process left, and deletes everything else in the directory.
func (m *Manager) load(ctx context.Context) error {
	if err := os.MkdirAll(m.Dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(m.Dir)
	if err != nil {
		return err
	}
	var found []*file
	for _, entry := range entries {
		number, extension, _ := strings.Cut(entry.Name(), ".")
		f := &file{}
		f.serial, _ = strconv.ParseInt(number, 10, 64)
		m.lastSerial = max(m.lastSerial, f.serial)
		if extension == "json" && m.read(f) {
			found = append(found, f)
		}
	}
	kept := map[string]bool{}
	for _, f := range found {
		replaced := slices.ContainsFunc(found, func(later *file) bool { return later.ID == f.ID && later.serial > f.serial })
		if replaced || len(kept)/2 >= m.MaxFiles || m.attach(ctx, f, true) != nil {
			continue
		}
		kept[m.path(f, ".json")] = true
		kept[m.path(f, ".duckdb")] = true
		m.mu.Lock()
		m.files = append(m.files, f)
		m.mu.Unlock()
	}
	for _, entry := range entries {
		if path := filepath.Join(m.Dir, entry.Name()); !kept[path] {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

// read fills in a rollup's description, and reports whether this release wrote it.
func (m *Manager) read(f *file) bool {
	data, err := os.ReadFile(m.path(f, ".json"))
	return err == nil && json.Unmarshal(data, &f.Rollup) == nil && f.Release == m.Release && len(f.Shape.Measures) > 0
}
