package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"hyades/internal/base/certs"
	"hyades/internal/base/disk"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv/etcd"
	"hyades/internal/cluster/placement"
	"hyades/internal/replica"
	"hyades/internal/sql/dml"
	"hyades/internal/storage/duckdb"
	"hyades/internal/storage/store"
)

// Recovery makes one surviving voter the only node of a new cluster, after the quorum is lost for good.
//
//  1. It surveys a copy of the node's etcd member and its table files, read-only, and asks the operator to agree to the losses.
//  2. It writes the new cluster's member beside the old one, and then marks the identity as recovering. That is the point of
//     no return: the node refuses to serve until recovery ends, and every later step can be repeated after a crash.
//  3. It puts the new member in place, gives this node every zone as it has it, rebuilds the indexes, and clears the mark.
//
// The cluster gets a new id, so that a node of the old one that comes back is refused.

// Loss is what recovery would cost one table.
type Loss struct {
	Table schema.Name
	Zones int
	replica.Shortfall
}

// Prospect is what a survivor has.
type Prospect struct {
	Node   string
	Others []string
	Tables int
	Losses []Loss
}

// Recover makes a stopped voter the only node of a new cluster. It changes nothing until agree has returned nil.
func Recover(ctx context.Context, cfg Config, agree func(Prospect) error) (err error) {
	if _, err := os.Stat((dataDir{root: cfg.Data}).path(identityFile)); err != nil {
		return fmt.Errorf("%s is not a node's data directory", cfg.Data)
	}
	n := &node{cfg: cfg, log: cfg.Log, history: new(history), metrics: prometheus.NewRegistry()}
	n.dir, n.id, err = openDataDir(cfg.Data)
	if err != nil {
		return err
	}
	defer n.dir.close()
	if !n.id.Recovering {
		if err := n.refound(ctx, agree); err != nil {
			return err
		}
	}
	// From here on, a run that was cut short can be repeated.
	if next := n.dir.path(nextEtcdDir); etcd.HasMember(next) {
		if err := errors.Join(os.RemoveAll(n.dir.path(etcdDir)), os.Rename(next, n.dir.path(etcdDir)), disk.SyncDir(n.dir.root)); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(n.dir.path(manifestFile)); err != nil {
		return err
	}
	n.peers, err = n.peerTLS()
	if err != nil {
		return err
	}
	if err := n.withSoleMember(ctx, func(*etcd.MemberConfig) {}, n.salvage); err != nil {
		return err
	}
	n.id.Recovering = false
	return n.dir.saveIdentity(n.id)
}

// trialDir, in the temporary directory, has all that a survey writes.
const trialDir = "recover"

// refound surveys a copy of the node's state and, once that is agreed, makes a new cluster's of it.
func (n *node) refound(ctx context.Context, agree func(Prospect) error) error {
	if !n.id.Voter || !etcd.HasMember(n.dir.path(etcdDir)) {
		return fmt.Errorf("node %s did not vote, so it has no copy of the cluster's state: recover from a voter, or restore a backup", n.id.Options.Name)
	}
	defer os.RemoveAll(n.dir.path(tempDir, trialDir))
	trial := n.dir.path(tempDir, trialDir, etcdDir)
	if err := os.CopyFS(trial, os.DirFS(n.dir.path(etcdDir))); err != nil {
		return err
	}
	if err := etcd.CommitAll(trial); err != nil {
		return err
	}
	// With credentials of its own, the copy cannot disturb a member that is still up.
	credentials, err := certs.NewPeer(rand.Text())
	if err != nil {
		return err
	}
	if err := savePeer(n.dir.path(tempDir, trialDir), credentials); err != nil {
		return err
	}
	err = n.withSoleMember(ctx, func(cfg *etcd.MemberConfig) {
		cfg.Dir, cfg.Alone = trial, true
		cfg.CAFile, cfg.CertFile, cfg.KeyFile = n.dir.path(tempDir, trialDir, peerCAFile), n.dir.path(tempDir, trialDir, peerCertFile), n.dir.path(tempDir, trialDir, peerKeyFile)
	}, func(ctx context.Context) error {
		prospect, err := n.survey(ctx)
		if err != nil {
			return err
		}
		return agree(prospect)
	})
	if err != nil {
		return err
	}
	n.id.Cluster, n.id.Recovering, n.id.Voters = strings.ToLower(rand.Text()), true, nil
	n.id.Role, n.id.Options.Role, n.id.Options.Join = catalog.Sync, catalog.Sync, nil
	next := n.memberConfig(nil)
	next.Dir = n.dir.path(nextEtcdDir)
	if err := errors.Join(os.RemoveAll(next.Dir), etcd.Refound(trial, next)); err != nil {
		return err
	}
	return n.dir.saveIdentity(n.id)
}

// withSoleMember runs work beside a member that needs no other, and that listens where nobody looks.
func (n *node) withSoleMember(ctx context.Context, adjust func(*etcd.MemberConfig), work func(context.Context) error) (err error) {
	n.listeners.raft, err = new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	cfg := n.memberConfig(nil)
	adjust(&cfg)
	n.state, err = etcd.Embed(cfg)
	if err != nil {
		return err
	}
	defer n.state.Close()
	n.catalog = catalog.New(n.state, n.log)
	ctx, cancel := context.WithCancelCause(ctx)
	workers := newWorkers(ctx)
	defer workers.stop()
	workers.startAll(func(ctx context.Context) { cancel(n.catalog.Mirror(ctx)) })
	if _, err := n.catalog.Await(ctx, func(s *catalog.Snapshot) bool { return s.Revision > 0 }); err != nil {
		return err
	}
	return work(ctx)
}

func (n *node) survey(ctx context.Context) (Prospect, error) {
	p, s := Prospect{Node: n.id.Options.Name}, n.catalog.Latest()
	for _, other := range s.Nodes() {
		if other.ID != n.id.Node {
			p.Others = append(p.Others, other.Name)
		}
	}
	memory, err := n.id.Options.memory(ctx)
	if err != nil {
		return p, err
	}
	budget := divideMemory(memory)
	e, err := duckdb.Open(duckdb.Config{Memory: budget.engine, SpillDir: n.dir.path(tempDir, trialDir, "spill"), Dirs: []string{n.dir.path(tablesDir)}})
	if err != nil {
		return p, err
	}
	defer e.Close()
	readOnly := n.storeConfig(e, budget)
	readOnly.ReadOnly = true
	files, err := store.Open(ctx, readOnly)
	if err != nil {
		return p, err
	}
	for _, t := range s.Tables() {
		if t.Kind == schema.IndexTable {
			continue
		}
		short, err := replica.Survey(ctx, files, s, t)
		p.Tables++
		if err != nil {
			return p, fmt.Errorf("table %s: %s", t.Name, duckdb.Explain(err))
		} else if len(short.Missing)+len(short.Behind) > 0 {
			p.Losses = append(p.Losses, Loss{t.Name, len(s.Placement(t)), short})
		}
	}
	return p, nil
}

// salvage gives this node every zone as it has it, and builds the indexes again from those rows.
func (n *node) salvage(ctx context.Context) error {
	// A rollup may have rows that the recovery loses.
	if err := os.RemoveAll(n.dir.path(rollupsDir)); err != nil {
		return err
	}
	self := n.describe()
	if _, err := n.catalog.Update(ctx, func(txn *catalog.Txn) { txn.Refound(n.id.Cluster, self) }); err != nil {
		return err
	}
	if err := n.catalog.Register(ctx, self, false); err != nil {
		return err
	}
	for layout, m := range n.catalog.Latest().Placements() {
		var mine placement.Map
		for _, entry := range m {
			mine = append(mine, placement.Entry{Zone: entry.Zone, Since: entry.Since, Copies: []placement.Copy{{Node: self.ID, Ready: true}}})
		}
		if _, err := n.catalog.Update(ctx, func(txn *catalog.Txn) { txn.PutPlacement(layout, mine) }); err != nil {
			return err
		}
	}
	n.mesh = n.newMesh(self.ID)
	defer n.mesh.Close()
	a, err := n.assemble(ctx)
	if err != nil {
		return err
	}
	defer a.close()
	tables := n.catalog.Latest().Tables()
	for _, t := range tables {
		if err := a.copies.Salvage(ctx, t); err != nil {
			return fmt.Errorf("table %s: %s", t.Name, duckdb.Explain(err))
		}
	}
	workers := newWorkers(ctx)
	defer workers.stop()
	workers.startAll(n.mesh.Run, a.copies.Run, a.committer.Serve, func(ctx context.Context) { n.catalog.KeepAlive(ctx, self.ID) })
	for _, index := range tables {
		if index.Kind != schema.IndexTable {
			continue
		}
		err := dml.Run(ctx, a.runner.DML, func(set *dml.WriteSet) error {
			return dml.Writer{Set: set}.RebuildIndex(ctx, index)
		})
		if err != nil {
			return fmt.Errorf("index %s: %w", index.Name, err)
		}
	}
	return nil
}
