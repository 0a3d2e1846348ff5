package commit

import (
	"context"
	"errors"
	"time"

	"hyades/internal/base/groupcommit"
	"hyades/internal/base/lists"
	"hyades/internal/base/retry"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

// The write sets that arrive while one etcd transaction is under way share the next. Each is
// validated against those before it in the group, so the group commits as if they had come one by
// one, and one that conflicts drops out without harm to the rest. Those that remain share one fate.

var groupLimits = groupcommit.Limits{Items: 256, Bytes: 1 << 20}

// groupTimeout is how long a group goes on racing other nodes' groups.
const groupTimeout = 3 * catalog.QuorumTimeout

// errRaceLost means that the conditions of a group's transaction failed, so nothing was written.
var errRaceLost = errors.New("the cluster's state changed after the group was validated")

// request is a sealed write set on its way through the committer, and then its result.
type request struct {
	set      *WriteSet
	revision schema.Revision
	err      error
}

// submit commits a write set in the next group. It can be cancelled only until it is in one.
func (c *Committer) submit(ctx context.Context, set *WriteSet) (schema.Revision, error) {
	select {
	case <-c.started:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	req := &request{set: set}
	// DDL goes alone, so that a group has one set of definitions. So do a task's own keys.
	alone := len(set.deltas) > 0 || set.claim != nil
	queued := groupcommit.Request[struct{}, *request]{Item: req, Bytes: set.recordBytes(), Alone: alone}
	if err := c.groups.Do(ctx, queued, groupLimits, func(group []*request) { c.commitGroup(c.serving, group) }); err != nil {
		return 0, err
	}
	return req.revision, req.err
}

// recordBytes estimates how much of an etcd transaction a sealed write set will take.
func (s *WriteSet) recordBytes() (n int) {
	const perEntry = 80
	for _, w := range s.writes {
		n += len(w.change.Rows) + perEntry*(len(w.change.Ends)+len(w.change.Zones)+len(w.change.Locks))
		for _, keys := range w.change.KeyHashes {
			n += perEntry / 4 * len(keys.Hashes)
		}
	}
	return n
}

// commitGroup gives every request of a group its result.
func (c *Committer) commitGroup(ctx context.Context, group []*request) {
	group, revision, err := c.sendGroup(ctx, group)
	if sqlerr.Is(err, sqlerr.ProgramLimitExceeded) && len(group) > 1 {
		// Nothing was sent. Halving finds any write set that is too large by itself, and the others commit.
		c.commitGroup(ctx, group[:len(group)/2])
		c.commitGroup(ctx, group[len(group)/2:])
		return
	}
	if revision != 0 {
		// The next group is validated against this one. If the mirror is late, that group's conditions fail.
		_, _ = c.cfg.Catalog.Reach(ctx, revision)
	}
	for _, req := range group {
		req.revision, req.err = revision, err
	}
}

// sendGroup validates a group and sends its transaction, again each time that it loses a race. It
// gives the requests that fail validation their errors, and returns the others with their result.
func (c *Committer) sendGroup(ctx context.Context, group []*request) (valid []*request, revision schema.Revision, err error) {
	if ctx.Err() != nil {
		return group, 0, errStopped
	}
	lock := catalog.FairnessLock{Scope: catalog.Groups, Tables: contendedByGroup(group)}
	defer func() { c.release(lock.ID) }()
	racesLost, start := 0, time.Now()
	err = retry.Policy{}.Do(ctx, func() (err error) {
		if racesLost > conflictsBeforeLock && time.Since(start) > groupTimeout {
			return errContended
		}
		c.awaitGroupLock(ctx, &lock, racesLost)
		var txn *catalog.Txn
		txn, group = c.prepare(group)
		if len(group) == 0 {
			return nil
		}
		if lock.ID != 0 {
			txn.DeleteFairnessLock(lock.ID)
		}
		revision, err = c.cfg.Catalog.Commit(ctx, txn)
		if revision != 0 || err != nil {
			return err
		}
		// The next attempt must see whatever beat this one.
		if _, err := c.cfg.Catalog.Current(ctx); err != nil {
			return err
		}
		racesLost++
		return retry.Again(errRaceLost)
	})
	return group, revision, err
}

func contendedByGroup(group []*request) []schema.RelationID {
	var all []schema.RelationID
	for _, req := range group {
		tables, _ := req.set.contendedTables()
		all = append(all, tables...)
	}
	return lists.Set(all)
}

// prepare gives the requests that fail validation their errors, and returns the others with their transaction.
func (c *Committer) prepare(group []*request) (*catalog.Txn, []*request) {
	p := newProposal(c.cfg.Catalog.Latest())
	var valid []*request
	for _, req := range group {
		req.err = p.add(req.set)
		if req.err == nil {
			valid = append(valid, req)
		}
	}
	txn := c.cfg.Catalog.Begin(p.latest)
	p.write(txn)
	return txn, valid
}
