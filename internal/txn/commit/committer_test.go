package commit_test

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv"
	"hyades/internal/cluster/rpc"
	"hyades/internal/txn/commit"
	"hyades/test/testnode"
)

var errLost = rpc.Unreachable("the other end", "the test lost the message")

// fixture is a cluster with one table, which has a unique key and the rows 1 and 2.
type fixture struct {
	*testnode.Cluster
	t     *testing.T
	a, b  *testnode.Member
	table *schema.Table
	rows  []testnode.Row
}

func withCluster(t *testing.T, nodes []schema.NodeID, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Cluster: testnode.NewCluster(t, nodes...), t: t}
		f.a, f.b = f.Members[0], f.Members[len(nodes)-1]
		f.table = f.a.CreateTable("t", func(table *schema.Table) { table.Keys = []schema.Key{{Name: "id", Columns: table.HashKey}} })
		testnode.Must(t, f.a.Insert(f.table, testnode.Inline, 1, 2))
		f.rows = f.a.Read(f.table, f.a.Head(f.table))
		test(t, f)
	})
}

var (
	oneNode    = []schema.NodeID{"a"}
	twoNodes   = []schema.NodeID{"a", "b"}
	threeNodes = []schema.NodeID{"a", "b", "c"}
)

func (f *fixture) begin(m *testnode.Member) *commit.WriteSet {
	set, err := m.Committer.Begin(f.t.Context())
	testnode.Must(f.t, err)
	f.t.Cleanup(set.Abort)
	return set
}

func (f *fixture) inserting(m *testnode.Member, size int, id int64) *commit.WriteSet {
	set := f.begin(m)
	_, err := set.Insert(f.t.Context(), f.table, testnode.Rows([]int64{id}, size))
	testnode.Must(f.t, err)
	return set
}

func (f *fixture) deleting(m *testnode.Member, row testnode.Row) *commit.WriteSet {
	set := f.begin(m)
	_, err := set.Delete(f.t.Context(), f.table, testnode.Identities(row))
	testnode.Must(f.t, err)
	return set
}

// holdFirstCommit keeps a member's next etcd transaction back until release.
func holdFirstCommit(m *testnode.Member) (release func()) {
	released := make(chan struct{})
	m.Intercept(func(name string, _ schema.NodeID, send func() error) error {
		if name == testnode.Commit {
			m.Intercept(nil)
			<-released
		}
		return send()
	})
	return func() { close(released) }
}

// commitBehind commits the first write set, with the others arriving in order while it is in flight.
// It then calls meanwhile, lets them go on, and returns the class of each one's error.
func (f *fixture) commitBehind(meanwhile func(), sets ...*commit.WriteSet) []sqlerr.Code {
	release := holdFirstCommit(f.a)
	codes := make([]sqlerr.Code, len(sets))
	var committing sync.WaitGroup
	for i, set := range sets {
		committing.Go(func() {
			if err := set.Commit(f.t.Context()); err != nil {
				codes[i] = sqlerr.From(err).Code
			}
		})
		synctest.Wait()
	}
	meanwhile()
	release()
	committing.Wait()
	return codes
}

// changesPerRecord describes the log after the fixture's own records.
func (f *fixture) changesPerRecord() []int {
	f.a.Head(f.table)
	return lists.Map(f.a.Catalog.Latest().Log(f.table.Generation)[2:], func(r *catalog.Record) int { return len(r.Changes) })
}

