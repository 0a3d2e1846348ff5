package session

import (
	"context"
	"errors"
	"time"

	"hyades/internal/cluster/catalog"
)

// A sync node that has materialized tables goes on serving them, and the catalog, without a quorum: its users can
// log in, and their statements read the manifest that it last saved. stmt/dated.go has the rules for statements.

// Dated is what a node serves while it has no quorum.
type Dated struct {
	Snapshot *catalog.Snapshot
	Current  time.Time // when it was last known to be
}

// AsOf spells the time of the snapshot for messages.
func (d Dated) AsOf() string { return d.Current.UTC().Format("2006-01-02 15:04:05 UTC") }

// Dated returns what the node would serve without a quorum, or else why it has nothing.
func (m *Manager) Dated() (Dated, error) {
	snapshot, current := m.cfg.Dated()
	if snapshot == nil {
		return Dated{}, catalog.ErrNoQuorum
	}
	d := Dated{snapshot, current}
	return d, m.CheckAge(d)
}

// FallBack returns the dated snapshot after a failure to get a snapshot, or else why there is none to serve.
func (m *Manager) FallBack(cause error) (Dated, error) {
	d, err := m.Dated()
	if d.Snapshot == nil || !errors.Is(cause, catalog.ErrNoQuorum) {
		return Dated{}, cause
	}
	return d, err
}

// CheckAge refuses a dated snapshot that has become too old to serve.
func (m *Manager) CheckAge(d Dated) error {
	if time.Since(d.Current) < m.cfg.MaxDatedAge {
		return nil
	}
	return catalog.ErrNoQuorum.WithDetail("Its extracts are of %s, and so older than max_extract_age (%v).", d.AsOf(), m.cfg.MaxDatedAge)
}

// ServesDated says why the node could not answer from a dated snapshot without a quorum, or nil.
func (m *Manager) ServesDated() error {
	_, err := m.Dated()
	return err
}

// UntilFallBack returns the context in which to wait for a quorum, for a use that may be dated.
func (m *Manager) UntilFallBack(ctx context.Context) (context.Context, context.CancelFunc) {
	if m.ServesDated() != nil {
		return ctx, func() {}
	}
	return m.cfg.Catalog.UntilIsolated(ctx)
}

// Definitions returns a snapshot for a use that reads no rows. It may be dated.
func (m *Manager) Definitions(ctx context.Context) (*catalog.Snapshot, error) {
	ctx, cancel := m.UntilFallBack(ctx)
	defer cancel()
	snapshot, err := m.cfg.Catalog.Current(ctx)
	if err == nil {
		return snapshot, nil
	}
	d, err := m.FallBack(err)
	return d.Snapshot, err
}

// lastKnown returns the latest definitions that this node has, without asking the cluster.
func (m *Manager) lastKnown() *catalog.Snapshot {
	latest := m.cfg.Catalog.Latest()
	if latest.Revision > 0 {
		return m.cfg.Catalog.LatestRights()
	}
	d, err := m.Dated()
	if err != nil {
		return latest
	}
	return d.Snapshot
}
