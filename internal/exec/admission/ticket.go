package admission

import (
	"context"
	"slices"
	"time"
)

// Ticket is one task's slot, or its place in the queue. The controller's mutex guards it.
type Ticket struct {
	controller *Controller
	account    *account // nil once released
	weight     Weight
	// restartable is set if the task's query can run again after ErrDemoted, which stop delivers.
	restartable bool
	stop        context.CancelCauseFunc
	stopped     bool
	lookup      bool
	arrived     time.Time
	admitted    chan struct{}
	lane        lane
	timer       *time.Timer
}

// move gives up the ticket's slot, if it has one, for one in another lane or for none.
func (k *Ticket) move(to lane) {
	c, a := k.controller, k.account
	if k.lane == heavyLane {
		c.lastEnded = time.Now()
	}
	if k.lane == noLane && to != noLane {
		c.admissions++
		a.served = c.admissions
	}
	k.count(-1)
	k.lane = to
	k.count(1)
}

// count adds the ticket's slot to the controller's totals n times.
func (k *Ticket) count(n int) {
	c, a, l := k.controller, k.account, k.lane
	if l == noLane {
		return
	}
	c.users[l] -= min(a.held[l], 1)
	a.held[l] += n
	c.users[l] += min(a.held[l], 1)
	c.used[l] += n
	if k.weight == Exclusive && l == heavyLane {
		c.exclusive += n
	}
}

// onProbation reports whether the task has a slot that is only for short ones.
func (k *Ticket) onProbation() bool { return k.lane == lightLane || k.lane == trialLane }

// Started says that the task has all that it needs, so that the time from now on is its own doing.
func (k *Ticket) Started() {
	k.controller.mu.Lock()
	defer k.controller.mu.Unlock()
	if !k.onProbation() {
		return
	}
	k.timer = time.AfterFunc(lightTime, func() {
		k.controller.mu.Lock()
		defer k.controller.mu.Unlock()
		k.demote()
	})
}

// demote moves a task that is on probation to the heavy lane, or else stops it. One that cannot restart keeps its slot.
// A superuser's light tasks go on, up to a point, however slow a crowded node makes them.
func (k *Ticket) demote() {
	if !k.onProbation() || k.stopped {
		return
	}
	c, a := k.controller, k.account
	operator := !a.Ordinary && k.lane == lightLane && a.held[heavyLane] < lightSlots
	switch {
	case operator || c.hasHeavyRoom(a):
		k.move(heavyLane)
		c.dispatch()
	case k.restartable:
		k.stopped = true
		k.stop(ErrDemoted)
	}
}

// Stream says that the task's first rows are ready, and reports whether it could move to the stream lane.
func (k *Ticket) Stream() bool {
	c := k.controller
	c.mu.Lock()
	defer c.mu.Unlock()
	if k.stopped || !c.hasRoom(k.account, streamLane) {
		return false
	}
	k.move(streamLane)
	k.endExclusive()
	c.dispatch()
	return true
}

// StreamAsHeavy is for a task that found the stream lane full. If its rows are
// all computed it needs no slot, and otherwise a heavy one until they are.
func (k *Ticket) StreamAsHeavy(complete bool) error {
	c := k.controller
	c.mu.Lock()
	defer c.mu.Unlock()
	if !complete {
		k.demote()
	}
	if k.stopped {
		return ErrDemoted
	}
	if complete {
		k.move(noLane)
		k.endExclusive()
		c.dispatch()
	}
	return nil
}

func (k *Ticket) endExclusive() {
	if k.weight == Exclusive {
		k.weight = Heavy
		k.account.exclusive--
	}
}

// Release gives up the ticket's slot, or its place in the queue. It may be called twice.
func (k *Ticket) Release() {
	c := k.controller
	c.mu.Lock()
	defer c.mu.Unlock()
	a := k.account
	if a == nil {
		return
	}
	if k.timer != nil {
		k.timer.Stop()
	}
	if i := slices.Index(c.waiting, k); i >= 0 {
		c.dequeue(i)
	}
	k.move(noLane)
	k.endExclusive()
	k.account = nil
	a.tickets--
	if a.tickets == 0 {
		delete(c.accounts, a.User)
	}
	c.dispatch()
}
