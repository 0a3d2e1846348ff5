// Package chaos injects seeded faults into a cluster under load, and checks every answer.
package chaos

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"hyades/internal/fault"
	"hyades/test/cluster"
)

var (
	seeds  = flag.String("seeds", "1", "a run for each of these, with commas between them")
	faults = flag.Int("faults", 0, "faults in each run (default: one of each kind)")
)

func TestChaos(t *testing.T) {
	for text := range strings.SplitSeq(*seeds, ",") {
		seed, err := strconv.ParseUint(text, 10, 64)
		must(t, err)
		t.Run("seed "+text, func(t *testing.T) { run(t, rand.New(rand.NewPCG(seed, seed))) })
	}
}

func run(t *testing.T, rng *rand.Rand) {
	w := newWorld(t, rng)
	load := startLoad(w)
	known := slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return k.needsRoot && !inNamespace() })
	count := *faults
	if count == 0 {
		count = len(known)
	}
	for i := range count {
		if i%len(known) == 0 {
			rng.Shuffle(len(known), func(a, b int) { known[a], known[b] = known[b], known[a] })
		}
		k, victim, start := known[i%len(known)], w.pick(), time.Now()
		k.inject(w, victim)
		w.settle()
		writes, reads := load.outages()
		t.Logf("%s fault %d, %s (%s): writes stopped for %.1f s and reads for %.1f s, of %.0f s", start.Format(time.TimeOnly), i+1, k.name, victim.Name, writes.Seconds(), reads.Seconds(), time.Since(start).Seconds())
		if found := load.violations(); len(found) > 0 {
			t.Fatalf("%q", found)
		}
	}
	load.finish()
	for _, v := range load.violations() {
		t.Error(v)
	}
	for _, h := range load.histories {
		t.Logf("%s: %d of %d writes happened", h.name, len(h.expected()), h.last)
		if len(h.expected()) == 0 {
			t.Errorf("no write to %s succeeded, so nothing was shown", h.name)
		}
	}
	for _, code := range slices.Sorted(maps.Keys(load.refusals)) {
		t.Logf("SQLSTATE %s: %s", code, load.refusals[code])
	}
	w.wantEqualCopies()
}

func TestTheCheckerCatchesABrokenCommit(t *testing.T) {
	w := newWorld(t, rand.New(rand.NewPCG(1, 1)))
	load := startLoad(w)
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
	h := newHistory("t", 2, "")
	done, refused := h.begin(), h.begin()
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
