package flight

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"hyades/internal/base/batch"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/rpc"
)

// service hands Flight's calls to a mesh.
type service struct {
	flight.BaseFlightServer
	mesh    *rpc.Mesh
	cluster string
}

// NewServer returns the server of a node's peer port. Other services may share it, and
// so its checks of the caller. Its Stop ends the calls in progress, and waits for their handlers.
func (t Transport) NewServer(mesh *rpc.Mesh) *grpc.Server {
	s := &service{mesh: mesh, cluster: t.Cluster}
	server := grpc.NewServer(
		grpc.Creds(credentials.NewTLS(t.TLS)),
		grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(connectionWindow),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingInterval}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2, PermitWithoutStream: true}),
		grpc.UnaryInterceptor(s.admitUnary), grpc.StreamInterceptor(s.admitStream),
		grpc.WaitForHandlers(true),
	)
	flight.RegisterFlightServiceServer(server, s)
	return server
}

const actionMethod = "/arrow.flight.protocol.FlightService/DoAction"

func header(ctx context.Context, name string) string {
	return strings.Join(metadata.ValueFromIncomingContext(ctx, name), ",")
}

// admit checks a caller that TLS has shown to know the secret.
func (s *service) admit(ctx context.Context, method string) error {
	cluster, node := header(ctx, clusterHeader), header(ctx, nodeHeader)
	var oldest, newest int
	_, _ = fmt.Sscanf(header(ctx, protocolHeader), "%d-%d", &oldest, &newest) // 0 is no release's
	switch {
	case oldest > rpc.Protocol || newest < rpc.OldestProtocol:
		return status.Errorf(codes.PermissionDenied, speaks+" %d to %d, and the caller %d to %d: upgrade through a release that speaks both", rpc.OldestProtocol, rpc.Protocol, oldest, newest)
	case cluster != s.cluster && (cluster != "" || method != actionMethod):
		return status.Error(codes.PermissionDenied, "it belongs to another cluster")
	case node != "" && node != string(s.mesh.Self()):
		return status.Error(codes.PermissionDenied, "another node has its address")
	}
	return nil
}

func (s *service) admitUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if err := s.admit(ctx, info.FullMethod); err != nil {
		return nil, err
	}
	return handle(ctx, request)
}

func (s *service) admitStream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if err := s.admit(stream.Context(), info.FullMethod); err != nil {
		return err
	}
	return handle(server, stream)
}

// handlerFailed is the gRPC code of a status whose message is from rpc.EncodeError.
const handlerFailed = codes.FailedPrecondition

// toStatus puts the error of one of the mesh's Serve methods in gRPC's form.
func toStatus(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, rpc.ErrUnknownCall):
		return status.Error(codes.Unimplemented, err.Error())
	case errors.Is(err, rpc.ErrStopping):
		return status.Error(codes.Unavailable, err.Error())
	}
	return status.Error(handlerFailed, rpc.EncodeError(sqlerr.From(err)))
}

func (s *service) DoAction(action *flight.Action, stream flight.FlightService_DoActionServer) error {
	ctx := stream.Context()
	if header(ctx, clusterHeader) == "" && !strings.HasPrefix(action.Type, StrangerPrefix) {
		return toStatus(fmt.Errorf("%w %s", rpc.ErrUnknownCall, action.Type))
	}
	reply, err := s.mesh.ServeCall(ctx, action.Type, action.Body)
	if err != nil {
		return toStatus(err)
	}
	return stream.Send(&flight.Result{Body: reply})
}

func (s *service) DoGet(ticket *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	name, request := splitCommand(ticket.Ticket)
	return toStatus(s.mesh.ServeFetch(stream.Context(), name, request, func(rows batch.Reader) error { return writeRows(stream, rows) }))
}

func (s *service) DoPut(stream flight.FlightService_DoPutServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	name, request := splitCommand(first.GetFlightDescriptor().GetCmd())
	reply, err := s.mesh.ServeSend(stream.Context(), name, request, func() (batch.Reader, error) {
		return readRows(stream, func(err error) error { return rpc.SenderStopped(status.Convert(err).Message()) })
	})
	if err != nil {
		return toStatus(err)
	}
	return stream.Send(&flight.PutResult{AppMetadata: reply})
}
