package replica_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/replica"
	"hyades/test/testnode"
)

// sorted returns how many rows a member has moved, once it has had the time to.
func (f *fixture) sorted(m *testnode.Member) float64 {
	f.t.Helper()
	time.Sleep(10 * time.Second)
	synctest.Wait()
	families, err := m.Metrics.Gather()
	testnode.Must(f.t, err)
	for _, family := range families {
		if family.GetName() == "hyades_sorted_rows_total" {
			return family.GetMetric()[0].GetCounter().GetValue()
		}
	}
	f.t.Fatal("the metric is missing")
	return 0
}

func idsBy(step, count int64) (ids []int64) {
	for i := range count {
		ids = append(ids, i*step%count)
	}
	return ids
}

func TestOnlyRowsOutOfOrderAreMoved(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		byID := func(table *schema.Table) { table.OrderBy, table.Layout.Zones = []schema.ColumnID{1}, 1 }
		testnode.Must(t, f.a.Insert(f.a.CreateTable("ascending", byID), 1, idsBy(1, 64)...))
		if moved := f.sorted(f.c); moved > 0 {
			t.Errorf("%v rows that were in order were moved", moved)
		}

		f.table = f.a.CreateTable("shuffled", byID)
		end := f.c.Replica.Observe([]replica.Scan{{Table: f.table}}, nil) // a query that never ends only slows it down
		defer end()
		f.insert(1, idsBy(27, 64)...)
		rows := f.c.Read(f.table, f.a.Head(f.table))
		if moved := f.sorted(f.c); moved != 64 {
			t.Errorf("%v of 64 shuffled rows were moved", moved)
		}
		if after := f.c.Read(f.table, f.a.Head(f.table)); !slices.Equal(after, rows) {
			t.Errorf("the rows are %v, want %v", after, rows)
		}

		f.delete(5)
		f.insert(1, 5)
		if moved := f.sorted(f.c); moved != 64 {
			t.Errorf("an update of one row had %v more moved", moved-64)
		}
	})
}
