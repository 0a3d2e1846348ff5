package etcd

import (
	"context"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/kv"
)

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
func (s *Store) Commit(ctx context.Context, t *kv.Txn) (schema.Revision, bool, error) {
	ctx, cancel := context.WithTimeout(ctx, kv.RequestTimeout)
	defer cancel()
	var padding sync.WaitGroup
	defer padding.Wait()
	for range t.Bytes() / entryBytes {
		padding.Go(func() { s.pad(ctx) })
	}
	resp, err := s.client.Txn(ctx).If(lists.Map(t.Conditions(), toCompare)...).Then(lists.Map(t.Ops(), toOp)...).Commit()
	if err != nil {
		return 0, false, err
	}
	return schema.Revision(resp.Header.Revision), resp.Succeeded, nil
}

func toCompare(c kv.Condition) clientv3.Cmp {
	switch c.Kind {
	case kv.Exists:
		return clientv3.Compare(clientv3.ModRevision(c.Key), ">", 0)
	case kv.Below:
		return clientv3.Compare(clientv3.Value(c.Key), "<", c.Limit)
	default:
		return clientv3.Compare(clientv3.ModRevision(c.Key), "=", int64(c.Revision))
	}
}

func toOp(op kv.Op) clientv3.Op {
	switch op.Kind {
	case kv.Delete:
		return clientv3.OpDelete(op.Key)
	case kv.DeleteRange:
		return clientv3.OpDelete(op.Key, clientv3.WithRange(op.Limit))
	default:
		return clientv3.OpPut(op.Key, string(op.Value), clientv3.WithLease(clientv3.LeaseID(op.Lease)))
	}
}
