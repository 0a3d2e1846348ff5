package sim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv"
	"hyades/test/testnode"
)

// model is the database as it should be: every version of every row, in one place. It learns
// of a commit at the moment that etcd applies it, and never reads a record or a table file.
type model struct {
	world *world

	mu           sync.Mutex
	transactions []*transaction
	versions     map[rowKey][]version // oldest first
	dropped      map[schema.GenerationID]bool
	// acknowledged is the latest commit that a client has been told of.
	acknowledged schema.Revision
}

// rowKey names a row.
type rowKey struct {
	generation schema.GenerationID
	id         int64
}

// version is visible from begin until just before end.
type version struct {
	size       int64 // of its payload
	begin, end schema.Revision
}

// transaction is what one attempt at a transaction has written.
type transaction struct {
	number   int
	snapshot schema.Revision
	inserts  map[rowKey]int64 // with their sizes
	deletes  []rowKey
	drops    []schema.GenerationID
	lastID   int64

	// These belong to the model's mutex.
	committed schema.Revision
	refused   bool
}

func (t *transaction) String() string { return fmt.Sprint("T", t.number) }

// newIDs returns ids that no other row has.
func (t *transaction) newIDs(n int) (ids []int64) {
	for range n {
		t.lastID++
		ids = append(ids, t.lastID)
	}
	return ids
}

// drop replaces a generation, and so forgets the writes to it.
func (t *transaction) drop(generation schema.GenerationID) {
	t.drops = append(t.drops, generation)
	maps.DeleteFunc(t.inserts, func(key rowKey, _ int64) bool { return key.generation == generation })
	t.deletes = slices.DeleteFunc(t.deletes, func(key rowKey) bool { return key.generation == generation })
}

func newModel(w *world) *model {
	return &model{world: w, versions: map[rowKey][]version{}, dropped: map[schema.GenerationID]bool{}}
}

// latestAcknowledged returns the revision that any snapshot taken from now on must have reached.
func (m *model) latestAcknowledged() schema.Revision {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.acknowledged
}

// begin starts a transaction at a snapshot that was asked for when floor had been acknowledged.
func (m *model) begin(snapshot, floor schema.Revision) *transaction {
	m.mu.Lock()
	defer m.mu.Unlock()
	const idsPerTransaction = 1_000_000
	t := &transaction{number: len(m.transactions), snapshot: snapshot, inserts: map[rowKey]int64{}}
	t.lastID = int64(t.number) * idsPerTransaction
	m.transactions = append(m.transactions, t)
	m.world.note("%s begins at revision %d", t, snapshot)
	if snapshot < floor {
		m.world.violate(Fresh, "%s has revision %d, and %d had been acknowledged", t, snapshot, floor)
	}
	return t
}

// tagPrefix starts the id of a node that does not exist.
const tagPrefix = "transaction-"

// tag marks an etcd transaction as carrying t, with a write that changes nothing: the deletion of an absent key.
func (t *transaction) tag(txn *catalog.Txn) {
	txn.SetStale(schema.NodeID(fmt.Sprint(tagPrefix, t.number)), false)
}

// tagged returns the transactions that an etcd transaction carries, in order.
func (m *model) tagged(txn *kv.Txn) (carried []*transaction) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, op := range txn.Ops() {
		_, digits, _ := strings.Cut(op.Key, tagPrefix)
		if number, err := strconv.Atoi(digits); err == nil {
			carried = append(carried, m.transactions[number])
		}
	}
	return carried
}

// commit applies transactions that etcd has just applied.
func (m *model) commit(transactions []*transaction, revision schema.Revision) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range transactions {
		m.world.note("%s commits at revision %d", t, revision)
		if t.committed != 0 {
			m.world.violate(AtMostOnce, "%s committed at revision %d, and again at %d", t, t.committed, revision)
		}
		if t.refused {
			m.world.violate(AtMostOnce, "%s committed at revision %d, after it was refused", t, revision)
		}
		t.committed = revision
		if conflict := m.apply(t); conflict != "" {
			m.world.violate(FirstCommitterWins, "%s committed at revision %d, although since its snapshot at %d another has %s", t, revision, t.snapshot, conflict)
		}
	}
}

// apply makes a transaction's writes, or says which commit since its snapshot should have stopped it.
func (m *model) apply(t *transaction) (conflict string) {
	for key, size := range t.inserts {
		if m.dropped[key.generation] {
			return "truncated a table that it inserts into"
		}
		if versions := m.versions[key]; len(versions) > 0 && versions[len(versions)-1].end == schema.Never {
			return fmt.Sprint("inserted key ", key.id)
		}
		m.versions[key] = append(m.versions[key], version{size, t.committed, schema.Never})
	}
	for _, key := range t.deletes {
		last := &m.versions[key][len(m.versions[key])-1]
		_, own := t.inserts[key]
		if m.dropped[key.generation] || last.end != schema.Never || last.begin > t.snapshot && !own {
			return fmt.Sprint("deleted row ", key.id)
		}
		last.end = t.committed
	}
	for _, generation := range t.drops {
		if m.dropped[generation] {
			return "truncated the same table"
		}
		m.dropped[generation] = true
	}
	return ""
}

// acknowledge records that a client was told that t has committed.
func (m *model) acknowledge(t *transaction) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.world.note("%s is acknowledged", t)
	if t.committed == 0 {
		m.world.violate(Durable, "%s was acknowledged, and has not committed", t)
	}
	m.acknowledged = max(m.acknowledged, t.committed)
}

// refuse records that a client was told that t has written nothing.
func (m *model) refuse(t *transaction) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.world.note("%s is refused", t)
	if t.committed != 0 {
		m.world.violate(AtMostOnce, "%s was refused, and had committed at revision %d", t, t.committed)
	}
	t.refused = true
}

// checkRead compares the rows that t has read in a table with those of its snapshot and its own writes.
func (m *model) checkRead(t *transaction, table *schema.Table, rows []testnode.Row) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.world.note("%s reads %d rows of %s", t, len(rows), table.Name)
	want := maps.Clone(t.inserts)
	for key, versions := range m.versions {
		for _, v := range versions {
			if v.begin <= t.snapshot && t.snapshot < v.end {
				want[key] = v.size
			}
		}
	}
	maps.DeleteFunc(want, func(key rowKey, _ int64) bool { return key.generation != table.Generation })
	for _, key := range t.deletes {
		delete(want, key)
	}
	var wrong, missing []int64
	for _, r := range rows {
		key := rowKey{table.Generation, r.ID}
		if size, wanted := want[key]; !wanted || size != r.Size {
			wrong = append(wrong, r.ID)
		}
		delete(want, key)
	}
	for key := range want {
		missing = append(missing, key.id)
	}
	if len(wrong)+len(missing) == 0 {
		return true
	}
	slices.Sort(missing)
	const shown = 10
	m.world.violate(SnapshotReads, "%s read %s at revision %d: %d rows are wrong %v, and %d are missing %v",
		t, table.Name, t.snapshot, len(wrong), wrong[:min(len(wrong), shown)], len(missing), missing[:min(len(missing), shown)])
	return false
}
