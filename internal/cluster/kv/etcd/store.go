// Package etcd implements kv.Store and kv.Membership on etcd, and is its only importer. A voter
// embeds a member and calls it in process; any other node reaches the voters through their peer ports.
package etcd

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
	"hyades/internal/cluster/kv"
)

// maxRequestBytes has room for the keys of a transaction's deletes and conditions, beside its puts.
const maxRequestBytes = 4 * kv.MaxBytes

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

func fromEtcd(pair *mvccpb.KeyValue) kv.KV {
	return kv.KV{Key: string(pair.Key), Value: pair.Value, Created: schema.Revision(pair.CreateRevision), Modified: schema.Revision(pair.ModRevision)}
}

// Get reads a key linearizably, with the cluster's revision. An absent key has Modified 0.
func (s *Store) Get(ctx context.Context, key string) (kv.KV, schema.Revision, error) {
	ctx, cancel := context.WithTimeout(ctx, kv.RequestTimeout)
	defer cancel()
	resp, err := s.client.Get(ctx, key)
	if err != nil {
		return kv.KV{}, 0, err
	}
	found := kv.KV{Key: key}
	if len(resp.Kvs) > 0 {
		found = fromEtcd(resp.Kvs[0])
	}
	return found, schema.Revision(resp.Header.Revision), nil
}

// Grant makes a lease.
func (s *Store) Grant(ctx context.Context, ttl time.Duration) (kv.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, kv.RequestTimeout)
	defer cancel()
	resp, err := s.client.Grant(ctx, int64(ttl.Seconds()))
	if err != nil {
		return 0, err
	}
	return kv.Lease(resp.ID), nil
}

// Renew restarts a lease's time.
func (s *Store) Renew(ctx context.Context, lease kv.Lease) error {
	ctx, cancel := context.WithTimeout(ctx, kv.RequestTimeout)
	defer cancel()
	_, err := s.client.KeepAliveOnce(ctx, clientv3.LeaseID(lease))
	if errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return kv.ErrExpired
	}
	return err
}

// Revoke ends a lease and deletes its keys.
func (s *Store) Revoke(ctx context.Context, lease kv.Lease) error {
	ctx, cancel := context.WithTimeout(ctx, kv.RequestTimeout)
	defer cancel()
	_, err := s.client.Revoke(ctx, clientv3.LeaseID(lease))
	return err
}
