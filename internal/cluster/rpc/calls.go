package rpc

import (
	"context"
	"encoding/json"
	"sync"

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
	m.calls[string(c)] = func(ctx context.Context, body []byte) ([]byte, error) {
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
		return decode[Reply](m.calls[string(c)](ctx, body))
	}
	conn, err := m.connect(node)
	if err != nil {
		return decode[Reply](nil, err)
	}
	return decode[Reply](conn.Call(ctx, string(c), body))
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

// DoRegardless is Do, and also tries a node that this one takes to be down, or whose record is not in its mirror.
func (c Call[Request, Reply]) DoRegardless(ctx context.Context, m *Mesh, node catalog.Node, request Request) (Reply, error) {
	if node.ID == m.cfg.Self || m.cfg.Catalog.Latest().Alive(node.ID) {
		return c.Do(ctx, m, node.ID, request)
	}
	return c.DoOnce(ctx, m.cfg.Transport, node, request)
}

// DoOnce makes the call on a connection of its own, and needs no mesh.
func (c Call[Request, Reply]) DoOnce(ctx context.Context, transport Transport, node catalog.Node, request Request) (Reply, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return decode[Reply](nil, err)
	}
	conn, err := transport.Dial(node)
	if err != nil {
		return decode[Reply](nil, err)
	}
	defer conn.Close()
	return decode[Reply](conn.Call(ctx, string(c), body))
}

// Handle registers the call's handler, whose context lasts until its rows are closed.
func (f Fetch[Request]) Handle(m *Mesh, handle func(context.Context, Request) (batch.Reader, error)) {
	m.fetches[string(f)] = func(ctx context.Context, body []byte) (batch.Reader, error) {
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
		return m.fetches[string(f)](ctx, body)
	}
	conn, err := m.connect(node)
	if err != nil {
		return nil, err
	}
	return conn.Fetch(ctx, string(f), body)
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
	m.sends[string(s)] = func(ctx context.Context, body []byte, rows batch.Reader) ([]byte, error) {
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
		return decode[Reply](m.sends[string(s)](ctx, body, rows))
	}
	conn, err := m.connect(node)
	if err != nil {
		return decode[Reply](nil, err)
	}
	return decode[Reply](conn.Send(ctx, string(s), body, rows))
}
