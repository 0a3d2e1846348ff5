package catalog

import (
	"context"
	"errors"

	"hyades/internal/base/retry"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/kv"
	"hyades/internal/cluster/placement"
)

// Txn is a change to the cluster's state, decided at a snapshot. Each method adds
// its writes, and the conditions that fail them if what they rest on has changed.
type Txn struct {
	base  *Snapshot
	lease kv.Lease
	raw   kv.Txn
}

// Begin starts a change at a snapshot of the mirror.
func (c *Catalog) Begin(base *Snapshot) *Txn {
	return &Txn{base: base, lease: kv.Lease(c.lease.Load())}
}

// Base returns the snapshot at which the change is decided.
func (t *Txn) Base() *Snapshot { return t.base }

// RequireDefinitions fails the change if any definition has changed.
func (t *Txn) RequireDefinitions() { t.raw.IfModifiedAt(versionKey, t.base.Version) }

// RequireHead fails the change if a generation has had another commit.
func (t *Txn) RequireHead(generation schema.GenerationID) {
	t.raw.IfModifiedAt(idKey(headKind, generation), t.base.Head(generation).Revision)
}

// RequirePlacement fails the change if a layout's placement has changed, come or gone.
func (t *Txn) RequirePlacement(layout schema.Layout) {
	t.raw.IfModifiedAt(placementKey(layout), t.base.placements[layout].modified)
}

// RequireMember fails the change if a node has been removed, or its record has changed.
func (t *Txn) RequireMember(node schema.NodeID) {
	t.raw.IfExists(nameKey(nodeKind, node))
	t.raw.IfModifiedAt(nameKey(nodeKind, node), t.base.nodes[node].modified)
}

// PutNode replaces a member's record.
func (t *Txn) PutNode(n Node) {
	t.RequireMember(n.ID)
	t.raw.Put(nameKey(nodeKind, n.ID), encode(n))
}

// Redefine replaces the definitions by next's, and forgets the generations that
// go. The caller starts each new generation with Append.
func (t *Txn) Redefine(next *Snapshot) {
	t.RequireDefinitions()
	t.raw.Put(versionKey, nil)
	putChanges(&t.raw, t.base.schemas, next.schemas, func(name string) string { return nameKey(schemaKind, name) })
	putChanges(&t.raw, t.base.roles, next.roles, func(name string) string { return nameKey(userKind, name) })
	putChanges(&t.raw, t.base.access, next.access, func(key string) string { return nameKey(accessKind, key) })
	putChanges(&t.raw, t.base.tables, next.tables, func(id schema.RelationID) string { return idKey(tableKind, id) })
	putChanges(&t.raw, t.base.views, next.views, func(id schema.RelationID) string { return idKey(viewKind, id) })
	putChanges(&t.raw, t.base.sequences, next.sequences, func(id schema.RelationID) string { return idKey(sequenceKind, id) })
	putChanges(&t.raw, t.base.globals, next.globals, globalKey)
	t.deleteCounters(next)
	t.deleteTails(next)
	for _, hook := range redefineHooks {
		hook(t, next)
	}
	for id, old := range t.base.tables {
		if now := next.tables[id]; now == nil || now.Generation != old.Generation {
			t.raw.Delete(idKey(headKind, old.Generation))
			t.raw.DeleteRange(logKey(old.Generation, 0), logKey(old.Generation, schema.Never))
		}
	}
}

func putChanges[K, V comparable](txn *kv.Txn, before, after map[K]V, key func(K) string) {
	for k, v := range after {
		if before[k] != v {
			txn.Put(key(k), encode(v))
		}
	}
	for k := range before {
		if _, ok := after[k]; !ok {
			txn.Delete(key(k))
		}
	}
}

// Append adds one record to a generation's log, or starts the log.
func (t *Txn) Append(generation schema.GenerationID, changes []Change) {
	t.RequireHead(generation)
	head := t.base.Head(generation)
	for _, change := range changes {
		for _, zone := range change.Zones {
			head.Rows += zone.Added - zone.Ended
		}
		if change.Contends() {
			head.DeletedAfter = head.Revision
		}
	}
	t.raw.Put(idKey(headKind, generation), encode(head))
	t.raw.Put(logKey(generation, head.Revision), encode(Record{Format: t.base.Format, Changes: changes}))
}

