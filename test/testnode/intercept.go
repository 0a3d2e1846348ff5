package testnode

import (
	"context"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv"
	"hyades/internal/cluster/rpc"
)

type interceptedStore struct {
	kv.Store
	member *Member
}

func (s interceptedStore) Commit(ctx context.Context, txn *kv.Txn) (revision schema.Revision, held bool, _ error) {
	err := s.member.send(Commit, "", func() (err error) {
		// A request that is on its way outlives its sender's wait.
		revision, held, err = s.Store.Commit(context.WithoutCancel(ctx), txn)
		return err
	})
	if err != nil {
		return 0, false, err
	}
	return revision, held, nil
}

type interceptedTransport struct{ member *Member }

func (t interceptedTransport) Dial(node catalog.Node) (rpc.Conn, error) {
	conn, err := t.member.cluster.network.Dial(node)
	return interceptedConn{conn, t.member, node.ID}, err
}

type interceptedConn struct {
	rpc.Conn
	from *Member
	to   schema.NodeID
}

func (c interceptedConn) Call(ctx context.Context, name string, request []byte) (reply []byte, err error) {
	err = c.from.send(name, c.to, func() (err error) {
		reply, err = c.Conn.Call(ctx, name, request)
		return err
	})
	return reply, err
}

func (c interceptedConn) Fetch(ctx context.Context, name string, request []byte) (rows batch.Reader, err error) {
	err = c.from.send(name, c.to, func() (err error) {
		rows, err = c.Conn.Fetch(ctx, name, request)
		return err
	})
	return rows, err
}

func (c interceptedConn) Send(ctx context.Context, name string, request []byte, rows batch.Reader) (reply []byte, err error) {
	err = c.from.send(name, c.to, func() (err error) {
		reply, err = c.Conn.Send(ctx, name, request, rows)
		return err
	})
	return reply, err
}
