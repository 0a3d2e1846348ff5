package extract

import (
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/task"
)

// The keys that extracts have beside their definitions. The JSON of each value is a storage format.
var (
	freshness = catalog.NewSpace[schema.RelationID, Freshness]("fresh")
	refreshes = catalog.NewSpace[int64, refreshRecord]("refresh")
)

func init() { catalog.OnRedefine(deleteFreshnessOfDropped) }

func deleteFreshnessOfDropped(txn *catalog.Txn, next *catalog.Snapshot) {
	for _, old := range txn.Base().MaterializedTables() {
		if next.TableByID(old.ID) == nil {
			freshness.Delete(txn, old.ID)
		}
	}
}

// Freshness is how an extract's refreshes have gone. It is kept apart from the definition, which a refresh may leave alone.
type Freshness struct {
	// Refreshed is when the last refresh that was published began to read, and Verified the same for one that saw every row.
	Refreshed time.Time `json:"refreshed,omitzero"`
	Verified  time.Time `json:"verified,omitzero"`
	// Scheduled is when the schedule last asked for a refresh.
	Scheduled time.Time `json:"scheduled,omitzero"`
	// Failures counts those since Refreshed. Error is the last one's, and Retry is when to try again before the schedule does.
	Failures int       `json:"failures,omitempty"`
	Error    string    `json:"error,omitempty"`
	Retry    time.Time `json:"retry,omitzero"`
}

// FreshnessOf returns how an extract's refreshes have gone.
func FreshnessOf(s *catalog.Snapshot, extract schema.RelationID) Freshness {
	return freshness.Entry(s, extract).Value
}

// PutFreshness replaces an extract's freshness, and fails the change if another has.
func PutFreshness(txn *catalog.Txn, extract schema.RelationID, f Freshness) {
	txn.RequireDefinitions() // which say that the extract has not been dropped
	freshness.Require(txn, extract, freshness.Entry(txn.Base(), extract).Modified)
	f.Error = catalog.Clip(f.Error)
	freshness.Put(txn, extract, f)
}

// stepReady is the state of a step whose extract has been read, and waits for the others.
const stepReady task.State = "ready"

// refreshRecord is the record of a refresh, under the id of its task, which it outlives.
type refreshRecord struct {
	ID int64 `json:"id"`
	// User is empty if the schedule asked.
	User      string        `json:"user,omitempty"`
	State     task.State    `json:"state"`
	Attempt   int           `json:"attempt,omitempty"`
	Owner     string        `json:"owner,omitempty"`
	Requested time.Time     `json:"requested"`
	Finished  time.Time     `json:"finished,omitzero"`
	Error     *sqlerr.Error `json:"error,omitempty"`
	Steps     []refreshStep `json:"steps"`
}

// refreshStep is a refresh's work on one extract.
type refreshStep struct {
	Extract schema.RelationID `json:"extract"`
	Name    string            `json:"name"`
	State   task.State        `json:"state"`
	// Mode is full, incremental, verified (incremental, and then compared) or unchanged.
	Mode     string    `json:"mode,omitempty"`
	Node     string    `json:"node,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
	// Read counts rows from the source, and Nulled the values among them that stand for none, such as a zero date.
	Read    int64    `json:"read,omitempty"`
	Added   int64    `json:"added,omitempty"`
	Removed int64    `json:"removed,omitempty"`
	Nulled  int64    `json:"nulled,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

// listRefreshes lists the records, oldest first.
func listRefreshes(s *catalog.Snapshot) []refreshRecord {
	records := refreshes.Values(s)
	slices.SortStableFunc(records, func(a, b refreshRecord) int { return a.Requested.Compare(b.Requested) })
	return records
}

func putRefresh(txn *catalog.Txn, r refreshRecord) {
	r.Error = catalog.ClipError(r.Error)
	refreshes.Put(txn, r.ID, r)
}

// countFailing counts the extracts whose last refresh failed.
func countFailing(s *catalog.Snapshot) (failing int) {
	for _, t := range s.MaterializedTables() {
		if FreshnessOf(s, t.ID).Failures > 0 {
			failing++
		}
	}
	return failing
}