// Truncate deletes a table's records up to and including the one at a revision.
func (t *Txn) Truncate(table *schema.Table, through schema.Revision) {
	t.RequirePlacement(table.Layout)
	t.RequireDefinitions() // which say what map the table follows
	t.raw.DeleteRange(logKey(table.Generation, 0), logKey(table.Generation, through))
}

// PutPlacement replaces a layout's placement.
func (t *Txn) PutPlacement(layout schema.Layout, m placement.Map) {
	t.RequirePlacement(layout)
	t.raw.Put(placementKey(layout), encode(m))
}

// DeletePlacement deletes a placement that no table uses.
func (t *Txn) DeletePlacement(layout schema.Layout) {
	t.RequireDefinitions()
	t.raw.Delete(placementKey(layout))
}

// PutIntent announces a write set that is about to be staged.
func (t *Txn) PutIntent(intent Intent) { t.raw.Put(idKey(intentKind, intent.Commit), encode(intent)) }

// ConsumeIntent withdraws an intent, and fails the change if it was withdrawn before.
func (t *Txn) ConsumeIntent(commit schema.CommitID) {
	t.raw.IfExists(idKey(intentKind, commit))
	t.DeleteIntent(commit)
}

// DeleteIntent withdraws an intent, after which its write set cannot commit.
func (t *Txn) DeleteIntent(commit schema.CommitID) { t.raw.Delete(idKey(intentKind, commit)) }

// PutFairnessLock asks for a lock, which lasts no longer than this node's lease.
func (t *Txn) PutFairnessLock(lock FairnessLock) {
	t.raw.PutLeased(idKey(fairnessLockKind, lock.ID), encode(lock), t.lease)
}

// DeleteFairnessLock releases a lock.
func (t *Txn) DeleteFairnessLock(id int64) { t.raw.Delete(idKey(fairnessLockKind, id)) }

// SetStale tells writers whether to stop waiting for a node.
func (t *Txn) SetStale(node schema.NodeID, stale bool) { t.setFlag(staleKind, node, stale) }

// SetFull tells writers whether a node has room for rows.
func (t *Txn) SetFull(node schema.NodeID, full bool) { t.setFlag(fullKind, node, full) }

func (t *Txn) setFlag(kind string, node schema.NodeID, on bool) {
	if on {
		t.raw.IfExists(nameKey(nodeKind, node))
		t.raw.Put(nameKey(kind, node), nil)
	} else {
		t.raw.Delete(nameKey(kind, node))
	}
}

// RemoveNode ends a node's membership.
func (t *Txn) RemoveNode(node schema.NodeID) {
	for _, kind := range []string{nodeKind, aliveKind, staleKind, fullKind} {
		t.raw.Delete(nameKey(kind, node))
	}
}

// Apply sends a change that does no harm if it happens twice, and waits until the
// mirror has seen it. It reports whether the conditions held at the last try.
func (c *Catalog) Apply(ctx context.Context, t *Txn) (bool, error) {
	if err := t.checkLimits(); err != nil {
		return false, err
	}
	return c.ApplyPastLimits(ctx, t)
}

// ApplyPastLimits is Apply for the cluster's own upkeep, which must go on when its state is full.
func (c *Catalog) ApplyPastLimits(ctx context.Context, t *Txn) (bool, error) {
	if t.raw.Empty() {
		return true, nil
	}
	var revision schema.Revision
	var ok bool
	err := c.retryRequest(ctx, func(ctx context.Context) (err error) {
		revision, ok, err = c.store.Commit(ctx, &t.raw)
		return err
	})
	if err == nil {
		_, err = c.Reach(ctx, revision)
	}
	return ok, err
}

// Update builds a change on the latest snapshot and applies it, again until its conditions hold,
// and returns a snapshot that has it.
func (c *Catalog) Update(ctx context.Context, write func(*Txn)) (*Snapshot, error) {
	err := retry.Policy{}.Do(ctx, func() error {
		txn := c.Begin(c.Latest())
		write(txn)
		held, err := c.Apply(ctx, txn)
		if err == nil && !held {
			return retry.Again(errConditionsFailed)
		}
		return err
	})
	return c.Latest(), err
}

var errConditionsFailed = errors.New("the cluster's state changed after the change was decided")
