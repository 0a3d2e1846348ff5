package replica

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"hyades/internal/base/disk"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
)

// A sync node keeps a manifest of the last snapshot whose extracts it had whole, and
// keeps the rows that it names. Without a quorum, it can still answer from that.

const (
	// contactInterval is how often a node confirms that its manifest is current.
	contactInterval = time.Second
	// saveInterval is how often that alone is written to disk.
	saveInterval = time.Minute
	// redefinePause gathers changes of definitions that come close together into one save.
	redefinePause = 50 * time.Millisecond
)

// ManifestCall returns once a node's manifest on disk is of a revision or later.
var ManifestCall = rpc.Call[schema.Revision, struct{}]("replica.manifest")

// manifest is immutable. Its JSON is a storage format.
type manifest struct {
	// Current is the last time that this was known to be the cluster's state.
	Current time.Time       `json:"current"`
	Excerpt catalog.Excerpt `json:"excerpt"`

	snapshot *catalog.Snapshot
	// confirmed is the latest revision with the same definitions and extracts.
	confirmed schema.Revision
	saved     time.Time
	replaced  chan struct{}
}

// Dated returns the extracts that this node can serve without a quorum, and when they were last known to be current. It is nil if there are none.
func (r *Replica) Dated() (*catalog.Snapshot, time.Time) {
	m := r.manifest.Load()
	if m.snapshot == nil || len(m.snapshot.MaterializedTables()) == 0 {
		return nil, time.Time{}
	}
	return m.snapshot.WithRightsOf(r.cfg.Catalog.LatestRights()), m.Current
}

// manifestRevision returns the revision at which the manifest reads a generation; Never if it does not.
func (r *Replica) manifestRevision(generation schema.GenerationID) schema.Revision {
	if s := r.manifest.Load().snapshot; s != nil && s.Head(generation).Revision > 0 {
		return s.Head(generation).Revision
	}
	return schema.Never
}

// loadManifest does without one that it cannot read: the next quorum brings another.
func (r *Replica) loadManifest() {
	m := &manifest{replaced: make(chan struct{})}
	data, err := os.ReadFile(r.cfg.Manifest)
	if err == nil {
		err = json.Unmarshal(data, m)
	}
	if err == nil {
		m.snapshot, err = m.Excerpt.Snapshot()
	}
	if err == nil {
		r.cfg.Catalog.AdoptRights(m.snapshot)
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		r.cfg.Log.Warn("extracts cannot be served until there is a quorum", "file", r.cfg.Manifest, "error", err)
	}
	r.manifest.Store(m)
}

// awaitManifest answers a ManifestCall.
func (r *Replica) awaitManifest(ctx context.Context, revision schema.Revision) (struct{}, error) {
	for m := r.manifest.Load(); m.confirmed < revision; m = r.manifest.Load() {
		select {
		case r.renew <- struct{}{}:
		default:
		}
		select {
		case <-m.replaced:
		case <-ctx.Done():
			return struct{}{}, context.Cause(ctx)
		}
	}
	return struct{}{}, nil
}

// KeepManifest renews the manifest until ctx ends.
func (r *Replica) KeepManifest(ctx context.Context) {
	for failing := false; r.cfg.Role == catalog.Sync && ctx.Err() == nil; {
		version := r.cfg.Catalog.Latest().Version
		err := r.renewManifest(ctx)
		if errors.Is(err, catalog.ErrNoQuorum) {
			_, err = r.saveRights(ctx)
		}
		_, onDisk := errors.AsType[*os.PathError](err)
		if onDisk && !failing {
			r.cfg.Log.Error("cannot save the manifest of extracts", "error", err)
		}
		failing = onDisk
		r.awaitRenewal(ctx, version)
	}
}

// awaitRenewal returns when the manifest is due, or the definitions have changed since a version, as by a REVOKE.
func (r *Replica) awaitRenewal(ctx context.Context, version schema.Revision) {
	due := time.After(contactInterval)
	for {
		s, changed := r.cfg.Catalog.Watch()
		if len(s.MaterializedTables()) == 0 {
			changed = nil
		} else if s.Version != version {
			changed, due = nil, time.After(redefinePause)
		}
		select {
		case <-changed:
			continue
		case <-r.renew:
		case <-due:
		case <-ctx.Done():
		}
		return
	}
}

