package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
	"hyades/internal/storage/duckdb"
)

// A file is attached to the engine only while it is wanted, and whoever uses it holds a lease.
// It is detached for one of two reasons, and never with a checkpoint:
//
//   - It has no lease, and another file needs its descriptors.
//   - A write to it has failed in the engine, whose picture of the file may be wrong from then on: later
//     rows could be accepted and never seen, and a checkpoint could write the error to disk. The file is
//     invalid, and takes no commit and no new lease. The next to want it waits for the leases to
//     end, revoking those that last too long, reads it from disk again, and counts its rows.

type fileState int

const (
	detached fileState = iota
	attached
	invalid
)

// revokeAfter is how long the readers of an invalid file have to finish.
const revokeAfter = 2 * time.Second

// errReopening is of the class that sends a query to another copy, or has it try again.
var errReopening = sqlerr.New(sqlerr.Unavailable, "a table file had to be reopened while the statement was using it").WithHint("Run the statement again.")

type lease struct{ revoke context.CancelCauseFunc }

// Open keeps the file attached until release. The context that it returns ends if the file
// must be reopened sooner; use it for the engine's statements, and for any further lease.
func (f *File) Open(ctx context.Context) (_ context.Context, release func(), err error) {
	for {
		if leased, release := f.tryLease(ctx); release != nil {
			return leased, release, nil
		}
		if err := acquire(ctx, f.attaching, 1); err != nil {
			return nil, nil, err
		}
		err := f.makeReady(ctx)
		leased, release := f.tryLease(ctx) // before it can be detached again
		f.attaching.Release(1)
		if release != nil {
			return leased, release, nil
		}
		if err != nil {
			return nil, nil, err
		}
	}
}

// tryLease returns a nil function unless the file is ready for use.
func (f *File) tryLease(ctx context.Context) (_ context.Context, release func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.state != attached || !f.counted {
		return nil, nil
	}
	ctx, revoke := context.WithCancelCause(ctx)
	l := &lease{revoke}
	f.leases[l] = struct{}{}
	return ctx, func() {
		revoke(nil)
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.leases, l)
		f.lastUsed = time.Now()
		f.signalRelease()
	}
}

// Load makes sure that Readable is what the file has, which is unknown after a start and after a failure to open or write it.
func (f *File) Load(ctx context.Context) error {
	f.mu.Lock()
	known := f.counted && f.failure == nil
	f.mu.Unlock()
	if known {
		return nil
	}
	if err := acquire(ctx, f.store.lookups, 1); err != nil {
		return err
	}
	defer f.store.lookups.Release(1)
	_, release, err := f.Open(ctx)
	if err == nil {
		release()
	}
	return err
}

// makeReady does what is left to do of closing, attaching and counting. The caller holds attaching.
func (f *File) makeReady(ctx context.Context) (err error) {
	defer func() {
		if ctx.Err() == nil {
			f.setFailure(err)
		}
	}()
	f.mu.Lock()
	state, counted := f.state, f.counted
	f.mu.Unlock()
	if state == invalid {
		if err := f.drain(ctx); err != nil {
			return err
		}
		if err := f.detach(); err != nil {
			return err
		}
		f.store.reopened.Add(1)
	}
	if state != attached {
		if err := f.attach(ctx); err != nil {
			return err
		}
	}
	if counted {
		return nil
	}
	f.mu.Lock()
	f.miscounted = nil // the disk may be right where the engine was not
	f.mu.Unlock()
	// A zone that is miscounted takes no pins, and the others are still of use.
	if err := f.recount(ctx, f.integersUnleased); err != nil && !errors.Is(err, errMiscounted) {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.counted = true
	return nil
}

func (f *File) setFailure(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failure = err
}

// Failure says why the file, or one of its zones, cannot be read; nil if nothing is known against it.
func (f *File) Failure() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failure == nil && len(f.miscounted) > 0 {
		return errMiscounted
	}
	return f.failure
}

// invalidate has the file reopened before its next use. The caller holds a lease.
func (f *File) invalidate() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.state == attached {
		f.state = invalid
		f.invalidatedAt = time.Now()
		f.counted = false
	}
}

