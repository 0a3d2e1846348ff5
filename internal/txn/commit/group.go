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
	// groupLockTimeout bounds the wait for another node's group, which takes one round trip unless that node hangs.
	groupLockTimeout = time.Second
)

// request is a sealed set on its way through the committer.
type request struct {
	set      *WriteSet
	revision schema.Revision
	err      error
	done     chan struct{}
}

func (req *request) finish(revision schema.Revision, err error) {
	req.revision, req.err = revision, err
	close(req.done)
}

// submit can be cancelled only until the committer has taken the set: after that the client must learn the outcome.
func (c *Committer) submit(ctx context.Context, set *WriteSet) (schema.Revision, error) {
	req := &request{set: set, done: make(chan struct{})}
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	select {
	case c.queue <- req:
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
	<-req.done
	return req.revision, req.err
}

// serveGroups commits, in one etcd transaction, the sets that arrived while the last one was under way.
func (c *Committer) serveGroups(ctx context.Context) {
	for {
		var waiting []*request
		select {
		case first := <-c.queue:
			waiting = c.gather(first)
		case <-ctx.Done():
			return
		}
		// DDL goes alone, so that a group has one set of definitions. So do a task's own keys.
		var group []*request
		for _, req := range waiting {
			if len(req.set.deltas) > 0 || req.set.claim != nil {
				c.commitGroup(ctx, []*request{req})
			} else {
				group = append(group, req)
			}
		}
		c.commitGroup(ctx, group)
	}
}

// gather returns a submission and those that wait behind it, up to the bounds of a group.
func (c *Committer) gather(first *request) []*request {
	group, bytes := []*request{first}, first.set.recordBytes()
	for len(group) < groupSets && bytes < groupBytes {
		select {
		case req := <-c.queue:
			group, bytes = append(group, req), bytes+req.set.recordBytes()
		default:
			return group
		}
	}
	return group
}

// recordBytes estimates how much of an etcd transaction a sealed set will take.
func (s *WriteSet) recordBytes() (n int) {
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
func (c *Committer) commitGroup(ctx context.Context, group []*request) {
	lock := catalog.Turn{Scope: catalog.Groups}
	defer func() { c.release(lock.ID) }()
	for _, req := range group {
		tables, _ := req.set.contendedTables()
		lock.Tables = append(lock.Tables, tables...)
	}
	slices.Sort(lock.Tables)
	lock.Tables = slices.Compact(lock.Tables)
	var revision schema.Revision
	var err error
	for losses, start := 0, time.Now(); len(group) > 0 && revision == 0 && err == nil; losses++ {
		if losses > conflictsBeforeLock && time.Since(start) > 3*catalog.Patience {
			err = errContended
			break
		}
		c.awaitGroupLock(ctx, &lock, losses == conflictsBeforeLock)
		var txn *catalog.Txn
		txn, group = c.prepare(group)
		if len(group) == 0 {
			return
		}
		if lock.ID != 0 {
			txn.DeleteTurn(lock.ID)
		}
		revision, err = c.cfg.Catalog.Commit(ctx, txn)
		if revision == 0 && err == nil {
			_, err = c.cfg.Catalog.Current(ctx)
		}
	}
	if sqlerr.Is(err, sqlerr.ProgramLimitExceeded) && len(group) > 1 {
		// Nothing was sent. Halving finds any set that is too large by itself, and the others commit.
		c.release(lock.ID)
		c.commitGroup(ctx, group[:len(group)/2])
		c.commitGroup(ctx, group[len(group)/2:])
		return
	}
	if revision != 0 {
		// The next group is validated against this one. If the mirror is late, that group's conditions fail.
		_, _ = c.cfg.Catalog.Reach(ctx, revision)
	}
	for _, req := range group {
		req.finish(revision, err)
	}
}

// awaitGroupLock keeps the node nearest the leader from winning every race for a busy table.
func (c *Committer) awaitGroupLock(ctx context.Context, lock *catalog.Turn, take bool) {
	ctx, cancel := context.WithTimeout(ctx, groupLockTimeout)
	defer cancel()
	if take {
		_ = c.acquireFairnessLock(ctx, lock)
	} else if lock.ID == 0 {
		_ = c.awaitFairnessLocks(ctx, 0, lock.Tables, func(scope catalog.TurnScope) bool { return scope == catalog.Groups })
	}
}

// prepare finishes the submissions that conflict, and returns the others with their transaction.
func (c *Committer) prepare(group []*request) (*catalog.Txn, []*request) {
	p := newProposal(c.cfg.Catalog.Latest())
	group = slices.DeleteFunc(group, func(req *request) bool {
		err := p.admit(req.set)
		if err != nil {
			req.finish(0, err)
		}
		return err != nil
	})
	txn := c.cfg.Catalog.Begin(p.latest)
	p.write(txn)
	return txn, group
}
