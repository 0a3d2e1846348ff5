package etcd

import (
	"context"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/kv"
)

// firstKey sorts before every key. As the end of a range it means "no end".
const firstKey = "\x00"

// Load reads, in key order, every key that does not have a prefix. It is one
// request, so that no compaction can come between its parts.
func (s *Store) Load(ctx context.Context, except string) ([]kv.KV, schema.Revision, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*kv.RequestTimeout)
	defer cancel()
	resp, err := s.client.Txn(ctx).Then(
		clientv3.OpGet(firstKey, clientv3.WithRange(except)),
		clientv3.OpGet(clientv3.GetPrefixRangeEnd(except), clientv3.WithFromKey()),
	).Commit()
	if err != nil {
		return nil, 0, err
	}
	var kvs []kv.KV
	for _, part := range resp.Responses {
		for _, pair := range part.GetResponseRange().Kvs {
			kvs = append(kvs, fromEtcd(pair))
		}
	}
	return kvs, schema.Revision(resp.Header.Revision), nil
}

// watch is the changes to every key, from one member. It uses etcd's stream directly,
// because the client's watcher buffers without bound, and reconnects only when a connection breaks.
type watch struct {
	store  *Store
	stream pb.Watch_WatchClient
}

// Watch follows the changes after a revision, until ctx ends. On a node without a vote, each goes to the next voter.
func (s *Store) Watch(ctx context.Context, after schema.Revision) (kv.Watch, error) {
	stream, err := s.watches.Watch(ctx)
	if err != nil {
		return nil, err
	}
	create := &pb.WatchCreateRequest{Key: []byte(firstKey), RangeEnd: []byte(firstKey), StartRevision: int64(after) + 1}
	err = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: create}})
	return &watch{s, stream}, err
}

// Next waits for the next changes, which come in order and in whole transactions.
func (w *watch) Next() ([]kv.KV, error) {
	for {
		resp, err := w.stream.Recv()
		switch {
		case err != nil:
			return nil, err
		case resp.CompactRevision != 0:
			return nil, kv.ErrCompacted
		case resp.Canceled:
			return nil, fmt.Errorf("the watch was cancelled: %s", resp.CancelReason)
		case len(resp.Events) == 0:
			continue
		}
		kvs := make([]kv.KV, len(resp.Events))
		for i, event := range resp.Events {
			kvs[i] = fromEtcd(event.Kv)
			kvs[i].Deleted = event.Type == mvccpb.Event_DELETE
		}
		w.store.written.Add(eventBytes(resp))
		w.store.watched.Store(int64(kvs[len(kvs)-1].Modified))
		return kvs, nil
	}
}

func eventBytes(resp *pb.WatchResponse) (bytes int64) {
	for _, event := range resp.Events {
		bytes += int64(len(event.Kv.Key) + len(event.Kv.Value))
	}
	return bytes
}
