package groupcommit

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	"hyades/internal/base/sqlerr"
)

type request = Request[int, string]

// rig runs a group each time that proceed gets a value, and panics in it if that is false.
type rig struct {
	queue   Queue[int, string]
	proceed chan bool
	groups  [][]string
	results map[string]chan error
}

func newRig() *rig { return &rig{proceed: make(chan bool), results: map[string]chan error{}} }

// submit returns once the caller waits, or runs its group.
func (r *rig) submit(ctx context.Context, req request) {
	result := make(chan error, 1)
	r.results[req.Item] = result
	go func() {
		defer func() { _ = recover() }()
		result <- r.queue.Do(ctx, req, Limits{Items: 3, Bytes: 10}, func(items []string) {
			r.groups = append(r.groups, items)
			if !<-r.proceed {
				panic("in run")
			}
		})
	}()
	synctest.Wait()
}

func (r *rig) finish(t *testing.T, wantGroups string) {
	t.Helper()
	for synctest.Wait(); len(r.queue.waiting) > 0; synctest.Wait() {
		r.proceed <- true
	}
	if got := fmt.Sprint(r.groups); got != wantGroups {
		t.Errorf("got groups %s, want %s", got, wantGroups)
	}
}

func TestGroups(t *testing.T) {
	for want, requests := range map[string][]request{
		"[[a] [b c d] [e]]":   {{Item: "a"}, {Item: "b"}, {Item: "c"}, {Item: "d"}, {Item: "e"}},
		"[[a] [b c] [d]]":     {{Item: "a"}, {Item: "b", Bytes: 9}, {Item: "c", Bytes: 9}, {Item: "d"}},
		"[[a] [b d] [c] [e]]": {{Item: "a"}, {Item: "b"}, {Item: "c", Alone: true}, {Item: "d"}, {Item: "e", Alone: true}},
		"[[a] [b] [c d]]":     {{Item: "a"}, {Item: "b", Key: 1}, {Item: "c"}, {Item: "d"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig()
			for _, req := range requests {
				r.submit(t.Context(), req)
			}
			r.finish(t, want)
			for item, result := range r.results {
				if err := <-result; err != nil {
					t.Errorf("%s: %v", item, err)
				}
			}
		})
	}
}

func TestCallerCanLeaveOnlyUntilItIsInAGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		early, cancelEarly := context.WithCancel(t.Context())
		late, cancelLate := context.WithCancel(t.Context())
		r.submit(t.Context(), request{Item: "a"})
		r.submit(early, request{Item: "early"})
		r.submit(t.Context(), request{Item: "b"})
		r.submit(late, request{Item: "late"})
		cancelEarly()
		if err := <-r.results["early"]; !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled while waiting: got %v", err)
		}
		r.proceed <- true
		synctest.Wait()
		cancelLate()
		r.finish(t, "[[a] [b late]]")
		if err := <-r.results["late"]; err != nil {
			t.Errorf("cancelled in a group: got %v", err)
		}
	})
}

func TestLeaderThatPanicsLeavesNobodyWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		for _, item := range []string{"a", "b", "c", "d", "e"} {
			r.submit(t.Context(), request{Item: item})
		}
		r.proceed <- true
		r.proceed <- false
		r.finish(t, "[[a] [b c d] [e]]")
		if err := <-r.results["c"]; !sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) {
			t.Errorf("a follower got %v", err)
		}
	})
}
