package exec

import (
	"context"
	"slices"
	"sync"
	"time"

	"hyades/internal/base/sqlerr"
)

// weight says how much of a node a task is expected to take.
type weight int

const (
	// light tasks read few rows, and do not queue behind heavy ones.
	light weight = iota
	heavy
	// alone is for a query that ran out of memory beside others.
	alone
)

// lane is a kind of slot. A task holds one for as long as it has a statement open in the engine.
type lane int

const (
	lightLane lane = iota
	heavyLane
	// trialLane lets a heavy task show that it is light, while the heavy lane is full.
	trialLane
	// streamLane has the tasks whose first rows are ready, and which now go at their readers' pace.
	streamLane
	noLane
)

const (
	lightRows       = 100_000
	lightSlots      = 64
	memoryPerHeavy  = 128 << 20
	memoryPerStream = 32 << 20
	// spareUsers is how many more users than slots a lane takes.
	spareUsers = 2
	// maxQueued bounds the tasks that wait for each user.
	maxQueued = 1024
	// lightTime is how long a task may run without a heavy slot.
	lightTime = time.Second
	// stuckTime is how long the heavy lane may go without a task ending before those that wait get a trial.
	stuckTime = 500 * time.Millisecond
	// aloneWait is how long a task that ran out of memory waits for other users' tasks, and for results, to end.
	aloneWait = 5 * time.Second
)

// errDemoted stops a task that has turned out heavy. Its query runs again as that, so no client sees it.
var errDemoted = sqlerr.New("53H00", "the query must wait its turn as a heavy one")

// gate is admission control for a node's tasks.
//
// A free slot goes to the user who has fewest in that lane, and then to the one
// served longest ago. One user may fill a lane, so that no slot is kept idle, but
// a user who has none there gets one beyond the limit: a superuser always, and
// another unless too many users are in the lane already.
//
// Weights are guesses, which the gate corrects. A task that has run for lightTime
// in the light or the trial lane moves to the heavy one. If that is full, it is
// stopped with errDemoted, which is safe because no row has reached the client.
// A task with effects, such as setval, cannot run twice, so it stays where it is.
//
//	weight    starts in             after lightTime   with its first rows
//
//	light ──> lightLane ──┐
//	heavy ──> trialLane ──┴───────> heavyLane ──────> streamLane
//	heavy ──> heavyLane                 │ full            │ full
//	alone ──> heavyLane, all of it      v                 v
//	                                errDemoted: the   heavyLane, or no slot
//	                                query comes back  if all its rows are
//	                                as heavy          computed
//
// A task goes to the stream lane from any other, and may end in any.
//
// An admitted task never waits for another, here or on another node, and a task
// that waits for its reader is spooled, so gates cannot deadlock.
type gate struct {
	mu       sync.Mutex
	limit    [noLane]int
	used     [noLane]int
	users    [noLane]int // accounts that hold a slot in each lane
	accounts map[User]*account
	waiting  []*ticket // oldest first
	turn     uint64    // counts admissions
	// exclusive counts the running tasks of weight alone, each of which fills the heavy lane.
	exclusive int
	// lastEnded is when a task last left the heavy lane.
	lastEnded time.Time
}

// account is a user who has tasks at the gate.
type account struct {
	User
	held    [noLane]int
	waiting int
	tickets int    // waiting or admitted
	alone   int    // those of them whose weight is alone
	served  uint64 // the gate's turn at its last admission
}

// ticket is one task's place. The gate's mutex guards it.
type ticket struct {
	gate    *gate
	account *account // nil once released
	weight  weight
	// restartable is set if the task's query can run again after errDemoted, which stop delivers.
	restartable bool
	stop        context.CancelCauseFunc
	stopped     bool
	// lookup is set if a heavy task names the rows that it wants.
	lookup   bool
	arrived  time.Time
	admitted chan struct{}
	lane     lane
	timer    *time.Timer
}

func newGate(memory int64, threads int) *gate {
	g := &gate{accounts: map[User]*account{}}
	g.limit[lightLane] = lightSlots
	g.limit[heavyLane] = max(min(int(memory/memoryPerHeavy), 4*threads), 1)
	g.limit[trialLane] = max(g.limit[heavyLane]/2, 1)
	g.limit[streamLane] = max(int(memory/memoryPerStream), 1)
	return g
}

