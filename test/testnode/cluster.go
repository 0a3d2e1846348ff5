package testnode

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv/memkv"
	"hyades/internal/cluster/rpc/memrpc"
	"hyades/internal/replica"
	"hyades/internal/storage/store"
	"hyades/internal/txn/commit"
)

// The payloads of a row that travels in its commit record, and of one that must be staged.
const (
	Inline = 1
	Staged = 200 << 10
)

// Commit is the name by which an Interceptor knows a transaction that is sent to etcd.
const Commit = "etcd.commit"

// Interceptor stands between a node and its etcd transactions and calls to peers, which it knows by
// name. It calls send to let one through, and what it returns is what the node is told.
type Interceptor func(name string, to schema.NodeID, send func() error) error

// Cluster is some sync nodes on the in-memory twins, for use in a synctest bubble. It has no
// controller, so nothing is truncated, moved or vacuumed unless the test does it.
type Cluster struct {
	Members []*Member

	t       *testing.T
	etcd    *memkv.Cluster
	network memrpc.Network
}

// Member is a node of a Cluster. Each Start gives it a new Node, on the same disk.
type Member struct {
	*Node
	ID schema.NodeID
	// BeforeWrite is for the store of the next Start.
	BeforeWrite func(schema.GenerationID) store.CommitHook

	cluster     *Cluster
	dir         string
	interceptor atomic.Pointer[Interceptor]
	stop        func() // nil while it is stopped
}

// NewCluster starts a cluster, which stops when the test ends.
func NewCluster(t *testing.T, ids ...schema.NodeID) *Cluster {
	t.Helper()
	c := &Cluster{t: t, etcd: memkv.New()}
	founder := catalog.New(c.etcd.Connect("founder"), slog.New(slog.DiscardHandler))
	Must(t, founder.Bootstrap(t.Context(), "test", schema.Role{Name: "admin"}))
	for _, id := range ids {
		c.etcd.AddVoter(string(id))
		m := &Member{ID: id, cluster: c, dir: t.TempDir()}
		c.Members = append(c.Members, m)
		t.Cleanup(m.Stop)
		m.Start()
	}
	return c
}

// Must ends a test that has met an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Start starts a stopped member, and returns when every node that runs knows that it is alive.
func (m *Member) Start() {
	t, client := m.cluster.t, m.cluster.etcd.Connect(string(m.ID))
	t.Helper()
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	n, err := Assemble(ctx, Config{
		ID: m.ID, Role: catalog.Sync, Dir: m.dir, State: interceptedStore{client, m}, Membership: client, Transport: interceptedTransport{m},
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)), BeforeWrite: m.BeforeWrite,
	})
	if err != nil {
		cancel()
		t.Fatal(err)
	}
	var running sync.WaitGroup
	stopServing := m.cluster.network.Serve(n.Mesh)
	m.Node = n
	m.stop = func() {
		cancel()
		stopServing()
		running.Wait()
		n.Mesh.Close()
		n.Files.Close(context.WithoutCancel(ctx))
		n.Engine.Close()
	}
	running.Go(func() {
		if err := n.Catalog.Mirror(ctx); err != nil {
			t.Error(err)
		}
	})
	Must(t, n.Catalog.Register(ctx, catalog.Node{ID: m.ID, Name: string(m.ID), Role: catalog.Sync, Address: Address, Format: catalog.Format}, false))
	running.Go(func() { n.Catalog.KeepAlive(ctx, m.ID) })
	for _, part := range []func(context.Context){n.Mesh.Run, n.Replica.Run, n.Committer.Serve} {
		running.Go(func() { part(ctx) })
	}
	synctest.Wait()
}

// Stop stops a member, if it runs, and returns when the others know that it is down.
func (m *Member) Stop() {
	if m.stop != nil {
		m.stop()
		m.stop = nil
		synctest.Wait()
	}
}

// Intercept puts an interceptor in the way of the member's requests; nil removes it.
func (m *Member) Intercept(interceptor Interceptor) { m.interceptor.Store(&interceptor) }

func (m *Member) send(name string, to schema.NodeID, send func() error) error {
	if interceptor := m.interceptor.Load(); interceptor != nil && *interceptor != nil {
		return (*interceptor)(name, to, send)
	}
	return send()
}

// CreateTable creates a table with two zones, hashed by id, and a copy on every member. edit may change it first.
func (m *Member) CreateTable(name string, edit ...func(*schema.Table)) *schema.Table {
	t := m.cluster.t
	t.Helper()
	table := NewTable(m.Catalog.NewID(), name, schema.Layout{Zones: 2, Copies: schema.AllCopies})
	table.HashKey = []schema.ColumnID{1}
	for _, change := range edit {
		change(table)
	}
	Must(t, m.Committer.Run(t.Context(), func(set *commit.WriteSet) error {
		set.Define(catalog.Delta{PutTables: []*schema.Table{table}})
		return nil
	}))
	synctest.Wait()
	return table
}

// Insert commits some rows, with payloads of a size.
func (m *Member) Insert(table *schema.Table, size int, ids ...int64) error {
	ctx := m.cluster.t.Context()
	return m.Committer.Run(ctx, func(set *commit.WriteSet) error {
		_, err := set.Insert(ctx, table, Rows(ids, size))
		return err
	})
}

// Head returns the revision of a table's latest commit.
func (m *Member) Head(table *schema.Table) schema.Revision {
	t := m.cluster.t
	t.Helper()
	s, err := m.Catalog.Current(t.Context())
	Must(t, err)
	return s.Head(table.Generation).Revision
}

// Read returns the rows of the member's own copy of a table as of a commit, by id.
func (m *Member) Read(table *schema.Table, head schema.Revision) []Row {
	t := m.cluster.t
	t.Helper()
	rows, err := m.Scan(t.Context(), replica.Scan{Table: table, Head: head})
	Must(t, err)
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Compare(a.ID, b.ID) })
	return rows
}

// WantRows checks that each member that runs has just the rows with some ids, in order, as of a table's latest commit.
func (c *Cluster) WantRows(table *schema.Table, want ...int64) {
	c.t.Helper()
	for _, m := range c.Members {
		if m.stop == nil {
			continue
		}
		if got := IDs(m.Read(table, m.Head(table))); !slices.Equal(got, want) {
			c.t.Errorf("node %s has rows %v of table %s, want %v", m.ID, got, table.Name, want)
		}
	}
}

// IDs returns the ids of some rows.
func IDs(rows []Row) []int64 { return lists.Map(rows, func(r Row) int64 { return r.ID }) }

// Truncate deletes all of a table's records, whether or not the copies have applied them.
func (m *Member) Truncate(table *schema.Table) {
	t := m.cluster.t
	t.Helper()
	head := m.Head(table)
	txn := m.Catalog.Begin(m.Catalog.Latest())
	txn.Truncate(table, head)
	_, err := m.Catalog.Apply(t.Context(), txn)
	Must(t, err)
	synctest.Wait()
}
