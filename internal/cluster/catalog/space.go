package catalog

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/kv"
)

// Space is a typed range of keys, "prefix/K", that belongs to a higher package. The mirror decodes each
// value from JSON once, as it arrives. Snapshots share the decoded values, so a reader must not change
// what one points to. The catalog gives the values no meaning, and does not limit their size or number.
type Space[K ~int64 | ~string, V any] struct{ prefix string }

// Entry is a value of a Space, with what the mirror knows about its key.
type Entry[V any] struct {
	Value V
	// Modified is the revision of the last write, or 0 if the key does not exist.
	Modified schema.Revision
	// Size is the length of the stored value.
	Size int
}

// The registries are filled while packages are initialized, and only read afterwards. So every
// mirror knows every space before it loads its first key.
var (
	spaces        = map[string]func(b *builder, name string, change kv.KV) error{} // by prefix
	redefineHooks []func(t *Txn, next *Snapshot)
)

// NewSpace registers a space. Call it only to initialize a package's variable.
func NewSpace[K ~int64 | ~string, V any](prefix string) Space[K, V] {
	reservePrefix(prefix)
	space := Space[K, V]{prefix}
	spaces[prefix] = space.apply
	return space
}

// OnRedefine has hook add its writes to every change of definitions, which is how a feature creates and deletes
// its keys together with its tables. The old definitions are t.Base(). Call it only from an init function.
func OnRedefine(hook func(t *Txn, next *Snapshot)) { redefineHooks = append(redefineHooks, hook) }

func (sp Space[K, V]) entries(s *Snapshot) map[K]Entry[V] {
	entries, _ := s.spaces[sp.prefix].(map[K]Entry[V]) // nil until the first key arrives
	return entries
}

// Entry returns what a snapshot has for a key; the zero Entry if it does not exist.
func (sp Space[K, V]) Entry(s *Snapshot, key K) Entry[V] { return sp.entries(s)[key] }

// Get returns a key's value at a snapshot.
func (sp Space[K, V]) Get(s *Snapshot, key K) (value V, exists bool) {
	entry, exists := sp.entries(s)[key]
	return entry.Value, exists
}

// Len counts the keys at a snapshot.
func (sp Space[K, V]) Len(s *Snapshot) int { return len(sp.entries(s)) }

// Values lists the values at a snapshot in the order of their keys. The caller owns the slice.
func (sp Space[K, V]) Values(s *Snapshot) []V {
	entries := sp.entries(s)
	values := make([]V, 0, len(entries))
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		values = append(values, entries[key].Value)
	}
	return values
}

// Put writes a key, whatever it holds.
func (sp Space[K, V]) Put(t *Txn, key K, value V) { t.raw.Put(sp.storedKey(key), encode(value)) }

// Require fails the change unless a key was last written at a revision. For 0, it must not exist.
func (sp Space[K, V]) Require(t *Txn, key K, modified schema.Revision) {
	t.raw.IfModifiedAt(sp.storedKey(key), modified)
}

// Delete deletes a key, if it exists.
func (sp Space[K, V]) Delete(t *Txn, key K) { t.raw.Delete(sp.storedKey(key)) }

// DeleteUnder deletes every key that starts with "parent/".
func (sp Space[K, V]) DeleteUnder(t *Txn, parent K) {
	t.raw.DeleteRange(sp.storedKey(parent)+"/", sp.storedKey(parent)+"0") // "0" is the byte after "/"
}

func (sp Space[K, V]) storedKey(key K) string { return fmt.Sprint(sp.prefix, "/", key) }

// parseKey undoes storedKey, given what follows the prefix.
func (Space[K, V]) parseKey(name string) (key K, err error) {
	field := reflect.ValueOf(&key).Elem()
	if !field.CanInt() {
		field.SetString(name)
		return key, nil
	}
	id, err := strconv.ParseInt(name, 10, 64)
	field.SetInt(id)
	return key, err
}

// apply makes one change to the snapshot that is being built.
func (sp Space[K, V]) apply(b *builder, name string, change kv.KV) error {
	key, err := sp.parseKey(name)
	if err != nil {
		return err
	}
	entries := sp.entries(&b.Snapshot)
	writable(b, sp.prefix, &entries)
	writable(b, "spaces", &b.spaces)[sp.prefix] = entries
	if change.Deleted {
		delete(entries, key)
		return nil
	}
	entry := Entry[V]{Modified: change.Modified, Size: len(change.Value)}
	err = json.Unmarshal(change.Value, &entry.Value)
	entries[key] = entry
	return err
}
