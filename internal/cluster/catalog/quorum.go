package catalog

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A node cannot tell the loss of its quorum from an election by its requests, which go
// unanswered in both. So once none has been answered for quietTime, it probes the voters
// directly, in rounds. During an election a majority of them answers the probes.
//
//	connected -> isolated  a majority has missed isolationRounds in a row
//	any       -> cut off   no request has been answered for QuorumTimeout, whatever the probes say
//	any       -> connected a request is answered
//
// Isolation only lets a statement that has another way to answer stop waiting. The others
// wait until the node is cut off. Time is counted in rounds and not by the clock, so that
// a process which has been paused concludes nothing when it wakes.
const (
	quietTime       = 2 * heartbeat
	probeRound      = 750 * time.Millisecond
	isolationRounds = 2
	cutOffRounds    = int((QuorumTimeout - quietTime) / probeRound)
)

// quorum is what this node knows of its contact with a majority of the voters.
type quorum struct {
	started time.Time
	// lastAnswer is the time from started until a request was last answered.
	lastAnswer atomic.Int64
	cutOff     atomic.Bool
	contact    atomic.Pointer[contact]
	renewing   sync.Mutex // held to replace contact
}

// contact is a period that ends with isolation.
type contact struct {
	ctx context.Context
	end context.CancelFunc
}

func newContact() *contact {
	ctx, end := context.WithCancel(context.Background())
	return &contact{ctx, end}
}

// CutOff reports whether no request to the cluster has been answered for QuorumTimeout.
func (q *quorum) CutOff() bool { return q.cutOff.Load() }

// Quiet reports whether no request has been answered for quietTime, as is so before the node is isolated, and while it is.
func (q *quorum) Quiet() bool {
	return time.Since(q.started)-time.Duration(q.lastAnswer.Load()) >= quietTime
}

// Isolated reports whether this node is cut off, or has found that a majority of the voters is out of its reach.
func (q *quorum) Isolated() bool { return q.contact.Load().ctx.Err() != nil }

// OnIsolation calls f in a goroutine of its own as soon as the node is isolated, unless stop is called first.
func (q *quorum) OnIsolation(f func()) (stop func() bool) {
	return context.AfterFunc(q.contact.Load().ctx, f)
}

// UntilIsolated returns a context that ends with ErrNoQuorum when the node is isolated.
func (q *quorum) UntilIsolated(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := q.OnIsolation(func() { cancel(ErrNoQuorum) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// noteAnswer records that a request has reached a quorum.
func (q *quorum) noteAnswer() {
	q.lastAnswer.Store(int64(time.Since(q.started)))
	if !q.Isolated() {
		return
	}
	q.renewing.Lock()
	defer q.renewing.Unlock()
	q.cutOff.Store(false)
	if q.Isolated() {
		q.contact.Store(newContact())
	}
}

// MonitorQuorum decides when the node is isolated or cut off, until ctx ends.
// probe reports whether a majority of the voters answers before its context ends.
func (q *quorum) MonitorQuorum(ctx context.Context, probe func(context.Context) bool) {
	for ctx.Err() == nil {
		last := q.lastAnswer.Load()
		quiet := time.Since(q.started) - time.Duration(last)
		if quiet < quietTime {
			_ = Sleep(ctx, quietTime-quiet)
			continue
		}
		q.probeUntilAnswered(ctx, last, probe)
	}
}

// probeUntilAnswered returns when a request has been answered after the one at last.
func (q *quorum) probeUntilAnswered(ctx context.Context, last int64, probe func(context.Context) bool) {
	missed := 0
	for rounds := 1; ctx.Err() == nil; rounds++ {
		round, cancel := context.WithTimeout(ctx, probeRound)
		if q.Isolated() || !probe(round) {
			missed++
		} else {
			missed = 0
		}
		<-round.Done()
		cancel()
		if !q.conclude(last, missed >= isolationRounds, rounds >= cutOffRounds) {
			return
		}
	}
}

// conclude records the outcome of a round, or reports false if a request was answered meanwhile.
func (q *quorum) conclude(last int64, isolated, cutOff bool) bool {
	q.renewing.Lock()
	defer q.renewing.Unlock()
	if q.lastAnswer.Load() != last {
		return false
	}
	if isolated || cutOff {
		q.contact.Load().end()
	}
	q.cutOff.Store(cutOff)
	return true
}