// admit waits for a slot. stop must end ctx.
func (g *gate) admit(ctx context.Context, t task, stop context.CancelCauseFunc) (*ticket, error) {
	k := &ticket{gate: g, weight: t.Weight, restartable: t.Restartable, stop: stop, lane: noLane}
	if g.enter(k, t.User) {
		return k, nil
	}
	err := g.await(ctx, k, t.Weight == heavy && t.Restartable && t.looksUp())
	if err != nil {
		k.release()
		return nil, err
	}
	return k, nil
}

// enter opens a ticket, and gives it a slot if there is one. No task that waits could have had it.
func (g *gate) enter(k *ticket, user User) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	a := g.accounts[user]
	if a == nil {
		a = &account{User: user, served: g.turn}
		g.accounts[user] = a
	}
	k.account, k.arrived = a, time.Now()
	a.tickets++
	if k.weight == alone {
		a.alone++
	}
	k.move(g.laneFor(k, k.arrived))
	return k.lane != noLane
}

func (g *gate) await(ctx context.Context, k *ticket, lookup bool) error {
	if err := g.enqueue(k, lookup); err != nil {
		return err
	}
	// The passing of time also lets tasks in.
	clock := time.NewTicker(stuckTime)
	defer clock.Stop()
	for {
		select {
		case <-k.admitted:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case now := <-clock.C:
			g.mu.Lock()
			if k.lane == noLane && g.laneFor(k, now) != noLane {
				g.dispatch()
			}
			g.mu.Unlock()
		}
	}
}

func (g *gate) enqueue(k *ticket, lookup bool) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	// A superuser's queue of heavy tasks must not keep out the statement that would end them.
	if k.account.waiting >= maxQueued && (k.account.Ordinary || k.weight != light) {
		return sqlerr.New(sqlerr.InsufficientResources, "the user already has %d queries waiting for a node", maxQueued)
	}
	k.lookup, k.admitted = lookup, make(chan struct{})
	k.account.waiting++
	g.waiting = append(g.waiting, k)
	g.dispatch()
	return nil
}

func (g *gate) dequeue(i int) {
	g.waiting[i].account.waiting--
	g.waiting = slices.Delete(g.waiting, i, i+1)
}

func (g *gate) hasRoom(a *account, l lane) bool {
	full := g.used[l] >= g.limit[l] || l == heavyLane && g.exclusive > 0
	return !full || a.held[l] == 0 && (!a.Ordinary || g.users[l] < g.limit[l]+spareUsers)
}

// hasHeavyRoom holds back a user's own heavy tasks, and nobody else's, for one that is to run alone.
func (g *gate) hasHeavyRoom(a *account) bool { return a.alone == 0 && g.hasRoom(a, heavyLane) }

// laneFor returns the lane in which a task could start now, or noLane.
func (g *gate) laneFor(k *ticket, now time.Time) lane {
	a, waited := k.account, now.Sub(k.arrived)
	switch k.weight {
	case light:
		if g.hasRoom(a, lightLane) {
			return lightLane
		}
	case heavy:
		if g.hasHeavyRoom(a) {
			return heavyLane
		}
		stuck := waited >= stuckTime && now.Sub(g.lastEnded) >= stuckTime
		if k.restartable && (k.lookup || stuck) && g.hasRoom(a, trialLane) {
			return trialLane
		}
	case alone:
		quiet := g.used[heavyLane]+g.used[streamLane] == 0
		if quiet || waited >= aloneWait && a.held[heavyLane] == 0 && g.hasRoom(a, heavyLane) {
			return heavyLane
		}
	}
	return noLane
}

// dispatch admits waiting tasks, the most deserving first, until none can start.
func (g *gate) dispatch() {
	for len(g.waiting) > 0 {
		now := time.Now()
		best, to := -1, noLane
		for i, k := range g.waiting {
			l := g.laneFor(k, now)
			if l != noLane && (best < 0 || l < to || l == to && k.precedes(g.waiting[best], l)) {
				best, to = i, l
			}
		}
		if best < 0 {
			return
		}
		k := g.waiting[best]
		g.dequeue(best)
		k.move(to)
		close(k.admitted)
	}
}

