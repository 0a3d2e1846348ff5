package rpc

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"hyades/internal/base/batch"
	"hyades/internal/base/sqlerr"
	"hyades/internal/storage/duckdb"
)

// handlers holds each call's function, with its request and reply as JSON.
type handlers struct {
	calls   map[string]func(context.Context, []byte) ([]byte, error)
	fetches map[string]func(context.Context, []byte) (batch.Reader, error)
	sends   map[string]func(context.Context, []byte, batch.Reader) ([]byte, error)
}

func newHandlers() handlers {
	return handlers{
		map[string]func(context.Context, []byte) ([]byte, error){},
		map[string]func(context.Context, []byte) (batch.Reader, error){},
		map[string]func(context.Context, []byte, batch.Reader) ([]byte, error){},
	}
}

// StrangerPrefix starts the names of the calls that a node may make before it has a cluster.
const StrangerPrefix = "join."

const actionMethod = "/arrow.flight.protocol.FlightService/DoAction"

func header(ctx context.Context, name string) string {
	return strings.Join(metadata.ValueFromIncomingContext(ctx, name), ",")
}

// admit checks a caller that TLS has shown to know the secret.
func (m *Mesh) admit(ctx context.Context, method string) error {
	cluster, node := header(ctx, clusterHeader), header(ctx, nodeHeader)
	var oldest, newest int
	_, _ = fmt.Sscanf(header(ctx, protocolHeader), "%d-%d", &oldest, &newest) // 0 is no release's
	switch {
	case oldest > Protocol || newest < OldestProtocol:
		return status.Errorf(codes.PermissionDenied, speaks+" %d to %d, and the caller %d to %d: upgrade through a release that speaks both", OldestProtocol, Protocol, oldest, newest)
	case cluster != m.cfg.Cluster && (cluster != "" || method != actionMethod):
		return status.Error(codes.PermissionDenied, "it belongs to another cluster")
	case node != "" && node != string(m.cfg.Self):
		return status.Error(codes.PermissionDenied, "another node has its address")
	}
	return nil
}

func (m *Mesh) admitUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if err := m.admit(ctx, info.FullMethod); err != nil {
		return nil, err
	}
	return handle(ctx, request)
}

func (m *Mesh) admitStream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if err := m.admit(stream.Context(), info.FullMethod); err != nil {
		return err
	}
	return handle(server, stream)
}

type service struct {
	flight.BaseFlightServer
	mesh *Mesh
}

// carried is the gRPC code of a status whose message is a sqlerr.Error in JSON.
const carried = codes.FailedPrecondition

// serve runs a handler, and puts its failure in a form that crosses the wire.
func (s *service) serve(ctx context.Context, name string, known bool, handle func() error) (err error) {
	if !known {
		return status.Errorf(codes.Unimplemented, "it does not know the call %s", name)
	}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
			s.mesh.cfg.Log.Error("a peer call panicked", "call", name, "stack", string(debug.Stack()))
		}
		switch {
		case err == nil:
			return
		case ctx.Err() != nil: // the caller has gone, or this node is stopping
			err = status.Error(codes.Unavailable, "it is stopping")
			return
		}
		e := sqlerr.From(err)
		if sqlerr.Is(e, sqlerr.InternalError, sqlerr.IOError, sqlerr.DataCorrupted) {
			s.mesh.cfg.Log.Error("a peer call failed", "call", name, "error", duckdb.Explain(err))
		}
		text, _ := json.Marshal(e) //nolint:errchkjson // plain data
		err = status.Error(carried, string(text))
	}()
	return handle()
}

func (s *service) DoAction(action *flight.Action, stream flight.FlightService_DoActionServer) error {
	ctx := stream.Context()
	handle, known := s.mesh.handlers.calls[action.Type]
	allowed := header(ctx, clusterHeader) != "" || strings.HasPrefix(action.Type, StrangerPrefix)
	return s.serve(ctx, action.Type, known && allowed, func() error {
		reply, err := handle(ctx, action.Body)
		if err != nil {
			return err
		}
		return stream.Send(&flight.Result{Body: reply})
	})
}

func (s *service) DoGet(ticket *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	name, request := splitCommand(ticket.Ticket)
	handle, known := s.mesh.handlers.fetches[name]
	return s.serve(stream.Context(), name, known, func() error {
		rows, err := handle(stream.Context(), request)
		if err != nil {
			return err
		}
		return writeRows(stream, rows)
	})
}

func (s *service) DoPut(stream flight.FlightService_DoPutServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	name, request := splitCommand(first.GetFlightDescriptor().GetCmd())
	handle, known := s.mesh.handlers.sends[name]
	return s.serve(stream.Context(), name, known, func() error {
		rows, err := readRows(stream, func(err error) error {
			return sqlerr.New(sqlerr.Unavailable, "the sending node stopped: %v", status.Convert(err).Message())
		})
		if err != nil {
			return err
		}
		defer rows.Close()
		reply, err := handle(stream.Context(), request, rows)
		if err != nil {
			return err
		}
		return stream.Send(&flight.PutResult{AppMetadata: reply})
	})
}

// failure returns the caller's view of a failed call to the named node.
func failure(ctx context.Context, node string, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	s := status.Convert(err)
	if e := new(sqlerr.Error); s.Code() == carried && json.Unmarshal([]byte(s.Message()), e) == nil {
		return e
	}
	if s.Code() == codes.PermissionDenied || s.Code() == codes.Unimplemented {
		return sqlerr.New(sqlerr.Unavailable, "node %s refused the call: %s", node, s.Message())
	}
	return sqlerr.New(sqlerr.Unavailable, "node %s cannot be reached", node).WithDetail("%s", s.Message())
}

const speaks = "it speaks peer protocols"

// Incompatible recognizes the failure of a call to a node that has no protocol in common with this one.
func Incompatible(err error) bool { return strings.Contains(err.Error(), speaks) }

// WrongSecret recognizes the failure of a call to a node whose certificate comes from another secret. gRPC keeps only its text.
func WrongSecret(err error) bool { return strings.Contains(sqlerr.From(err).Detail, "x509:") }
