package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/kv"
)

// errUnreadable marks state that this program will never understand.
var errUnreadable = errors.New("the cluster's state is unreadable")

// builder makes the next snapshot, copying each part before its first change.
type builder struct {
	Snapshot
	copied map[string]bool
	// flags holds the alive, stale and full keys, which in a load come before their node.
	flags []kv.KV
}

// advance returns s after some changes, at the given revision.
func (s *Snapshot) advance(kvs []kv.KV, revision schema.Revision) (*Snapshot, error) {
	b := builder{Snapshot: *s, copied: map[string]bool{}}
	for _, kv := range kvs {
		if err := b.apply(kv); err != nil {
			return nil, fmt.Errorf("%w: key %s: %w", errUnreadable, kv.Key, err)
		}
	}
	b.applyFlags()
	if b.copied[tableKind] {
		b.index()
	}
	if b.copied[nodeKind] {
		b.leastMemory = leastMemory(b.nodes)
	}
	b.Revision = revision
	return &b.Snapshot, nil
}

func leastMemory(nodes map[schema.NodeID]Node) (least int64) {
	for _, n := range nodes {
		if n.Memory > 0 && (least == 0 || n.Memory < least) {
			least = n.Memory
		}
	}
	return least
}

// own returns a map that may be changed, having copied it if earlier snapshots still share it.
func own[K comparable, V any](b *builder, kind string, m *map[K]V) map[K]V {
	if !b.copied[kind] {
		*m = maps.Clone(*m)
		if *m == nil {
			*m = map[K]V{}
		}
		b.copied[kind] = true
	}
	return *m
}

func (b *builder) ownDefinitions() *definitions {
	if !b.copied[tableKind] {
		b.definitions, b.copied[tableKind] = b.clone(), true
	}
	return b.definitions
}

// store decodes a key's value into a map, or deletes it there.
func store[K comparable, V any](m map[K]V, key K, kv kv.KV) error {
	return storeWith(m, key, kv, func(*V) {})
}

// storeWith is store for a value that has more to it than its JSON.
func storeWith[K comparable, V any](m map[K]V, key K, kv kv.KV, complete func(*V)) error {
	if kv.Deleted {
		delete(m, key)
		return nil
	}
	var value V
	err := json.Unmarshal(kv.Value, &value)
	complete(&value)
	m[key] = value
	return err
}

func checkFormat(format int) error {
	if format > Format {
		return fmt.Errorf("it has format %d, and this release reads up to %d: upgrade this node", format, Format)
	}
	return nil
}

func (b *builder) apply(kv kv.KV) error {
	kind, name, _ := strings.Cut(kv.Key, "/")
	first, rest, _ := strings.Cut(name, "/")
	id, _ := strconv.ParseInt(first, 10, 64) // 0 for the kinds that have names
	if isDefinition(kind) {
		b.charge(kv)
	}
	switch kind {
	case clusterKey:
		var info clusterInfo
		if err := json.Unmarshal(kv.Value, &info); err != nil {
			return err
		}
		b.Format, b.cluster = info.Format, info.ID
		return checkFormat(info.Format)
	case versionKey:
		b.Version = kv.Modified
	case schemaKind:
		return store(b.ownDefinitions().schemas, name, kv)
	case tableKind:
		return store(b.ownDefinitions().tables, schema.RelationID(id), kv)
	case viewKind:
		return store(b.ownDefinitions().views, schema.RelationID(id), kv)
	case sequenceKind:
		return store(b.ownDefinitions().sequences, schema.RelationID(id), kv)
	case counterKind:
		return storeWith(own(b, kind, &b.counters), schema.GenerationID(id), kv, func(c *Counter) { c.modified = kv.Modified })
	case tailKind:
		return store(own(b, kind, &b.tails), schema.RelationID(id), kv)
	case taskKind:
		return storeWith(own(b, kind, &b.tasks), id, kv, func(t *Task) { t.queued, t.bytes = kv.Created, chargeOf(kv) })
	case claimKind:
		return storeWith(own(b, kind, &b.claims), id, kv, func(c *Claim) { c.taken = kv.Modified })
	case userKind:
		return store(b.ownDefinitions().roles, name, kv)
	case accessKind:
		return store(b.ownDefinitions().access, name, kv)
	case headKind:
		return b.applyHead(schema.GenerationID(id), kv)
	case logKind:
		return b.applyRecord(schema.GenerationID(id), rest, kv)
	case mapKind:
		return b.applyMap(name, kv)
	case nodeKind:
		before := b.nodes[schema.NodeID(name)]
		return storeWith(own(b, kind, &b.nodes), schema.NodeID(name), kv, func(n *Node) {
			n.Alive, n.Stale, n.Full, n.modified = before.Alive, before.Stale, before.Full, kv.Modified
		})
	case aliveKind, staleKind, fullKind:
		b.flags = append(b.flags, kv)
	case intentKind:
		return store(own(b, kind, &b.intents), schema.CommitID(id), kv)
	case turnKind:
		return storeWith(own(b, kind, &b.turns), id, kv, func(t *Turn) { t.taken = kv.Created })
	}
	if class := schema.Class(kind); globalDecoders[class] != nil {
		return b.applyGlobal(class, name, kv)
	}
	if apply := spaces[kind]; apply != nil {
		return apply(b, name, kv)
	}
	return nil // a key that the mirror leaves out, or that a later release has added
}

