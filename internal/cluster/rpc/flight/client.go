package flight

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"hyades/internal/base/batch"
	"hyades/internal/base/certs"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
)

// Transport is a node's credentials for calling its peers. A node that has not joined has no Cluster.
type Transport struct {
	TLS     *tls.Config
	Cluster string
}

// Dial implements rpc.Transport. Nothing is sent until the first call.
func (t Transport) Dial(node catalog.Node) (rpc.Conn, error) {
	client, err := grpc.NewClient("passthrough:///"+node.Address.Peer(), t.DialOptions()...)
	if err != nil {
		return nil, fmt.Errorf("dial node %s: %w", node.Name, err)
	}
	return &conn{node, client, flight.NewFlightServiceClient(client)}, nil
}

// AsStranger makes a call with StrangerPrefix to whatever node is at an address.
func AsStranger[Request, Reply any](ctx context.Context, call rpc.Call[Request, Reply], config *tls.Config, address schema.Address, request Request) (Reply, error) {
	return call.DoOnce(ctx, Transport{TLS: config}, catalog.Node{Name: address.String(), Address: address}, request)
}

// DialOptions returns what a connection to a peer port needs.
func (t Transport) DialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithTransportCredentials(credentials.NewTLS(t.TLS)), grpc.WithAuthority(certs.PeerName),
		grpc.WithPerRPCCredentials(headers{protocolHeader: fmt.Sprint(rpc.OldestProtocol, "-", rpc.Protocol), clusterHeader: t.Cluster}),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithStaticStreamWindowSize(streamWindow), grpc.WithStaticConnWindowSize(connectionWindow),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: answerTime}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 2, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: answerTime,
		}),
	}
}

type headers map[string]string

func (h headers) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return h, nil
}
func (headers) RequireTransportSecurity() bool { return true }

// conn implements rpc.Conn.
type conn struct {
	node   catalog.Node
	grpc   *grpc.ClientConn
	client flight.FlightServiceClient
}

func (c *conn) Close() { _ = c.grpc.Close() }

// addressed returns ctx with a new set of headers, since it may belong to a call that this node is serving.
func (c *conn) addressed(ctx context.Context) context.Context {
	return metadata.NewOutgoingContext(ctx, metadata.Pairs(nodeHeader, string(c.node.ID)))
}

func (c *conn) Call(ctx context.Context, name string, request []byte) ([]byte, error) {
	call, cancel := context.WithCancel(c.addressed(ctx))
	defer cancel()
	stream, err := c.client.DoAction(call, &flight.Action{Type: name, Body: request})
	if err != nil {
		return nil, c.failure(ctx, err)
	}
	result, err := stream.Recv()
	if err != nil {
		return nil, c.failure(ctx, err)
	}
	return result.Body, nil
}

func (c *conn) Fetch(ctx context.Context, name string, request []byte) (batch.Reader, error) {
	stream, err := c.client.DoGet(c.addressed(ctx), &flight.Ticket{Ticket: joinCommand(name, request)})
	if err != nil {
		return nil, c.failure(ctx, err)
	}
	return readRows(stream, func(err error) error { return c.failure(ctx, err) })
}

func (c *conn) Send(ctx context.Context, name string, request []byte, rows batch.Reader) ([]byte, error) {
	call, cancel := context.WithCancel(c.addressed(ctx))
	defer cancel()
	stream, err := c.client.DoPut(call)
	if err != nil {
		return nil, c.failure(ctx, err)
	}
	source := &watched{Reader: rows}
	err = stream.Send(&flight.FlightData{FlightDescriptor: &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: joinCommand(name, request)}})
	if err == nil {
		err = writeRows(stream, source)
	}
	switch {
	case source.err != nil:
		return nil, source.err
	case err == nil:
		_ = stream.CloseSend() // never fails
	case !errors.Is(err, io.EOF): // EOF means that the peer has ended the call, and Recv says why
		return nil, c.failure(ctx, err)
	}
	result, err := stream.Recv()
	if err != nil {
		return nil, c.failure(ctx, err)
	}
	return result.AppMetadata, nil
}

// watched tells a failure to read rows from a failure to send them.
type watched struct {
	batch.Reader
	err error
}

func (w *watched) Next() (arrow.RecordBatch, error) {
	rec, err := w.Reader.Next()
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return rec, err
}

// failure returns the caller's view of a failed call.
func (c *conn) failure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	s := status.Convert(err)
	if s.Code() == codes.PermissionDenied || s.Code() == codes.Unimplemented {
		return rpc.Refused(c.node.Name, s.Message())
	}
	if s.Code() == handlerFailed {
		if err := rpc.DecodeError(s.Message()); err != nil {
			return err
		}
	}
	return rpc.Unreachable(c.node.Name, s.Message())
}

const speaks = "it speaks peer protocols"

// Incompatible recognizes the failure of a call to a node that has no protocol in common with this one.
func Incompatible(err error) bool { return strings.Contains(err.Error(), speaks) }

// WrongSecret recognizes the failure of a call to a node whose certificate comes from another secret. gRPC keeps only its text.
func WrongSecret(err error) bool { return strings.Contains(sqlerr.From(err).Detail, "x509:") }
