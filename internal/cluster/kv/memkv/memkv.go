// Package memkv is kv.Store in memory, for tests. It has etcd's semantics and none of its
// failures: a test that wants those wraps a Client. Leases expire by the time package's
// clock, so they follow a synctest bubble's.
package memkv

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/kv"
)

var errNoLease = errors.New("the lease was not found")

// Cluster is the state that all clients share.
type Cluster struct {
	mu       sync.Mutex
	revision schema.Revision
	keys     map[string]entry
	// history has every change from revision compacted on, in order.
	history   []kv.KV
	compacted schema.Revision
	changed   chan struct{} // closed and replaced at each revision

	leases    map[kv.Lease]*lease
	lastLease kv.Lease

	members    []kv.Member
	lastMember uint64
	leader     string
}

type entry struct {
	kv.KV
	lease kv.Lease
}

type lease struct {
	ttl    time.Duration
	expiry *time.Timer
}

// New returns a cluster with no keys and no members.
func New() *Cluster {
	return &Cluster{revision: 1, keys: map[string]entry{}, changed: make(chan struct{}), leases: map[kv.Lease]*lease{}}
}

// Connect returns a connection for the named node, which need not be a member.
func (c *Cluster) Connect(name string) *Client { return &Client{c, name} }

// AddVoter makes the named node a member, and the leader if there is none.
func (c *Cluster) AddVoter(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastMember++
	c.members = append(c.members, kv.Member{ID: c.lastMember, Name: name})
	if c.leader == "" {
		c.leader = name
	}
}

// SetLeader makes the named node the leader.
func (c *Cluster) SetLeader(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leader = name
}

// commit runs a transaction. The caller holds mu.
func (c *Cluster) commit(t *kv.Txn) (bool, error) {
	if err := checkDuplicates(t.Ops()); err != nil {
		return false, err
	}
	for _, condition := range t.Conditions() {
		if !c.holds(condition) {
			return false, nil
		}
	}
	for _, op := range t.Ops() {
		if op.Lease != 0 && c.leases[op.Lease] == nil {
			return false, errNoLease
		}
	}
	for _, op := range t.Ops() {
		switch op.Kind {
		case kv.Put:
			c.put(op)
		case kv.Delete:
			c.remove(op.Key)
		case kv.DeleteRange:
			c.removeAll(func(e entry) bool { return deletes(op, e.Key) })
		}
	}
	c.publish()
	return true, nil
}

// checkDuplicates refuses, as etcd does, a key that is put twice, or both put and deleted.
func checkDuplicates(ops []kv.Op) error {
	puts := map[string]bool{}
	for _, op := range ops {
		if op.Kind != kv.Put {
			continue
		}
		if puts[op.Key] || slices.ContainsFunc(ops, func(other kv.Op) bool { return deletes(other, op.Key) }) {
			return fmt.Errorf("the transaction writes key %s twice", op.Key)
		}
		puts[op.Key] = true
	}
	return nil
}

func deletes(op kv.Op, key string) bool {
	return op.Kind == kv.Delete && op.Key == key || op.Kind == kv.DeleteRange && op.Key <= key && key < op.Limit
}

func (c *Cluster) holds(condition kv.Condition) bool {
	e, exists := c.keys[condition.Key]
	switch condition.Kind {
	case kv.Exists:
		return exists
	case kv.Below:
		return exists && string(e.Value) < condition.Limit
	default:
		return e.Modified == condition.Revision
	}
}

// put, remove and removeAll write at the next revision, which publish then makes.
func (c *Cluster) put(op kv.Op) {
	e := entry{kv.KV{Key: op.Key, Value: slices.Clone(op.Value), Created: c.revision + 1, Modified: c.revision + 1}, op.Lease}
	if old, exists := c.keys[op.Key]; exists {
		e.Created = old.Created
	}
	c.keys[op.Key] = e
	c.history = append(c.history, e.KV)
}

func (c *Cluster) remove(key string) {
	if _, exists := c.keys[key]; exists {
		delete(c.keys, key)
		c.history = append(c.history, kv.KV{Key: key, Modified: c.revision + 1, Deleted: true})
	}
}

func (c *Cluster) removeAll(which func(entry) bool) {
	for _, key := range slices.Sorted(maps.Keys(c.keys)) {
		if which(c.keys[key]) {
			c.remove(key)
		}
	}
}

// publish makes the next revision, if anything has been written at it.
func (c *Cluster) publish() {
	if len(c.since(c.revision)) == 0 {
		return
	}
	c.revision++
	close(c.changed)
	c.changed = make(chan struct{})
}

// since returns the history after a revision.
func (c *Cluster) since(after schema.Revision) []kv.KV {
	i, _ := slices.BinarySearchFunc(c.history, after+1, func(change kv.KV, at schema.Revision) int { return int(change.Modified - at) })
	return c.history[i:]
}

// revoke ends a lease and deletes its keys, in one revision.
func (c *Cluster) revoke(id kv.Lease) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.leases[id]
	if l == nil {
		return errNoLease
	}
	l.expiry.Stop()
	delete(c.leases, id)
	c.removeAll(func(e entry) bool { return e.lease == id })
	c.publish()
	return nil
}
