package etcd

import (
	"context"
	"errors"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

// flood is a member that sends a megabyte for each revision, until it is refused.
type flood struct {
	pb.UnimplementedWatchServer
	sent    int64
	refused chan struct{}
}

func (f *flood) Watch(stream pb.Watch_WatchServer) error {
	defer close(f.refused)
	for value := make([]byte, 1<<20); ; f.sent++ {
		event := &mvccpb.Event{Kv: &mvccpb.KeyValue{Value: value, ModRevision: f.sent}}
		if err := stream.Send(&pb.WatchResponse{Events: []*mvccpb.Event{event}}); err != nil {
			return err
		}
	}
}

// hungWatcher takes nothing until wake is closed.
type hungWatcher struct {
	pb.Watch_WatchServer
	ctx       context.Context
	wake      chan struct{}
	revisions []int64
}

func (w *hungWatcher) Context() context.Context { return w.ctx }

func (w *hungWatcher) Send(resp *pb.WatchResponse) error {
	<-w.wake
	w.revisions = append(w.revisions, resp.Events[0].Kv.ModRevision)
	return nil
}

func TestAWatcherThatHangsIsDroppedWithoutAGap(t *testing.T) {
	member := &flood{refused: make(chan struct{})}
	watcher := &hungWatcher{ctx: t.Context(), wake: member.refused}
	if err := watchWithBacklog(services{WatchServer: member}, watcher); !errors.Is(err, errBacklog) {
		t.Errorf("the watch ended with %v", err)
	}
	if member.sent > backlogBytes>>20+2 {
		t.Errorf("%d MiB were held for it", member.sent)
	}
	for i, revision := range watcher.revisions {
		if revision != int64(i) {
			t.Fatalf("it got the revisions %v", watcher.revisions)
		}
	}
}