func want[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantCode(t *testing.T, err error, code sqlerr.Code) {
	t.Helper()
	if !sqlerr.Is(err, code) {
		t.Errorf("got %v, want SQLSTATE %s", err, code)
	}
}

const ok, lost = sqlerr.Code(""), sqlerr.SerializationFailure

func TestWriteSetsThatWaitShareARecordUnlessTheyChangeDefinitions(t *testing.T) {
	withCluster(t, oneNode, func(t *testing.T, f *fixture) {
		var sets []*commit.WriteSet
		for id := range int64(5) {
			sets = append(sets, f.inserting(f.a, testnode.Inline, 3+id))
		}
		sets[2].Define(catalog.Delta{CreateSchemas: []string{"other"}})
		want(t, "results", f.commitBehind(func() {}, sets...), ok, ok, ok, ok, ok)
		want(t, "changes in each record", f.changesPerRecord(), 1, 3, 1)
		f.WantRows(f.table, 1, 2, 3, 4, 5, 6, 7)
	})
}

func TestAGroupIsValidatedInOrderAndLosesOnlyItsLosers(t *testing.T) {
	withCluster(t, oneNode, func(t *testing.T, f *fixture) {
		codes := f.commitBehind(func() {},
			f.deleting(f.a, f.rows[0]),
			f.deleting(f.a, f.rows[0]), // against the record before
			f.deleting(f.a, f.rows[1]),
			f.deleting(f.a, f.rows[1]), // against its own group
			f.inserting(f.a, testnode.Inline, 3),
			f.inserting(f.a, testnode.Inline, 3), // the same key
			f.inserting(f.a, testnode.Inline, 4),
		)
		want(t, "results", codes, ok, lost, ok, lost, ok, lost, ok)
		f.WantRows(f.table, 3, 4)
	})
}

func TestAGroupThatLosesTheRaceIsValidatedAgain(t *testing.T) {
	withCluster(t, twoNodes, func(t *testing.T, f *fixture) {
		commitOnB := func(set *commit.WriteSet) func() {
			return func() { testnode.Must(t, set.Commit(t.Context())) }
		}
		want(t, "after another row", f.commitBehind(commitOnB(f.inserting(f.b, testnode.Inline, 3)), f.deleting(f.a, f.rows[0])), ok)
		want(t, "after the same row", f.commitBehind(commitOnB(f.deleting(f.b, f.rows[1])), f.deleting(f.a, f.rows[1])), lost)
		f.WantRows(f.table, 3)
	})
}

func TestAGroupThatIsTooLargeFailsOnlyTheWriteSetThatIs(t *testing.T) {
	withCluster(t, oneNode, func(t *testing.T, f *fixture) {
		var sets []*commit.WriteSet
		for i, keys := range []int{0, kv.MaxOps * 2 / 3, kv.MaxOps * 2 / 3, kv.MaxOps + 1, 0} {
			set := f.inserting(f.a, testnode.Inline, int64(3+i))
			set.Also(func(txn *catalog.Txn) {
				for key := range keys {
					txn.RequireHead(schema.GenerationID(i<<20 + key)) // of no table, so it holds
				}
			})
			sets = append(sets, set)
		}
		want(t, "results", f.commitBehind(func() {}, sets...), ok, ok, ok, sqlerr.ProgramLimitExceeded, ok)
		f.WantRows(f.table, 1, 2, 3, 4, 5, 7)
	})
}

func TestALoserRunsAgainAndThenHoldsAFairnessLock(t *testing.T) {
	withCluster(t, twoNodes, func(t *testing.T, f *fixture) {
		var locks []int
		testnode.Must(t, f.a.Committer.Run(t.Context(), func(set *commit.WriteSet) error {
			attempt := len(locks)
			locks = append(locks, len(set.Snapshot().FairnessLocks()))
			id := int64(3 + attempt)
			if attempt < 2 {
				testnode.Must(t, f.b.Insert(f.table, testnode.Inline, id))
			}
			_, err := set.Insert(t.Context(), f.table, testnode.Rows([]int64{id}, testnode.Inline))
			return err
		}))
		synctest.Wait()
		want(t, "locks at each attempt, and after", append(locks, len(f.a.Catalog.Latest().FairnessLocks())), 0, 0, 1, 0)
		f.WantRows(f.table, 1, 2, 3, 4, 5)
	})
}

func TestKeysAreCheckedAgainIfTheLogIsTruncated(t *testing.T) {
	withCluster(t, oneNode, func(t *testing.T, f *fixture) {
		cannot, passes, fails := f.inserting(f.a, testnode.Inline, 4), f.inserting(f.a, testnode.Inline, 5), f.inserting(f.a, testnode.Inline, 3)
		testnode.Must(t, f.a.Insert(f.table, testnode.Inline, 3))
		f.a.Truncate(f.table)
		var checkedAt []schema.Revision
		passes.OnRecheck(func(_ context.Context, s *catalog.Snapshot) error {
			checkedAt = append(checkedAt, s.Head(f.table.Generation).Revision)
			return nil
		})
		fails.OnRecheck(func(context.Context, *catalog.Snapshot) error { return sqlerr.New(sqlerr.UniqueViolation, "duplicate") })

		head := f.a.Head(f.table)
		wantCode(t, cannot.Commit(t.Context()), lost)
		testnode.Must(t, passes.Commit(t.Context()))
		want(t, "heads at the rechecks", checkedAt, head)
		wantCode(t, fails.Commit(t.Context()), sqlerr.UniqueViolation)
		f.WantRows(f.table, 1, 2, 3, 5)
	})
}

func TestStagedRowsDoNotCommitWithoutTheirIntent(t *testing.T) {
	withCluster(t, twoNodes, func(t *testing.T, f *fixture) {
		set := f.inserting(f.a, testnode.Staged, 3)
		_, err := set.Savepoint(t.Context(), t.TempDir()) // which stages them
		testnode.Must(t, err)
		deleteIntent := func() {
			txn := f.b.Catalog.Begin(f.b.Catalog.Latest())
			txn.DeleteIntent(txn.Base().Intents()[0].Commit)
			_, err := f.b.Catalog.Apply(t.Context(), txn)
			testnode.Must(t, err)
		}
		want(t, "the result", f.commitBehind(deleteIntent, set), lost)
		f.WantRows(f.table, 1, 2)
	})
}

func TestAnAmbiguousCommitHappensOnce(t *testing.T) {
	// The node's requests are the commit, which seems to fail, the "aborted" outcome, and perhaps a second attempt.
	for name, arrivesAt := range map[string]int{
		"the request is lost":                        0,
		"the answer is lost":                         1,
		"the request is late, and beats the abort":   2,
		"the request is late, and follows the abort": 3,
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, oneNode, func(t *testing.T, f *fixture) {
				table := f.a.CreateTable("keyless") // so that only the outcome stops a second commit
				var original func() error
				requests := 0
				f.a.Intercept(func(name string, _ schema.NodeID, send func() error) error {
					if name != testnode.Commit {
						return send()
					}
					requests++
					if requests == 1 {
						original = send
					}
					if requests == arrivesAt {
						testnode.Must(t, original())
					}
					if requests == 1 {
						return errLost
					}
					return send()
				})
				testnode.Must(t, f.a.Insert(table, testnode.Inline, 1))
				f.WantRows(table, 1)
			})
		})
	}
}

