package session

import (
	"context"
	"errors"
	"slices"
	"time"

	"hyades/internal/catalog"
	"hyades/internal/schema"
	"hyades/internal/sqlerr"
)

// dated is the extracts that a node serves while it has no quorum.
type dated struct {
	snapshot *catalog.Snapshot
	current  time.Time // when it was last known to be
}

func (d dated) time() string { return d.current.UTC().Format("2006-01-02 15:04:05 UTC") }

// fallBack returns the dated extracts after a failure to get a snapshot, or else why there are none to serve.
func (m *Manager) fallBack(cause error) (dated, error) {
	if !errors.Is(cause, catalog.ErrNoQuorum) {
		return dated{}, cause
	}
	var d dated
	if d.snapshot, d.current = m.cfg.Dated(); d.snapshot == nil {
		return dated{}, cause
	}
	return d, m.checkAge(d)
}

func (m *Manager) checkAge(d dated) error {
	if time.Since(d.current) < m.cfg.MaxExtractAge {
		return nil
	}
	return catalog.ErrNoQuorum.WithDetail("Its extracts are of %s, and so older than max_extract_age (%v).", d.time(), m.cfg.MaxExtractAge)
}

// ServesDated says why the node could not answer from its extracts without a quorum, or nil.
func (m *Manager) ServesDated() error {
	_, err := m.fallBack(catalog.ErrNoQuorum)
	return err
}

// definitions returns a snapshot for a use that reads no rows. It may be dated.
func (m *Manager) definitions(ctx context.Context) (*catalog.Snapshot, error) {
	snapshot, err := m.cfg.Catalog.Current(ctx)
	if err == nil {
		return snapshot, nil
	}
	d, err := m.fallBack(err)
	return d.snapshot, err
}

// readDated gives a transaction that could get no snapshot the dated one, for the rest of its life.
func (c *call) readDated(cause error) (v *view, err error) {
	if c.tx.dated.snapshot != nil {
		err = c.manager.checkAge(c.tx.dated)
	} else if c.tx.dated, err = c.manager.fallBack(cause); err != nil {
		c.tx.dated = dated{}
	}
	if err != nil {
		return nil, err
	}
	return c.newView(c.tx.dated.snapshot, nil)
}

// admitDated refuses a dated query of anything but whole extracts, and tells the client of any other.
func (c *call) admitDated(tables []*schema.Table) error {
	d := c.tx.dated
	if i := slices.IndexFunc(tables, func(t *schema.Table) bool { return d.snapshot.Head(t.Generation).Revision == 0 }); i >= 0 {
		return catalog.ErrNoQuorum.WithDetail("It serves only the extracts that it has whole, and %s is not one.", tables[i].Name)
	}
	if len(tables) > 0 {
		c.notice("NOTICE", sqlerr.New(sqlerr.Warning, "this node has no quorum, and serves its extracts as of %s", d.time()))
	}
	return nil
}
