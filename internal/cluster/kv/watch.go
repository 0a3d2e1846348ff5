package kv

import (
	"context"
	"errors"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"hyades/internal/base/schema"
)

// firstKey sorts before every key. As the end of a range it means "no end".
const firstKey = "\x00"

// ErrCompacted ends a watch whose next changes are no longer kept.
var ErrCompacted = errors.New("the changes have been compacted")

// Load reads, in key order, every key that does not have a prefix. It is one
// request, so that no compaction can come between its parts.
func (s *Store) Load(ctx context.Context, except string) ([]KV, schema.Revision, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*tryTimeout)
	defer cancel()
	resp, err := s.client.Txn(ctx).Then(
		clientv3.OpGet(firstKey, clientv3.WithRange(except)),
		clientv3.OpGet(clientv3.GetPrefixRangeEnd(except), clientv3.WithFromKey()),
	).Commit()
	if err != nil {
		return nil, 0, err
	}
	var kvs []KV
	for _, part := range resp.Responses {
		for _, kv := range part.GetResponseRange().Kvs {
			kvs = append(kvs, fromEtcd(kv))
		}
	}
	return kvs, schema.Revision(resp.Header.Revision), nil
}

// Watch is the changes to every key, from one member. It uses etcd's stream directly,
// because the client's watcher buffers without bound, and reconnects only when a connection breaks.
type Watch struct {
	store  *Store
	stream pb.Watch_WatchClient
}

// Watch follows the changes after a revision, until ctx ends. On a node without a vote, each goes to the next voter.
func (s *Store) Watch(ctx context.Context, after schema.Revision) (*Watch, error) {
	stream, err := s.watches.Watch(ctx)
	if err != nil {
		return nil, err
	}
	create := &pb.WatchCreateRequest{Key: []byte(firstKey), RangeEnd: []byte(firstKey), StartRevision: int64(after) + 1}
	err = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: create}})
	return &Watch{s, stream}, err
}

// Next waits for the next changes, which come in order and in whole transactions.
func (w *Watch) Next() ([]KV, error) {
	for {
		resp, err := w.stream.Recv()
		switch {
		case err != nil:
			return nil, err
		case resp.CompactRevision != 0:
			return nil, ErrCompacted
		case resp.Canceled:
			return nil, fmt.Errorf("the watch was cancelled: %s", resp.CancelReason)
		case len(resp.Events) == 0:
			continue
		}
		kvs := make([]KV, len(resp.Events))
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