// A commit of two staged pieces and an inline row, in two tables, meets a failure at each of its requests in turn.
func TestEachStepFailsInTurn(t *testing.T) {
	for _, mode := range []struct {
		name                 string
		delivered, permanent bool
	}{
		{"one request is lost", false, false},
		{"one answer is lost", true, false},
		{"the node is cut off before a request", false, true},
		{"the node is cut off after a request", true, true},
	} {
		t.Run(mode.name, func(t *testing.T) {
			withCluster(t, threeNodes, func(t *testing.T, f *fixture) {
				other := f.a.CreateTable("other")
				wantRows, wantOther := []int64{1, 2}, []int64{}
				results := map[sqlerr.Code]bool{}
				for step := int64(1); ; step++ {
					var requests atomic.Int64
					f.a.Intercept(func(_ string, _ schema.NodeID, send func() error) error {
						n := requests.Add(1)
						if n < step || n > step && !mode.permanent {
							return send()
						}
						if n == step && mode.delivered {
							_ = send() // the node never hears
						}
						return errLost
					})
					before := f.b.Head(other)
					id := 10 * step
					err := writeInPieces(t, f.a, f.table, other, id)
					reached := requests.Load() >= step
					f.a.Intercept(nil)
					time.Sleep(2 * time.Second) // for the intents to be deleted

					code := ok
					if err != nil {
						code = sqlerr.From(err).Code
					}
					results[code] = true
					if code == ok || code == sqlerr.TransactionResolutionUnknown && f.b.Head(other) != before {
						wantRows = append(wantRows, id, id+1)
						wantOther = append(wantOther, id)
					}
					f.WantRows(f.table, wantRows...)
					f.WantRows(other, wantOther...)
					want(t, "intents", f.b.Catalog.Latest().Intents())
					if t.Failed() {
						t.Fatalf("at request %d, with the result %v", step, err)
					}
					if !reached {
						break
					}
				}
				if mode.permanent {
					want(t, "results", slices.Sorted(maps.Keys(results)), ok, sqlerr.TransactionResolutionUnknown, sqlerr.Unavailable)
				} else {
					want(t, "results", slices.Sorted(maps.Keys(results)), ok)
				}
			})
		})
	}
}

func writeInPieces(t *testing.T, m *testnode.Member, staged, inline *schema.Table, id int64) error {
	ctx := t.Context()
	return m.Committer.Run(ctx, func(set *commit.WriteSet) error {
		for piece := range int64(2) {
			if _, err := set.Insert(ctx, staged, testnode.Rows([]int64{id + piece}, testnode.Staged)); err != nil {
				return err
			}
			if _, err := set.Savepoint(ctx, t.TempDir()); err != nil {
				return err
			}
		}
		_, err := set.Insert(ctx, inline, testnode.Rows([]int64{id}, testnode.Inline))
		return err
	})
}
