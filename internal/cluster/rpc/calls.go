package rpc

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

// Call names a request with one reply. For this and the other kinds of call, a
// node that is down, or loses its lease in the middle, gives sqlerr.Unavailable; a
// handler's sqlerr.Error arrives intact; and a call to oneself stays in the process.
type Call[Request, Reply any] string

// Fetch names a request that is answered with rows.
type Fetch[Request any] string

// Send names a request that carries rows, with one reply.
type Send[Request, Reply any] string

func decode[T any](data []byte, err error) (T, error) {
	var value T
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

func encode[T any](value T, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// Handle registers the call's handler.
func (c Call[Request, Reply]) Handle(m *Mesh, handle func(context.Context, Request) (Reply, error)) {
	m.handlers.calls[string(c)] = func(ctx context.Context, body []byte) ([]byte, error) {
		request, err := decode[Request](body, nil)
		if err != nil {
			return nil, err
		}
		return encode(handle(ctx, request))
	}
}

// Do makes the call.
func (c Call[Request, Reply]) Do(ctx context.Context, m *Mesh, node schema.NodeID, request Request) (Reply, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return decode[Reply](nil, err)
	}
	if node == m.cfg.Self {
		return decode[Reply](m.handlers.calls[string(c)](ctx, body))
	}
	l, ctx, err := m.link(ctx, node)
	if err != nil {
		return decode[Reply](nil, err)
	}
	return decode[Reply](act(ctx, l.client, l.node.Name, string(c), body))
}

// Answer is one node's reply to a call, or why there is none.
type Answer[Reply any] struct {
	Node  catalog.Node
	Reply Reply
	Err   error
}

// DoAll makes the call to several nodes at once, and returns their answers in the same order.
func (c Call[Request, Reply]) DoAll(ctx context.Context, m *Mesh, nodes []catalog.Node, request Request) []Answer[Reply] {
	answers := make([]Answer[Reply], len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() {
			reply, err := c.Do(ctx, m, node.ID, request)
			answers[i] = Answer[Reply]{node, reply, err}
		})
	}
	asking.Wait()
	return answers
}

// AsStranger makes a call with StrangerPrefix to whatever node is at an address.
func (c Call[Request, Reply]) AsStranger(ctx context.Context, config *tls.Config, address schema.Address, request Request) (Reply, error) {
	return c.dialAndDo(ctx, DialOptions(config, ""), address, request)
}

// DoRegardless is Do, and also tries a node that this one takes to be down, or whose record is not in its mirror.
func (c Call[Request, Reply]) DoRegardless(ctx context.Context, m *Mesh, node catalog.Node, request Request) (Reply, error) {
	if node.ID == m.cfg.Self || m.cfg.Catalog.Latest().Alive(node.ID) {
		return c.Do(ctx, m, node.ID, request)
	}
	ctx = metadata.NewOutgoingContext(ctx, metadata.Pairs(nodeHeader, string(node.ID)))
	return c.dialAndDo(ctx, DialOptions(m.cfg.TLS, m.cfg.Cluster), node.Address, request)
}

// dialAndDo makes the call on a connection of its own.
func (c Call[Request, Reply]) dialAndDo(ctx context.Context, options []grpc.DialOption, address schema.Address, request Request) (Reply, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return decode[Reply](nil, err)
	}
	conn, err := grpc.NewClient("passthrough:///"+address.Peer(), options...)
	if err != nil {
		return decode[Reply](nil, err)
	}
	defer conn.Close()
	return decode[Reply](act(ctx, flight.NewFlightServiceClient(conn), address.String(), string(c), body))
}

func act(ctx context.Context, client flight.FlightServiceClient, node, name string, body []byte) ([]byte, error) {
	call, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := client.DoAction(call, &flight.Action{Type: name, Body: body})
	if err != nil {
		return nil, failure(ctx, node, err)
	}
	result, err := stream.Recv()
	if err != nil {
		return nil, failure(ctx, node, err)
	}
	return result.Body, nil
}

// Handle registers the call's handler, whose context lasts until its rows are closed.
func (f Fetch[Request]) Handle(m *Mesh, handle func(context.Context, Request) (batch.Reader, error)) {
	m.handlers.fetches[string(f)] = func(ctx context.Context, body []byte) (batch.Reader, error) {
		request, err := decode[Request](body, nil)
		if err != nil {
			return nil, err
		}
		return handle(ctx, request)
	}
}

// Open makes the call, and returns once the handler has. The peer runs only a
// little ahead of the reader, and closing the reader cancels the handler's context.
func (f Fetch[Request]) Open(ctx context.Context, m *Mesh, node schema.NodeID, request Request) (batch.Reader, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	call, cancel := context.WithCancel(ctx)
	rows, err := f.open(call, m, node, body)
	if err != nil {
		cancel()
		return nil, err
	}
	return &cancelling{rows, cancel}, nil
}

func (f Fetch[Request]) open(ctx context.Context, m *Mesh, node schema.NodeID, body []byte) (batch.Reader, error) {
	if node == m.cfg.Self {
		return m.handlers.fetches[string(f)](ctx, body)
	}
	l, ctx, err := m.link(ctx, node)
	if err != nil {
		return nil, err
	}
	explain := func(err error) error { return failure(ctx, l.node.Name, err) }
	stream, err := l.client.DoGet(ctx, &flight.Ticket{Ticket: joinCommand(string(f), body)})
	if err != nil {
		return nil, explain(err)
	}
	return readRows(stream, explain)
}

// cancelling cancels before it closes, in case closing waits for the handler's work.
type cancelling struct {
	batch.Reader
	cancel context.CancelFunc
}

func (r *cancelling) Close() {
	r.cancel()
	r.Reader.Close()
}

// Handle registers the call's handler. Its rows end in an error unless the sender sent them all.
func (s Send[Request, Reply]) Handle(m *Mesh, handle func(context.Context, Request, batch.Reader) (Reply, error)) {
	m.handlers.sends[string(s)] = func(ctx context.Context, body []byte, rows batch.Reader) ([]byte, error) {
		request, err := decode[Request](body, nil)
		if err != nil {
			return nil, err
		}
		return encode(handle(ctx, request, rows))
	}
}

// Do makes the call, and closes rows.
func (s Send[Request, Reply]) Do(ctx context.Context, m *Mesh, node schema.NodeID, request Request, rows batch.Reader) (Reply, error) {
	defer rows.Close()
	body, err := json.Marshal(request)
	if err != nil {
		return decode[Reply](nil, err)
	}
	if node == m.cfg.Self {
		return decode[Reply](m.handlers.sends[string(s)](ctx, body, rows))
	}
	l, ctx, err := m.link(ctx, node)
	if err != nil {
		return decode[Reply](nil, err)
	}
	return decode[Reply](put(ctx, l, joinCommand(string(s), body), rows))
}

func put(ctx context.Context, l *link, command []byte, rows batch.Reader) ([]byte, error) {
	call, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := l.client.DoPut(call)
	if err != nil {
		return nil, failure(ctx, l.node.Name, err)
	}
	source := &watched{Reader: rows}
	if err = stream.Send(&flight.FlightData{FlightDescriptor: &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: command}}); err == nil {
		err = writeRows(stream, source)
	}
	switch {
	case source.err != nil:
		return nil, source.err
	case err == nil:
		_ = stream.CloseSend() // never fails
	case !errors.Is(err, io.EOF): // EOF means that the peer has ended the call, and Recv says why
		return nil, failure(ctx, l.node.Name, err)
	}
	result, err := stream.Recv()
	if err != nil {
		return nil, failure(ctx, l.node.Name, err)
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
