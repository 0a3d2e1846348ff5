// Package change gathers what a transaction writes. It takes rows as the
// dialect gives them and hands them to the commit path as they are stored: with
// their zones worked out, and with bare NUMERIC columns widened to hold them.
// It knows nothing of statements or sessions.
package change

import (
	"context"
	"maps"
	"slices"

	"hyades/internal/batch"
	"hyades/internal/catalog"
	"hyades/internal/commit"
	"hyades/internal/engine"
	"hyades/internal/exec"
	"hyades/internal/schema"
)

// Config holds what a set works with.
type Config struct {
	Committer *commit.Committer
	Executor  *exec.Executor
	Engine    *engine.Engine
	// TempDir takes the rows that wait for their columns' scales to be known.
	TempDir string
}

// Set is changes that commit together. After an error it can only be aborted.
type Set struct {
	cfg   Config
	inner *commit.Set
	base  *catalog.Snapshot
	fresh map[schema.GenerationID]bool // created here, so no node has a file of them yet
	wrote map[schema.GenerationID]bool
	held  map[schema.RelationID]*held
	// loaded carries the input of Load from one attempt of Run to the next. It is nil outside Run.
	loaded *loaded
}

type loaded struct{ rows *held }

func newSet(cfg Config, inner *commit.Set) *Set {
	return &Set{
		cfg: cfg, inner: inner, base: inner.Snapshot(),
		fresh: map[schema.GenerationID]bool{}, wrote: map[schema.GenerationID]bool{}, held: map[schema.RelationID]*held{},
	}
}

// Run commits what evaluate does to a new set, and calls it again if the commit loses a conflict.
func Run(ctx context.Context, cfg Config, evaluate func(*Set) error) error {
	var input loaded
	defer func() {
		if input.rows != nil {
			input.rows.close()
		}
	}()
	return cfg.Committer.Run(ctx, func(inner *commit.Set) error {
		s := newSet(cfg, inner)
		s.loaded = &input
		defer s.release()
		if err := evaluate(s); err != nil {
			return err
		}
		return s.flush(ctx)
	})
}

// Begin returns a set that lasts until Commit or Abort.
func Begin(ctx context.Context, cfg Config) (*Set, error) {
	inner, err := cfg.Committer.Begin(ctx)
	if err != nil {
		return nil, err
	}
	return newSet(cfg, inner), nil
}

// Commit ends a set from Begin.
func (s *Set) Commit(ctx context.Context) error {
	if err := s.flush(ctx); err != nil {
		s.Abort()
		return err
	}
	s.release()
	return s.inner.Commit(ctx)
}

// Abort discards a set from Begin.
func (s *Set) Abort() {
	s.release()
	s.inner.Abort()
}

func (s *Set) release() {
	for id := range s.held {
		s.forget(id)
	}
}

func (s *Set) forget(id schema.RelationID) {
	if h := s.held[id]; h != nil && (s.loaded == nil || s.loaded.rows != h) {
		h.close()
	}
	delete(s.held, id)
}

// Snapshot returns what the set reads: its own definitions, but not its own rows.
func (s *Set) Snapshot() *catalog.Snapshot { return s.inner.Snapshot() }

// Base returns the snapshot without the set's own definitions, which is all that other nodes know of.
func (s *Set) Base() *catalog.Snapshot { return s.base }

// NewID returns a number that no relation or generation has had.
func (s *Set) NewID() int64 { return s.inner.NewID() }

// Fresh reports whether this set created t's generation, which is therefore empty in the snapshot.
func (s *Set) Fresh(t *schema.Table) bool { return s.fresh[t.Generation] }

// Wrote reports whether the set has changed rows of t, so that the snapshot no longer shows it truly.
func (s *Set) Wrote(t *schema.Table) bool { return s.wrote[t.Generation] }

// Define changes the catalog. Rows written to a table that it drops or starts anew are discarded.
func (s *Set) Define(delta catalog.Delta) {
	for _, t := range delta.PutTables {
		if old := s.Snapshot().TableByID(t.ID); old == nil || old.Generation != t.Generation {
			s.fresh[t.Generation] = true
			s.forget(t.ID)
		}
	}
	for _, id := range delta.Drop {
		s.forget(id)
	}
	s.inner.Define(delta)
}

// Kind says what the rows of a write hold.
type Kind struct {
	// identities: the first three columns name a row to end. values: the rest
	// are a row to add, with every column as batch.InputType.
	identities, values bool
}

// The kinds of write.
var (
	Insert = Kind{values: true}
	Update = Kind{identities: true, values: true}
	Delete = Kind{identities: true}
)

// Write adds a statement's rows to the set, closes them, and returns how many there were.
func (s *Set) Write(ctx context.Context, kind Kind, t *schema.Table, rows batch.Reader) (n int64, err error) {
	if hasBareNumeric(t) {
		if s.held[t.ID] == nil {
			s.held[t.ID] = newHeld(s.cfg.TempDir, t)
		}
		n, err = s.held[t.ID].take(kind, rows)
	} else {
		n, err = s.pass(ctx, kind, t, rows)
	}
	if n > 0 {
		s.wrote[t.Generation] = true
	}
	return n, err
}

// Load is an Insert of rows that can be had only once, as a client's can. It
// must be the only write of a Run.
func (s *Set) Load(ctx context.Context, t *schema.Table, open func() (batch.Reader, error)) (int64, error) {
	if s.loaded != nil && s.loaded.rows != nil {
		h := s.loaded.rows
		s.held[t.ID] = h
		return h.added.rows, h.retarget(t)
	}
	rows, err := open()
	if err != nil {
		return 0, err
	}
	keep := s.loaded != nil && hasBareNumeric(t)
	if !keep {
		s.inner.Once()
	}
	n, err := s.Write(ctx, Insert, t, rows)
	switch {
	case keep && err == nil:
		// A rewrite loses to any other write, and a long load should not fail for that.
		s.loaded.rows = s.held[t.ID]
	case keep:
		s.inner.Once()
	}
	return n, err
}

// pass hands rows to the commit path. Every value must fit its column's scale.
func (s *Set) pass(ctx context.Context, kind Kind, t *schema.Table, rows batch.Reader) (n int64, err error) {
	if kind == Delete {
		return s.inner.End(ctx, t, rows)
	}
	if t.ZoneBy != "" || hasBareNumeric(t) {
		if rows, err = s.stored(ctx, kind, t, rows); err != nil {
			return 0, err
		}
	}
	if kind == Update {
		return s.inner.Replace(ctx, t, rows)
	}
	return s.inner.Add(ctx, t, rows)
}

// flush hands over the rows that were held back, now that no more can come.
func (s *Set) flush(ctx context.Context) error {
	for _, id := range slices.Sorted(maps.Keys(s.held)) {
		if err := s.flushTable(ctx, s.held[id]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) flushTable(ctx context.Context, h *held) (err error) {
	t := h.table
	empty := s.Fresh(t) || s.Snapshot().Head(t.Generation).Rows == 0
	switch wider := h.widened(empty); {
	case wider != nil:
		t, err = wider, s.rewrite(ctx, h, wider)
	case h.ended.rows > 0:
		_, err = s.pass(ctx, Delete, t, h.ended.reader())
	}
	if err == nil && h.added.rows > 0 {
		_, err = s.pass(ctx, Insert, t, h.added.reader())
	}
	return err
}
