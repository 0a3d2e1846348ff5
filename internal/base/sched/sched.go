// Package sched marks the places where Go would choose at random, so that a simulation can
// choose instead: which of several goroutines that wake together goes first, and the order of a
// shuffle. Without a Scheduler in the context, goroutines run as they always do.
//
// Code that is simulated needs a mark only where goroutines that wake together go on to share
// state. It must also not act in the order of a map. No mark may be made under a mutex.
package sched

import (
	"context"
	"math/rand/v2"
)

// Scheduler runs one goroutine at a time, in an order of its choice. Its methods are this package's functions.
type Scheduler interface {
	Yield(activity string, ids []int64)
	Suspend() (resume func())
	Shuffle(n int, swap func(i, j int))
}

type key struct{}

// With returns a context whose goroutines s schedules.
func With(ctx context.Context, s Scheduler) context.Context { return context.WithValue(ctx, key{}, s) }

// Yield lets other goroutines go first. The activity and ids tell the caller from any that yield with it.
func Yield(ctx context.Context, activity string, ids ...int64) {
	if s, ok := ctx.Value(key{}).(Scheduler); ok {
		s.Yield(activity, append([]int64(nil), ids...)) // a copy, so that ids stays on the caller's stack
	}
}

// Suspend goes before a wait that may end for several goroutines at once, and resume after it.
// That is a Yield in which they are told apart by when they began to wait.
func Suspend(ctx context.Context) (resume func()) {
	if s, ok := ctx.Value(key{}).(Scheduler); ok {
		return s.Suspend()
	}
	return func() {}
}

// Shuffle is rand.Shuffle.
func Shuffle(ctx context.Context, n int, swap func(i, j int)) {
	if s, ok := ctx.Value(key{}).(Scheduler); ok {
		s.Shuffle(n, swap)
		return
	}
	rand.Shuffle(n, swap)
}