func (f *File) isInvalid() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state == invalid
}

// drain waits until an invalid file has no leases.
func (f *File) drain(ctx context.Context) error {
	f.mu.Lock()
	grace := time.Until(f.invalidatedAt.Add(revokeAfter))
	f.mu.Unlock()
	revoking := time.AfterFunc(grace, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		for l := range f.leases {
			if f.state == invalid {
				l.revoke(errReopening)
			}
		}
	})
	defer revoking.Stop()
	return f.await(ctx, func() bool { return len(f.leases) == 0 })
}

// await waits until a condition on the pins or leases holds. It is called under mu.
func (f *File) await(ctx context.Context, done func() bool) error {
	for {
		f.mu.Lock()
		finished, released := done(), f.nextRelease()
		f.mu.Unlock()
		if finished {
			return nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// attach opens the file in the engine, and reads what it says of itself. The caller holds attaching, or is the file's only user.
func (f *File) attach(ctx context.Context) error {
	if f.memory != nil {
		return damaged("a write to a memory table failed, and its rows on this node are lost")
	}
	if err := f.Present(); err != nil { // the engine would make a blank one
		return err
	}
	return f.attachAnd(ctx, func() error {
		err := f.load(ctx)
		// The engine reports some corruption, such as a short file, as it does any failure to read.
		if duckdb.KindOf(err) == duckdb.IO {
			if damage := f.verifyBlocks(ctx); IsCorrupt(damage) {
				return damage
			}
		}
		return err
	})
}

// attachAnd runs a function that attaches the file, with the room for that, and undoes it if it fails.
func (f *File) attachAnd(ctx context.Context, open func() error) error {
	f.store.makeRoom()
	// Replaying the log, like making the tables, is a write.
	release, err := f.engine.Claim(ctx, duckdb.Reserved)
	if err != nil {
		return err
	}
	defer release()
	if err := open(); err != nil {
		return errors.Join(err, f.detach())
	}
	f.mu.Lock()
	f.state = attached
	f.lastUsed = time.Now()
	f.mu.Unlock()
	if f.memory == nil {
		f.store.mu.Lock()
		defer f.store.mu.Unlock()
		f.store.attached[f] = struct{}{}
	}
	return nil
}

// detach closes a file that has no leases and can get none. The caller holds attaching.
func (f *File) detach() error {
	if _, err := f.engine.Exec(context.Background(), tree.CommandSQL(tree.Detach{Database: f.name})); err != nil {
		return err
	}
	f.mu.Lock()
	f.state = detached
	f.mu.Unlock()
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	delete(f.store.attached, f)
	return nil
}

// makeRoom closes the files that have gone unused for longest, until one more is within the bound.
// Those in use stay open, past the bound if need be: to wait for them could deadlock two queries.
func (s *Store) makeRoom() {
	if s.OpenFiles() < s.cfg.OpenFiles {
		return
	}
	files := s.attachedFiles()
	used := make(map[*File]time.Time, len(files))
	for _, f := range files {
		f.mu.Lock()
		used[f] = f.lastUsed
		f.mu.Unlock()
	}
	slices.SortFunc(files, func(a, b *File) int { return used[a].Compare(used[b]) })
	for _, f := range files {
		if s.OpenFiles() < s.cfg.OpenFiles {
			return
		}
		f.closeIfIdle()
	}
}

func (f *File) closeIfIdle() {
	if !f.attaching.TryAcquire(1) {
		return
	}
	defer f.attaching.Release(1)
	f.mu.Lock()
	// One that is detached already may have been deleted, and its name given to another.
	idle := len(f.leases) == 0 && f.state != detached
	if idle {
		f.state = detached // so that it gets no lease
	}
	f.mu.Unlock()
	if idle && f.detach() != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.state = invalid // so that its next user tries again
	}
}

func (s *Store) attachedFiles() []*File {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.attached))
}

// OpenFiles counts the table files that are open.
func (s *Store) OpenFiles() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.attached)
}

// Reopened counts the times that a file has been read from disk again after a failed write.
func (s *Store) Reopened() int64 { return s.reopened.Load() }
