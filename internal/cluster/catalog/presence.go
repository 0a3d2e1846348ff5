package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"hyades/internal/base/retry"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/kv"
	"hyades/internal/cluster/placement"
)

const (
	// leaseTime is how long a silent node counts as alive.
	leaseTime = 4 * time.Second
	heartbeat = 500 * time.Millisecond
	// counterBits of an id count within one epoch.
	counterBits = 40
)

// presence is this process's membership: its ids and its lease.
//
// Each start of a node takes the next value of the key "epoch", and makes its ids by counting from
// epoch << counterBits. So ids are unique without further calls, and show which process made them.
type presence struct {
	lastID  atomic.Int64 // 0 until Register has taken an epoch
	lease   atomic.Int64
	arrived chan struct{} // closed when the first lease is held
}

// NewID returns a number that no node has returned or will return. It needs Register.
func (p *presence) NewID() int64 { return p.lastID.Add(1) }

// NewIDs is NewID for n numbers in a row, and returns the first.
func (p *presence) NewIDs(n int) int64 { return p.lastID.Add(int64(n)) - int64(n) + 1 }

// Ours reports whether this process made an id.
func (p *presence) Ours(id int64) bool { return id>>counterBits == p.lastID.Load()>>counterBits }

// Epoch returns the epoch of the process that made an id.
func Epoch(id schema.CommitID) int64 { return int64(id) >> counterBits }

// Bootstrap writes a new cluster's first state, unless that has been done.
func (c *Catalog) Bootstrap(ctx context.Context, cluster string, admin schema.Role) error {
	var txn kv.Txn
	txn.IfModifiedAt(clusterKey, 0)
	txn.Put(clusterKey, encode(clusterInfo{Format, cluster}))
	txn.Put(versionKey, nil)
	txn.Put(sweptKey, []byte(sortable(0)))
	txn.Put(nameKey(schemaKind, schema.PublicSchema), encode(true))
	txn.Put(nameKey(userKind, admin.Name), encode(admin))
	return c.retryRequest(ctx, func(ctx context.Context) error {
		_, _, err := c.store.Commit(ctx, &txn)
		return err
	})
}

// ErrNameTaken is returned by Register when another member has the node's name.
var ErrNameTaken = errors.New("another node of the cluster has this name")

// ErrLastSync is returned by Register when the only sync node asks to be async.
var ErrLastSync = errors.New("the last sync node cannot become async")

var errRaced = errors.New("another node registered at the same moment")

// ErrNotMember is returned by Register for a node that was a member, and has been removed.
var ErrNotMember = errors.New("this node is not a member")

// Register records this node as a member, under a new epoch. A sync node that
// asks to be async stays sync until it has drained, if there is another to drain to.
func (c *Catalog) Register(ctx context.Context, self Node, returning bool) error {
	return retry.Policy{}.Do(ctx, func() error { return c.tryRegister(ctx, self, returning) })
}

func (c *Catalog) tryRegister(ctx context.Context, self Node, returning bool) error {
	epoch, revision, err := c.store.Get(ctx, epochKey)
	if err != nil {
		return err
	}
	c.noteAnswer()
	s, err := c.Reach(ctx, revision)
	if err != nil {
		return err
	}
	was, member := s.Node(self.ID)
	if returning && !member {
		return ErrNotMember
	}
	if other, taken := s.NodeNamed(self.Name); taken && other.ID != self.ID {
		return fmt.Errorf("%w: %s", ErrNameTaken, self.Name)
	}
	if was.Role == Sync && self.Role == Async {
		if !slices.ContainsFunc(s.Members(), func(m placement.Member) bool { return m.ID != self.ID && !m.Draining }) {
			return ErrLastSync
		}
		self.Role, self.Draining = Sync, ToAsync
	}
	if was.Draining == ToRemove {
		self.Draining = ToRemove
	}
	last, _ := strconv.ParseInt(string(epoch.Value), 10, 64) // absent at first
	self.Epoch = last + 1
	var txn kv.Txn
	txn.IfModifiedAt(epochKey, epoch.Modified)
	txn.IfModifiedAt(nameKey(nodeKind, self.ID), was.modified)
	txn.Put(epochKey, encode(self.Epoch))
	txn.Put(nameKey(nodeKind, self.ID), encode(self))
	revision, ok, err := c.store.Commit(ctx, &txn)
	if err != nil {
		return err
	}
	if !ok {
		return retry.Again(errRaced)
	}
	if _, err := c.Reach(ctx, revision); err != nil {
		return err
	}
	c.lastID.Store(self.Epoch << counterBits)
	return nil
}

// KeepAlive holds this node's lease and its key "alive" until ctx ends, and then revokes
// the lease so that the others need not wait for it to expire.
func (c *Catalog) KeepAlive(ctx context.Context, self schema.NodeID) {
	for {
		err := kv.ErrExpired
		if lease := kv.Lease(c.lease.Load()); lease != 0 {
			err = c.store.Renew(ctx, lease)
		}
		if errors.Is(err, kv.ErrExpired) {
			err = c.arrive(ctx, self)
		}
		if err == nil && c.renewalHadQuorum(ctx) {
			c.noteAnswer()
		}
		if Sleep(ctx, heartbeat) != nil {
			break
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), heartbeat)
	defer cancel()
	_ = c.store.Revoke(ctx, kv.Lease(c.lease.Load())) // or else it expires
}

// renewalHadQuorum checks what a renewal does not show on the leader, which
// renews leases by itself for up to two seconds after it has lost the others.
func (c *Catalog) renewalHadQuorum(ctx context.Context) bool {
	if !c.store.Leading() {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, heartbeat)
	defer cancel()
	_, _, err := c.store.Get(ctx, sweptKey)
	return err == nil
}

func (c *Catalog) arrive(ctx context.Context, self schema.NodeID) error {
	lease, err := c.store.Grant(ctx, leaseTime)
	if err != nil {
		return err
	}
	var txn kv.Txn
	txn.PutLeased(nameKey(aliveKind, self), nil, lease)
	_, _, err = c.store.Commit(ctx, &txn)
	if err == nil && c.lease.Swap(int64(lease)) == 0 {
		close(c.arrived)
	}
	return err
}
