package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"hyades/internal/base/schema"
)

// The longest that these take.
const (
	latency = 10 * time.Millisecond
	// lateness is past every timeout of a request, and the life of a lease.
	lateness = 8 * time.Second
	// oblivion is past the time for which outcomes are kept.
	oblivion = 5 * time.Minute
)

// commitRisk multiplies the fault rate for a client's commit, whose faults matter most.
const commitRisk = 10

// etcdID stands for etcd at one end of a link.
const etcdID schema.NodeID = "etcd"

// link is one direction between two nodes.
type link struct{ from, to schema.NodeID }

// message is a request, a reply, or a part of a stream.
type message struct {
	link
	// label tells it from any other message that may be sent on its link in the same step.
	label string
	// reader is the process whose goroutine waits for it; nil if the message has a goroutine of its own.
	reader *process
	// commit says that it is, or answers, a client's commit.
	commit bool
}

func (m message) String() string { return fmt.Sprintf("%s>%s %s", m.from, m.to, m.label) }

// happens decides whether a message has a fault, and if so counts it.
func (w *world) happens(dice *rand.Rand, m message, fault Fault) bool {
	rate := w.faultRate
	if m.commit {
		rate *= commitRisk
	}
	if dice.Float64() >= rate {
		return false
	}
	if m.commit && fault != LateMessage {
		fault = AmbiguousCommit
	}
	w.inject(fault, m)
	return true
}

// carry returns when a message arrives, or else, with false, when its connection is found to be broken.
func (w *world) carry(m message) (_ *rand.Rand, arrived bool) {
	dice := w.park(m.reader, m.String(), latency)
	switch {
	case m.reader != nil && m.reader.crashed():
		return dice, false
	case w.partitions[m.link] > 0 || w.happens(dice, m, LostMessage):
		return w.park(m.reader, m.String()+": broken", lateness), false
	case w.happens(dice, m, LateMessage):
		return w.park(m.reader, m.String()+": late", lateness), true
	}
	return dice, true
}

// exchange sends a request from a process, calls serve when it arrives, and carries the reply back.
// The request goes on its way whatever becomes of the caller. If the network fails it, the error is broken.
func exchange[T any](ctx context.Context, p *process, request message, broken error, serve func() (T, error)) (T, error) {
	type answer struct {
		value T
		err   error
	}
	var none T
	if p.crashed() {
		return none, errCrashed
	}
	if ctx.Err() != nil {
		return none, context.Cause(ctx)
	}
	w, answered := p.world, make(chan answer, 1)
	sent := w.stamp()
	w.goroutines.Go(func() {
		dice, arrived := w.carry(request)
		if !arrived {
			answered <- answer{err: broken}
			return
		}
		if w.happens(dice, request, OrphanedRequest) {
			answered <- answer{err: broken}
			w.park(nil, request.String()+": orphaned", pick(dice, []time.Duration{10 * latency, 10 * latency, lateness, oblivion}))
			_, _ = serve()
			return
		}
		reply := message{link: link{request.to, request.from}, label: fmt.Sprint("reply to #", w.stepNumber()), commit: request.commit}
		value, err := serve()
		if _, arrived := w.carry(reply); !arrived {
			value, err = none, broken
		}
		answered <- answer{value, err}
	})
	select {
	case a := <-answered:
		return a.value, a.err
	case <-p.ctx.Done():
		return none, errCrashed
	case <-ctx.Done():
		w.park(p, fmt.Sprintf("%s of %s: given up", request, sent), instant)
		return none, context.Cause(ctx)
	}
}
