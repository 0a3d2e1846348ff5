package replica

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"hyades/internal/base/schema"
)

func TestWorkerPoolCoalescesRequestsAndWaitsForItsWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs [2]atomic.Int64
		finish := make(chan struct{})
		pool := newWorkerPool("test", func(_ context.Context, generation schema.GenerationID) {
			runs[generation].Add(1)
			<-finish
		})
		wantRuns := func(when string, want [2]int64) {
			t.Helper()
			synctest.Wait()
			if got := [2]int64{runs[0].Load(), runs[1].Load()}; got != want {
				t.Errorf("%s: got %v runs, want %v", when, got, want)
			}
		}
		pool.request(0)
		wantRuns("before the pool runs", [2]int64{0, 0})

		ctx, cancel := context.WithCancel(t.Context())
		var stopped atomic.Bool
		go func() {
			pool.run(ctx)
			stopped.Store(true)
		}()
		wantRuns("once it runs", [2]int64{1, 0})
		pool.request(0)
		pool.request(0)
		wantRuns("while the job runs", [2]int64{1, 0})
		finish <- struct{}{}
		wantRuns("after the job", [2]int64{2, 0})
		finish <- struct{}{}
		pool.request(1)
		wantRuns("with another generation", [2]int64{2, 1})

		cancel()
		synctest.Wait()
		pool.request(0)
		wantRuns("after the end", [2]int64{2, 1})
		if stopped.Load() {
			t.Error("run returned before its worker")
		}
		close(finish)
		synctest.Wait()
		if !stopped.Load() {
			t.Error("run has not returned")
		}
	})
}
