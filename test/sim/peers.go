package sim

import (
	"context"
	"fmt"
	"hash/crc32"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
)

// Dial implements rpc.Transport.
func (p *process) Dial(peer catalog.Node) (rpc.Conn, error) {
	c := &peerConn{process: p, peer: peer, broken: rpc.Unreachable(peer.Name, "the connection broke")}
	c.open, c.close = context.WithCancel(context.Background())
	if wrap := p.world.cfg.WrapConn; wrap != nil {
		return wrap(c), nil
	}
	return c, nil
}

// peerConn is an rpc.Conn across the simulated network.
type peerConn struct {
	process *process
	peer    catalog.Node
	broken  error
	open    context.Context
	close   context.CancelFunc
}

func (c *peerConn) Close() { c.close() }

// call is exchange with a peer. That the caller has given up is a message of its own, so the handler runs on for a while.
func call[T any](ctx context.Context, c *peerConn, name string, body []byte, serve func(context.Context, rpc.Conn, *process) (T, error)) (T, error) {
	var none T
	if c.open.Err() != nil {
		return none, c.broken
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.open, func() { cancel(c.broken) })()
	w := c.process.world
	m := message{link: link{c.process.id, c.peer.ID}, label: fmt.Sprintf("%s %08x", name, crc32.ChecksumIEEE(body))}
	server := w.node(c.peer.ID).process // a request is on a connection, so no later process gets it
	return exchange(ctx, c.process, m, c.broken, func() (T, error) {
		conn, err := w.peers.Dial(c.peer)
		if server == nil || server.crashed() || err != nil {
			return none, c.broken
		}
		defer conn.Close()
		handling, stop := context.WithCancel(w.ctx)
		defer stop()
		cancellation := fmt.Sprint("cancel #", w.stepNumber())
		passOn := func() {
			w.park(nil, cancellation, 10*latency)
			stop()
		}
		// The caller's context always ends, at the latest when it has its reply.
		context.AfterFunc(ctx, passOn)
		value, err := serve(handling, conn, server)
		if server.crashed() || handling.Err() != nil {
			return none, c.broken
		}
		return value, err
	})
}

func (c *peerConn) Call(ctx context.Context, name string, body []byte) ([]byte, error) {
	return call(ctx, c, name, body, func(ctx context.Context, conn rpc.Conn, _ *process) ([]byte, error) {
		return conn.Call(ctx, name, body)
	})
}

func (c *peerConn) Fetch(ctx context.Context, name string, body []byte) (batch.Reader, error) {
	rows, err := call(ctx, c, name, body, func(ctx context.Context, conn rpc.Conn, _ *process) (batch.Reader, error) {
		rows, err := conn.Fetch(ctx, name, body)
		if err != nil {
			return nil, err
		}
		return buffer(rows)
	})
	if err != nil {
		return nil, err
	}
	return c.stream(rows, link{c.peer.ID, c.process.id}, c.process), nil
}

func (c *peerConn) Send(ctx context.Context, name string, body []byte, rows batch.Reader) ([]byte, error) {
	rows, err := buffer(rows)
	if err != nil {
		return nil, err
	}
	return call(ctx, c, name, body, func(ctx context.Context, conn rpc.Conn, server *process) ([]byte, error) {
		return conn.Send(ctx, name, body, c.stream(rows, link{c.process.id, c.peer.ID}, server))
	})
}

// buffer copies rows, so that they can stay in the network after their sender has gone.
func buffer(rows batch.Reader) (batch.Reader, error) {
	schema := rows.Schema()
	var recs []arrow.RecordBatch
	err := batch.Each(rows, func(rec arrow.RecordBatch) error {
		recs = append(recs, batch.Copy(rec))
		return nil
	})
	return batch.Of(schema, recs...), err
}

func (c *peerConn) stream(rows batch.Reader, over link, reader *process) batch.Reader {
	return &stream{rows, message{link: over, label: fmt.Sprint("rows of #", reader.world.stepNumber()), reader: reader}, c.broken}
}

// stream carries each batch, and then the end of the rows, as a message.
type stream struct {
	batch.Reader
	message message
	broken  error
}

func (s *stream) Next() (arrow.RecordBatch, error) {
	if _, arrived := s.message.reader.world.carry(s.message); !arrived {
		return nil, s.broken
	}
	return s.Reader.Next()
}
