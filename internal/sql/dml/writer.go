package dml

import (
	"context"
	"maps"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/exec"
	"hyades/internal/query/bind"
	"hyades/internal/storage/store"
)

// Writer runs one statement's changes against a set.
type Writer struct {
	Set      *WriteSet
	Env      *bind.Env
	TimeZone string
	// Request prepares a bound query, except for what WriteSet.Show adds.
	Request func(*bind.Query) exec.Request
}

// Kind says what the rows of a write hold: a row to delete, a row to insert, or one after the other.
type Kind struct{ deletes, inserts bool }

// The kinds of write.
var (
	Insert = Kind{inserts: true}
	Update = Kind{deletes: true, inserts: true}
	Delete = Kind{deletes: true}
)

// Outcome is what a statement did.
type Outcome struct {
	Rows int64
	// Returned is nil unless the statement has a result. It does not depend on the set. Close it.
	Returned batch.Reader
}

// Query runs a query that sees the set's own rows.
func (w Writer) Query(ctx context.Context, q *bind.Query) (batch.Reader, error) {
	return w.Set.query(ctx, w.Set.Snapshot(), w.Request(q))
}

// Modify runs an INSERT, UPDATE or DELETE, with its referential actions, and checks its constraints.
func (w Writer) Modify(ctx context.Context, kind Kind, write *bind.Write) (Outcome, error) {
	rows, err := w.Query(ctx, write.Query)
	if err != nil {
		return Outcome{}, err
	}
	st := w.begin()
	defer st.close()
	returned := &returning{dir: w.Set.cfg.TempDir, width: len(write.Returning)}
	var n int64
	if write.Conflict != nil {
		n, err = st.upsert(ctx, write, rows, returned)
	} else {
		n, err = st.apply(ctx, st.edit(kind, write.Table, write.Assigned), returned.divert(rows))
	}
	if err == nil {
		err = st.finish(ctx)
	}
	return returned.outcome(n, err)
}

// Load inserts rows that can be had only once, as a client's can. It must be the only write of a Run.
func (w Writer) Load(ctx context.Context, t *schema.Table, open func() (batch.Reader, error)) (n int64, err error) {
	st, s := w.begin(), w.Set
	defer st.close()
	e := st.edit(Insert, t, nil)
	// Widening a column loses to any other write, and a repeated key to one of that key, and a long load should not fail for that.
	keep := s.loaded != nil && (mayWiden(t) || t.OnRepeat != "")
	if s.loaded == nil || s.loaded.rows == nil {
		rows, err := open()
		if err != nil {
			return 0, err
		}
		if !keep {
			s.inner.DisableRetry()
			if t.OnRepeat != "" {
				return st.loadUpserting(ctx, t, rows)
			}
			return st.run(ctx, e, rows)
		}
		s.loaded.rows, err = s.buffer(e, rows)
		if err != nil {
			return 0, err
		}
	}
	if err := s.loaded.rows.retarget(t); err != nil {
		return 0, err
	}
	if t.OnRepeat != "" {
		return st.loadUpserting(ctx, t, s.loaded.rows.rows.Reader())
	}
	n, err = st.applyBuffered(ctx, e, s.loaded.rows)
	if err != nil {
		return 0, err
	}
	return n, st.finish(ctx)
}

// loadUpserting is Load for a table that says what becomes of a repeated key.
func (st *statement) loadUpserting(ctx context.Context, t *schema.Table, rows batch.Reader) (int64, error) {
	write, err := bind.Repeats(t, st.Env)
	if err != nil {
		rows.Close()
		return 0, err
	}
	n, err := st.upsert(ctx, write, rows, &returning{})
	if err != nil {
		return 0, err
	}
	return n, st.finish(ctx)
}

// Restore inserts rows that are as they were stored, in a table that has no keys yet.
func (w Writer) Restore(ctx context.Context, t *schema.Table, rows batch.Reader) (int64, error) {
	st := w.begin()
	return st.write(ctx, st.edit(Insert, t, nil), rows)
}

// Lock runs a SELECT ... FOR UPDATE, whose rows then conflict as if the set had changed them.
func (w Writer) Lock(ctx context.Context, locking *bind.Locking) (Outcome, error) {
	rows, err := w.Query(ctx, locking.Query)
	if err != nil {
		return Outcome{}, err
	}
	returned := &returning{dir: w.Set.cfg.TempDir, width: len(locking.Fields)}
	var n int64
	err = batch.Each(returned.divert(rows), func(rec arrow.RecordBatch) error {
		n += rec.NumRows()
		for i, t := range locking.Tables {
			ids := columnsOf(batch.Of(rec.Schema(), rec), i*store.IdentityWidth, (i+1)*store.IdentityWidth)
			if _, err := w.Set.inner.Lock(ctx, t, ids); err != nil {
				return err
			}
		}
		return nil
	})
	return returned.outcome(n, err)
}

// Local gives the rows of tables that exist only for one statement.
type Local map[schema.RelationID]func(context.Context) (batch.Reader, error)

// Into returns a request that reads them, if it names any.
func (l Local) Into(req exec.Request) exec.Request {
	if req.Local != nil {
		maps.Copy(req.Local, l)
	}
	return req
}

// With returns a writer whose queries can read some local tables.
func (w Writer) With(local Local) Writer {
	plain := w.Request
	w.Request = func(q *bind.Query) exec.Request { return local.Into(plain(q)) }
	return w
}
