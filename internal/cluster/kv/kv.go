// Package kv is the contract of the store that holds the cluster's state: linearizable
// transactions on ordered keys, a watch, and leases. Package etcd implements it for a
// node, and package memkv for tests. It knows nothing of what the keys mean.
package kv

import (
	"context"
	"errors"
	"time"

	"hyades/internal/base/schema"
)

// RequestTimeout bounds one request. A proposal sent to a leader that has just died
// is never answered, so waiting longer only delays the next try.
const RequestTimeout = 2 * time.Second

// MaxVoters is the most nodes that take part in consensus.
const MaxVoters = 5

var (
	// ErrExpired is returned by Renew for a lease that is gone.
	ErrExpired = errors.New("the lease has expired")
	// ErrCompacted ends a watch whose next changes are no longer kept.
	ErrCompacted = errors.New("the changes have been compacted")
)

// Store is one node's connection to the cluster's state. Each transaction that changes
// a key makes the next revision. A request that fails may have taken effect, or may yet.
type Store interface {
	// Get reads a key linearizably, with the cluster's revision. An absent key has Modified 0.
	Get(ctx context.Context, key string) (KV, schema.Revision, error)
	// Load reads, at one revision and in key order, every key that does not have the prefix except.
	Load(ctx context.Context, except string) ([]KV, schema.Revision, error)
	// Commit sends a transaction, and returns the revision after it and whether its conditions held.
	Commit(ctx context.Context, t *Txn) (schema.Revision, bool, error)
	// Watch follows the changes to every key after a revision, until ctx ends.
	Watch(ctx context.Context, after schema.Revision) (Watch, error)
	// Compact forgets the history before a revision. Only a voter may call it.
	Compact(ctx context.Context, before schema.Revision) error

	// Grant makes a lease that lasts for ttl, in whole seconds, after each renewal.
	Grant(ctx context.Context, ttl time.Duration) (Lease, error)
	// Renew restarts a lease's time, or returns ErrExpired.
	Renew(ctx context.Context, lease Lease) error
	// Revoke ends a lease and deletes its keys.
	Revoke(ctx context.Context, lease Lease) error

	// Remote reports whether requests go to other nodes.
	Remote() bool
	// Leading reports whether this node believes that it is the leader. Two may believe so at once.
	Leading() bool
}

// Watch is a stream of changes.
type Watch interface {
	// Next waits for the next changes, which come in order and in whole transactions.
	Next() ([]KV, error)
}

// Membership is a voter's view of the consensus group, and its way to change it.
type Membership interface {
	// Leading reports whether this node believes that it is the leader.
	Leading() bool
	// Leader returns the name of the member that this node follows, or "".
	Leader() string
	// Members lists the members as this node knows them.
	Members() []Member
	// HandOver makes another member the leader.
	HandOver(ctx context.Context, to uint64) error
	// RemoveMember takes a member out of the group.
	RemoveMember(ctx context.Context, id uint64) error
}

// KV is a key with its value. In a watch, Deleted marks its removal at Modified.
type KV struct {
	Key               string
	Value             []byte
	Created, Modified schema.Revision
	Deleted           bool
}

// Lease keeps keys for as long as it is renewed. 0 is no lease.
type Lease int64

// Member is one member of the consensus group.
type Member struct {
	ID uint64 `json:"id"`
	// Name is the id of the member's node. It is empty until the member has started.
	Name    string `json:"name"`
	Address string `json:"address"`
	Learner bool   `json:"learner,omitempty"`
}
