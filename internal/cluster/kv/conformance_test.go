package kv_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"hyades/internal/base/certs"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/kv"
	"hyades/internal/cluster/kv/etcd"
	"hyades/internal/cluster/kv/memkv"
)

// voter is the only member of a cluster.
type voter interface {
	kv.Store
	kv.Membership
}

// Tests on memkv say something about etcd only while both pass this.
func TestConformance(t *testing.T) {
	for name, start := range map[string]func(*testing.T) (voter, kv.Store){"etcd": startEtcd, "memkv": startMemory} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			member, other := start(t)
			if members := member.Members(); len(members) != 1 || members[0].Name != "voter" || member.Leader() != "voter" || !member.Leading() || member.Remote() {
				t.Errorf("the only member has the members %v and the leader %q", members, member.Leader())
			}
			if other.Leading() || !other.Remote() {
				t.Error("a node without a vote takes itself for a voter")
			}
			for role, store := range map[string]kv.Store{"voter": member, "other": other} {
				for _, test := range []struct {
					name string
					run  func(fixture)
				}{
					{"revisions", testRevisions}, {"conditions", testConditions}, {"ranges", testRanges},
					{"watches", testWatches}, {"compaction", testCompaction}, {"leases", testLeases},
				} {
					t.Run(role+"/"+test.name, func(t *testing.T) { test.run(newFixture(t, store, member)) })
				}
			}
			t.Run("expiry", func(t *testing.T) { testExpiry(newFixture(t, other, member)) })
		})
	}
}

func startMemory(*testing.T) (voter, kv.Store) {
	cluster := memkv.New()
	cluster.AddVoter("voter")
	return cluster.Connect("voter"), cluster.Connect("other")
}

