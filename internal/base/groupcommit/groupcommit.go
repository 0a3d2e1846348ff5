// Package groupcommit lets concurrent callers share one commit. It owns the waiting, the forming
// of groups and the choice of who runs them, and knows nothing of what is committed.
//
// Callers queue by key, and each key has at most one group running. The callers that arrive
// meanwhile form the next, so groups grow with the load and a lone caller never waits. There is no
// goroutine: the first caller of a group is its leader, which runs it for all, starts the next
// group, and then wakes its own followers.
package groupcommit

import (
	"context"
	"slices"
	"sync"

	"hyades/internal/base/lists"
	"hyades/internal/base/sched"
	"hyades/internal/base/sqlerr"
)

// errLeaderPanicked is what followers get if run does not return.
var errLeaderPanicked = sqlerr.New(sqlerr.TransactionResolutionUnknown, "an internal error left the outcome of the statement unknown")

// Limits bounds a group. All callers with one key must give the same.
type Limits struct {
	Items int
	// Bytes closes a group once its items have as many, so its last item may pass it; 0 is no limit.
	Bytes int
}

// Request is one caller's work.
type Request[K comparable, T any] struct {
	// Key is what the items of a group have in common.
	Key K
	// Item is handed to the leader, which leaves the result in it.
	Item  T
	Bytes int
	// Alone gives the item a group of its own.
	Alone bool
}

// Queue forms groups of requests. The zero value is ready.
type Queue[K comparable, T any] struct {
	mu sync.Mutex
	// waiting has a key exactly while a group of it runs, with the callers that are in no group yet, oldest first.
	waiting map[K][]*caller[K, T]
}

type caller[K comparable, T any] struct {
	Request[K, T]
	// wake gets one message: the group that the caller is to lead, or nil once another has run it and set err.
	wake chan []*caller[K, T]
	err  error
}

// Do returns once the request's item has been in a call of run: its own, if it leads, or else its
// leader's. ctx can end the wait only until the item is in a group. From then on it may commit, and
// the caller must learn whether it did.
func (q *Queue[K, T]) Do(ctx context.Context, request Request[K, T], limits Limits, run func(items []T)) error {
	c := &caller[K, T]{Request: request, wake: make(chan []*caller[K, T], 1)}
	q.enqueue(c)
	var group []*caller[K, T]
	resume := sched.Suspend(ctx)
	select {
	case group = <-c.wake:
	case <-ctx.Done():
		if q.withdraw(c) {
			return context.Cause(ctx)
		}
		group = <-c.wake
	}
	resume()
	if group != nil {
		q.lead(group, limits, run)
	}
	return c.err
}

func (q *Queue[K, T]) enqueue(c *caller[K, T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if waiting, running := q.waiting[c.Key]; running {
		q.waiting[c.Key] = append(waiting, c)
		return
	}
	if q.waiting == nil {
		q.waiting = map[K][]*caller[K, T]{}
	}
	q.waiting[c.Key] = nil
	c.wake <- []*caller[K, T]{c}
}

// withdraw reports false if the caller is already in a group.
func (q *Queue[K, T]) withdraw(c *caller[K, T]) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiting[c.Key], c)
	if i < 0 {
		return false
	}
	q.waiting[c.Key] = slices.Delete(q.waiting[c.Key], i, i+1)
	return true
}

func (q *Queue[K, T]) lead(group []*caller[K, T], limits Limits, run func([]T)) {
	var err error = errLeaderPanicked
	defer func() {
		q.startNext(group[0].Key, limits)
		for _, follower := range group[1:] {
			follower.err = err
			follower.wake <- nil
		}
	}()
	run(lists.Map(group, func(c *caller[K, T]) T { return c.Item }))
	err = nil
}

// startNext makes the caller that has waited longest the leader of the next group.
func (q *Queue[K, T]) startNext(key K, limits Limits) {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting := q.waiting[key]
	if len(waiting) == 0 {
		delete(q.waiting, key)
		return
	}
	leader := waiting[0]
	group, bytes := []*caller[K, T]{leader}, leader.Bytes
	var rest []*caller[K, T]
	for _, c := range waiting[1:] {
		full := len(group) >= limits.Items || limits.Bytes > 0 && bytes >= limits.Bytes
		if full || leader.Alone || c.Alone {
			rest = append(rest, c)
			continue
		}
		group = append(group, c)
		bytes += c.Bytes
	}
	q.waiting[key] = rest
	leader.wake <- group
}
