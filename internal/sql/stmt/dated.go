package stmt

import (
	"context"
	"errors"
	"slices"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/exec"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/session"
)

// A statement whose kind may run without a quorum waits for its snapshot only until the node is isolated. It is then
// bound against the node's dated snapshot, which has the catalog and the materialized tables that the node has whole.
// If it turns out to need anything else, it starts again and waits for a quorum like any other statement, since the
// voters may be restarting. A transaction that has read a dated table stays at that snapshot to its end.

// notServedError refuses a statement that fell back to a dated snapshot and reads something else, while a quorum may yet come.
type notServedError struct{ error }

func (e notServedError) Unwrap() error { return e.error }

// runOrAwaitQuorum runs a statement, and again if it stopped waiting for a quorum in vain.
func (c *Context) runOrAwaitQuorum(ctx context.Context, m match) (*Result, error) {
	params := c.Params
	result, err := c.run(ctx, m)
	if _, notServed := errors.AsType[notServedError](err); notServed {
		c.Params, c.awaitsQuorum = params, true
		return c.run(ctx, m)
	}
	return result, err
}

// useDated points the context at a dated snapshot after a failure to get a current one, or returns why it cannot.
func (c *Context) useDated(cause error) (err error) {
	tx := c.Session.Transaction()
	d := tx.Dated
	if d.Snapshot != nil {
		err = c.Runner.Sessions.CheckAge(d)
	} else {
		d, err = c.Runner.Sessions.FallBack(cause)
	}
	if err != nil {
		return err
	}
	snapshot := d.Snapshot.WithRightsOf(c.Runner.Catalog.LatestRights())
	if tx.Set != nil {
		// The transaction keeps the snapshot that it took while there was a quorum.
		if err := tx.Set.CheckAge(); err != nil {
			return err
		}
		snapshot, d.Current = tx.Set.Snapshot(), tx.Started
		c.latest = c.Runner.Catalog.LatestRights()
	}
	if err := c.use(snapshot, tx.Set); err != nil {
		return err
	}
	c.dated = d
	return nil
}

// firstNotServed returns the first of some tables that cannot be read at a dated snapshot, or nil.
func firstNotServed(d session.Dated, tables []*schema.Table) *schema.Table {
	for _, t := range tables {
		inCatalog := ddl.IsSystem(t.ID) && t.Name.Schema != schema.SystemSchema
		held := isStored(t) && d.Snapshot.Head(t.Generation).Revision > 0
		if !inCatalog && !held {
			return t
		}
	}
	return nil
}

func isStored(t *schema.Table) bool { return !ddl.IsSystem(t.ID) }

// admitDated refuses a dated query of a table that is not served, and tells the client the date of any other.
func (c *Context) admitDated(tables []*schema.Table) error {
	tx := c.Session.Transaction()
	if t := firstNotServed(c.dated, tables); t != nil {
		err := catalog.ErrNoQuorum.WithDetail("It serves only its catalog and the extracts that it has whole, and %s is not one.", t.Name)
		if tx.Dated.Snapshot != nil || c.Runner.Catalog.CutOff() {
			return err
		}
		return notServedError{err}
	}
	if c.Set == nil && slices.ContainsFunc(tables, isStored) {
		tx.Dated = c.dated
	}
	if len(tables) > 0 {
		c.Notice(sqlerr.New(sqlerr.Warning, "this node has no quorum, and serves its extracts as of %s", c.dated.AsOf()))
	}
	return nil
}

// StartQuery hands a client's query to the executor. Without a quorum no lease lapses, so a query that could be
// served dated might wait long for a peer that hangs. When the node is isolated, it runs here alone, at the same snapshot.
func (r *Runner) StartQuery(ctx context.Context, req exec.Request) (batch.Reader, error) {
	executor := r.DML.Executor
	d, err := r.Sessions.Dated()
	if err != nil || req.Snapshot.Dated || req.Volatile || len(req.Overlays) > 0 || firstNotServed(d, req.Tables) != nil {
		return executor.Query(ctx, req)
	}
	if !r.Catalog.Isolated() {
		attempt, cancel := context.WithCancelCause(ctx)
		stop := r.Catalog.OnIsolation(func() { cancel(catalog.ErrNoQuorum) })
		rows, err := executor.Query(attempt, req)
		interrupted := !stop()
		switch {
		case err != nil:
			cancel(nil)
		case interrupted:
			rows.Close()
		default:
			return batch.OnClose(rows, func() { cancel(nil) }), nil
		}
		if !interrupted {
			return nil, err
		}
	}
	req.Snapshot = req.Snapshot.Alone()
	return executor.Query(ctx, req)
}
