package session

import (
	"context"
	"errors"
	"slices"
	"time"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/exec"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
)

// A sync node that has extracts goes on serving them, and the catalog, without a quorum.
// A statement that reads waits for its snapshot only until the node is isolated, and is
// then translated against the manifest. If it turns out to need anything else, it starts
// again and waits for a quorum like any other statement, since the voters may be restarting.

// dated is what a node serves while it has no quorum.
type dated struct {
	snapshot *catalog.Snapshot
	current  time.Time // when it was last known to be
}

func (d dated) time() string { return d.current.UTC().Format("2006-01-02 15:04:05 UTC") }

// serves reports whether a table is an extract that the node has whole, or one of PostgreSQL's catalog.
func (d dated) serves(t *schema.Table) bool {
	if ddl.IsSystem(t.ID) {
		return t.Name.Schema != schema.SystemSchema
	}
	return d.snapshot.Head(t.Generation).Revision > 0
}

// firstRefused returns the first of some tables that is not served, or nil.
func (d dated) firstRefused(tables []*schema.Table) *schema.Table {
	for _, t := range tables {
		if !d.serves(t) {
			return t
		}
	}
	return nil
}

// extracts returns what the node would serve without a quorum, or else why it has nothing.
func (m *Manager) extracts() (dated, error) {
	snapshot, current := m.cfg.Dated()
	if snapshot == nil {
		return dated{}, catalog.ErrNoQuorum
	}
	d := dated{snapshot, current}
	return d, m.checkAge(d)
}

// fallBack returns the dated extracts after a failure to get a snapshot, or else why there are none to serve.
func (m *Manager) fallBack(cause error) (dated, error) {
	d, err := m.extracts()
	if d.snapshot == nil || !errors.Is(cause, catalog.ErrNoQuorum) {
		return dated{}, cause
	}
	return d, err
}

func (m *Manager) checkAge(d dated) error {
	if time.Since(d.current) < m.cfg.MaxExtractAge {
		return nil
	}
	return catalog.ErrNoQuorum.WithDetail("Its extracts are of %s, and so older than max_extract_age (%v).", d.time(), m.cfg.MaxExtractAge)
}

// ServesDated says why the node could not answer from its extracts without a quorum, or nil.
func (m *Manager) ServesDated() error {
	_, err := m.extracts()
	return err
}

// untilFallBack returns the context in which to wait for a quorum, for a use that may be dated.
func (m *Manager) untilFallBack(ctx context.Context) (context.Context, context.CancelFunc) {
	if m.ServesDated() != nil {
		return ctx, func() {}
	}
	return m.cfg.Catalog.UntilIsolated(ctx)
}

// definitions returns a snapshot for a use that reads no rows. It may be dated.
func (m *Manager) definitions(ctx context.Context) (*catalog.Snapshot, error) {
	ctx, cancel := m.untilFallBack(ctx)
	defer cancel()
	snapshot, err := m.cfg.Catalog.Current(ctx)
	if err == nil {
		return snapshot, nil
	}
	d, err := m.fallBack(err)
	return d.snapshot, err
}

// lastKnown returns the latest definitions that this node has, without asking the cluster.
func (m *Manager) lastKnown() *catalog.Snapshot {
	latest := m.cfg.Catalog.Latest()
	if latest.Revision > 0 {
		return m.cfg.Catalog.LatestRights()
	}
	d, err := m.extracts()
	if err != nil {
		return latest
	}
	return d.snapshot
}

// notServedError refuses a statement that fell back to the extracts and reads something else, while a quorum may yet come.
type notServedError struct{ error }

func (e notServedError) Unwrap() error { return e.error }

// executeOrAwaitQuorum is execute, and runs a statement again that stopped waiting for a quorum in vain.
func (c *call) executeOrAwaitQuorum(ctx context.Context, st parse.Statement) (*Result, error) {
	result, err := c.execute(ctx, st)
	if errors.As(err, new(notServedError)) {
		c.awaitsQuorum = true
		return c.execute(ctx, st)
	}
	return result, err
}

// readDated returns the view of a statement that could not reach a quorum.
func (c *call) readDated(cause error) (*view, error) {
	var err error
	d := c.tx.dated
	if d.snapshot != nil {
		err = c.manager.checkAge(d)
	} else {
		d, err = c.manager.fallBack(cause)
	}
	if err != nil {
		return nil, err
	}
	snapshot := d.snapshot.WithRightsOf(c.manager.cfg.Catalog.LatestRights())
	if c.tx.set != nil {
		// The transaction keeps the snapshot that it took while there was a quorum.
		if err := c.tx.set.CheckAge(); err != nil {
			return nil, err
		}
		snapshot, d.current = c.tx.set.Snapshot(), c.tx.started
		c.latest = c.manager.cfg.Catalog.LatestRights()
	}
	v, err := c.newView(snapshot, c.tx.set)
	if err != nil {
		return nil, err
	}
	v.dated = d
	return v, nil
}

// admitDated refuses a dated query of a table that is not served, and tells the client the date of any other.
func (c *call) admitDated(v *view, tables []*schema.Table) error {
	if t := v.dated.firstRefused(tables); t != nil {
		err := catalog.ErrNoQuorum.WithDetail("It serves only its catalog and the extracts that it has whole, and %s is not one.", t.Name)
		if c.tx.dated.snapshot != nil || c.manager.cfg.Catalog.CutOff() {
			return err
		}
		return notServedError{err}
	}
	if v.set == nil && slices.ContainsFunc(tables, isStored) {
		c.tx.dated = v.dated
	}
	if len(tables) > 0 {
		c.notice("NOTICE", sqlerr.New(sqlerr.Warning, "this node has no quorum, and serves its extracts as of %s", v.dated.time()))
	}
	return nil
}

func isStored(t *schema.Table) bool { return !ddl.IsSystem(t.ID) }

// startQuery hands a query to the executor. Without a quorum no lease lapses, so a query of extracts
// could wait long for a peer that hangs. When the node is isolated, it runs here alone, at the same snapshot.
func (c *call) startQuery(ctx context.Context, req exec.Request) (batch.Reader, error) {
	executor, cat := c.manager.cfg.Executor, c.manager.cfg.Catalog
	d, err := c.manager.extracts()
	if err != nil || req.Snapshot.Dated || req.Volatile || len(req.Overlays) > 0 || d.firstRefused(req.Tables) != nil {
		return executor.Query(ctx, req)
	}
	if !cat.Isolated() {
		attempt, cancel := context.WithCancelCause(ctx)
		stop := cat.OnIsolation(func() { cancel(catalog.ErrNoQuorum) })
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
