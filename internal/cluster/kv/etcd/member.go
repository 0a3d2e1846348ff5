package etcd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/client/pkg/v3/types"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/proxy/grpcproxy/adapter"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"

	"hyades/internal/base/fault"
	"hyades/internal/base/retry"
	"hyades/internal/cluster/kv"
)

// MemberConfig describes this node's etcd member.
type MemberConfig struct {
	Dir, Name, Cluster string
	// Listen and Advertise are raft addresses, as HOST:PORT.
	Listen, Advertise string
	// Others are the members that exist already; none founds a cluster. Only the first start reads them.
	Others []kv.Member
	// Alone makes the member the only one of its cluster, whatever others there were.
	Alone bool
	// Memory is the node's, of which raft's log gets a share.
	Memory int64
	// The files of the mutual TLS between members, and the name in every certificate.
	CAFile, CertFile, KeyFile, ServerName string
	Log                                   *slog.Logger
}

func raftURL(address string) url.URL { return url.URL{Scheme: "https", Host: address} }

// member is etcd in this process.
type member struct {
	*embed.Etcd
	services services
}

// Embed starts a member in this process, and returns a store that uses it. It does not wait for a quorum.
func Embed(cfg MemberConfig) (*Store, error) {
	s := &Store{stopped: make(chan struct{})}
	if err := s.Embed(cfg); err != nil {
		return nil, err
	}
	own := s.member.Load().services
	s.client = clientv3.NewCtxClient(context.Background(), clientv3.WithZapLogger(zap.NewNop()))
	s.client.KV = clientv3.NewKVFromKVClient(adapter.KvServerToKvClient(own.KVServer), s.client)
	s.client.Lease = clientv3.NewLeaseFromLeaseClient(adapter.LeaseServerToLeaseClient(own.LeaseServer), s.client, time.Second)
	s.watches = adapter.WatchServerToWatchClient(own.WatchServer)
	return s, nil
}

func (s *Store) server() *etcdserver.EtcdServer { return s.member.Load().Server }

// Embed starts a member beside a store that was made by Connect, and that goes on using its connection.
func (s *Store) Embed(cfg MemberConfig) error {
	c := embed.NewConfig()
	c.Dir, c.Name, c.InitialClusterToken = cfg.Dir, cfg.Name, cfg.Cluster
	c.ListenPeerUrls, c.AdvertisePeerUrls = []url.URL{raftURL(cfg.Listen)}, []url.URL{raftURL(cfg.Advertise)}
	// Clients come through our own peer port, which checks the cluster's id.
	c.ListenClientUrls, c.AdvertiseClientUrls = nil, nil
	initial := []string{cfg.Name + "=https://" + cfg.Advertise}
	for _, m := range cfg.Others {
		initial = append(initial, fmt.Sprintf("m%x=https://%s", m.ID, m.Address))
		c.ClusterState = embed.ClusterStateFlagExisting
	}
	c.InitialCluster = strings.Join(initial, ",")
	c.PeerTLSInfo = transport.TLSInfo{
		TrustedCAFile: cfg.CAFile, CertFile: cfg.CertFile, KeyFile: cfg.KeyFile, ServerName: cfg.ServerName,
		ClientCertAuth: true, SkipClientSANVerify: true,
	}
	c.TlsMinVersion = "TLS1.3"
	c.MaxTxnOps, c.MaxRequestBytes = kv.MaxOps+kv.MaxDeletes, maxRequestBytes
	c.QuotaBackendBytes = fault.Limit(fault.StateQuota, quotaBytes)
	// Heartbeats are most of what an idle node does. Five of them still fit in an election's second.
	c.TickMs = 200
	// Raft keeps SnapshotCatchUpEntries in memory for slow followers, and a start reads up to SnapshotCount. See entryBytes.
	c.SnapshotCount, c.SnapshotCatchUpEntries = 2000, uint64(min(max(cfg.Memory/32/entryBytes, 200), 1000))
	c.MaxWalFiles = 2 // of 64 MB each; etcd keeps any more that its last snapshot needs
	// The strict check refuses a new member for five seconds after the last one. Learners make it needless.
	c.StrictReconfigCheck = false
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(logBridge{log: cfg.Log}))
	c.ForceNewCluster = cfg.Alone
	etcd, err := startEtcd(c)
	if err != nil {
		return fmt.Errorf("start the consensus member: %w", err)
	}
	s.member.Store(&member{etcd, servicesOf(etcd.Server)})
	go func() { // Close ends it
		<-etcd.Server.StopNotify()
		close(s.stopped)
	}()
	return nil
}

