package state

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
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

func servicesOf(server *etcdserver.EtcdServer) services {
	return services{v3rpc.NewQuotaKVServer(server), v3rpc.NewWatchServer(server), v3rpc.NewQuotaLeaseServer(server)}
}

// relay passes on the calls that a Store makes. gRPC takes no new service once it serves, and a member may come later.
type relay struct {
	pb.UnimplementedKVServer
	pb.UnimplementedWatchServer
	pb.UnimplementedLeaseServer
	store *Store
}

var errNoMember = status.Error(codes.Unavailable, "this node does not vote")

func call[Request, Reply any](ctx context.Context, r *relay, request Request, method func(services, context.Context, Request) (Reply, error)) (reply Reply, _ error) {
	m := r.store.member.Load()
	if m == nil {
		return reply, errNoMember
	}
	return method(m.services, ctx, request)
}

func stream[Stream any](r *relay, s Stream, method func(services, Stream) error) error {
	m := r.store.member.Load()
	if m == nil {
		return errNoMember
	}
	return method(m.services, s)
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

func (r *relay) Watch(s pb.Watch_WatchServer) error { return stream(r, s, services.Watch) }
