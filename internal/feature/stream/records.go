package stream

import (
	"fmt"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

// The keys that streams and engines have beside their definitions. The JSON of each value is a storage format.
var (
	progress      = catalog.NewSpace[schema.RelationID, Progress]("progress")
	subscriptions = catalog.NewSpace[string, Subscription]("subscription") // by stream/role/name
)

// engineTask is the kind of the task that runs an engine. It has the engine's id.
const engineTask = "engine"

func init() { catalog.OnRedefine(followDefinitions) }

// followDefinitions starts the task of each new engine, and deletes what is kept for each dropped stream or engine.
func followDefinitions(txn *catalog.Txn, next *catalog.Snapshot) {
	for _, t := range next.NumberedTables() {
		if t.Kind == EngineKind && txn.Base().TableByID(t.ID) == nil {
			txn.PutTask(catalog.Task{ID: int64(t.ID), Kind: engineTask, Standing: true})
		}
	}
	for _, old := range txn.Base().NumberedTables() {
		if next.TableByID(old.ID) != nil {
			continue
		}
		subscriptions.DeleteUnder(txn, fmt.Sprint(old.ID))
		if old.Kind == EngineKind {
			progress.Delete(txn, old.ID)
			txn.EndTask(int64(old.ID))
		}
	}
}

// The inputs of an engine.
const (
	fromStream = iota
	fromOwnStream
)

// Progress is how far an engine has got. It is committed with the engine's output.
type Progress struct {
	// Next has the offset of the next row of each input, and Saved the same for the checkpoint.
	// They differ for one input at most, so the rows between can be replayed in their order.
	Next  [2]int64 `json:"next"`
	Saved [2]int64 `json:"saved"`
	// Emitted counts the rows of output. Keys and Bytes measure the checkpoint.
	Emitted int64 `json:"emitted,omitempty"`
	Keys    int64 `json:"keys,omitempty"`
	Bytes   int64 `json:"bytes,omitempty"`
	// Error has stopped the engine, at the next row of the input Failed.
	Error  *sqlerr.Error `json:"error,omitempty"`
	Failed int           `json:"failed,omitempty"`

	// modified is the revision of the stored value that this one was made from, or 0.
	modified schema.Revision
}

// ProgressOf returns how far an engine has got.
func ProgressOf(s *catalog.Snapshot, engine *schema.Table) Progress {
	stored := progress.Entry(s, engine.ID)
	if stored.Modified == 0 {
		start := [2]int64{fromStream: engineOf(engine).Start}
		return Progress{Next: start, Saved: start}
	}
	p := stored.Value
	p.modified = stored.Modified
	return p
}

// PutProgress replaces an engine's progress by one that was made from it, and fails the change if another has.
func PutProgress(txn *catalog.Txn, engine schema.RelationID, p Progress) {
	txn.RequireDefinitions() // which say that the engine has not been dropped
	progress.Require(txn, engine, p.modified)
	p.Error = catalog.ClipError(p.Error)
	progress.Put(txn, engine, p)
}

// Subscription is where a named subscription has got to.
type Subscription struct {
	Stream schema.RelationID `json:"stream"`
	Role   schema.RoleID     `json:"role"`
	Name   string            `json:"name"`
	Next   int64             `json:"next"`
}

func (s Subscription) key() string { return fmt.Sprintf("%d/%d/%s", s.Stream, s.Role, s.Name) }

// storedSubscription returns the subscription that has another's stream, role and name.
func storedSubscription(s *catalog.Snapshot, like Subscription) (Subscription, bool) {
	return subscriptions.Get(s, like.key())
}

// Subscriptions lists the named subscriptions.
func Subscriptions(s *catalog.Snapshot) []Subscription { return subscriptions.Values(s) }

// PutSubscription saves a named subscription's position.
func PutSubscription(txn *catalog.Txn, s Subscription) {
	txn.RequireDefinitions() // which say that the stream has not been dropped
	subscriptions.Put(txn, s.key(), s)
}
