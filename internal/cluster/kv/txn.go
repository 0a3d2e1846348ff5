package kv

import (
	"iter"
	"slices"

	"hyades/internal/base/schema"
)

// Limits of one transaction.
const (
	// MaxOps bounds its conditions, and again its puts.
	MaxOps = 16384
	// MaxBytes bounds the keys and values of its puts.
	MaxBytes = 8 << 20
	// MaxDeletes is enough to drop all the definitions that a cluster can have.
	MaxDeletes = 1 << 19
)

// Txn is a set of writes that happen together, if every condition holds. No key may be written twice.
type Txn struct {
	conditions []Condition
	ops        []Op
	puts       int
	bytes      int // of the puts
}

// Condition is a test of one key. Txn's If methods say what each kind means.
type Condition struct {
	Kind     ConditionKind
	Key      string
	Revision schema.Revision // for ModifiedAt
	Limit    string          // for Below
}

// ConditionKind is what a condition tests.
type ConditionKind uint8

// The kinds of condition.
const (
	ModifiedAt ConditionKind = iota
	Exists
	Below
)

// Op is one write.
type Op struct {
	Kind  OpKind
	Key   string
	Value []byte // for Put
	Lease Lease  // for Put
	Limit string // for DeleteRange
}

// OpKind is what a write does.
type OpKind uint8

// The kinds of write.
const (
	Put OpKind = iota
	Delete
	DeleteRange
)

// IfModifiedAt requires that a key was last written at a revision; 0 means that it is absent.
func (t *Txn) IfModifiedAt(key string, at schema.Revision) {
	t.conditions = append(t.conditions, Condition{Kind: ModifiedAt, Key: key, Revision: at})
}

// IfExists requires that a key is present.
func (t *Txn) IfExists(key string) {
	t.conditions = append(t.conditions, Condition{Kind: Exists, Key: key})
}

// IfBelow requires that a key is present, with a value that sorts before limit.
func (t *Txn) IfBelow(key, limit string) {
	t.conditions = append(t.conditions, Condition{Kind: Below, Key: key, Limit: limit})
}

// Put writes a key. The transaction keeps value, which must not change afterwards.
func (t *Txn) Put(key string, value []byte) { t.PutLeased(key, value, 0) }

// PutLeased is Put for a key that is deleted when its lease ends.
func (t *Txn) PutLeased(key string, value []byte, lease Lease) {
	t.ops = append(t.ops, Op{Kind: Put, Key: key, Value: value, Lease: lease})
	t.puts++
	t.bytes += len(key) + len(value)
}

// Delete removes a key.
func (t *Txn) Delete(key string) { t.ops = append(t.ops, Op{Kind: Delete, Key: key}) }

// DeleteRange removes the keys from first up to, and not including, limit.
func (t *Txn) DeleteRange(first, limit string) {
	t.ops = append(t.ops, Op{Kind: DeleteRange, Key: first, Limit: limit})
}

// Conditions returns the conditions, for a Store to test.
func (t *Txn) Conditions() []Condition { return t.conditions }

// Ops returns the writes, for a Store to make in order.
func (t *Txn) Ops() []Op { return t.ops }

// Bytes returns the size of the keys and values that the transaction puts.
func (t *Txn) Bytes() int { return t.bytes }

// Empty reports whether the transaction writes nothing.
func (t *Txn) Empty() bool { return len(t.ops) == 0 }

// Fits reports whether the transaction is within the limits.
func (t *Txn) Fits() bool {
	return max(len(t.conditions), t.puts) <= MaxOps && len(t.ops)-t.puts <= MaxDeletes && t.bytes <= MaxBytes
}

// Writes yields the puts and the deletes of single keys.
func (t *Txn) Writes() iter.Seq[KV] {
	return func(yield func(KV) bool) {
		for _, op := range t.ops {
			if op.Kind != DeleteRange && !yield(KV{Key: op.Key, Value: op.Value, Deleted: op.Kind == Delete}) {
				return
			}
		}
	}
}

// Puts reports whether the transaction puts a key.
func (t *Txn) Puts(key string) bool {
	return slices.ContainsFunc(t.ops, func(op Op) bool { return op.Kind == Put && op.Key == key })
}