// precedes reports whether k has a better claim to a slot than a task that came before it.
func (k *ticket) precedes(older *ticket, l lane) bool {
	a, b := k.account, older.account
	switch {
	case a == b:
		return l == trialLane && k.lookup && !older.lookup
	case a.held[l] != b.held[l]:
		return a.held[l] < b.held[l]
	}
	return a.served < b.served
}

// move gives up the ticket's slot, if it has one, for one in another lane or for none.
func (k *ticket) move(to lane) {
	g, a := k.gate, k.account
	if k.lane == heavyLane {
		g.lastEnded = time.Now()
	}
	if k.lane == noLane && to != noLane {
		g.turn++
		a.served = g.turn
	}
	k.count(-1)
	k.lane = to
	k.count(1)
}

// count adds the ticket's slot to the gate's totals n times.
func (k *ticket) count(n int) {
	g, a, l := k.gate, k.account, k.lane
	if l == noLane {
		return
	}
	g.users[l] -= min(a.held[l], 1)
	a.held[l] += n
	g.users[l] += min(a.held[l], 1)
	g.used[l] += n
	if k.weight == alone && l == heavyLane {
		g.exclusive += n
	}
}

// onProbation reports whether the task has a slot that is only for short ones.
func (k *ticket) onProbation() bool { return k.lane == lightLane || k.lane == trialLane }

// started says that the task has all that it needs, so that the time from now on is its own doing.
func (k *ticket) started() {
	k.gate.mu.Lock()
	defer k.gate.mu.Unlock()
	if !k.onProbation() {
		return
	}
	k.timer = time.AfterFunc(lightTime, func() {
		k.gate.mu.Lock()
		defer k.gate.mu.Unlock()
		k.demote()
	})
}

// demote moves a task that is on probation to the heavy lane, or else stops it. One that cannot restart keeps its slot.
// A superuser's light tasks go on, up to a point, however slow a crowded node makes them.
func (k *ticket) demote() {
	if !k.onProbation() || k.stopped {
		return
	}
	g, a := k.gate, k.account
	operator := !a.Ordinary && k.lane == lightLane && a.held[heavyLane] < lightSlots
	switch {
	case operator || g.hasHeavyRoom(a):
		k.move(heavyLane)
		g.dispatch()
	case k.restartable:
		k.stopped = true
		k.stop(errDemoted)
	}
}

// stream says that the task's first rows are ready, and reports whether it could move to the stream lane.
func (k *ticket) stream() bool {
	g := k.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if k.stopped || !g.hasRoom(k.account, streamLane) {
		return false
	}
	k.move(streamLane)
	k.endAlone()
	g.dispatch()
	return true
}

// streamAsHeavy is for a task that found the stream lane full. If its rows are
// all computed it needs no slot, and otherwise a heavy one until they are.
func (k *ticket) streamAsHeavy(complete bool) error {
	g := k.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if !complete {
		k.demote()
	}
	if k.stopped {
		return errDemoted
	}
	if complete {
		k.move(noLane)
		k.endAlone()
		g.dispatch()
	}
	return nil
}

func (k *ticket) endAlone() {
	if k.weight == alone {
		k.weight = heavy
		k.account.alone--
	}
}

// release gives up the ticket's slot, or its place in the queue. It may be called twice.
func (k *ticket) release() {
	g := k.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	a := k.account
	if a == nil {
		return
	}
	if k.timer != nil {
		k.timer.Stop()
	}
	if i := slices.Index(g.waiting, k); i >= 0 {
		g.dequeue(i)
	}
	k.move(noLane)
	k.endAlone()
	k.account = nil
	a.tickets--
	if a.tickets == 0 {
		delete(g.accounts, a.User)
	}
	g.dispatch()
}

// census counts the tasks at a gate.
type census struct{ running, streaming, queued int }

func (g *gate) census() census {
	g.mu.Lock()
	defer g.mu.Unlock()
	return census{g.used[lightLane] + g.used[heavyLane] + g.used[trialLane], g.used[streamLane], len(g.waiting)}
}

func (g *gate) load() int {
	c := g.census()
	return c.running + c.queued
}
