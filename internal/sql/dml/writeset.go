// Package dml runs the writes of a transaction and enforces the tables' constraints. It takes rows as
// the binder's queries give them, and hands them to the commit path as they are stored: with their
// zones computed, and with bare NUMERIC columns widened to hold them.
// It must not know about sessions or parse trees.
//
// A statement goes through these steps:
//
//  1. Its query gives the identities of the rows to delete and the values of those to insert (writer.go).
//     ON CONFLICT first joins the proposed rows to the existing ones (upsert.go).
//  2. A NUMERIC column that cannot hold a new value is widened (numeric.go).
//  3. The rows are converted, checked against NOT NULL and CHECK (stored.go), and added to the
//     write set. The keys that they add, refer to and remove are recorded on the way (statement.go).
//  4. Referential actions run as further edits of the same statement (action.go).
//  5. Queries look for broken unique and foreign keys among the recorded ones (check.go).
package dml

import (
	"context"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/exec"
	"hyades/internal/replica"
	"hyades/internal/storage/duckdb"
	"hyades/internal/txn/commit"
)

// Config holds what a set works with.
type Config struct {
	Committer *commit.Committer
	Executor  *exec.Executor
	Engine    *duckdb.Engine
	// TempDir takes the rows that a statement must read twice.
	TempDir string
}

// WriteSet is changes that commit together. After an error it can only be aborted or rolled back.
type WriteSet struct {
	cfg   Config
	inner *commit.WriteSet
	base  *catalog.Snapshot
	// touched includes every key that the set's statements have checked, for recheck.
	touched sites
	// loaded carries the input of Load from one attempt of Run to the next. It is nil outside Run.
	loaded *loadInput
}

type loadInput struct{ rows *bufferedEdit }

func newWriteSet(cfg Config, inner *commit.WriteSet) *WriteSet {
	s := &WriteSet{cfg: cfg, inner: inner, base: inner.Snapshot(), touched: sites{}}
	inner.OnRecheck(s.recheck)
	return s
}

// Run commits what evaluate does to a new set, and calls it again if the commit loses a conflict.
func Run(ctx context.Context, cfg Config, evaluate func(*WriteSet) error) error {
	var input loadInput
	defer func() {
		if input.rows != nil {
			input.rows.close()
		}
	}()
	return cfg.Committer.Run(ctx, func(inner *commit.WriteSet) error {
		s := newWriteSet(cfg, inner)
		s.loaded = &input
		return evaluate(s)
	})
}

// Begin returns a set that lasts until Commit or Abort.
func Begin(ctx context.Context, cfg Config) (*WriteSet, error) {
	inner, err := cfg.Committer.Begin(ctx)
	if err != nil {
		return nil, err
	}
	return newWriteSet(cfg, inner), nil
}

// Commit ends a set from Begin.
func (s *WriteSet) Commit(ctx context.Context) error {
	if err := s.CheckAge(); err != nil {
		s.Abort()
		return err
	}
	return s.inner.Commit(ctx)
}

// Inner returns the set as the commit path knows it, for work that is shared between nodes.
func (s *WriteSet) Inner() *commit.WriteSet { return s.inner }

// Abort discards a set from Begin.
func (s *WriteSet) Abort() { s.inner.Abort() }

// CheckAge refuses a set whose snapshot is no longer kept.
func (s *WriteSet) CheckAge() error { return s.inner.CheckAge() }

// Savepoint is a state of a set that it can return to.
type Savepoint = commit.Savepoint

// Savepoint returns the set's present state.
func (s *WriteSet) Savepoint(ctx context.Context) (Savepoint, error) {
	return s.inner.Savepoint(ctx, s.cfg.TempDir)
}

// RollBack discards all that was done since a savepoint, or for the zero one since Begin.
func (s *WriteSet) RollBack(to Savepoint) { s.inner.RollBack(to) }

// Release gives up a savepoint and all the later ones, and keeps what was done since.
func (s *WriteSet) Release(point Savepoint) { s.inner.Release(point) }

// Snapshot returns the set's snapshot, with its own definitions. Show adds its rows.
func (s *WriteSet) Snapshot() *catalog.Snapshot { return s.inner.Snapshot() }

// Base returns the snapshot without the set's own definitions.
func (s *WriteSet) Base() *catalog.Snapshot { return s.base }

// NewID returns a number that no relation or generation has had.
func (s *WriteSet) NewID() int64 { return s.inner.NewID() }

// Define changes the catalog. Rows written to a table that it drops or starts anew are discarded.
func (s *WriteSet) Define(delta catalog.Delta) { s.inner.Define(delta) }

// Show makes a request see the set's definitions and rows, as they are now.
func (s *WriteSet) Show(ctx context.Context, req *exec.Request) error {
	return s.showAt(ctx, s.Snapshot(), req)
}

func (s *WriteSet) showAt(ctx context.Context, snapshot *catalog.Snapshot, req *exec.Request) error {
	req.Snapshot = snapshot
	req.Cache = req.Cache && snapshot == s.base
	for _, read := range req.Tables {
		for _, t := range append([]*schema.Table{read}, snapshot.Indexes(read.ID)...) {
			overlay, err := s.inner.Overlay(ctx, t)
			if err != nil {
				return err
			}
			if overlay == nil {
				continue
			}
			if req.Overlays == nil {
				req.Overlays = map[schema.GenerationID]*replica.Overlay{}
			}
			req.Overlays[t.Generation] = overlay
			req.Cache = false
		}
	}
	return nil
}

// query runs a request at a snapshot, with the set's own rows.
func (s *WriteSet) query(ctx context.Context, snapshot *catalog.Snapshot, req exec.Request) (batch.Reader, error) {
	req.Cache = false
	if err := s.showAt(ctx, snapshot, &req); err != nil {
		return nil, err
	}
	return s.cfg.Executor.Query(ctx, req)
}

// isEmpty reports whether t surely has no rows.
func (s *WriteSet) isEmpty(t *schema.Table) bool {
	return s.Snapshot().Head(t.Generation).Rows == 0 && !s.inner.Wrote(t)
}
