package replica_test

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/replica"
	"hyades/internal/storage/duckdb"
	"hyades/internal/storage/store"
	"hyades/internal/txn/commit"
	"hyades/test/testnode"
)

// fixture is three nodes with a copy each of one table. a writes, and c is the one under test.
type fixture struct {
	*testnode.Cluster
	t       *testing.T
	a, b, c *testnode.Member
	table   *schema.Table
}

func withCluster(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Cluster: testnode.NewCluster(t, "a", "b", "c"), t: t}
		f.a, f.b, f.c = f.Members[0], f.Members[1], f.Members[2]
		f.table = f.a.CreateTable("t")
		test(t, f)
	})
}

func (f *fixture) insert(size int, ids ...int64) {
	f.t.Helper()
	testnode.Must(f.t, f.a.Insert(f.table, size, ids...))
}

func (f *fixture) delete(id int64) {
	f.t.Helper()
	rows := slices.DeleteFunc(f.a.Read(f.table, f.a.Head(f.table)), func(r testnode.Row) bool { return r.ID != id })
	testnode.Must(f.t, f.a.Committer.Run(f.t.Context(), func(set *commit.WriteSet) error {
		_, err := set.Delete(f.t.Context(), f.table, testnode.Identities(rows...))
		return err
	}))
}

// The calls by which a node fetches a peer's changes, and copies or sends staged rows.
const (
	changes    = "replica.changes"
	copyStaged = "replica.staged"
	stage      = "replica.stage"
)

// calls records the calls that a member makes.
type calls struct{ names sync.Map }

// watch starts to record, and fails the calls that have one of some names.
func watch(m *testnode.Member, refused ...string) *calls {
	c := new(calls)
	m.Intercept(func(name string, to schema.NodeID, send func() error) error {
		c.names.Store(name, true)
		if slices.Contains(refused, name) {
			return rpc.Unreachable(string(to), "the test refused the call")
		}
		return send()
	})
	return c
}

func (c *calls) want(t *testing.T, name string, want bool) {
	t.Helper()
	if _, made := c.names.Load(name); made != want {
		t.Errorf("a call of %s: got %v, want %v", name, made, want)
	}
}

// wantRefusal checks that c does not answer for the table's latest commit.
func (f *fixture) wantRefusal() {
	f.t.Helper()
	rows, err := f.c.Scan(f.t.Context(), replica.Scan{Table: f.table, Head: f.c.Head(f.table)})
	if !sqlerr.Is(err, sqlerr.Unavailable) {
		f.t.Errorf("got rows %v and the error %v, want a refusal", testnode.IDs(rows), err)
	}
}

func TestRecordsThatAreAppliedTogetherKeepTheirOrder(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		f.c.Stop()
		history := map[schema.Revision][]int64{}
		then := func(ids ...int64) { history[f.a.Head(f.table)] = ids }
		f.insert(testnode.Inline, 1, 2, 3)
		then(1, 2, 3)
		f.delete(2)
		then(1, 3)
		f.insert(testnode.Inline, 2, 4)
		then(1, 2, 3, 4)
		f.delete(4)
		then(1, 2, 3)

		made := watch(f.c)
		f.c.Start()
		for head, want := range history {
			if got := testnode.IDs(f.c.Read(f.table, head)); !slices.Equal(got, want) {
				t.Errorf("at revision %d: got rows %v, want %v", head, got, want)
			}
		}
		made.want(t, changes, false)
	})
}

func TestNoRecordIsAppliedTwice(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		made := watch(f.c)
		f.insert(testnode.Inline, 1, 2)
		f.insert(testnode.Staged, 3)
		f.delete(1)
		// The log still has all three records when it starts again.
		f.c.Stop()
		f.insert(testnode.Inline, 4)
		f.c.Start()
		f.WantRows(f.table, 2, 3, 4)
		made.want(t, changes, false)
	})
}

func TestAWriteThatFailsIsAppliedOnceWhetherOrNotItReachedTheDisk(t *testing.T) {
	for _, onDisk := range []bool{false, true} {
		withCluster(t, func(t *testing.T, f *fixture) {
			var failures atomic.Int64
			f.c.Stop()
			f.c.BeforeWrite = func(schema.GenerationID) store.CommitHook {
				return func(commit func() error) error {
					if failures.Add(-1) < 0 {
						return commit()
					}
					if onDisk {
						return cmp.Or(commit(), duckdb.ErrInjected)
					}
					return duckdb.ErrInjected
				}
			}
			made := watch(f.c)
			f.c.Start()
			// The store makes three attempts by itself, and after those the apply worker starts again.
			var want []int64
			for n := range int64(5) {
				failures.Store(n)
				f.insert(testnode.Inline, n)
				time.Sleep(3 * time.Second)
				want = append(want, n)
				f.WantRows(f.table, want...)
			}
			made.want(t, changes, false)
		})
	}
}

func TestAGapIsFilledFromAPeerAndNeverSkipped(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		f.insert(testnode.Inline, 1, 2)
		f.c.Stop()
		f.delete(1)
		f.insert(testnode.Inline, 3)
		f.a.Truncate(f.table)
		f.insert(testnode.Inline, 4)

		watch(f.c, changes)
		f.c.Start()
		f.wantRefusal()

		made := watch(f.c)
		time.Sleep(3 * time.Second) // past the longest pause between attempts
		f.WantRows(f.table, 2, 3, 4)
		made.want(t, changes, true)
	})
}

