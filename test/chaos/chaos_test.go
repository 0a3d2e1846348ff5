// Package chaos injects seeded faults into a cluster under load, and checks every answer.
package chaos

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"hyades/internal/base/fault"
	"hyades/test/cluster"
)

var (
	seeds  = flag.String("seeds", "1", "a run for each of these, with commas between them")
	faults = flag.Int("faults", 0, "faults in each run (default: one of each kind)")
	only   = flag.String("kinds", "", "only these kinds of fault, with commas between them")
)

func TestChaos(t *testing.T) {
	summary := &results{kinds: map[string]tally{}}
	t.Cleanup(func() { fmt.Printf("\n%v\n", summary) })
	for text := range strings.SplitSeq(*seeds, ",") {
		seed, err := strconv.ParseUint(text, 10, 64)
		must(t, err)
		t.Run("seed "+text, func(t *testing.T) {
			t.Parallel()
			run(t, rand.New(rand.NewPCG(seed, seed)), summary)
		})
	}
}

// chosenKinds returns those that can be injected here, and that -kinds allows.
func chosenKinds(t *testing.T) []kind {
	chosen := slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool {
		return k.has(needsRoot) && !inNamespace() || *only != "" && !slices.Contains(strings.Split(*only, ","), k.name)
	})
	if len(chosen) == 0 {
		t.Fatalf("-kinds %q names no fault that can be injected here", *only)
	}
	return chosen
}

func run(t *testing.T, rng *rand.Rand, summary *results) {
	chosen := chosenKinds(t)
	rounds := plan(rng, chosen, cmp.Or(*faults, len(chosen)))
	w := newWorld(t, rng)
	// A wait that fails ends the run, and what the clients had found by then may be its cause.
	defer func() {
		for _, v := range w.load.violations() {
			t.Error("violation: ", v)
		}
	}()
	for i, r := range rounds {
		start := time.Now()
		description := w.play(r)
		o := w.load.outages()
		peak := w.peakMemory()
		summary.addRound(r, o, peak)
		t.Logf("%s round %d, %s: writes stopped for %v (%s) and reads for %v (%s), of %.0f s; %d MB", start.Format(time.TimeOnly), i+1, description,
			o.writes, o.writes.table, o.reads, o.reads.table, time.Since(start).Seconds(), peak/1e6)
		if worst := longer(o.writes, o.reads); worst.length > outageBound {
			t.Errorf("violation: %s was out for %v, and the bound is %v", worst.table, worst, outageBound)
		}
		if len(w.load.violations()) > 0 {
			return
		}
	}
	w.load.finish()
	writes := 0
	for _, h := range w.load.histories {
		happened := len(h.expected())
		writes += happened
		t.Logf("%s: %d of %d writes happened", h.name, happened, h.last)
		if happened == 0 {
			t.Errorf("no write to %s succeeded, so nothing was shown", h.name)
		}
	}
	for _, code := range slices.Sorted(maps.Keys(w.load.refusals)) {
		t.Logf("SQLSTATE %s: %s", code, w.load.refusals[code])
	}
	t.Logf("%d reads came from rollups", w.load.rollupReads.Load())
	w.wantEqualCopies()
	summary.addRun(writes)
}

func TestTheCheckerCatchesABrokenCommit(t *testing.T) {
	w := newWorld(t, rand.New(rand.NewPCG(1, 1)))
	load := w.load
	defer load.finish()
	cluster.Eventually(t, "a forgotten commit to be noticed", func() error {
		if slices.ContainsFunc(load.violations(), func(v string) bool { return strings.Contains(v, "is missing") }) {
			return nil
		}
		w.members()[0].Arm(t, fault.Forgetting, fault.Fail)
		return errNotYet
	})
}

func TestTheCheckerCatchesEachKindOfViolation(t *testing.T) {
	h := newHistory("t", "")
	done, refused := h.begin(2), h.begin(2)
	h.fates[done], h.fates[refused] = happened, failed
	for want, seen := range map[string]map[int64]int64{
		"is missing": {}, "has 1 rows": {done: 1}, "has 4 rows": {done: 4}, "was refused": {done: 2, refused: 2}, "never made": {done: 2, 99: 2},
	} {
		if err := h.judge(h.expected(), seen); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", seen, err, want)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
