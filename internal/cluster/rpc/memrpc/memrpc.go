// Package memrpc is rpc.Transport within one process, for tests. It loses nothing and
// delays nothing: a test that wants that wraps a Network's connections.
package memrpc

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
)

// Network is the transport of every node on it. The zero value has no nodes.
type Network struct {
	mu      sync.Mutex
	servers map[schema.NodeID]*server
}

// server is one process of a node.
type server struct {
	mesh     *rpc.Mesh
	ctx      context.Context // ends when it stops
	handlers sync.WaitGroup
}

// Serve has a mesh answer its peers' calls. stop ends those in progress, and waits for their handlers.
func (n *Network) Serve(mesh *rpc.Mesh) (stop func()) {
	return n.ServeWithin(context.Background(), mesh)
}

// ServeWithin is Serve for handlers whose contexts derive from ctx.
func (n *Network) ServeWithin(ctx context.Context, mesh *rpc.Mesh) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	s := &server{mesh: mesh, ctx: ctx}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.servers == nil {
		n.servers = map[schema.NodeID]*server{}
	}
	n.servers[mesh.Self()] = s
	return func() {
		n.mu.Lock()
		cancel()
		n.mu.Unlock()
		s.handlers.Wait()
	}
}

// Dial implements rpc.Transport.
func (n *Network) Dial(node catalog.Node) (rpc.Conn, error) {
	ctx, cancel := context.WithCancel(context.Background())
	return &conn{n, node, ctx, cancel}, nil
}

type conn struct {
	network *Network
	node    catalog.Node
	ctx     context.Context // ends when it is closed
	cancel  context.CancelFunc
}

func (c *conn) Close() { c.cancel() }

// call is a call whose handler runs in a goroutine of its own.
type call struct {
	node   string
	caller context.Context
	// ctx is the handler's. It has none of the caller's values, and ends when either side or the connection does.
	ctx  context.Context
	done chan struct{} // closed when the handler has returned err
	err  error
}

func (c *conn) start(caller context.Context, handle func(context.Context, *rpc.Mesh) error) (*call, error) {
	if caller.Err() != nil {
		return nil, context.Cause(caller)
	}
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	s := c.network.servers[c.node.ID]
	if s == nil || s.ctx.Err() != nil || c.ctx.Err() != nil {
		return nil, rpc.Unreachable(c.node.Name, "the connection is closed")
	}
	ctx, cancel := context.WithCancel(s.ctx)
	unwatchCaller, unwatchConn := context.AfterFunc(caller, cancel), context.AfterFunc(c.ctx, cancel)
	call := &call{node: c.node.Name, caller: caller, ctx: ctx, done: make(chan struct{})}
	s.handlers.Go(func() {
		defer cancel()
		call.err = handle(ctx, s.mesh)
		unwatchCaller()
		unwatchConn()
		close(call.done)
	})
	return call, nil
}

// wait returns the caller's view of how a call ended. It does not wait for a handler whose context has ended.
func (c *call) wait() error {
	<-c.ctx.Done()
	err := rpc.ErrStopping
	select {
	case <-c.done:
		err = c.err
	default:
	}
	switch {
	case err == nil:
		return nil
	case c.caller.Err() != nil:
		return context.Cause(c.caller)
	case errors.Is(err, rpc.ErrUnknownCall):
		return rpc.Refused(c.node, err.Error())
	case errors.Is(err, rpc.ErrStopping):
		return rpc.Unreachable(c.node, err.Error())
	}
	return rpc.DecodeError(rpc.EncodeError(sqlerr.From(err)))
}

// exchange makes a call with one reply.
func (c *conn) exchange(ctx context.Context, handle func(context.Context, *rpc.Mesh) ([]byte, error)) ([]byte, error) {
	var reply []byte
	call, err := c.start(ctx, func(ctx context.Context, mesh *rpc.Mesh) (err error) {
		reply, err = handle(ctx, mesh)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := call.wait(); err != nil {
		return nil, err
	}
	return reply, nil
}

func (c *conn) Call(ctx context.Context, name string, request []byte) ([]byte, error) {
	return c.exchange(ctx, func(ctx context.Context, mesh *rpc.Mesh) ([]byte, error) { return mesh.ServeCall(ctx, name, request) })
}

func (c *conn) Fetch(ctx context.Context, name string, request []byte) (batch.Reader, error) {
	opened, recs := make(chan *arrow.Schema), make(chan arrow.RecordBatch)
	call, err := c.start(ctx, func(ctx context.Context, mesh *rpc.Mesh) error {
		return mesh.ServeFetch(ctx, name, request, func(rows batch.Reader) error {
			defer rows.Close()
			if err := put(ctx, opened, rows.Schema()); err != nil {
				return err
			}
			return eachCopy(rows, func(rec arrow.RecordBatch) error { return put(ctx, recs, rec) })
		})
	})
	if err != nil {
		return nil, err
	}
	select {
	case s := <-opened:
		return &stream{s, recs, call.ctx.Done(), call.wait}, nil
	case <-call.ctx.Done():
		return nil, call.wait()
	}
}

func (c *conn) Send(ctx context.Context, name string, request []byte, rows batch.Reader) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	s, recs, sent := rows.Schema(), make(chan arrow.RecordBatch), make(chan struct{})
	var sender sync.WaitGroup
	defer sender.Wait()
	defer cancel(nil)
	sender.Go(func() {
		if err := eachCopy(rows, func(rec arrow.RecordBatch) error { return put(ctx, recs, rec) }); err != nil {
			cancel(err)
			return
		}
		close(sent)
	})
	return c.exchange(ctx, func(ctx context.Context, mesh *rpc.Mesh) ([]byte, error) {
		end, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		go func() { // stop ends it
			select {
			case <-sent:
				stop(io.EOF)
			case <-end.Done():
			}
		}()
		in := &stream{s, recs, end.Done(), func() error {
			if errors.Is(context.Cause(end), io.EOF) {
				return nil
			}
			return rpc.SenderStopped(end.Err().Error())
		}}
		return mesh.ServeSend(ctx, name, request, func() (batch.Reader, error) { return in, nil })
	})
}

func put[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// eachCopy visits a copy of each batch that has rows, so that the two ends share no memory.
func eachCopy(rows batch.Reader, visit func(arrow.RecordBatch) error) error {
	return batch.Each(rows, func(rec arrow.RecordBatch) error {
		if rec.NumRows() == 0 {
			return nil
		}
		return visit(batch.Copy(rec))
	})
}

// stream is the receiving end of rows.
type stream struct {
	schema *arrow.Schema
	recs   <-chan arrow.RecordBatch // unbuffered, so it is empty once ended is closed
	ended  <-chan struct{}
	err    func() error // after ended, nil if every row has come
}

func (s *stream) Schema() *arrow.Schema { return s.schema }
func (s *stream) Close()                {}

func (s *stream) Next() (arrow.RecordBatch, error) {
	select {
	case rec := <-s.recs:
		return rec, nil
	case <-s.ended:
	}
	if err := s.err(); err != nil {
		return nil, err
	}
	return nil, io.EOF
}