func TestStagedRowsAreInvisibleUntilTheirRecordAndDiscardedWithoutOne(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		made := watch(f.c)
		stage := func(id int64) *commit.WriteSet {
			set, err := f.a.Committer.Begin(t.Context())
			testnode.Must(t, err)
			_, err = set.Insert(t.Context(), f.table, testnode.Rows([]int64{id}, testnode.Staged))
			testnode.Must(t, err)
			_, err = set.Savepoint(t.Context(), t.TempDir())
			testnode.Must(t, err)
			return set
		}
		wantStaged := func(want int) {
			t.Helper()
			time.Sleep(5 * time.Second) // two rounds of maintenance
			file := f.c.Files.Find(f.table.Generation)
			defer file.Release()
			provisional, err := file.CountProvisional(t.Context())
			testnode.Must(t, err)
			if got := len(provisional.Staged); got != want {
				t.Errorf("got staged rows of %d commits, want %d", got, want)
			}
		}
		kept, abandoned := stage(1), stage(2)
		f.insert(testnode.Inline, 3)
		wantStaged(2)
		f.WantRows(f.table, 3)
		abandoned.Abort()
		wantStaged(1)
		testnode.Must(t, kept.Commit(t.Context()))
		f.WantRows(f.table, 1, 3)
		wantStaged(0)
		made.want(t, changes, false)
	})
}

func TestACopyThatMissedAChunkFetchesTheCommit(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		// c gets the first piece of a commit and not the second, so its count is short.
		var chunks atomic.Int64
		f.a.Intercept(func(name string, to schema.NodeID, send func() error) error {
			if name == stage && to == f.c.ID && chunks.Add(1) == 2 {
				return rpc.Unreachable("c", "the test lost the chunk")
			}
			return send()
		})
		watch(f.c, changes, copyStaged)
		testnode.Must(t, f.a.Committer.Run(t.Context(), func(set *commit.WriteSet) error {
			for range 2 {
				if _, err := set.Insert(t.Context(), f.table, testnode.Rows([]int64{1}, testnode.Staged)); err != nil {
					return err
				}
				if _, err := set.Savepoint(t.Context(), t.TempDir()); err != nil {
					return err
				}
			}
			return nil
		}))
		f.wantRefusal()

		watch(f.c)
		time.Sleep(3 * time.Second)
		f.WantRows(f.table, 1, 1)
	})
}

func TestStagedRowsComeFromAHolderIfNoCopyOffersThem(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		// c has the table's only copy, and b is a holder that stood in for it.
		table := f.a.CreateTable("on c", func(table *schema.Table) {
			table.Layout = schema.Layout{Zones: 1, Copies: 1, Owner: table.ID}
			table.OnNodes = []schema.NodeID{f.c.ID}
		})
		label := schema.CommitID(f.a.Catalog.NewID())
		values := testnode.Rows([]int64{7}, testnode.Inline)
		rec, err := values.Next()
		testnode.Must(t, err)
		identity := store.Identities([]catalog.RowID{{Zone: 1, Commit: label}})
		fields := append(store.Identity.Fields(), store.Columns(table)...)
		rows := array.NewRecordBatch(arrow.NewSchema(fields, nil), slices.Concat(identity.Columns(), rec.Columns()), 1)
		chunk := replica.Chunk{Table: table, Commit: label, Zones: []schema.Zone{1}, Part: store.Added}
		_, err = replica.StageCall.Do(t.Context(), f.a.Mesh, f.b.ID, chunk, batch.Of(rows.Schema(), rows))
		testnode.Must(t, err)

		made := watch(f.c)
		f.append(table, catalog.Change{Commit: label, Zones: []catalog.ZoneChange{{Zone: 1, Added: 1, Holders: []schema.NodeID{f.b.ID}}}})
		if got := testnode.IDs(f.c.Read(table, f.c.Head(table))); !slices.Equal(got, []int64{7}) {
			t.Errorf("got rows %v, want 7", got)
		}
		made.want(t, copyStaged, true)
	})
}

// append puts a change in a table's log, as no committer would.
func (f *fixture) append(table *schema.Table, change catalog.Change) {
	f.t.Helper()
	txn := f.a.Catalog.Begin(f.a.Catalog.Latest())
	txn.Append(table.Generation, []catalog.Change{change})
	_, err := f.a.Catalog.Commit(f.t.Context(), txn)
	testnode.Must(f.t, err)
	synctest.Wait()
}

func TestACopyWhoseRowsDisagreeWithTheRecordNeverAnswers(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		f.insert(testnode.Inline, 1)
		before := f.a.Head(f.table)
		absent := f.a.Read(f.table, before)[0].RowID
		absent.Ordinal++
		f.append(f.table, catalog.Change{Zones: []catalog.ZoneChange{{Zone: absent.Zone, Ended: 1}}, Ends: []catalog.RowID{absent}})
		f.wantRefusal()
		if got := testnode.IDs(f.c.Read(f.table, before)); !slices.Equal(got, []int64{1}) {
			t.Errorf("before that record: got rows %v, want 1", got)
		}
	})
}
