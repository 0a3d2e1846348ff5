package sim

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 1, "how many seeds to run, at least")
	faults    = flag.Int("faults", 0, "go on to further seeds until there have been so many faults")
	duration  = flag.Duration("duration", 90*time.Second, "the simulated time for which each seed has faults")
	trace     = flag.Bool("trace", false, "print every step, and the nodes' logs")
	replays   = flag.Uint64("replays", 2, "how many seeds to run twice")
)

func run(t *testing.T, cfg Config) (result Result) {
	cfg.Dir = t.TempDir()
	synctest.Test(t, func(*testing.T) { result = Run(cfg) })
	if err := os.RemoveAll(cfg.Dir); err != nil { // now, since a test may have thousands
		t.Error(err)
	}
	return result
}

func TestInvariantsHoldUnderFaults(t *testing.T) {
	total := Result{Faults: map[Fault]int{}, Work: map[Work]int{}}
	seed := *firstSeed
	for ; seed < *firstSeed+*seeds || sum(total.Faults) < *faults; seed++ {
		cfg := Config{Seed: seed, Duration: *duration}
		if *trace {
			cfg.Trace = os.Stdout
		}
		result := run(t, cfg)
		t.Logf("seed %d: %d steps, %d faults, %d commits, hash %016x", seed, result.Steps, sum(result.Faults), result.Work[Commits], result.Hash)
		if result.Violation != nil {
			t.Errorf("seed %d %s\nreplay it with: make sim SIM='-seed %[1]d -duration %[3]v -trace'", seed, result.Violation, *duration)
		}
		total.Steps += result.Steps
		add(total.Faults, result.Faults)
		add(total.Work, result.Work)
	}
	t.Logf("%d seeds, %d steps, %d faults:\n%s\nThe clients had:\n%s", seed-*firstSeed, total.Steps, sum(total.Faults), table(total.Faults), table(total.Work))
	if total.Work[Commits] == 0 || total.Work[Reads] == 0 || sum(total.Faults) == 0 {
		t.Error("the simulation was idle")
	}
	const longRun = 500 // commits; a short run may have no table that is worth sorting
	if total.Work[Commits] >= longRun && total.Work[SortedRows] == 0 {
		t.Error("no rows were sorted")
	}
}

func TestASeedReplays(t *testing.T) {
	hashes := map[uint64]bool{}
	for seed := *firstSeed + 1; seed <= *firstSeed+*replays; seed++ {
		var traces [2]strings.Builder
		first := run(t, Config{Seed: seed, Duration: *duration / 4, Trace: &traces[0]})
		second := run(t, Config{Seed: seed, Duration: *duration / 4, Trace: &traces[1]})
		if first.Violation != nil {
			t.Errorf("seed %d %s", seed, first.Violation)
		}
		if first.Hash != second.Hash {
			t.Errorf("seed %d does not replay; has a goroutine's turn, or a map's order, come to matter? See package sched.\n%s", seed, divergence(traces[0].String(), traces[1].String()))
		}
		if hashes[first.Hash] {
			t.Errorf("seed %d has the trace of another", seed)
		}
		hashes[first.Hash] = true
	}
}

// divergence shows where two traces part.
func divergence(a, b string) string {
	const context = 12
	steps := func(trace string) []string {
		return slices.DeleteFunc(strings.Split(trace, "\n"), func(line string) bool { return strings.HasPrefix(line, "\t//") })
	}
	x, y := steps(a), steps(b)
	i := 0
	for i < min(len(x), len(y)) && x[i] == y[i] {
		i++
	}
	show := func(lines []string, from, to int) string {
		return strings.Join(lines[max(from, 0):min(to, len(lines))], "\n")
	}
	return fmt.Sprintf("Both have:\n%s\nThen one has:\n%s\nAnd the other:\n%s", show(x, i-context, i), show(x, i, i+context/2), show(y, i, i+context/2))
}

func add[K comparable](total, more map[K]int) {
	for k, n := range more {
		total[k] += n
	}
}

func sum[K comparable](counts map[K]int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

func table[K ~string](counts map[K]int) string {
	var lines []string
	for _, k := range slices.Sorted(maps.Keys(counts)) {
		lines = append(lines, fmt.Sprintf("%8d %s", counts[k], k))
	}
	return strings.Join(lines, "\n")
}
