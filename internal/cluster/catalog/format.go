package catalog

import (
	"context"
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/kv"
)

// Each member's record says the latest format that it reads, and the key "cluster" says the format
// in which all of them write. During a rolling upgrade the cluster keeps its old format. Once every
// member, dead or alive, reads the new one, any of them raises it, and it never goes down again.
// A node refuses a cluster of a later format than its own, so an earlier release can then neither
// join nor come back.

// Format is the latest version of the keys and values that this release reads, and that of a new cluster.
const Format = 2

// The formats that brought what an earlier release would misread.
const (
	// AddedColumnsFormat has columns that are younger than their table's generation.
	AddedColumnsFormat = 2
	// RunsFormat has intents for blocks of commit ids, and changes that are staged in several pieces.
	RunsFormat = 2
	// WideNumericFormat has NUMERIC columns that are stored as text.
	WideNumericFormat = 2
	// OrderFormat has tables with a declared order.
	OrderFormat = 2
)

// Reads reports whether the node's release understands a format.
func (n Node) Reads(format int) bool { return max(n.Format, 1) >= format }

func (s *Snapshot) mayRaiseFormat() bool {
	return s.Format < Format && !slices.ContainsFunc(s.Nodes(), func(n Node) bool { return !n.Reads(Format) })
}

// FinishUpgrade does what this node can to bring the cluster to Format. Call it again when the mirror changes.
func (c *Catalog) FinishUpgrade(ctx context.Context, self schema.NodeID, memory int64) error {
	s := c.Latest()
	if me, member := s.Node(self); member && me.Format != Format {
		// A node of the first release has rewritten the record, without the fields that it does not know.
		me.Format, me.Memory = Format, memory
		txn := c.Begin(s)
		txn.PutNode(me)
		_, err := c.Apply(ctx, txn)
		return err
	}
	if !s.mayRaiseFormat() {
		return nil
	}
	return c.retryRequest(ctx, c.raiseFormat)
}

// raiseFormat requires and writes the epoch, as Register does, so that of the two only one can succeed.
func (c *Catalog) raiseFormat(ctx context.Context) error {
	epoch, revision, err := c.store.Get(ctx, epochKey)
	if err != nil {
		return err
	}
	s, err := c.Reach(ctx, revision)
	if err != nil || !s.mayRaiseFormat() {
		return err
	}
	var txn kv.Txn
	txn.IfModifiedAt(epochKey, epoch.Modified)
	txn.Put(epochKey, epoch.Value)
	txn.Put(clusterKey, encode(clusterInfo{Format, s.cluster}))
	_, raised, err := c.store.Commit(ctx, &txn)
	if raised {
		c.log.Info("every node has been upgraded, and earlier releases can no longer join", "format", Format)
	}
	return err
}
