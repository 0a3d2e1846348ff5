// Package admission decides when each of a node's tasks may run, so that no user starves
// another and the engine's memory suffices. It knows nothing of what a task does.
//
// A task holds a slot in one of four lanes for as long as it has a statement open in the engine.
//
// A free slot goes to the user who has fewest in that lane, and then to the one
// served longest ago. One user may fill a lane, so that no slot is kept idle, but
// a user who has none there gets one beyond the limit: a superuser always, and
// another unless too many users are in the lane already.
//
// Weights are guesses, which the controller corrects. A task that has run for lightTime
// in the light or the trial lane moves to the heavy one. If that is full, it is
// stopped with ErrDemoted, which is safe because no row has reached the client.
// A task with effects, such as setval, cannot run twice, so it stays where it is.
//
//	weight    starts in             after lightTime   with its first rows
//
//	light ──> lightLane ──┐
//	heavy ──> trialLane ──┴───────> heavyLane ──────> streamLane
//	heavy ──> heavyLane                 │ full            │ full
//	exclusive > heavyLane, all of it    v                 v
//	                                ErrDemoted: the   heavyLane, or no slot
//	                                query comes back  if all its rows are
//	                                as heavy          computed
//
// A task goes to the stream lane from any other, and may end in any.
//
// An admitted task never waits for another, here or on another node, and a task
// that waits for its reader is spooled, so admission cannot deadlock.
package admission

import (
	"context"
	"slices"
	"sync"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// User is whom a task counts for, wherever it runs. The zero value is
// admin, for whom a node's own work counts too.
type User struct {
	Role schema.RoleID `json:",omitempty"`
	// Ordinary is set unless the role is a superuser.
	Ordinary bool `json:",omitempty"`
}

// Weight says how much of a node a task is expected to need. Peers send it as a number.
type Weight int

const (
	// Light tasks read few rows, and do not queue behind heavy ones.
	Light Weight = iota
	// Heavy tasks run a few at a time.
	Heavy
	// Exclusive is for a query that ran out of memory beside others.
	Exclusive
)

// Request is what is known of a task before it runs.
type Request struct {
	User   User
	Weight Weight
	// Restartable says that the task's query can run again after ErrDemoted.
	Restartable bool
	// Lookup says that the task names the rows that it wants of each large table, which often takes no time.
	Lookup bool
}

// lane is a kind of slot.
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
	// exclusiveWait is how long a task that ran out of memory waits for other users' tasks, and for results, to end.
	exclusiveWait = 5 * time.Second
)

// ErrDemoted stops a task that has turned out heavy. Its query runs again as that, so no client sees it.
var ErrDemoted = sqlerr.New("53H00", "the query must wait its turn as a heavy one")

// Controller admits the tasks of one node.
type Controller struct {
	mu         sync.Mutex
	limit      [noLane]int
	used       [noLane]int
	users      [noLane]int // accounts that hold a slot in each lane
	accounts   map[User]*account
	waiting    []*Ticket // oldest first
	admissions uint64    // only grows
	// exclusive counts the running Exclusive tasks, each of which fills the heavy lane.
	exclusive int
	// lastEnded is when a task last left the heavy lane.
	lastEnded time.Time
}

// account is a user who has tasks, waiting or admitted.
type account struct {
	User
	held      [noLane]int
	waiting   int
	tickets   int    // waiting or admitted
	exclusive int    // those of them that are Exclusive
	served    uint64 // the controller's count of admissions at its last one
}

// NewController returns a controller for a node with the given bytes of memory and threads.
func NewController(memory int64, threads int) *Controller {
	c := &Controller{accounts: map[User]*account{}}
	c.limit[lightLane] = lightSlots
	c.limit[heavyLane] = max(min(int(memory/memoryPerHeavy), 4*threads), 1)
	c.limit[trialLane] = max(c.limit[heavyLane]/2, 1)
	c.limit[streamLane] = max(int(memory/memoryPerStream), 1)
	return c
}

// Admit waits for a slot. stop must end ctx, and is called with ErrDemoted if the task has to give way.
func (c *Controller) Admit(ctx context.Context, req Request, stop context.CancelCauseFunc) (*Ticket, error) {
	k := &Ticket{controller: c, weight: req.Weight, restartable: req.Restartable, lookup: req.Lookup, stop: stop, lane: noLane}
	if c.enter(k, req.User) {
		return k, nil
	}
	err := c.await(ctx, k)
	if err != nil {
		k.Release()
		return nil, err
	}
	return k, nil
}

