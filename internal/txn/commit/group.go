package commit

import (
	"context"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

// The bounds of one group. A single set may be larger.
const (
	groupSets  = 256
	groupBytes = 1 << 20
	// groupTurnWait bounds the wait for another node's group, which takes one round trip unless that node hangs.
	groupTurnWait = time.Second
)

// submission is a sealed set on its way through the committer.
type submission struct {
	set      *Set
	revision schema.Revision
	err      error
	done     chan struct{}
}

func (sub *submission) finish(revision schema.Revision, err error) {
	sub.revision, sub.err = revision, err
	close(sub.done)
}

// submit can be cancelled only until the committer has taken the set: after that the client must learn the outcome.
func (c *Committer) submit(ctx context.Context, set *Set) (schema.Revision, error) {
	sub := &submission{set: set, done: make(chan struct{})}
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	select {
	case c.queue <- sub:
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
	<-sub.done
	return sub.revision, sub.err
}

// serveGroups commits, in one etcd transaction, the sets that arrived while the last one was under way.
func (c *Committer) serveGroups(ctx context.Context) {
	for {
		var waiting []*submission
		select {
		case first := <-c.queue:
			waiting = c.gather(first)
		case <-ctx.Done():
			return
		}
		// DDL goes alone, so that a group has one set of definitions. So do a task's own keys.
		var group []*submission
		for _, sub := range waiting {
			if len(sub.set.deltas) > 0 || sub.set.claim != nil {
				c.commitGroup(ctx, []*submission{sub})
			} else {
				group = append(group, sub)
			}
		}
		c.commitGroup(ctx, group)
	}
}

// gather returns a submission and those that wait behind it, up to the bounds of a group.
func (c *Committer) gather(first *submission) []*submission {
	group, bytes := []*submission{first}, first.set.recordBytes()
	for len(group) < groupSets && bytes < groupBytes {
		select {
		case sub := <-c.queue:
			group, bytes = append(group, sub), bytes+sub.set.recordBytes()
		default:
			return group
		}
	}
	return group
}

// recordBytes estimates how much of an etcd transaction a sealed set will take.
func (s *Set) recordBytes() (n int) {
	const perEntry = 80
	for _, w := range s.writes {
		n += len(w.change.Rows) + perEntry*(len(w.change.Ends)+len(w.change.Zones)+len(w.change.Locks))
		for _, m := range w.change.Marks {
			n += perEntry / 4 * len(m.Hashes)
		}
	}
	return n
}

var errContended = sqlerr.New(sqlerr.Unavailable, "the commit could not be placed in the cluster's log").WithHint("Nothing was written. Try again.")

// commitGroup finishes every submission of a group.
func (c *Committer) commitGroup(ctx context.Context, group []*submission) {
	turn := catalog.Turn{Scope: catalog.Groups}
	defer func() { c.release(turn.ID) }()
	for _, sub := range group {
		tables, _ := sub.set.contended()
		turn.Tables = append(turn.Tables, tables...)
	}
	slices.Sort(turn.Tables)
	turn.Tables = slices.Compact(turn.Tables)
	var revision schema.Revision
	var err error
	for losses, start := 0, time.Now(); len(group) > 0 && revision == 0 && err == nil; losses++ {
		if losses > lossesBeforeTurn && time.Since(start) > 3*catalog.Patience {
			err = errContended
			break
		}
		c.awaitGroupTurn(ctx, &turn, losses == lossesBeforeTurn)
		var txn *catalog.Txn
		txn, group = c.prepare(group)
		if len(group) == 0 {
			return
		}
		if turn.ID != 0 {
			txn.DeleteTurn(turn.ID)
		}
		revision, err = c.cfg.Catalog.Commit(ctx, txn)
		if revision == 0 && err == nil {
			_, err = c.cfg.Catalog.Current(ctx)
		}
	}
	if sqlerr.Is(err, sqlerr.ProgramLimitExceeded) && len(group) > 1 {
		// Nothing was sent. Halving finds any set that is too large by itself, and the others commit.
		c.release(turn.ID)
		c.commitGroup(ctx, group[:len(group)/2])
		c.commitGroup(ctx, group[len(group)/2:])
		return
	}
	if revision != 0 {
		// The next group is validated against this one. If the mirror is late, that group's conditions fail.
		_, _ = c.cfg.Catalog.Reach(ctx, revision)
	}
	for _, sub := range group {
		sub.finish(revision, err)
	}
}

// awaitGroupTurn keeps the node nearest the leader from winning every race for a busy table.
func (c *Committer) awaitGroupTurn(ctx context.Context, turn *catalog.Turn, take bool) {
	ctx, cancel := context.WithTimeout(ctx, groupTurnWait)
	defer cancel()
	if take {
		_ = c.takeTurn(ctx, turn)
	} else if turn.ID == 0 {
		_ = c.awaitTurns(ctx, 0, turn.Tables, func(scope catalog.TurnScope) bool { return scope == catalog.Groups })
	}
}

// prepare finishes the submissions that conflict, and returns the others with their transaction.
func (c *Committer) prepare(group []*submission) (*catalog.Txn, []*submission) {
	p := newProposal(c.cfg.Catalog.Latest())
	group = slices.DeleteFunc(group, func(sub *submission) bool {
		err := p.admit(sub.set)
		if err != nil {
			sub.finish(0, err)
		}
		return err != nil
	})
	txn := c.cfg.Catalog.Begin(p.latest)
	p.write(txn)
	return txn, group
}
