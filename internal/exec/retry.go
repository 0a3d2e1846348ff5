package exec

import (
	"context"
	"errors"
	"time"

	"hyades/internal/base/retry"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/exec/admission"
	"hyades/internal/query/tree"
)

const (
	// deadCopyTimeout is how long a query waits for a dead copy of a zone to come back.
	// For one that is alive but catching up, it waits as for a quorum.
	deadCopyTimeout = 3 * time.Second
	retryPause      = 100 * time.Millisecond
)

// nodeFailure is an error that another copy might not give.
type nodeFailure struct {
	node schema.NodeID
	err  error
}

func (f *nodeFailure) Error() string { return f.err.Error() }
func (f *nodeFailure) Unwrap() error { return f.err }

// blame marks an error as a node's failure, if it is of a kind that another copy might not give.
func blame(node schema.NodeID, err error) error {
	if sqlerr.Is(err, sqlerr.Unavailable, sqlerr.SnapshotTooOld, sqlerr.IOError, sqlerr.DataCorrupted) {
		return &nodeFailure{node, err}
	}
	return err
}

// attempts is what the tries at a stage of work have learnt.
type attempts struct {
	// avoid holds the nodes that are used only if a zone has no other.
	avoid map[schema.NodeID]bool
	// lastFailure is the latest that was a node's, or nil.
	lastFailure *nodeFailure
	// exclusive is set once a try has run out of memory.
	exclusive bool
	// demoted is set once a try has turned out heavy.
	demoted bool
	// hasEffects is set if the work must not run twice, so that a try which is short of room cannot give way to another.
	hasEffects bool
	// withoutRollups is set once a try with them has failed.
	withoutRollups bool
	// missing has the rollups that the latest try would have read.
	missing []site
}

func (q *query) firstAttempt() *attempts {
	a := &attempts{avoid: q.peers.suspected(), hasEffects: tree.VolatilityOf(q.Tree) == tree.Effectful}
	for _, node := range q.Snapshot.Nodes() {
		if node.Stale && node.ID != q.Self {
			a.avoid[node.ID] = true
		}
	}
	return a
}

// noCopy marks the error of a try that found no node for some zone.
type noCopy struct{ error }

func (e noCopy) Unwrap() error { return e.error }

// retry calls try until it succeeds, or fails in a way that no other node
// would mend. Every try reads the same snapshot, and none has handed a row on.
func (q *query) retry(ctx context.Context, try func(*attempts) error) error {
	a := q.firstAttempt()
	exhausted, err := q.failOver(ctx, a, try)
	if !exhausted {
		return err
	}
	// The nodes that were avoided are the only ones left. The first time, they are tried at once.
	since := time.Now()
	return retry.Policy{Pause: retryPause}.Do(ctx, func() error {
		clear(a.avoid)
		exhausted, err := q.failOver(ctx, a, try)
		switch {
		case !exhausted:
			return err
		case q.timedOut(time.Since(since), a.lastFailure):
			return q.finalError(err, a.lastFailure)
		default:
			return retry.Again(err)
		}
	})
}

// failOver calls try for as long as each failure suggests another way to run. exhausted says that
// it stopped for want of a node, so that waiting may help.
func (q *query) failOver(ctx context.Context, a *attempts, try func(*attempts) error) (exhausted bool, _ error) {
	for {
		err := try(a)
		if err == nil {
			return false, nil
		}
		failure, isFailure := errors.AsType[*nodeFailure](err)
		switch {
		case ctx.Err() != nil:
			return false, context.Cause(ctx)
		case q.ctx.Err() != nil:
			return false, errClosing
		case errors.Is(err, errRollupsFailed):
			a.withoutRollups = true
		case sqlerr.Is(err, sqlerr.OutOfMemory) && !a.exclusive && !a.hasEffects:
			a.exclusive = true
		case sqlerr.Is(err, admission.ErrDemoted.Code) && !a.demoted:
			q.metrics.demotions.Inc()
			a.demoted = true
		case isFailure:
			q.Log.Info("a query runs again without a node", "node", q.nodeName(failure.node), "error", err)
			q.metrics.retries.Inc()
			if failure.node != q.Self {
				q.peers.suspect(failure.node)
			}
			a.lastFailure = failure
			if a.avoid[failure.node] {
				return true, err
			}
			a.avoid[failure.node] = true
		default:
			_, isMissing := errors.AsType[noCopy](err)
			return isMissing, err
		}
	}
}

// timedOut reports whether a query has waited long enough for a copy. last is its last failure of a node, or nil.
func (q *query) timedOut(waited time.Duration, last *nodeFailure) bool {
	catchingUp := last != nil && q.Catalog.Latest().Alive(last.node)
	return waited > catalog.QuorumTimeout || waited > deadCopyTimeout && !catchingUp
}

// finalError is what the client is told when a query's last attempt gave err.
func (q *query) finalError(err error, last *nodeFailure) error {
	if last == nil {
		return err
	}
	if sqlerr.Is(last, sqlerr.SnapshotTooOld) {
		return last.err
	}
	if _, isMissing := errors.AsType[noCopy](err); isMissing {
		return sqlerr.From(err).WithDetail("Node %s failed: %s.", q.nodeName(last.node), last.err)
	}
	return err
}
