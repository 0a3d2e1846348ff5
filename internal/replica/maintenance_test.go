package replica_test

import (
	"testing"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/replica"
	"hyades/test/testnode"
)

func TestVacuumStopsAtTheControllersLimit(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		f.insert(testnode.Inline, 1, 2, 3)
		f.delete(1)
		limit := f.a.Head(f.table)
		f.delete(2)
		head := f.a.Head(f.table)
		vacuum := func(limits map[schema.GenerationID]schema.Revision, want schema.Revision) {
			t.Helper()
			poll := replica.Poll{GCBounds: replica.GCBounds{Watermark: head, VacuumLimits: limits}}
			_, err := replica.ProgressCall.Do(t.Context(), f.a.Mesh, f.c.ID, poll)
			testnode.Must(t, err)
			time.Sleep(10 * time.Second) // several rounds, by the bubble's clock
			var oldest schema.Revision
			for _, r := range f.c.Files.Ranges(f.table.Generation) {
				oldest = max(oldest, r.Oldest)
			}
			if oldest != want {
				t.Errorf("with the limits %v, vacuumed through revision %d; want %d", limits, oldest, want)
			}
		}
		vacuum(map[schema.GenerationID]schema.Revision{f.table.Generation: limit}, limit)
		vacuum(nil, head)
	})
}
