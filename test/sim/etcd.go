package sim

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/kv"
	"hyades/internal/cluster/kv/memkv"
)

var errEtcdUnreachable = errors.New("the connection to etcd broke")

// etcdClient is a process's kv.Store and kv.Membership, across the simulated network.
type etcdClient struct {
	*memkv.Client
	process *process
	lease   kv.Lease // the last one granted
	// leadsUntil is how long the process goes on believing that it leads, after another has taken over.
	leadsUntil time.Time
}

func (c *etcdClient) message(format string, args ...any) message {
	return message{link: link{c.process.id, etcdID}, label: fmt.Sprintf(format, args...)}
}

// request is exchange with etcd's timeout. serve runs with the world's context, since etcd outlives the caller.
func request[T any](ctx context.Context, c *etcdClient, m message, serve func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, kv.RequestTimeout)
	defer cancel()
	return exchange(ctx, c.process, m, errEtcdUnreachable, func() (T, error) { return serve(c.process.world.ctx) })
}

// revised is an answer with the revision at which it was given.
type revised[T any] struct {
	value    T
	revision schema.Revision
}

func withRevision[T any](value T, revision schema.Revision, err error) (revised[T], error) {
	return revised[T]{value, revision}, err
}

func (c *etcdClient) Get(ctx context.Context, key string) (kv.KV, schema.Revision, error) {
	got, err := request(ctx, c, c.message("get %s", key), func(ctx context.Context) (revised[kv.KV], error) {
		return withRevision(c.Client.Get(ctx, key))
	})
	return got.value, got.revision, err
}

func (c *etcdClient) Load(ctx context.Context, except string) ([]kv.KV, schema.Revision, error) {
	got, err := request(ctx, c, c.message("load"), func(ctx context.Context) (revised[[]kv.KV], error) {
		return withRevision(c.Client.Load(ctx, except))
	})
	return got.value, got.revision, err
}

func (c *etcdClient) Commit(ctx context.Context, t *kv.Txn) (schema.Revision, bool, error) {
	model := c.process.world.model
	carried := model.tagged(t)
	m := c.message("txn %08x %v", digest(t), carried)
	m.commit = len(carried) > 0
	got, err := request(ctx, c, m, func(ctx context.Context) (revised[bool], error) {
		revision, ok, err := c.Client.Commit(ctx, t)
		if ok {
			model.commit(carried, revision)
		}
		return withRevision(ok, revision, err)
	})
	return got.revision, got.value, err
}

// digest sums up the keys that a transaction writes, in whatever order.
func digest(t *kv.Txn) (sum uint32) {
	for _, op := range t.Ops() {
		sum += crc32.ChecksumIEEE([]byte(op.Key))
	}
	return sum
}

func (c *etcdClient) Grant(ctx context.Context, ttl time.Duration) (kv.Lease, error) {
	return request(ctx, c, c.message("grant"), func(ctx context.Context) (_ kv.Lease, err error) {
		c.lease, err = c.Client.Grant(ctx, ttl)
		return c.lease, err
	})
}

func (c *etcdClient) Renew(ctx context.Context, lease kv.Lease) error {
	_, err := request(ctx, c, c.message("renew"), func(ctx context.Context) (struct{}, error) { return struct{}{}, c.Client.Renew(ctx, lease) })
	return err
}

func (c *etcdClient) Revoke(ctx context.Context, lease kv.Lease) error {
	_, err := request(ctx, c, c.message("revoke"), func(ctx context.Context) (struct{}, error) { return struct{}{}, c.Client.Revoke(ctx, lease) })
	return err
}

func (c *etcdClient) Leading() bool { return c.Client.Leading() || time.Now().Before(c.leadsUntil) }

func (c *etcdClient) Watch(ctx context.Context, after schema.Revision) (kv.Watch, error) {
	inner, err := c.Client.Watch(ctx, after)
	return &watch{inner, c.process}, err
}

// watch carries each batch of changes as a message.
type watch struct {
	kv.Watch
	process *process
}

func (w *watch) Next() ([]kv.KV, error) {
	changes, err := w.Watch.Next()
	if err != nil {
		return nil, err
	}
	p := w.process
	m := message{link: link{etcdID, p.id}, label: fmt.Sprint("changes through ", changes[len(changes)-1].Modified), reader: p}
	if _, arrived := p.world.carry(m); !arrived {
		return nil, errEtcdUnreachable
	}
	return changes, nil
}
