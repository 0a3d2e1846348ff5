package kv

import (
	"context"
	"iter"
	"slices"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"

	"hyades/internal/base/schema"
)

// Txn is a set of writes that happen together, if every condition holds. No key may be written twice.
type Txn struct {
	conditions []clientv3.Cmp
	writes     []clientv3.Op
	puts       int
	bytes      int // of the puts
}

// IfModifiedAt requires that a key was last written at a revision; 0 means that it is absent.
func (t *Txn) IfModifiedAt(key string, at schema.Revision) {
	t.conditions = append(t.conditions, clientv3.Compare(clientv3.ModRevision(key), "=", int64(at)))
}

// IfExists requires that a key is present.
func (t *Txn) IfExists(key string) {
	t.conditions = append(t.conditions, clientv3.Compare(clientv3.ModRevision(key), ">", 0))
}

// IfBelow requires that a key is present, with a value that sorts before limit.
func (t *Txn) IfBelow(key, limit string) {
	t.conditions = append(t.conditions, clientv3.Compare(clientv3.Value(key), "<", limit))
}

// Put writes a key.
func (t *Txn) Put(key string, value []byte) { t.PutLeased(key, value, 0) }

// PutLeased writes a key that goes with its lease.
func (t *Txn) PutLeased(key string, value []byte, lease Lease) {
	t.writes = append(t.writes, clientv3.OpPut(key, string(value), clientv3.WithLease(clientv3.LeaseID(lease))))
	t.puts++
	t.bytes += len(key) + len(value)
}

// Delete removes a key.
func (t *Txn) Delete(key string) { t.writes = append(t.writes, clientv3.OpDelete(key)) }

// DeleteRange removes the keys from first up to, and not including, limit.
func (t *Txn) DeleteRange(first, limit string) {
	t.writes = append(t.writes, clientv3.OpDelete(first, clientv3.WithRange(limit)))
}

// Empty reports whether the transaction writes nothing.
func (t *Txn) Empty() bool { return len(t.writes) == 0 }

// Fits reports whether the transaction is within MaxOps and MaxBytes.
func (t *Txn) Fits() bool {
	return max(len(t.conditions), t.puts) <= MaxOps && len(t.writes)-t.puts <= maxDeletes && t.bytes <= MaxBytes
}

// Writes yields the puts and the deletes of single keys.
func (t *Txn) Writes() iter.Seq[KV] {
	return func(yield func(KV) bool) {
		for _, op := range t.writes {
			if op.RangeBytes() == nil && !yield(KV{Key: string(op.KeyBytes()), Value: op.ValueBytes(), Deleted: op.IsDelete()}) {
				return
			}
		}
	}
}

// Puts reports whether the transaction puts a key.
func (t *Txn) Puts(key string) bool {
	return slices.ContainsFunc(t.writes, func(op clientv3.Op) bool { return op.IsPut() && string(op.KeyBytes()) == key })
}

// entryBytes is the most that raft's entries have on average. etcd bounds by their number the entries that it
// keeps in memory, reads at a start and sends to a slow follower. So a larger transaction goes with an empty
// entry for each entryBytes of its size, which makes those bounds on bytes, on every member alike.
const entryBytes = 32 << 10

// pad adds an entry to raft's log that changes nothing, and makes no revision.
func (s *Store) pad(ctx context.Context) {
	_, _ = s.client.Txn(ctx).Then(clientv3.OpDelete(firstKey)).Commit() // if it fails, so does what it pads
}

// Commit sends a transaction, and reports whether its conditions held and the
// revision after it. An error does not mean that nothing happened.
func (s *Store) Commit(ctx context.Context, t *Txn) (schema.Revision, bool, error) {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	var padding sync.WaitGroup
	defer padding.Wait()
	for range t.bytes / entryBytes {
		padding.Go(func() { s.pad(ctx) })
	}
	resp, err := s.client.Txn(ctx).If(t.conditions...).Then(t.writes...).Commit()
	if err != nil {
		return 0, false, err
	}
	return schema.Revision(resp.Header.Revision), resp.Succeeded, nil
}