func startEtcd(t *testing.T) (voter, kv.Store) {
	dir := t.TempDir()
	keys, err := certs.NewPeer("secret")
	must(t, err)
	save := func(name string, pem []byte) string {
		must(t, os.WriteFile(filepath.Join(dir, name), pem, 0o600))
		return filepath.Join(dir, name)
	}
	// The only member is never called, so the address that it advertises need not be the one that it gets.
	member, err := etcd.Embed(etcd.MemberConfig{
		Dir: filepath.Join(dir, "etcd"), Name: "voter", Cluster: "test", Listen: "127.0.0.1:0", Advertise: "127.0.0.1:0",
		CAFile: save("ca", keys.CA), CertFile: save("cert", keys.Cert), KeyFile: save("key", keys.Key), ServerName: certs.PeerName,
		Log: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	t.Cleanup(member.Close)
	for !member.Reached() {
		time.Sleep(10 * time.Millisecond)
	}

	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	member.Serve(server)
	go func() { _ = server.Serve(listener) }() // until Stop
	t.Cleanup(server.Stop)
	other, err := etcd.Connect([]string{listener.Addr().String()}, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	must(t, err)
	t.Cleanup(other.Close)
	return member, other
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a store with no keys. Its methods count revisions from the one at which it was made.
type fixture struct {
	*testing.T
	store, voter kv.Store
	base         schema.Revision
}

func newFixture(t *testing.T, store, voter kv.Store) fixture {
	var txn kv.Txn
	txn.DeleteRange("a", "zz")
	base, _, err := store.Commit(t.Context(), &txn)
	must(t, err)
	return fixture{t, store, voter, base}
}

func (f fixture) try(build func(*kv.Txn)) (schema.Revision, bool, error) {
	var txn kv.Txn
	build(&txn)
	revision, ok, err := f.store.Commit(f.Context(), &txn)
	return revision - f.base, ok, err
}

// commit wants a transaction's conditions to hold, and the revision after it.
func (f fixture) commit(want schema.Revision, build func(*kv.Txn)) {
	f.Helper()
	if got, ok, err := f.try(build); got != want || !ok || err != nil {
		f.Fatalf("got revision %d, %v, %v; want %d", got, ok, err, want)
	}
}

func put(keys ...string) func(*kv.Txn) {
	return func(txn *kv.Txn) {
		for _, key := range keys {
			txn.Put(key, []byte("v"))
		}
	}
}

// want compares keys with a list of KEY=VALUE@CREATED,MODIFIED, and of -KEY@MODIFIED for deletions.
func (f fixture) want(kvs []kv.KV, want string) {
	f.Helper()
	var got []string
	for _, pair := range kvs {
		if pair.Deleted {
			got = append(got, fmt.Sprintf("-%s@%d", pair.Key, pair.Modified-f.base))
		} else {
			got = append(got, fmt.Sprintf("%s=%s@%d,%d", pair.Key, pair.Value, pair.Created-f.base, pair.Modified-f.base))
		}
	}
	if strings.Join(got, " ") != want {
		f.Errorf("got %v, want %s", got, want)
	}
}

func (f fixture) wantKeys(except, want string) {
	f.Helper()
	kvs, _, err := f.store.Load(f.Context(), except)
	must(f.T, err)
	f.want(kvs, want)
}

func (f fixture) watch(after schema.Revision) kv.Watch {
	watch, err := f.store.Watch(f.Context(), f.base+after)
	must(f.T, err)
	return watch
}

// wantChanges reads a watch until it has brought a revision, which must come whole.
func (f fixture) wantChanges(watch kv.Watch, through schema.Revision, want string) {
	f.Helper()
	var kvs []kv.KV
	for len(kvs) == 0 || kvs[len(kvs)-1].Modified < f.base+through {
		more, err := watch.Next()
		must(f.T, err)
		kvs = append(kvs, more...)
	}
	f.want(kvs, want)
}

func testRevisions(f fixture) {
	f.commit(1, put("a", "b"))
	f.commit(2, func(txn *kv.Txn) { txn.Put("a", []byte("w")) })
	f.commit(2, func(txn *kv.Txn) { txn.Delete("absent") })
	f.commit(2, put())
	f.commit(3, func(txn *kv.Txn) { txn.Delete("b") })
	f.commit(4, put("b"))
	f.wantKeys("x", "a=w@1,2 b=v@4,4")

	got, revision, err := f.store.Get(f.Context(), "a")
	must(f.T, err)
	f.want([]kv.KV{got}, "a=w@1,2")
	absent, _, err := f.store.Get(f.Context(), "absent")
	if revision != f.base+4 || absent.Modified != 0 || absent.Key != "absent" || err != nil {
		f.Errorf("got revision %d, and %v, %v for an absent key", revision-f.base, absent, err)
	}

	if _, _, err := f.try(put("c", "c")); err == nil {
		f.Error("a key was put twice")
	}
	_, _, err = f.try(func(txn *kv.Txn) {
		txn.DeleteRange("c", "e")
		txn.Put("d", nil)
	})
	if err == nil {
		f.Error("a key was both put and deleted")
	}
	f.wantKeys("x", "a=w@1,2 b=v@4,4")
}

func testConditions(f fixture) {
	f.commit(1, put("a"))
	revision := schema.Revision(1)
	for i, c := range []struct {
		holds     bool
		condition func(*kv.Txn)
	}{
		{true, func(txn *kv.Txn) { txn.IfModifiedAt("a", f.base+1) }},
		{false, func(txn *kv.Txn) { txn.IfModifiedAt("a", f.base) }},
		{false, func(txn *kv.Txn) { txn.IfModifiedAt("a", 0) }},
		{true, func(txn *kv.Txn) { txn.IfModifiedAt("absent", 0) }},
		{true, func(txn *kv.Txn) { txn.IfExists("a") }},
		{false, func(txn *kv.Txn) { txn.IfExists("absent") }},
		{true, func(txn *kv.Txn) { txn.IfBelow("a", "va") }},
		{false, func(txn *kv.Txn) { txn.IfBelow("a", "v") }},
		{false, func(txn *kv.Txn) { txn.IfBelow("absent", "z") }},
	} {
		if c.holds {
			revision++
		}
		got, ok, err := f.try(func(txn *kv.Txn) {
			txn.IfExists("a") // one that holds does not make up for one that fails
			c.condition(txn)
			txn.Put("b", nil)
		})
		if got != revision || ok != c.holds || err != nil {
			f.Errorf("condition %d: got revision %d, %v, %v; want %d, %v", i, got, ok, err, revision, c.holds)
		}
	}
	f.wantKeys("x", "a=v@1,1 b=@2,5")
}

func testRanges(f fixture) {
	f.commit(1, put("c", "b/2", "a", "b/1", "b", "b0"))
	f.wantKeys("b/", "a=v@1,1 b=v@1,1 b0=v@1,1 c=v@1,1")
	f.commit(2, func(txn *kv.Txn) { txn.DeleteRange("b/1", "c") })
	f.commit(2, func(txn *kv.Txn) { txn.DeleteRange("a", "a") })
	f.wantKeys("x", "a=v@1,1 b=v@1,1 c=v@1,1")
}

func testWatches(f fixture) {
	f.commit(1, put("b", "a"))
	f.commit(2, put("c"))
	fromPast, fromNow := f.watch(0), f.watch(2)
	f.wantChanges(fromPast, 2, "b=v@1,1 a=v@1,1 c=v@2,2")
	f.commit(3, func(txn *kv.Txn) {
		txn.Put("c", nil)
		txn.Delete("absent")
		txn.DeleteRange("a", "c")
	})
	f.wantChanges(fromPast, 3, "c=@2,3 -a@3 -b@3")
	f.wantChanges(fromNow, 3, "c=@2,3 -a@3 -b@3")

	ctx, cancel := context.WithCancel(f.Context())
	watch, err := f.store.Watch(ctx, f.base+3)
	must(f.T, err)
	cancel()
	if kvs, err := watch.Next(); err == nil {
		f.Errorf("a cancelled watch gave %v", kvs)
	}
}

func testCompaction(f fixture) {
	f.commit(1, put("a"))
	f.commit(2, put("b"))
	f.commit(3, put("c"))
	must(f.T, f.voter.Compact(f.Context(), f.base+2))
	must(f.T, f.voter.Compact(f.Context(), f.base+1))
	if kvs, err := f.watch(0).Next(); !errors.Is(err, kv.ErrCompacted) {
		f.Errorf("a watch from before the compaction gave %v, %v", kvs, err)
	}
	f.wantChanges(f.watch(1), 3, "b=v@2,2 c=v@3,3")
	f.wantKeys("x", "a=v@1,1 b=v@2,2 c=v@3,3")
	if f.voter.Compact(f.Context(), f.base+4) == nil {
		f.Error("the future was compacted")
	}
}

func testLeases(f fixture) {
	lease, err := f.store.Grant(f.Context(), time.Minute)
	must(f.T, err)
	putLeased := func(txn *kv.Txn) {
		for _, key := range []string{"c", "b", "a"} {
			txn.PutLeased(key, nil, lease)
		}
	}
	f.commit(1, putLeased)
	f.commit(2, put("b")) // which takes it off the lease
	must(f.T, f.store.Renew(f.Context(), lease))
	must(f.T, f.store.Revoke(f.Context(), lease))
	f.wantChanges(f.watch(2), 3, "-a@3 -c@3")
	if err := f.store.Renew(f.Context(), lease); !errors.Is(err, kv.ErrExpired) {
		f.Errorf("renewing a revoked lease gave %v", err)
	}
	if f.store.Revoke(f.Context(), lease) == nil {
		f.Error("a lease was revoked twice")
	}
	if _, _, err := f.try(putLeased); err == nil {
		f.Error("a key was put under a revoked lease")
	}
	f.wantKeys("x", "b=v@1,2")
}

func testExpiry(f fixture) {
	const shortestLease = 2 * time.Second
	lease, err := f.store.Grant(f.Context(), shortestLease)
	must(f.T, err)
	f.commit(1, func(txn *kv.Txn) { txn.PutLeased("a", nil, lease) })
	f.wantChanges(f.watch(1), 2, "-a@2")
	if err := f.store.Renew(f.Context(), lease); !errors.Is(err, kv.ErrExpired) {
		f.Errorf("renewing an expired lease gave %v", err)
	}
}
