package catalog

import (
	"cmp"
	"slices"

	"hyades/internal/base/schema"
)

// Role is what a node does for the cluster.
type Role string

// The roles.
const (
	Sync  Role = "sync"  // holds zones; writes wait for it
	Async Role = "async" // holds lazy copies, for reading
)

// Node is a member of the cluster.
type Node struct {
	ID   schema.NodeID `json:"id"`
	Name string        `json:"name"`
	Role Role          `json:"role"`
	// Address is the one that the node advertises.
	Address schema.Address `json:"address"`
	Voter   bool           `json:"voter,omitempty"`
	Version string         `json:"version"`
	Rack    string         `json:"rack,omitempty"`
	// Format is the latest that the node reads. The first release leaves it out.
	Format int `json:"format,omitempty"`
	// Memory is the node's --memory. The smallest sets the limits of the cluster's state.
	Memory int64 `json:"memory,omitempty"`
	// Draining is set while the node's copies move to the others.
	Draining Drain `json:"draining,omitempty"`
	// Epoch numbers the node's current process. It is the high part of every id that the process makes.
	Epoch int64 `json:"epoch"`

	Alive bool `json:"-"` // holds its lease
	Stale bool `json:"-"` // missed a write's deadline, and has not caught up
	Full  bool `json:"-"` // has no room on its disk

	modified schema.Revision
}

// Drain says what becomes of a node once it has no copies.
type Drain string

// The ends of a drain.
const (
	ToRemove Drain = "remove"
	ToAsync  Drain = "async"
)

// Head is the latest commit to a generation of a table.
type Head struct {
	Revision schema.Revision `json:"-"`
	Rows     int64           `json:"rows"`
	// DeletedAfter is the predecessor of the last record that deleted or locked rows, which
	// lets a commit be validated when the records themselves are gone.
	DeletedAfter schema.Revision `json:"ended_after,omitempty"`
}

// Record is what one etcd transaction did to one generation.
type Record struct {
	Format int `json:"format"`
	// Previous is the revision of the record before, so that a gap shows; 0 in the first.
	Previous schema.Revision `json:"-"`
	Revision schema.Revision `json:"-"`
	Changes  []Change        `json:"changes,omitempty"`

	bytes int64
}

// Change is one write set's part of a record. Its rows are either all in the
// record, or all staged.
type Change struct {
	Commit schema.CommitID `json:"commit"`
	Zones  []ZoneChange    `json:"zones"`
	// Rows is an Arrow stream of the rows added, with their zones and identities.
	Rows []byte  `json:"rows,omitempty"`
	Ends []RowID `json:"ends,omitempty"`
	// Locks are rows that conflict as if they were deleted. LocksAll stands for too many to list.
	Locks     []RowID     `json:"locks,omitempty"`
	LocksAll  bool        `json:"locks_all,omitempty"`
	KeyHashes []KeyHashes `json:"marks,omitempty"`
	// Numbering is set if it appends to a numbered table.
	Numbering *Numbering `json:"numbering,omitempty"`
}

// Contends reports whether the change deletes or locks any row.
func (c Change) Contends() bool {
	return c.LocksAll || len(c.Locks) > 0 || slices.ContainsFunc(c.Zones, func(z ZoneChange) bool { return z.Ended > 0 })
}

// KeyHashes are the hashes of the keys to which a change did one kind of thing.
type KeyHashes struct {
	Kind   KeyEvent `json:"kind"`
	Hashes []uint64 `json:"hashes,omitempty"`
	// Many stands for too many to list.
	Many bool `json:"many,omitempty"`
}

// KeyEvent is an event and the key's columns, such as "added [1 2]".
type KeyEvent string

// ZoneChange counts a change's rows in one zone.
type ZoneChange struct {
	Zone  schema.Zone `json:"zone"`
	Added int64       `json:"added,omitempty"`
	Ended int64       `json:"ended,omitempty"`
	// Holders have all of the zone's staged rows on disk.
	Holders []schema.NodeID `json:"holders,omitempty"`
}

// Staged reports whether the change's rows are on holders, and not in the record.
func (c Change) Staged() bool { return len(c.Zones) > 0 && len(c.Zones[0].Holders) > 0 }

// RowID identifies a row on every copy.
type RowID struct {
	Zone    schema.Zone     `json:"z"`
	Commit  schema.CommitID `json:"c"`
	Ordinal int64           `json:"o"`
}

// Log is the records of a generation that have not been truncated, oldest first.
type Log []*Record

// After returns the records later than a revision.
func (l Log) After(r schema.Revision) Log {
	i, _ := slices.BinarySearchFunc(l, r+1, func(rec *Record, r schema.Revision) int { return cmp.Compare(rec.Revision, r) })
	return l[i:]
}

// Intent announces that a write set is being staged. Staged rows are kept for
// as long as an intent or a record names them, and only a commit that deletes
// its intent succeeds.
type Intent struct {
	Commit schema.CommitID `json:"commit"`
	// Last is set if the intent is for every id from Commit up to it.
	Last schema.CommitID `json:"last,omitempty"`
	Node schema.NodeID   `json:"node"`
}

// Covers reports whether rows may be staged under an id while the intent stands.
func (in Intent) Covers(commit schema.CommitID) bool {
	return commit >= in.Commit && commit <= max(in.Commit, in.Last)
}

// FairnessLock asks other writers of some tables to wait, so that a repeated loser can win.
// Locks are granted in the order of their creation. No commit's correctness rests on one.
type FairnessLock struct {
	ID     int64               `json:"id"`
	Tables []schema.RelationID `json:"tables"`
	Scope  LockScope           `json:"scope"`

	taken schema.Revision // at which its key was created
}

// LockScope says who waits for a fairness lock.
type LockScope string

// The scopes.
const (
	Deleters LockScope = "enders"  // statements that delete rows
	Writers  LockScope = "writers" // all statements that write
	Groups   LockScope = "groups"  // other nodes' committers, for the moment of one etcd transaction
)
