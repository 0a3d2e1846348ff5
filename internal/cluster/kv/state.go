// Package kv is the only importer of etcd. It offers ordered transactions on
// keys, a watch and leases, from a member in this process or from others. It
// knows nothing of what the keys mean.
package kv

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"hyades/internal/base/schema"
)

// Limits of one transaction.
const (
	// MaxOps bounds its conditions, and again its puts.
	MaxOps   = 16384
	MaxBytes = 8 << 20
	// maxDeletes is enough to drop all the definitions that a cluster can have.
	maxDeletes = 1 << 19
	// maxRequestBytes has room for the keys of the deletes and conditions.
	maxRequestBytes = 4 * MaxBytes
)

// tryTimeout bounds one request. A proposal sent to a leader that has just died
// is never answered, so waiting longer only delays the next try.
const tryTimeout = 2 * time.Second

// Store is a connection to the cluster's state.
type Store struct {
	client  *clientv3.Client
	watches pb.WatchClient
	remote  bool                   // client is a connection to other nodes
	member  atomic.Pointer[member] // nil on a node that does not vote
	stopped chan struct{}
	// The last revision that a watch has seen, and the bytes of all the changes that watches have.
	watched, written atomic.Int64
}

// Connect reaches the state through other nodes' peer ports. It does not wait for them.
func Connect(endpoints []string, options ...grpc.DialOption) (*Store, error) {
	client, err := clientv3.New(clientv3.Config{
		Endpoints: endpoints, DialOptions: options, Logger: zap.NewNop(), MaxCallSendMsgSize: maxRequestBytes,
	})
	if err != nil {
		return nil, fmt.Errorf("connect to the cluster's state: %w", err)
	}
	return &Store{client: client, watches: pb.NewWatchClient(client.ActiveConnection()), remote: true, stopped: make(chan struct{})}, nil
}

// Remote reports whether requests go to other nodes.
func (s *Store) Remote() bool { return s.remote }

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