func (b *builder) applyFlags() {
	for _, kv := range b.flags {
		kind, name, _ := strings.Cut(kv.Key, "/")
		n, ok := b.nodes[schema.NodeID(name)]
		if !ok {
			continue
		}
		switch kind {
		case aliveKind:
			n.Alive = !kv.Deleted
		case staleKind:
			n.Stale = !kv.Deleted
		case fullKind:
			n.Full = !kv.Deleted
		}
		own(b, nodeKind, &b.nodes)[n.ID] = n
	}
}

func (b *builder) applyHead(generation schema.GenerationID, kv kv.KV) error {
	histories := own(b, headKind, &b.histories)
	h := histories[generation]
	if kv.Deleted {
		for _, record := range h.log {
			b.LogBytes -= record.bytes
		}
		delete(histories, generation)
		return nil
	}
	h.head = Head{Revision: kv.Modified}
	err := json.Unmarshal(kv.Value, &h.head)
	histories[generation] = h
	return err
}

func (b *builder) applyRecord(generation schema.GenerationID, previous string, kv kv.KV) error {
	histories := own(b, headKind, &b.histories)
	h, known := histories[generation]
	if kv.Deleted {
		// Truncation takes the oldest records, and etcd reports them in key order.
		if known && len(h.log) > 0 && sortable(h.log[0].Previous) == previous {
			b.LogBytes -= h.log[0].bytes
			h.log = h.log[1:]
			// Only a copy lets go of the truncated records. One at each power of two is cheap enough.
			if bits.OnesCount(uint(len(h.log))) <= 1 {
				h.log = slices.Clone(h.log)
			}
			histories[generation] = h
		}
		return nil
	}
	record := &Record{Revision: kv.Modified, bytes: int64(len(kv.Key) + len(kv.Value))}
	if _, err := fmt.Sscanf(previous, "%d", &record.Previous); err != nil {
		return err
	}
	if err := json.Unmarshal(kv.Value, record); err != nil {
		return err
	}
	// Earlier snapshots share the array, but never look past their own length.
	h.log = append(h.log, record)
	histories[generation] = h
	b.LogBytes += record.bytes
	return checkFormat(record.Format)
}

func (b *builder) applyMap(name string, kv kv.KV) error {
	var layout schema.Layout
	if _, err := fmt.Sscanf(name, layoutFormat, &layout.Zones, &layout.Copies, &layout.Owner); err != nil {
		return err
	}
	zoneMaps := own(b, mapKind, &b.zoneMaps)
	b.Placed = max(b.Placed, kv.Modified)
	count := func(sign int) {
		for node, copies := range zoneMaps[layout].Load() {
			own(b, "loads", &b.loads)[node] += sign * copies
		}
	}
	count(-1)
	defer count(+1)
	if kv.Deleted {
		delete(zoneMaps, layout)
		return nil
	}
	m := versionedMap{modified: kv.Modified}
	err := json.Unmarshal(kv.Value, &m.Map)
	zoneMaps[layout] = m
	return err
}
