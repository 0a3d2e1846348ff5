package test

import (
	"fmt"
	"testing"

	"hyades/internal/base/fault"
	"hyades/test/cluster"
)

// crashStep is a step of a commit, and whether the commit has happened by then.
type crashStep struct {
	step      fault.Step
	committed bool
	staged    bool // only a staged commit has the step
}

var crashSteps = []crashStep{
	{fault.IntentWritten, false, true},
	{fault.ChunkStaged, false, true},
	{fault.Staged, false, true},
	{fault.Validated, false, false},
	{fault.Committed, true, false},
	{fault.Applying, true, false},
	{fault.Applied, true, false},
	{fault.Acknowledging, true, false},
}

const (
	smallRows  = 40
	stagedRows = 20_000
)

// crashLedger drives one commit that adds rows to a hashed table and ends rows in a replicated one.
type crashLedger struct {
	c     *cluster.Cluster
	round int
}

func newCrashLedger(t *testing.T) *crashLedger {
	c := cluster.Start(t, 3)
	mustExec(t, c.Nodes[0].Connect(t),
		"CREATE TABLE hashed (round int, k bigint) WITH (hash = 'k')", "CREATE TABLE whole (round int, k bigint, v int)")
	return &crashLedger{c: c}
}

// prepare starts a round, and returns its transaction.
func (l *crashLedger) prepare(t *testing.T, rows int) string {
	l.round++
	mustExec(t, l.c.Nodes[0].Connect(t), fmt.Sprintf("INSERT INTO whole SELECT %d, k, 0 FROM generate_series(1, %d) k", l.round, rows))
	awaitHealthy(t, l.c)
	return fmt.Sprintf(`BEGIN; INSERT INTO hashed SELECT %[1]d, k FROM generate_series(1, %[2]d) k;
		UPDATE whole SET v = v + 1 WHERE round = %[1]d; COMMIT`, l.round, rows)
}

// check requires that the round's transaction has happened exactly once, or not at all, through every running node.
func (l *crashLedger) check(t *testing.T, nodes []*cluster.Node, rows int, committed bool) {
	t.Helper()
	want := fmt.Sprintf("0|0|%d|0", rows)
	if committed {
		want = fmt.Sprintf("%[1]d|%[1]d|%[1]d|%[1]d", rows)
	}
	for _, n := range nodes {
		wantText(t, n.Connect(t), fmt.Sprintf(`SELECT * FROM (SELECT count(*), count(DISTINCT k) FROM hashed WHERE round = %[1]d) a,
			(SELECT count(*), sum(v) FROM whole WHERE round = %[1]d) b`, l.round), want)
	}
}

func forEachCrash(t *testing.T, steps []crashStep, run func(t *testing.T, s crashStep, rows int)) {
	for _, s := range steps {
		for _, rows := range []int{smallRows, stagedRows} {
			if rows == stagedRows || !s.staged {
				t.Run(fmt.Sprintf("%s/%d rows", s.step, rows), func(t *testing.T) { run(t, s, rows) })
			}
		}
	}
}

func TestCrashOfTheWritingNodeIsAllOrNothing(t *testing.T) {
	t.Parallel()
	l := newCrashLedger(t)
	forEachCrash(t, crashSteps, func(t *testing.T, s crashStep, rows int) {
		transaction := l.prepare(t, rows)
		victim := l.c.Nodes[l.round%3]
		victim.Arm(t, s.step, fault.Crash)
		if _, err := tryText(t.Context(), victim.Connect(t), transaction); err == nil || !victim.Fired(s.step) {
			t.Fatalf("the node did not crash: %v", err)
		}
		_ = victim.Wait()
		l.check(t, others(l.c, victim), rows, s.committed)
		victim.Restart(t)
		l.check(t, l.c.Nodes, rows, s.committed)
	})
	awaitHealthy(t, l.c)
	cluster.Eventually(t, "abandoned staging to be given up", func() error { return wantMetric(t, l.c.Nodes[0], "hyades_staging_commits", 0) })
}

func TestCrashOfAHolderDoesNotFailTheCommit(t *testing.T) {
	t.Parallel()
	l := newCrashLedger(t)
	steps := []crashStep{{fault.ChunkStaged, true, true}, {fault.Applying, true, false}, {fault.Applied, true, false}}
	forEachCrash(t, steps, func(t *testing.T, s crashStep, rows int) {
		transaction := l.prepare(t, rows)
		victim, writer := l.c.Nodes[l.round%3], l.c.Nodes[(l.round+1)%3]
		victim.Arm(t, s.step, fault.Crash)
		mustExec(t, writer.Connect(t), transaction)
		if err := victim.Wait(); !victim.Fired(s.step) {
			t.Fatalf("the node did not crash: %v", err)
		}
		// What was acknowledged is on two nodes, so it outlives the writer as well.
		writer.Kill()
		victim.Restart(t)
		l.check(t, others(l.c, writer), rows, true)
		writer.Restart(t)
		l.check(t, l.c.Nodes, rows, true)
	})
	awaitHealthy(t, l.c)
}

// An error from etcd says nothing of whether the commit happened.
func TestCrashlessFailuresCommitOnce(t *testing.T) {
	t.Parallel()
	l := newCrashLedger(t)
	steps := []crashStep{{fault.ChunkStaged, true, true}, {fault.Validated, true, false}, {fault.Committed, true, false}, {fault.Applying, true, false}}
	forEachCrash(t, steps, func(t *testing.T, s crashStep, rows int) {
		transaction := l.prepare(t, rows)
		writer := l.c.Nodes[l.round%3]
		writer.Arm(t, s.step, fault.Fail)
		mustExec(t, writer.Connect(t), transaction)
		l.check(t, l.c.Nodes, rows, true)
		cluster.Eventually(t, "the step", func() error {
			if !writer.Fired(s.step) {
				return fmt.Errorf("%s was not reached", s.step)
			}
			return nil
		})
	})
	awaitHealthy(t, l.c)
}
