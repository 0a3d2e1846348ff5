package catalog

import (
	"encoding/json"
	"fmt"
	"slices"

	"hyades/internal/base/schema"
)

// The key layout, which is a storage format. Values are JSON. Higher packages add prefixes of their own; see Space and GlobalClass.
const (
	clusterKey = "cluster" // clusterInfo
	versionKey = "version" // written by every change of definitions
	epochKey   = "epoch"   // counts the starts of nodes
	sweptKey   = "swept"   // outcomes of transactions based on earlier revisions are gone

	schemaKind       = "schema"   // /name
	tableKind        = "table"    // /id: schema.Table
	viewKind         = "view"     // /id: schema.View
	sequenceKind     = "sequence" // /id: schema.Sequence
	counterKind      = "counter"  // /generation: Counter
	userKind         = "user"     // /name: schema.Role
	accessKind       = "access"   // /object's key: schema.Access
	headKind         = "head"     // /generation: Head
	logKind          = "log"      // /generation/previous revision: Record
	placementKind    = "map"      // /zones/copies/owner: placement.Map
	nodeKind         = "node"     // /id: Node
	aliveKind        = "alive"    // /id, leased
	staleKind        = "stale"    // /id
	fullKind         = "full"     // /id
	intentKind       = "stage"    // /commit: Intent
	fairnessLockKind = "turn"     // /id, leased: FairnessLock
	taskKind         = "task"     // /id: Task
	claimKind        = "claim"    // /task, leased: Claim
	tailKind         = "tail"     // /table: Tail
	outcomeKind      = "outcome"  // /base revision/id
)

// prefixes has the first segment of every key that is in use.
var prefixes = []string{
	clusterKey, versionKey, epochKey, sweptKey, schemaKind, tableKind, viewKind, sequenceKind, counterKind, userKind, accessKind, headKind, logKind,
	placementKind, nodeKind, aliveKind, staleKind, fullKind, intentKind, fairnessLockKind, taskKind, claimKind, tailKind, outcomeKind,
}

// reservePrefix panics, as the program starts, if two packages would share keys.
func reservePrefix(prefix string) {
	if slices.Contains(prefixes, prefix) {
		panic("catalog: the key prefix " + prefix + " is in use")
	}
	prefixes = append(prefixes, prefix)
}

type clusterInfo struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
}

func nameKey[T ~string](kind string, name T) string { return kind + "/" + string(name) }

func idKey[T ~int64](kind string, id T) string { return fmt.Sprintf("%s/%d", kind, id) }

// sortable pads a revision so that keys and values sort in its order.
func sortable(r schema.Revision) string { return fmt.Sprintf("%019d", r) }

func logKey(generation schema.GenerationID, previous schema.Revision) string {
	return idKey(logKind, generation) + "/" + sortable(previous)
}

const layoutFormat = "%d/%d/%d"

func placementKey(l schema.Layout) string {
	return nameKey(placementKind, fmt.Sprintf(layoutFormat, l.Zones, l.Copies, l.Owner))
}

func outcomeKey(base schema.Revision, id int64) string {
	return idKey(nameKey(outcomeKind, sortable(base)), id)
}

func encode[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // our types are plain data
	}
	return data
}
