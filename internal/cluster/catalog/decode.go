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

// builder makes the next snapshot. It starts as a shallow copy of the last, and copies each map before
// its first change. So a snapshot is never written once it is published, and readers need no lock.
type builder struct {
	Snapshot
	// copied names the maps that are the builder's own already.
	copied map[string]bool
	// flags holds the alive, stale and full keys, which in a load come before their node.
	flags []kv.KV
}

// advance returns s after some changes, at the given revision.
func (s *Snapshot) advance(changes []kv.KV, revision schema.Revision) (*Snapshot, error) {
	b := builder{Snapshot: *s, copied: map[string]bool{}}
	for _, change := range changes {
		if err := b.apply(change); err != nil {
			return nil, fmt.Errorf("%w: key %s: %w", errUnreadable, change.Key, err)
		}
	}
	b.applyFlags()
	if b.copied[tableKind] {
		b.reindex()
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

// writable returns a map that may be changed, having copied it if earlier snapshots still share it.
func writable[K comparable, V any](b *builder, kind string, m *map[K]V) map[K]V {
	if !b.copied[kind] {
		*m = maps.Clone(*m)
		if *m == nil {
			*m = map[K]V{}
		}
		b.copied[kind] = true
	}
	return *m
}

func (b *builder) writableDefinitions() *definitions {
	if !b.copied[tableKind] {
		b.definitions = b.clone()
		b.copied[tableKind] = true
	}
	return b.definitions
}

// decodeInto decodes a key's value into a map, or deletes it there.
func decodeInto[K comparable, V any](m map[K]V, key K, change kv.KV) error {
	return decodeWith(m, key, change, func(*V) {})
}

// decodeWith is decodeInto for a value that has more to it than its JSON.
func decodeWith[K comparable, V any](m map[K]V, key K, change kv.KV, complete func(*V)) error {
	if change.Deleted {
		delete(m, key)
		return nil
	}
	var value V
	err := json.Unmarshal(change.Value, &value)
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

// apply decodes one key's change, by the first segment of the key.
func (b *builder) apply(change kv.KV) error {
	kind, name, _ := strings.Cut(change.Key, "/")
	first, rest, _ := strings.Cut(name, "/")
	id, _ := strconv.ParseInt(first, 10, 64) // 0 for the kinds that have names
	if isDefinition(kind) {
		b.charge(change)
	}
	switch kind {
	case clusterKey:
		var info clusterInfo
		if err := json.Unmarshal(change.Value, &info); err != nil {
			return err
		}
		b.Format, b.cluster = info.Format, info.ID
		return checkFormat(info.Format)
	case versionKey:
		b.Version = change.Modified
	case schemaKind:
		return decodeInto(b.writableDefinitions().schemas, name, change)
	case tableKind:
		return decodeInto(b.writableDefinitions().tables, schema.RelationID(id), change)
	case viewKind:
		return decodeInto(b.writableDefinitions().views, schema.RelationID(id), change)
	case sequenceKind:
		return decodeInto(b.writableDefinitions().sequences, schema.RelationID(id), change)
	case counterKind:
		return decodeWith(writable(b, kind, &b.counters), schema.GenerationID(id), change, func(c *Counter) { c.modified = change.Modified })
	case tailKind:
		return decodeInto(writable(b, kind, &b.tails), schema.RelationID(id), change)
	case taskKind:
		return decodeWith(writable(b, kind, &b.tasks), id, change, func(t *Task) { t.queued, t.bytes = change.Created, chargeOf(change) })
	case claimKind:
		return decodeWith(writable(b, kind, &b.claims), id, change, func(c *Claim) { c.taken = change.Modified })
	case userKind:
		return decodeInto(b.writableDefinitions().roles, name, change)
	case accessKind:
		return decodeInto(b.writableDefinitions().access, name, change)
	case headKind:
		return b.applyHead(schema.GenerationID(id), change)
	case logKind:
		return b.applyRecord(schema.GenerationID(id), rest, change)
	case placementKind:
		return b.applyPlacement(name, change)
	case nodeKind:
		before := b.nodes[schema.NodeID(name)]
		return decodeWith(writable(b, kind, &b.nodes), schema.NodeID(name), change, func(n *Node) {
			n.Alive, n.Stale, n.Full = before.Alive, before.Stale, before.Full
			n.modified = change.Modified
		})
	case aliveKind, staleKind, fullKind:
		b.flags = append(b.flags, change)
	case intentKind:
		return decodeInto(writable(b, kind, &b.intents), schema.CommitID(id), change)
	case fairnessLockKind:
		return decodeWith(writable(b, kind, &b.fairnessLocks), id, change, func(t *FairnessLock) { t.taken = change.Created })
	}
	if class := schema.Class(kind); globalDecoders[class] != nil {
		return b.applyGlobal(class, name, change)
	}
	if apply := spaces[kind]; apply != nil {
		return apply(b, name, change)
	}
	return nil // a key that the mirror leaves out, or that a later release has added
}

func (b *builder) applyFlags() {
	for _, change := range b.flags {
		kind, name, _ := strings.Cut(change.Key, "/")
		n, ok := b.nodes[schema.NodeID(name)]
		if !ok {
			continue
		}
		switch kind {
		case aliveKind:
			n.Alive = !change.Deleted
		case staleKind:
			n.Stale = !change.Deleted
		case fullKind:
			n.Full = !change.Deleted
		}
		writable(b, nodeKind, &b.nodes)[n.ID] = n
	}
}

func (b *builder) applyHead(generation schema.GenerationID, change kv.KV) error {
	histories := writable(b, headKind, &b.histories)
	h := histories[generation]
	if change.Deleted {
		for _, record := range h.log {
			b.LogBytes -= record.bytes
		}
		delete(histories, generation)
		return nil
	}
	h.head = Head{Revision: change.Modified}
	err := json.Unmarshal(change.Value, &h.head)
	histories[generation] = h
	return err
}

func (b *builder) applyRecord(generation schema.GenerationID, previous string, change kv.KV) error {
	histories := writable(b, headKind, &b.histories)
	h, known := histories[generation]
	if change.Deleted {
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
	record := &Record{Revision: change.Modified, bytes: int64(len(change.Key) + len(change.Value))}
	if _, err := fmt.Sscanf(previous, "%d", &record.Previous); err != nil {
		return err
	}
	if err := json.Unmarshal(change.Value, record); err != nil {
		return err
	}
	// Earlier snapshots share the array, but never look past their own length.
	h.log = append(h.log, record)
	histories[generation] = h
	b.LogBytes += record.bytes
	return checkFormat(record.Format)
}

func (b *builder) applyPlacement(name string, change kv.KV) error {
	var layout schema.Layout
	if _, err := fmt.Sscanf(name, layoutFormat, &layout.Zones, &layout.Copies, &layout.Owner); err != nil {
		return err
	}
	placements := writable(b, placementKind, &b.placements)
	b.PlacementVersion = max(b.PlacementVersion, change.Modified)
	count := func(sign int) {
		for node, copies := range placements[layout].Load() {
			writable(b, "loads", &b.loads)[node] += sign * copies
		}
	}
	count(-1)
	defer count(+1)
	if change.Deleted {
		delete(placements, layout)
		return nil
	}
	m := versionedPlacement{modified: change.Modified}
	err := json.Unmarshal(change.Value, &m.Map)
	placements[layout] = m
	return err
}
