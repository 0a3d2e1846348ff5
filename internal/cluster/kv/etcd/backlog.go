package etcd

import (
	"context"
	"sync"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// What a voter holds for another node's watch. etcd's own buffer counts responses, each of which may have megabytes.
const (
	backlogBytes     = 16 << 20
	backlogResponses = 4096
)

var errBacklog = status.Error(codes.Unavailable, "the watcher has fallen too far behind")

// backlog stands between etcd and a watcher. It never makes etcd wait, and ends the watch when it is full.
type backlog struct {
	pb.Watch_WatchServer
	ctx    context.Context
	cancel context.CancelCauseFunc
	queue  chan *pb.WatchResponse
	bytes  atomic.Int64 // in queue
}

func (b *backlog) Context() context.Context { return b.ctx }

func (b *backlog) Send(resp *pb.WatchResponse) error {
	if b.bytes.Load() > backlogBytes || len(b.queue) == cap(b.queue) {
		b.cancel(errBacklog)
	}
	if b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	b.bytes.Add(eventBytes(resp))
	b.queue <- resp // there is one sender
	return nil
}

// watchWithBacklog serves a watch from a member.
func watchWithBacklog(member services, stream pb.Watch_WatchServer) error {
	b := &backlog{Watch_WatchServer: stream, queue: make(chan *pb.WatchResponse, backlogResponses)}
	b.ctx, b.cancel = context.WithCancelCause(stream.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer b.cancel(nil)
	watching.Go(func() {
		b.cancel(member.Watch(b))
		close(b.queue)
		for range b.queue { // the loop below may be stuck on a watcher that hangs
		}
	})
	for resp := range b.queue {
		if b.ctx.Err() != nil {
			break // the response before this one may have been dropped
		}
		b.bytes.Add(-eventBytes(resp))
		if err := stream.Send(resp); err != nil {
			return err
		}
	}
	return context.Cause(b.ctx)
}
