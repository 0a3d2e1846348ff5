package chaos

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
)

// outageBound is the longest that a table may go without a read, or a write, while the guarantees promise service.
const outageBound = 20 * time.Second

// outage is a time in which clients were trying, and none succeeded through any node.
type outage struct {
	length time.Duration
	table  string
}

func (o outage) String() string { return fmt.Sprintf("%.1f s", o.length.Seconds()) }

func longer(a, b outage) outage {
	if b.length > a.length {
		return b
	}
	return a
}

type outages struct{ writes, reads outage }

func (o outages) longer(other outages) outages {
	return outages{longer(o.writes, other.writes), longer(o.reads, other.reads)}
}

// pulse measures the outages of one table's reads, or of its writes.
type pulse struct {
	mu      sync.Mutex
	waiting time.Time // when the first attempt since the last success began; zero if there has been none
	last    time.Time // the last success
	longest time.Duration
}

func (p *pulse) attempt(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting.IsZero() {
		p.waiting = now
	}
}

// succeed ends an outage. If no attempt has begun since the last success, this one has been waiting since then.
func (p *pulse) succeed(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	since := p.waiting
	if since.IsZero() {
		since = p.last
	}
	p.longest = max(p.longest, now.Sub(since))
	p.waiting, p.last = time.Time{}, now
}

// excuse has the outage that is under way count from now, and forgets those that have ended.
func (p *pulse) excuse(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting, p.longest = now, 0
}

func (p *pulse) waitedFor(d time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.waiting.IsZero() && time.Since(p.waiting) > d
}

func (p *pulse) succeededSince(t time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last.After(t)
}

// takeLongest returns the longest outage that has ended since the last call.
func (p *pulse) takeLongest() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	longest := p.longest
	p.longest = 0
	return longest
}

func TestAPulseMeasuresFromTheFirstAttemptThatWaited(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	var p pulse
	p.attempt(at(1))
	p.succeed(at(2))
	p.attempt(at(10))
	p.attempt(at(12))
	p.succeed(at(15))
	if got := p.takeLongest(); got != 5*time.Second {
		t.Errorf("got %v, want 5s", got)
	}
	p.attempt(at(20))
	p.excuse(at(50))
	p.succeed(at(53))
	if got := p.takeLongest(); got != 3*time.Second {
		t.Errorf("after an excuse: got %v, want 3s", got)
	}
}

// results sums up the runs, for docs/reliability.md.
type results struct {
	mu                 sync.Mutex
	runs, writes       int
	faults, pairs      int
	peakMemory         int64
	kinds              map[string]tally
	afterTwoNodesTaken tally
}

type tally struct {
	faults, paired int
	outages
}

func (s *results) addRound(r round, o outages, peakMemory int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults += len(r)
	s.pairs += len(r) - 1
	s.peakMemory = max(s.peakMemory, peakMemory)
	if !r.promisesService() {
		s.afterTwoNodesTaken = tally{faults: s.afterTwoNodesTaken.faults + 2, outages: s.afterTwoNodesTaken.longer(o)}
		o = outages{}
	}
	for _, k := range r {
		before := s.kinds[k.name]
		s.kinds[k.name] = tally{before.faults + 1, before.paired + len(r) - 1, before.longer(o)}
	}
}

func (s *results) addRun(writes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs++
	s.writes += writes
}

func (s *results) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var table strings.Builder
	row := func(name string, t tally) {
		if t.outages == (outages{}) {
			fmt.Fprintf(&table, "| %s | %d | %d | | |\n", name, t.faults, t.paired)
		} else {
			fmt.Fprintf(&table, "| %s | %d | %d | %v | %v |\n", name, t.faults, t.paired, t.writes, t.reads)
		}
	}
	two := s.afterTwoNodesTaken
	two.paired = two.faults
	all := two.outages
	for _, k := range kinds {
		if t, injected := s.kinds[k.name]; injected {
			row(strings.ToUpper(k.name[:1])+k.name[1:], t)
			all = all.longer(t.outages)
		}
	}
	row("Of those, two that each take a node, from their end", two)
	return fmt.Sprintf("%d faults, of which %d came in pairs. %d runs finished, with %d writes. The longest outage was %v, against a bound of %v. The most that a node had resident was %d MB, with --memory %s.\n\n"+
		"| Fault | Injected | With another | Longest without a write | Without a read |\n|---|---|---|---|---|\n%s",
		s.faults, 2*s.pairs, s.runs, s.writes, longer(all.writes, all.reads), outageBound, s.peakMemory/1e6, nodeMemory, &table)
}