// enter opens a ticket, and gives it a slot if there is one. No task that waits could have had it.
func (c *Controller) enter(k *Ticket, user User) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := c.accounts[user]
	if a == nil {
		a = &account{User: user, served: c.admissions}
		c.accounts[user] = a
	}
	k.account = a
	k.arrived = time.Now()
	a.tickets++
	if k.weight == Exclusive {
		a.exclusive++
	}
	k.move(c.laneFor(k, k.arrived))
	return k.lane != noLane
}

func (c *Controller) await(ctx context.Context, k *Ticket) error {
	if err := c.enqueue(k); err != nil {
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
			c.mu.Lock()
			if k.lane == noLane && c.laneFor(k, now) != noLane {
				c.dispatch()
			}
			c.mu.Unlock()
		}
	}
}

func (c *Controller) enqueue(k *Ticket) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A superuser's queue of heavy tasks must not keep out the statement that would end them.
	if k.account.waiting >= maxQueued && (k.account.Ordinary || k.weight != Light) {
		return sqlerr.New(sqlerr.InsufficientResources, "the user already has %d queries waiting for a node", maxQueued)
	}
	k.admitted = make(chan struct{})
	k.account.waiting++
	c.waiting = append(c.waiting, k)
	c.dispatch()
	return nil
}

func (c *Controller) dequeue(i int) {
	c.waiting[i].account.waiting--
	c.waiting = slices.Delete(c.waiting, i, i+1)
}

func (c *Controller) hasRoom(a *account, l lane) bool {
	full := c.used[l] >= c.limit[l] || l == heavyLane && c.exclusive > 0
	return !full || a.held[l] == 0 && (!a.Ordinary || c.users[l] < c.limit[l]+spareUsers)
}

// hasHeavyRoom holds back a user's own heavy tasks, and nobody else's, for one that is to run alone.
func (c *Controller) hasHeavyRoom(a *account) bool {
	return a.exclusive == 0 && c.hasRoom(a, heavyLane)
}

// laneFor returns the lane in which a task could start now, or noLane.
func (c *Controller) laneFor(k *Ticket, now time.Time) lane {
	a, waited := k.account, now.Sub(k.arrived)
	switch k.weight {
	case Light:
		if c.hasRoom(a, lightLane) {
			return lightLane
		}
	case Heavy:
		if c.hasHeavyRoom(a) {
			return heavyLane
		}
		stuck := waited >= stuckTime && now.Sub(c.lastEnded) >= stuckTime
		if k.restartable && (k.lookup || stuck) && c.hasRoom(a, trialLane) {
			return trialLane
		}
	case Exclusive:
		quiet := c.used[heavyLane]+c.used[streamLane] == 0
		if quiet || waited >= exclusiveWait && a.held[heavyLane] == 0 && c.hasRoom(a, heavyLane) {
			return heavyLane
		}
	}
	return noLane
}

// dispatch admits waiting tasks, the most deserving first, until none can start.
func (c *Controller) dispatch() {
	for len(c.waiting) > 0 {
		now := time.Now()
		best, to := -1, noLane
		for i, k := range c.waiting {
			l := c.laneFor(k, now)
			if l != noLane && (best < 0 || l < to || l == to && k.precedes(c.waiting[best], l)) {
				best, to = i, l
			}
		}
		if best < 0 {
			return
		}
		k := c.waiting[best]
		c.dequeue(best)
		k.move(to)
		close(k.admitted)
	}
}

// precedes reports whether k has a better claim to a slot than a task that came before it.
func (k *Ticket) precedes(older *Ticket, l lane) bool {
	a, b := k.account, older.account
	switch {
	case a == b:
		return l == trialLane && k.lookup && !older.lookup
	case a.held[l] != b.held[l]:
		return a.held[l] < b.held[l]
	}
	return a.served < b.served
}

// Census counts a node's tasks.
type Census struct{ Running, Streaming, Queued int }

// Census returns the counts at this moment.
func (c *Controller) Census() Census {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Census{Running: c.used[lightLane] + c.used[heavyLane] + c.used[trialLane], Streaming: c.used[streamLane], Queued: len(c.waiting)}
}

// Load counts the tasks that a new one would compete with.
func (c *Controller) Load() int {
	census := c.Census()
	return census.Running + census.Queued
}
