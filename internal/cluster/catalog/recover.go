package catalog

import (
	"hyades/internal/base/schema"
)

// Refound gives the cluster a new id, and leaves it one member.
func (t *Txn) Refound(cluster string, self Node) {
	t.raw.Put(clusterKey, encode(clusterInfo{Format, cluster}))
	for id := range t.base.nodes {
		if id != self.ID {
			t.RemoveNode(id)
		}
	}
	t.raw.Put(nameKey(nodeKind, self.ID), encode(self))
	t.SetStale(self.ID, false)
	t.SetFull(self.ID, false)
}

// ResetHead gives a generation a head that no record leads to.
func (t *Txn) ResetHead(generation schema.GenerationID, rows int64) {
	t.raw.Put(idKey(headKind, generation), encode(Head{Rows: rows}))
	t.raw.DeleteRange(logKey(generation, 0), logKey(generation, schema.Never))
}
