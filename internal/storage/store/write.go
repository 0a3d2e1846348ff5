package store

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/semaphore"

	"hyades/internal/base/fault"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
	"hyades/internal/storage/duckdb"
)

// Every change to a file is a short transaction whose input is already in memory, and whose size is
// bounded by the engine's reserve. So a failed one can simply be run again:
//
//  1. Any failure of the engine invalidates the file, which is read from disk again (attach.go).
//  2. If memory was short, the next attempt claims more of it (duckdb.Priority).
//  3. A commit that failed may be on disk all the same, so each body must do no harm if it runs twice.

// maxReopenRetries bounds how often a write starts again because another has invalidated its file.
const maxReopenRetries = 16

var errNoSpareMemory = errors.New("queries have left too little memory")

// writeCost is what a write is expected to need of the engine.
type writeCost struct {
	// bytes is its memory; 0 for a few rows, which are tried without the reserve first.
	bytes int64
	// wide says that it adds wide rows.
	wide bool
	// alone says that no other write to the file may be under way.
	alone bool
	// optional says that it fails rather than interrupt queries for their memory.
	optional bool
}

// Tx is one transaction on some zones of a file. It is fsynced when it ends.
type Tx struct {
	ctx   context.Context
	file  *File
	conn  *duckdb.Conn
	zones []schema.Zone
	small bool
	// repeated says that an earlier attempt failed, and yet may have committed.
	repeated bool
	// committed brings the File's fields up to date with the transaction. They are called under its mutex.
	committed []func()
}

// transact is write for a few rows.
func (f *File) transact(ctx context.Context, zones []schema.Zone, body func(*Tx) error) error {
	return f.write(ctx, zones, writeCost{}, body)
}

// write runs body in a transaction, several times if need be.
func (f *File) write(ctx context.Context, zones []schema.Zone, e writeCost, body func(*Tx) error) error {
	defer f.beginWrite()()
	repeated := false
	return f.attempt(ctx, e, func(ctx context.Context, c *duckdb.Conn, commit committer) error {
		tx := &Tx{ctx: ctx, file: f, conn: c, zones: zones, small: e.bytes == 0, repeated: repeated}
		repeated = true
		return c.Transact(ctx, func() error {
			if err := body(tx); err != nil {
				return err
			}
			if err := commit(c.Commit); err != nil {
				return err
			}
			f.mu.Lock()
			defer f.mu.Unlock()
			for _, update := range tx.committed {
				update()
			}
			return nil
		})
	})
}

// committer runs a statement that writes to the disk: a commit or a checkpoint.
type committer func(statement func() error) error

// attemptFunc is one attempt at a write, which ends with a call of the committer.
type attemptFunc func(context.Context, *duckdb.Conn, committer) error

// attempt calls try until it succeeds, or fails in a way that more memory would not mend.
func (f *File) attempt(ctx context.Context, e writeCost, try attemptFunc) error {
	if before := f.store.cfg.BeforeWrite; before != nil {
		try = withHook(try, before(f.generation))
	}
	share := int64(1)
	if e.alone {
		share = allWriters
	}
	if err := acquire(ctx, f.writers, share); err != nil {
		return err
	}
	defer f.writers.Release(share)
	first := duckdb.Reserved
	if e.bytes == 0 {
		first = duckdb.Shared
	}
	return escalate(ctx, first, func(priority duckdb.Priority) error {
		if e.optional && priority == duckdb.Exclusive {
			return errNoSpareMemory
		}
		slots, weight := f.store.admission(e, priority)
		if err := acquire(ctx, slots, weight); err != nil {
			return err
		}
		defer slots.Release(weight)
		// An attempt may have failed for the merging of row groups, which can wait.
		keepRowGroups := priority > first || e.wide
		return f.leased(ctx, priority, func(ctx context.Context) error { return f.attemptOnce(ctx, keepRowGroups, try) })
	})
}

func withHook(try attemptFunc, hook CommitHook) attemptFunc {
	return func(ctx context.Context, c *duckdb.Conn, commit committer) error {
		return try(ctx, c, func(statement func() error) error {
			return commit(func() error { return hook(statement) })
		})
	}
}

// escalate calls try at ever higher priorities while it runs out of memory, and again if another write's failure has interrupted it.
func escalate(ctx context.Context, priority duckdb.Priority, try func(duckdb.Priority) error) error {
	for reopenRetries := 0; ; {
		err := try(priority)
		switch {
		case errors.Is(err, errReopening) && ctx.Err() == nil && reopenRetries < maxReopenRetries:
			reopenRetries++
		case duckdb.KindOf(err) == duckdb.NoMemory && priority < duckdb.Exclusive:
			priority++
		default:
			return err
		}
	}
}

