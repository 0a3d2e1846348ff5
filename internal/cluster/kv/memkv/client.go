package memkv

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/kv"
)

// Client is one node's connection to a Cluster. It implements kv.Store and kv.Membership.
type Client struct {
	cluster *Cluster
	name    string
}

// lock returns the cluster, which the caller must unlock.
func (c *Client) lock() *Cluster {
	c.cluster.mu.Lock()
	return c.cluster
}

// Get implements kv.Store.
func (c *Client) Get(ctx context.Context, key string) (kv.KV, schema.Revision, error) {
	cluster := c.lock()
	defer cluster.mu.Unlock()
	found := cluster.keys[key].KV
	found.Key = key
	return found, cluster.revision, ctx.Err()
}

// Load implements kv.Store.
func (c *Client) Load(ctx context.Context, except string) ([]kv.KV, schema.Revision, error) {
	cluster := c.lock()
	defer cluster.mu.Unlock()
	var kvs []kv.KV
	for _, key := range slices.Sorted(maps.Keys(cluster.keys)) {
		if !strings.HasPrefix(key, except) {
			kvs = append(kvs, cluster.keys[key].KV)
		}
	}
	return kvs, cluster.revision, ctx.Err()
}

// Commit implements kv.Store.
func (c *Client) Commit(ctx context.Context, t *kv.Txn) (schema.Revision, bool, error) {
	if err := ctx.Err(); err != nil {
		return 0, false, err
	}
	cluster := c.lock()
	defer cluster.mu.Unlock()
	ok, err := cluster.commit(t)
	if err != nil {
		return 0, false, err
	}
	return cluster.revision, ok, nil
}

// Watch implements kv.Store.
func (c *Client) Watch(ctx context.Context, after schema.Revision) (kv.Watch, error) {
	return &watch{ctx, c.cluster, after}, ctx.Err()
}

type watch struct {
	ctx     context.Context
	cluster *Cluster
	after   schema.Revision
}

func (w *watch) Next() ([]kv.KV, error) {
	for w.ctx.Err() == nil {
		w.cluster.mu.Lock()
		changes, compacted, changed := slices.Clone(w.cluster.since(w.after)), w.cluster.compacted, w.cluster.changed
		w.cluster.mu.Unlock()
		if w.after+1 < compacted {
			return nil, kv.ErrCompacted
		}
		if len(changes) > 0 {
			w.after = changes[len(changes)-1].Modified
			return changes, nil
		}
		select {
		case <-changed:
		case <-w.ctx.Done():
		}
	}
	return nil, w.ctx.Err()
}

// Compact implements kv.Store.
func (c *Client) Compact(_ context.Context, before schema.Revision) error {
	cluster := c.lock()
	defer cluster.mu.Unlock()
	if before > cluster.revision {
		return fmt.Errorf("compact before revision %d: the cluster is at %d", before, cluster.revision)
	}
	cluster.compacted = max(cluster.compacted, before)
	cluster.history = slices.Clone(cluster.since(cluster.compacted - 1))
	return nil
}

// Grant implements kv.Store.
func (c *Client) Grant(_ context.Context, ttl time.Duration) (kv.Lease, error) {
	cluster := c.lock()
	defer cluster.mu.Unlock()
	cluster.lastLease++
	id := cluster.lastLease
	cluster.leases[id] = &lease{ttl, time.AfterFunc(ttl, func() { _ = cluster.revoke(id) })} // fails only if it was revoked first
	return id, nil
}

// Renew implements kv.Store.
func (c *Client) Renew(_ context.Context, id kv.Lease) error {
	cluster := c.lock()
	defer cluster.mu.Unlock()
	l := cluster.leases[id]
	if l == nil || !l.expiry.Stop() {
		return kv.ErrExpired
	}
	l.expiry.Reset(l.ttl)
	return nil
}

// Revoke implements kv.Store.
func (c *Client) Revoke(_ context.Context, id kv.Lease) error { return c.cluster.revoke(id) }

// Remote implements kv.Store.
func (c *Client) Remote() bool {
	return !slices.ContainsFunc(c.Members(), func(m kv.Member) bool { return m.Name == c.name })
}

// Leading implements kv.Store and kv.Membership.
func (c *Client) Leading() bool { return c.Leader() == c.name }

// Leader implements kv.Membership.
func (c *Client) Leader() string {
	cluster := c.lock()
	defer cluster.mu.Unlock()
	return cluster.leader
}

// Members implements kv.Membership.
func (c *Client) Members() []kv.Member {
	cluster := c.lock()
	defer cluster.mu.Unlock()
	return slices.Clone(cluster.members)
}

// HandOver implements kv.Membership.
func (c *Client) HandOver(_ context.Context, to uint64) error {
	cluster := c.lock()
	defer cluster.mu.Unlock()
	i, err := cluster.findMember(to)
	if err != nil {
		return err
	}
	cluster.leader = cluster.members[i].Name
	return nil
}

// RemoveMember implements kv.Membership.
func (c *Client) RemoveMember(_ context.Context, id uint64) error {
	cluster := c.lock()
	defer cluster.mu.Unlock()
	i, err := cluster.findMember(id)
	if err != nil {
		return err
	}
	cluster.members = slices.Delete(cluster.members, i, i+1)
	return nil
}

func (c *Cluster) findMember(id uint64) (int, error) {
	i := slices.IndexFunc(c.members, func(m kv.Member) bool { return m.ID == id })
	if i < 0 {
		return 0, fmt.Errorf("member %d was not found", id)
	}
	return i, nil
}
