// Package state is the only importer of etcd. It offers ordered transactions on
// keys, a watch and leases, from a member in this process or from others. It
// knows nothing of what the keys mean.
package state

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"hyades/internal/schema"
)

// Limits of one transaction.
const (
	MaxOps   = 16384
	MaxBytes = 8 << 20
)

// tryTimeout bounds one request. A proposal sent to a leader that has just died
// is never answered, so waiting longer only delays the next try.
const tryTimeout = 2 * time.Second

// Store is a connection to the cluster's state.
type Store struct {
	client  *clientv3.Client
	remote  bool                   // client is a connection to other nodes
	member  atomic.Pointer[member] // nil on a node that does not vote
	stopped chan struct{}
}

// Connect reaches the state through other nodes' peer ports. It does not wait for them.
func Connect(endpoints []string, options ...grpc.DialOption) (*Store, error) {
	client, err := clientv3.New(clientv3.Config{
		Endpoints: endpoints, DialOptions: options, Logger: zap.NewNop(), MaxCallSendMsgSize: 2 * MaxBytes,
	})
	if err != nil {
		return nil, fmt.Errorf("connect to the cluster's state: %w", err)
	}
	return &Store{client: client, remote: true, stopped: make(chan struct{})}, nil
}

// SetEndpoints tells a store made by Connect where the voters are now.
func (s *Store) SetEndpoints(endpoints []string) {
	if s.remote {
		s.client.SetEndpoints(endpoints...)
	}
}

// Close ends the connection, and stops this node's member if it has one.
func (s *Store) Close() {
	_ = s.client.Close()
	if m := s.member.Load(); m != nil {
		m.Close()
	}
}

// KV is a key with its value. In a watch, Deleted marks its removal at Modified.
type KV struct {
	Key               string
	Value             []byte
	Created, Modified schema.Revision
	Deleted           bool
}

func fromEtcd(kv *mvccpb.KeyValue) KV {
	return KV{Key: string(kv.Key), Value: kv.Value, Created: schema.Revision(kv.CreateRevision), Modified: schema.Revision(kv.ModRevision)}
}

// Get reads a key linearizably, with the cluster's revision. An absent key has Modified 0.
func (s *Store) Get(ctx context.Context, key string) (KV, schema.Revision, error) {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	resp, err := s.client.Get(ctx, key)
	if err != nil {
		return KV{}, 0, err
	}
	kv := KV{Key: key}
	if len(resp.Kvs) > 0 {
		kv = fromEtcd(resp.Kvs[0])
	}
	return kv, schema.Revision(resp.Header.Revision), nil
}

// Load reads every key at one current revision, in key order.
func (s *Store) Load(ctx context.Context) ([]KV, schema.Revision, error) {
	const page = 256
	from := "\x00"
	_, revision, err := s.Get(ctx, from)
	if err != nil {
		return nil, 0, err
	}
	var kvs []KV
	for {
		try, cancel := context.WithTimeout(ctx, 10*tryTimeout)
		resp, err := s.client.Get(try, from, clientv3.WithFromKey(), clientv3.WithRev(int64(revision)), clientv3.WithLimit(page))
		cancel()
		if err != nil {
			return nil, 0, err
		}
		for _, kv := range resp.Kvs {
			kvs = append(kvs, fromEtcd(kv))
			from = string(kv.Key) + "\x00"
		}
		if !resp.More {
			return kvs, revision, nil
		}
	}
}

// Watch hands every change after a revision to apply, in order and in whole
// transactions, until ctx ends, apply fails or the changes are no longer kept.
func (s *Store) Watch(ctx context.Context, after schema.Revision, apply func([]KV) error) error {
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	for resp := range s.client.Watch(ctx, "\x00", clientv3.WithFromKey(), clientv3.WithRev(int64(after)+1)) {
		if err := resp.Err(); err != nil {
			return err
		}
		if len(resp.Events) == 0 {
			continue
		}
		kvs := make([]KV, len(resp.Events))
		for i, event := range resp.Events {
			kvs[i] = fromEtcd(event.Kv)
			kvs[i].Deleted = event.Type == clientv3.EventTypeDelete
		}
		if err := apply(kvs); err != nil {
			return err
		}
	}
	return errors.New("the watch ended")
}

// Compact forgets etcd's own history before a revision.
func (s *Store) Compact(ctx context.Context, before schema.Revision) error {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	_, err := s.client.Compact(ctx, int64(before))
	if errors.Is(err, rpctypes.ErrCompacted) {
		return nil
	}
	return err
}

// Lease keeps keys for as long as it is renewed.
type Lease int64

// ErrExpired is returned by Renew for a lease that is gone.
var ErrExpired = errors.New("the lease has expired")

// Grant makes a lease.
func (s *Store) Grant(ctx context.Context, ttl time.Duration) (Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	resp, err := s.client.Grant(ctx, int64(ttl.Seconds()))
	if err != nil {
		return 0, err
	}
	return Lease(resp.ID), nil
}

// Renew restarts a lease's time.
func (s *Store) Renew(ctx context.Context, lease Lease) error {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	_, err := s.client.KeepAliveOnce(ctx, clientv3.LeaseID(lease))
	if errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return ErrExpired
	}
	return err
}

// Revoke ends a lease and deletes its keys.
func (s *Store) Revoke(ctx context.Context, lease Lease) error {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	_, err := s.client.Revoke(ctx, clientv3.LeaseID(lease))
	return err
}
