package etcd

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Serve offers this node's member, whenever it has one, to the nodes that do not vote.
func (s *Store) Serve(server *grpc.Server) {
	r := &relay{store: s}
	pb.RegisterKVServer(server, r)
	pb.RegisterWatchServer(server, r)
	pb.RegisterLeaseServer(server, r)
}

// services are a member's ends of etcd's client API.
type services struct {
	pb.KVServer
	pb.WatchServer
	pb.LeaseServer
}

// servicesOf leaves the quota to be checked as entries are applied. etcd's services that check it
// sooner go on measuring the old file after a snapshot has replaced it, and would raise the alarm for good.
func servicesOf(server *etcdserver.EtcdServer) services {
	return services{v3rpc.NewKVServer(server), v3rpc.NewWatchServer(server), v3rpc.NewLeaseServer(server)}
}

// relay passes on the calls that a Store makes. gRPC takes no new service once it serves, and a member may come later.
type relay struct {
	pb.UnimplementedKVServer
	pb.UnimplementedWatchServer
	pb.UnimplementedLeaseServer
	store *Store
}

var errNoMember = status.Error(codes.Unavailable, "this node does not vote")

// services refuses while the member has no leader, so that the caller tries another voter at once.
func (r *relay) services() (services, error) {
	m := r.store.member.Load()
	switch {
	case m == nil:
		return services{}, errNoMember
	case m.Server.Leader() == 0:
		return services{}, rpctypes.ErrGRPCNoLeader
	}
	return m.services, nil
}

func call[Request, Reply any](ctx context.Context, r *relay, request Request, method func(services, context.Context, Request) (Reply, error)) (reply Reply, _ error) {
	member, err := r.services()
	if err != nil {
		return reply, err
	}
	return method(member, ctx, request)
}

func stream[Stream any](r *relay, s Stream, method func(services, Stream) error) error {
	member, err := r.services()
	if err != nil {
		return err
	}
	return method(member, s)
}

func (r *relay) Range(ctx context.Context, in *pb.RangeRequest) (*pb.RangeResponse, error) {
	return call(ctx, r, in, services.Range)
}

func (r *relay) Txn(ctx context.Context, in *pb.TxnRequest) (*pb.TxnResponse, error) {
	return call(ctx, r, in, services.Txn)
}

func (r *relay) Compact(ctx context.Context, in *pb.CompactionRequest) (*pb.CompactionResponse, error) {
	return call(ctx, r, in, services.Compact)
}

func (r *relay) LeaseGrant(ctx context.Context, in *pb.LeaseGrantRequest) (*pb.LeaseGrantResponse, error) {
	return call(ctx, r, in, services.LeaseGrant)
}

func (r *relay) LeaseRevoke(ctx context.Context, in *pb.LeaseRevokeRequest) (*pb.LeaseRevokeResponse, error) {
	return call(ctx, r, in, services.LeaseRevoke)
}

func (r *relay) LeaseKeepAlive(s pb.Lease_LeaseKeepAliveServer) error {
	return stream(r, s, services.LeaseKeepAlive)
}

func (r *relay) Watch(s pb.Watch_WatchServer) error { return stream(r, s, watchWithBacklog) }