// admission returns the semaphore that admits a write, and its weight there.
func (s *Store) admission(e writeCost, priority duckdb.Priority) (_ *semaphore.Weighted, weight int64) {
	reserve := s.cfg.Reserve
	switch {
	case priority == duckdb.Exclusive || e.wide:
		return s.largeWrites, reserve
	case e.bytes == 0:
		return s.smallWrites, 1
	}
	return s.largeWrites, min(max(e.bytes, reserve/s.cfg.concurrency()), reserve)
}

// leased calls use with a claim on the engine's memory and a lease on the file.
func (f *File) leased(ctx context.Context, priority duckdb.Priority, use func(context.Context) error) error {
	unclaim, err := f.engine.Claim(ctx, priority)
	if err != nil {
		return err
	}
	defer unclaim()
	ctx, release, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer release()
	return use(ctx)
}

func (f *File) attemptOnce(ctx context.Context, keepRowGroups bool, try attemptFunc) error {
	c, err := f.engine.Conn()
	if err != nil {
		return err
	}
	defer c.Close()
	committing := false
	err = try(ctx, c, func(statement func() error) error {
		committing = true
		return f.commit(keepRowGroups || f.isWide(), statement)
	})
	switch kind := duckdb.KindOf(err); {
	case committing: // File.commit has handled the error
	case kind != duckdb.NoError && f.isInvalid():
		return errReopening // the engine may have closed the file to everyone after another's failure
	case kind == duckdb.Unbound || kind == duckdb.Undefined: // the statement never ran
	case f.memory == nil: // a memory table has no disk to read again, so only a failed commit invalidates it
		f.invalidateAfter(err)
	}
	return err
}

// commit runs a commit or a checkpoint, unless an earlier one has failed.
func (f *File) commit(keepRowGroups bool, statement func() error) error {
	f.committing.Lock()
	defer f.committing.Unlock()
	if f.isInvalid() {
		return errReopening
	}
	err := f.withRowGroups(keepRowGroups, statement)
	if err == nil && fault.At(fault.EngineCommitted) != nil {
		err = duckdb.ErrInjected
	}
	f.invalidateAfter(err)
	return err
}

func (f *File) invalidateAfter(err error) {
	if kind := duckdb.KindOf(err); kind == duckdb.NoError || kind == duckdb.Busy || f.isInvalid() {
		return
	}
	f.store.cfg.Log.Warn("a write failed in the engine; its file will be reopened", "file", f.path, "error", duckdb.Explain(err))
	f.invalidate()
}

// Checkpoint writes the engine's log and its pending updates into the file, which makes scans faster and frees
// the space of deleted rows. The error is of the kind duckdb.Busy while a write or an old reader is in the way.
func (f *File) Checkpoint(ctx context.Context) error {
	return f.attempt(ctx, writeCost{bytes: f.store.cfg.Reserve / 2}, func(ctx context.Context, c *duckdb.Conn, commit committer) error {
		return commit(func() error {
			// An interrupted checkpoint would be a failed one.
			_, err := c.Load(context.WithoutCancel(ctx), tree.CommandSQL(tree.Checkpoint{Database: f.name}))
			return err
		})
	})
}

// exec returns how many rows a command changed.
func (tx *Tx) exec(command tree.Command) (int64, error) {
	if tx.small {
		return tx.conn.Exec(tx.ctx, tree.CommandSQL(command)) // which saves a little on each
	}
	return tx.conn.Load(tx.ctx, tree.CommandSQL(command))
}

// consume is exec for a command that reads batches of one schema.
func (tx *Tx) consume(recs []arrow.RecordBatch, command func(input tree.Relation) tree.Command) (int64, error) {
	in, err := tx.file.engine.Rows(recs[0].Schema(), recs)
	if err != nil {
		return 0, err
	}
	defer in.Close()
	return tx.exec(command(in.Relation("")))
}

// everyColumn selects all of an input's columns.
var everyColumn = tree.Unnamed(&tree.Star{})

// insert adds to a table some outputs of those rows that are in the transaction's zones.
func (tx *Tx) insert(table tableName, outputs []tree.Output, recs []arrow.RecordBatch) (int64, error) {
	return tx.consume(recs, func(input tree.Relation) tree.Command {
		return tree.InsertRows{Table: tx.file.table(table), Rows: tree.Select(tree.Where(input, inZones(tx.zones)), outputs...)}
	})
}

func (tx *Tx) update(table tableName, set []tree.Output, conditions ...tree.Scalar) (int64, error) {
	return tx.exec(tree.UpdateRows{Table: tx.file.table(table), Set: set, Where: allOf(conditions...)})
}

// remove takes rows out of a table. Deleting a version, which only sets its end revision, is deleteRows.
func (tx *Tx) remove(table tableName, conditions ...tree.Scalar) (int64, error) {
	return tx.exec(tree.DeleteRows{Table: tx.file.table(table), Where: allOf(conditions...)})
}

// assign returns the SET clause that gives a column a number.
func assign[N integer](column *tree.Column, n N) []tree.Output {
	return []tree.Output{tree.Out(column.Name, tree.Num(n))}
}
