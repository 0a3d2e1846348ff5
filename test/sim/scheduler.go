package sim

import (
	"context"
	"fmt"
	"hash"
	"hash/fnv"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing/synctest"
	"time"
)

// Go orders goroutines at random, so the scheduler leaves it nothing to order. A goroutine parks
// before each message, each engine write and each of package sched's marks. When every goroutine in
// the bubble is blocked, the scheduler sorts the newly parked ones by their keys, which do not depend
// on who parked first, and draws a delay for each. It then resumes the one that is due soonest, and
// waits until all are blocked again. That is one step.
//
// Delays are odd numbers of nanoseconds, so timers that were set in different steps do not fire together.
// The engine's work takes no simulated time, since the bubble's clock stands still while anything runs.

// instant is the delay of a step that waits for nothing but its turn.
const instant = 200 * time.Microsecond

type scheduler struct {
	seed  uint64
	dice  *rand.Rand // for delays
	start time.Time
	hash  hash.Hash64
	trace io.Writer
	wake  chan struct{} // tells run of an arrival

	mu       sync.Mutex
	arrivals []*step  // parked since the last step, in any order
	queue    []*step  // in order of due
	notes    []string // made since the last step, in any order
	steps    int
	stopped  bool
}

// step is a parked goroutine.
type step struct {
	owner  *process // nil if a crash does not end it
	key    string
	within time.Duration
	due    time.Time
	number int // set before resume is closed; 0 if it was not scheduled, but let go
	resume chan struct{}
}

func newScheduler(seed uint64, trace io.Writer) *scheduler {
	return &scheduler{
		seed: seed, dice: rand.New(rand.NewPCG(seed, math.MaxUint64)), start: time.Now(),
		hash: fnv.New64a(), trace: trace, wake: make(chan struct{}, 1),
	}
}

// park blocks for between a hundredth of within and all of it, and returns dice for the caller's choices.
// Goroutines that may park in the same step need different keys. If owner crashes, park returns at once.
func (s *scheduler) park(owner *process, key string, within time.Duration) *rand.Rand {
	parked := &step{owner: owner, key: key, within: within, resume: make(chan struct{})}
	s.mu.Lock()
	if s.stopped || owner != nil && owner.crashed() {
		close(parked.resume)
	} else {
		s.arrivals = append(s.arrivals, parked)
	}
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
	<-parked.resume
	return s.diceOf(parked.number)
}

func (s *scheduler) diceOf(step int) *rand.Rand {
	// PCG's first outputs are alike for seeds that are, so the step is spread over all the bits.
	return rand.New(rand.NewPCG(s.seed, uint64(step)*0x9e3779b97f4a7c15))
}

// stepNumber returns the number of the step that is running.
func (s *scheduler) stepNumber() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.steps
}

// stamp names the running step, or the timer that has fired since.
func (s *scheduler) stamp() string { return fmt.Sprintf("#%d@%v", s.stepNumber(), time.Since(s.start)) }

// note adds a line to the trace.
func (s *scheduler) note(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// comment adds a line that is only for the trace's reader, and so may differ in a replay.
func (s *scheduler) comment(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(s.trace, "\t// %q\n", text)
}

// run takes steps until ctx ends. It calls audit between them, when nothing else runs.
func (s *scheduler) run(ctx context.Context, audit func()) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		synctest.Wait()
		if ctx.Err() != nil {
			return
		}
		audit()
		wait := s.advance()
		if wait == 0 {
			continue
		}
		timer.Reset(wait)
		select {
		case <-timer.C:
		case <-s.wake:
		case <-ctx.Done():
		}
	}
}

// advance queues the arrivals, and then resumes the first in the queue, or returns how long that has to wait.
func (s *scheduler) advance() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	slices.Sort(s.notes)
	for _, note := range s.notes {
		s.record("\t" + note)
	}
	slices.SortFunc(s.arrivals, func(a, b *step) int { return strings.Compare(a.key, b.key) })
	for i, arrival := range s.arrivals {
		if i > 0 && arrival.key == s.arrivals[i-1].key {
			fmt.Fprintf(s.trace, "\t// two goroutines have the key %q, so a replay may part here\n", arrival.key)
		}
		delay := time.Duration(float64(arrival.within) * math.Pow(100, -s.dice.Float64()))
		arrival.due = time.Now().Add(delay | 1)
		at, _ := slices.BinarySearchFunc(s.queue, arrival, func(a, b *step) int { return a.due.Compare(b.due) })
		s.queue = slices.Insert(s.queue, at, arrival)
	}
	s.notes, s.arrivals = nil, nil
	if len(s.queue) == 0 {
		return time.Hour
	}
	next := s.queue[0]
	if wait := time.Until(next.due); wait > 0 {
		return wait
	}
	s.queue = s.queue[1:]
	s.steps++
	s.record(fmt.Sprintf("#%d %v %s", s.steps, time.Since(s.start), next.key))
	next.number = s.steps
	close(next.resume)
	return 0
}

func (s *scheduler) record(line string) { fmt.Fprintln(io.MultiWriter(s.hash, s.trace), line) }

// letGo resumes some goroutines all at once, so that they can end.
func (s *scheduler) letGo(which func(*step) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	gone := func(parked *step) bool {
		if !which(parked) {
			return false
		}
		close(parked.resume)
		return true
	}
	s.arrivals = slices.DeleteFunc(s.arrivals, gone)
	s.queue = slices.DeleteFunc(s.queue, gone)
}

// stop lets every goroutine go, now and from now on.
func (s *scheduler) stop() {
	s.mu.Lock()
	s.stopped = true
	s.mu.Unlock()
	s.letGo(func(*step) bool { return true })
}

func pick[T any](dice *rand.Rand, items []T) T { return items[dice.IntN(len(items))] }

func oneIn(dice *rand.Rand, n int) bool { return dice.IntN(n) == 0 }