// saveRights puts the latest roles and privileges in the manifest on disk, which needs no quorum. It returns their version.
func (r *Replica) saveRights(ctx context.Context) (schema.Revision, error) {
	if err := r.manifestWriter.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer r.manifestWriter.Release(1)
	m, latest := *r.manifest.Load(), r.cfg.Catalog.LatestRights()
	if m.adoptRights(latest) {
		if err := r.saveManifest(&m); err != nil {
			return 0, err
		}
		r.manifest.Store(&m)
	}
	return latest.RightsVersion(), nil
}

// adoptRights gives a manifest that is not yet published a snapshot's rights, if it has extracts and earlier ones.
func (m *manifest) adoptRights(latest *catalog.Snapshot) (changed bool) {
	if m.snapshot == nil || len(m.snapshot.MaterializedTables()) == 0 || latest.RightsVersion() <= m.snapshot.RightsVersion() {
		return false
	}
	m.snapshot = m.snapshot.WithRightsOf(latest)
	m.Excerpt = m.snapshot.Excerpt(heldTables(m.snapshot))
	return true
}

func (r *Replica) saveManifest(m *manifest) error {
	data, err := json.Marshal(m)
	if err == nil {
		err = disk.WriteFile(r.cfg.Manifest, data)
	}
	if err != nil {
		return fmt.Errorf("save the manifest: %w", err)
	}
	return nil
}

// heldTables lists the extracts that a manifest's snapshot can read.
func heldTables(s *catalog.Snapshot) []*schema.Table {
	return slices.DeleteFunc(slices.Clone(s.MaterializedTables()), func(t *schema.Table) bool { return s.Head(t.Generation).Revision == 0 })
}

// renewManifest confirms the manifest at a fresh snapshot, or replaces it. The rows that a new one
// names are pinned until it is published, and from then on maintenance spares them.
func (r *Replica) renewManifest(ctx context.Context) error {
	asked := time.Now()
	untilIsolated, cancel := r.cfg.Catalog.UntilIsolated(ctx)
	defer cancel()
	s, release, err := r.cfg.Catalog.Acquire(untilIsolated)
	if err != nil {
		return err
	}
	defer release()
	old := r.manifest.Load()
	m, whole := *old, r.wholeTables(s)
	m.Current, m.confirmed, m.replaced = asked, s.Revision, make(chan struct{})
	changed := len(s.MaterializedTables()) > 0
	if was := old.snapshot; was != nil {
		changed = was.Version != s.Version && (changed || len(was.MaterializedTables()) > 0) ||
			!slices.EqualFunc(heldTables(was), whole, func(a, b *schema.Table) bool { return a.ID == b.ID && was.Head(a.Generation) == s.Head(b.Generation) })
	}
	if changed {
		for _, t := range whole {
			unpin, err := r.retain(untilIsolated, s, t)
			if err != nil {
				return err
			}
			defer unpin()
		}
		m.Excerpt = s.Excerpt(whole)
		m.snapshot, err = m.Excerpt.Snapshot()
		if err != nil {
			return err
		}
	}
	if err := r.manifestWriter.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.manifestWriter.Release(1)
	// saveRights may have run since old was read, and must not be undone.
	changed = m.adoptRights(r.cfg.Catalog.LatestRights()) || changed
	if changed || len(whole) > 0 && time.Since(m.saved) > min(saveInterval, r.cfg.MaxDatedAge/10) {
		if err := r.saveManifest(&m); err != nil {
			return err
		}
		m.saved = asked
	}
	r.manifest.Store(&m)
	close(old.replaced)
	return nil
}

// wholeTables lists the extracts of which this node has a ready copy of every zone.
func (r *Replica) wholeTables(s *catalog.Snapshot) []*schema.Table {
	return slices.DeleteFunc(slices.Clone(s.MaterializedTables()), func(t *schema.Table) bool {
		m := s.Placement(t)
		return slices.ContainsFunc(m.Zones(), func(zone schema.Zone) bool { return !slices.Contains(m.Ready(zone), r.cfg.Self) })
	})
}