// startEtcd tries again while the member that a new one asks has yet to hear of it. etcd has no value for that error.
func startEtcd(c *embed.Config) (*embed.Etcd, error) {
	var started *embed.Etcd
	err := retry.Policy{Pause: 200 * time.Millisecond, Timeout: 10 * time.Second}.Do(context.Background(), func() (err error) {
		started, err = embed.StartEtcd(c)
		if err != nil && strings.Contains(err.Error(), "error validating peerURLs") {
			return retry.Again(err)
		}
		return err
	})
	return started, err
}

// Embedded reports whether this node has a member.
func (s *Store) Embedded() bool { return s.member.Load() != nil }

// Leading reports whether this node's member believes that it is the leader.
func (s *Store) Leading() bool {
	return s.member.Load() != nil && s.server().Leader() == s.server().MemberID()
}

// Leader returns the name of the member that this one follows, or "".
func (s *Store) Leader() string {
	if s.member.Load() != nil {
		if m := s.server().Cluster().Member(s.server().Leader()); m != nil {
			return m.Name
		}
	}
	return ""
}

// Stopped is closed if this node's member stops, as it does when it is removed.
func (s *Store) Stopped() <-chan struct{} { return s.stopped }

// Members lists the members as this one knows them.
func (s *Store) Members() []kv.Member {
	var members []kv.Member
	for _, m := range s.server().Cluster().Members() {
		members = append(members, kv.Member{ID: uint64(m.ID), Name: m.Name, Address: strings.TrimPrefix(m.PeerURLs[0], "https://"), Learner: m.IsLearner})
	}
	return members
}

// AddLearner announces a member that copies the state but does not vote yet.
func (s *Store) AddLearner(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, kv.RequestTimeout)
	defer cancel()
	now := time.Now()
	_, err := s.server().AddMember(ctx, *membership.NewMemberAsLearner("", types.URLs{raftURL(address)}, "", &now))
	return err
}

// HandOver makes another member the leader.
func (s *Store) HandOver(ctx context.Context, to uint64) error {
	ctx, cancel := context.WithTimeout(ctx, kv.RequestTimeout)
	defer cancel()
	return s.server().MoveLeader(ctx, uint64(s.server().MemberID()), to)
}

// RemoveMember takes a member out.
func (s *Store) RemoveMember(ctx context.Context, id uint64) error {
	ctx, cancel := context.WithTimeout(ctx, kv.RequestTimeout)
	defer cancel()
	_, err := s.server().RemoveMember(ctx, id)
	return err
}

// HasMember reports whether a member has run in a directory.
func HasMember(dir string) bool { return wal.Exist(datadir.ToWALDir(dir)) }

// Reached reports whether this node's member has been in touch with a leader since it started.
func (s *Store) Reached() bool {
	select {
	case <-s.server().ReadyNotify():
		return true
	default:
		return false
	}
}

// Promote makes this node's member a voter, known by the given raft address. It fails until the member has caught up.
func (s *Store) Promote(ctx context.Context, address string) error {
	if !s.Reached() {
		return errors.New("no leader has been found")
	}
	ctx, cancel := context.WithTimeout(ctx, kv.RequestTimeout)
	defer cancel()
	server, url := s.server(), raftURL(address)
	self := server.Cluster().Member(server.MemberID())
	var err error
	if self != nil && self.PeerURLs[0] != url.String() {
		self.PeerURLs = []string{url.String()}
		_, err = server.UpdateMember(ctx, *self)
	}
	if err == nil && server.IsLearner() {
		_, err = server.PromoteMember(ctx, uint64(server.MemberID()))
	}
	return err
}
