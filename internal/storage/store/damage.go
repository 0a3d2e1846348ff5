package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

const damagedSuffix = ".damaged"

// The engine's file, in storageVersion: three headers and
// then blocks, each of which starts with a checksum of its other bytes.
const (
	headerSize = 4096
	headers    = 3
	blockSize  = 256 << 10
)

func damaged(format string, args ...any) error {
	return sqlerr.New(sqlerr.DataCorrupted, format, args...)
}

// IsCorrupt reports whether an error shows that a file is not as it was written. Nothing else sets a file aside.
func IsCorrupt(err error) bool { return sqlerr.Is(err, sqlerr.DataCorrupted) }

// Present returns sqlerr.DataCorrupted if the file has been deleted, which the engine would not notice until it restarts.
func (f *File) Present() error {
	if _, err := os.Stat(f.path); f.memory == nil && errors.Is(err, os.ErrNotExist) {
		return damaged("the file is missing")
	}
	return nil
}

// Verify reads every block from the disk and counts the rows, and returns sqlerr.DataCorrupted if they are not as they were written.
func (f *File) Verify(ctx context.Context) error {
	if known := f.Failure(); IsCorrupt(known) {
		return known
	}
	if err := f.verifyBlocks(ctx); err != nil {
		return err
	}
	return f.Recount(ctx)
}

// verifyBlocks is needed because the engine checks only the blocks that a query reads, and none that it has in memory.
func (f *File) verifyBlocks(ctx context.Context) error {
	if err := f.Present(); err != nil || f.memory != nil {
		return err
	}
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	buffer := make([]byte, blockSize)
	for at, tries := int64(0), 0; ctx.Err() == nil; {
		block := buffer
		if at < headers*headerSize {
			block = buffer[:headerSize]
		}
		n, err := file.ReadAt(block, at)
		switch {
		case n == 0 && errors.Is(err, io.EOF) && at >= headers*headerSize:
			return nil
		case err == nil && intact(block):
			at += int64(n)
			tries = 0
		case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, syscall.EIO):
			return err
		case tries == 3:
			return damaged("the block at byte %d of the file is damaged", at)
		default: // the engine may be writing it
			tries++
			time.Sleep(50 * time.Millisecond)
		}
	}
	return context.Cause(ctx)
}

// intact is true also of a block that was never written.
func intact(block []byte) bool {
	sum := uint64(5381)
	for rest := block[8:]; len(rest) > 0; rest = rest[8:] {
		sum ^= binary.LittleEndian.Uint64(rest) * 0xbf58476d1ce4e5b9
	}
	return sum == binary.LittleEndian.Uint64(block) || !slices.ContainsFunc(block, func(b byte) bool { return b != 0 })
}

// Checksum sums up a zone's rows, with their identities. Only one release of the engine agrees with itself on it.
type Checksum struct{ Rows, Hash int64 }

// The engine's hashes are unsigned, so a bit is dropped to make one fit a BIGINT.
var (
	unsigned = tree.Type{Name: "UBIGINT"}
	hash     = tree.Named("hash")
	halve    = tree.Template(">>", "($1 >> 1)")
)

// Checksums returns that of each zone at the pin's last revision.
func (p *Pin) Checksums(ctx context.Context, t *schema.Table) (map[schema.Zone]Checksum, error) {
	values := append([]tree.Scalar{commitColumn, ordinalColumn}, lists.Map(t.ShowChecksum().Columns, p.file.value)...)
	combined := tree.Agg("bit_xor", unsigned, hash.Call(unsigned, hash.Call(unsigned, values...)))
	visible := p.file.where(rowsTable, inZones(p.zones), p.visible())
	rows, err := p.file.integers(ctx, byZone(visible, tree.CountRows(), bigint(halve.Call(unsigned, combined))))
	sums := map[schema.Zone]Checksum{}
	for _, zone := range p.zones {
		sums[zone] = Checksum{}
	}
	for _, row := range rows {
		sums[schema.Zone(row[0])] = Checksum{row[1], row[2]}
	}
	return sums, err
}

// Quarantine takes a file out of use. Once its users have gone, Ensure sets it aside and makes a new one.
func (s *Store) Quarantine(f *File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files[f.generation] == f {
		delete(s.files, f.generation)
		s.quarantined[f.generation] = f
	}
}

// Quarantined reports whether the file has been taken out of use.
func (f *File) Quarantined() bool {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	return f.store.quarantined[f.generation] == f
}

// dispose sets a quarantined file aside, if there is one. The caller holds naming.
func (s *Store) dispose(ctx context.Context, generation schema.GenerationID) error {
	s.mu.Lock()
	f := s.quarantined[generation]
	idle := f != nil && f.users.Load() == 0
	if idle {
		delete(s.quarantined, generation)
	}
	s.mu.Unlock()
	switch {
	case idle:
		return f.setAside(ctx)
	case f != nil:
		return sqlerr.New(sqlerr.Unavailable, "a damaged table file is still being read")
	}
	return nil
}

func (f *File) setAside(ctx context.Context) error {
	// An earlier one may be the last copy of some rows, so this one takes a name that is free.
	suffix := damagedSuffix
	for n := 2; slices.ContainsFunc(engineFiles, func(part string) bool { return exists(f.path + part + suffix) }); n++ {
		suffix = fmt.Sprint(".", n, damagedSuffix)
	}
	return f.closeFor(ctx, func(path string) error { return os.Rename(path, path+suffix) })
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// ClearDamaged deletes the damaged files that have been set aside, or quarantined, and that are no longer the last copy of some rows.
func (s *Store) ClearDamaged(ctx context.Context, replaced func(schema.GenerationID) bool) error {
	if err := acquire(ctx, s.naming, 1); err != nil {
		return err
	}
	defer s.naming.Release(1)
	s.mu.Lock()
	quarantined := slices.Collect(maps.Keys(s.quarantined))
	s.mu.Unlock()
	for _, generation := range quarantined {
		_ = s.dispose(ctx, generation) // or else the next time
	}
	entries, err := os.ReadDir(s.cfg.Dir)
	for _, entry := range entries {
		var generation schema.GenerationID
		if _, failure := fmt.Sscanf(entry.Name(), "%d"+extension, &generation); failure == nil && strings.HasSuffix(entry.Name(), damagedSuffix) && replaced(generation) {
			err = errors.Join(err, os.Remove(filepath.Join(s.cfg.Dir, entry.Name())))
		}
	}
	return err
}
