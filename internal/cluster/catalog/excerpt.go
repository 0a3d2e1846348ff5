package catalog

import (
	"encoding/json"
	"maps"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/kv"
)

// Excerpt is enough of a snapshot to read some of its tables without the cluster: every
// definition, and those tables' heads and placements. Its JSON is a storage format.
type Excerpt struct {
	Revision schema.Revision `json:"revision"`
	Keys     []excerptKey    `json:"keys"`
	// Rights is the version of the roles and privileges, if they are later than the other definitions.
	Rights schema.Revision `json:"rights,omitempty"`
}

type excerptKey struct {
	Key      string          `json:"key"`
	Value    json.RawMessage `json:"value"`
	Modified schema.Revision `json:"modified,omitempty"`
}

// Excerpt returns an excerpt for reading the given tables.
func (s *Snapshot) Excerpt(tables []*schema.Table) Excerpt {
	keys := []excerptKey{{clusterKey, encode(clusterInfo{Format: s.Format}), 0}, {versionKey, encode(0), s.Version}}
	keys = appendKeys(keys, s.schemas, func(name string) string { return nameKey(schemaKind, name) })
	keys = s.appendRights(keys)
	keys = appendKeys(keys, s.tables, func(id schema.RelationID) string { return idKey(tableKind, id) })
	keys = appendKeys(keys, s.views, func(id schema.RelationID) string { return idKey(viewKind, id) })
	keys = appendKeys(keys, s.sequences, func(id schema.RelationID) string { return idKey(sequenceKind, id) })
	keys = appendKeys(keys, s.nodes, func(id schema.NodeID) string { return nameKey(nodeKind, id) })
	keys = appendKeys(keys, s.Placements(), placementKey)
	for _, t := range tables {
		head := s.Head(t.Generation)
		keys = append(keys, excerptKey{idKey(headKind, t.Generation), encode(head), head.Revision})
	}
	return Excerpt{s.Revision, keys, s.rights}
}

func (s *Snapshot) appendRights(keys []excerptKey) []excerptKey {
	keys = appendKeys(keys, s.roles, func(name string) string { return nameKey(userKind, name) })
	return appendKeys(keys, s.access, func(key string) string { return nameKey(accessKind, key) })
}

func appendKeys[K comparable, V any](keys []excerptKey, m map[K]V, key func(K) string) []excerptKey {
	for k, v := range m {
		keys = append(keys, excerptKey{Key: key(k), Value: encode(v)})
	}
	return keys
}

// Snapshot returns the excerpt as a dated snapshot, in which only its tables have heads.
func (e Excerpt) Snapshot() (*Snapshot, error) {
	kvs := lists.Map(e.Keys, func(k excerptKey) kv.KV { return kv.KV{Key: k.Key, Value: k.Value, Modified: k.Modified} })
	s, err := emptySnapshot().advance(kvs, e.Revision)
	if err != nil {
		return nil, err
	}
	s.Dated, s.rights = true, e.Rights
	return s, nil
}

// Alone returns s as a dated snapshot, in which no node is alive.
func (s *Snapshot) Alone() *Snapshot {
	alone := *s
	alone.Dated = true
	alone.nodes = maps.Clone(s.nodes)
	for id, n := range alone.nodes {
		n.Alive = false
		alone.nodes[id] = n
	}
	return &alone
}

// WithRightsOf returns s with another snapshot's roles and privileges, if those are later.
func (s *Snapshot) WithRightsOf(other *Snapshot) *Snapshot {
	if other.RightsVersion() <= s.RightsVersion() {
		return s
	}
	next, d := *s, *s.definitions
	d.roles, d.roleIDs, d.access = other.roles, other.roleIDs, other.access
	next.definitions, next.rights = &d, other.RightsVersion()
	return &next
}
