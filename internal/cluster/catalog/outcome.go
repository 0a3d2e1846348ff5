package catalog

import (
	"context"

	"hyades/internal/base/fault"
	"hyades/internal/base/retry"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/kv"
)

// A commit must happen at most once, although its answer from etcd can be lost, and the request can
// still be applied long after its sender has given up. So each commit decides a key of its own, its outcome:
//
//  1. The transaction requires that the outcome does not exist, and creates it as "committed".
//  2. After any error the sender tries to create the same key as "aborted", and then reads it. Only one of
//     the two transactions can succeed, so the value is final. After "aborted" the caller may try again.
//  3. If no quorum answers within settleTime, the outcome stays unknown, and the client is told so.
//
// Outcomes are deleted after OutcomeLife. A late transaction could then create its outcome a second time, so
// Sweep also raises the key "swept", and every transaction requires that its base revision is not before that.

// The values of an outcome.
const (
	committed = "committed"
	aborted   = "aborted"
)

// settleTime is how long a commit whose answer was lost tries to learn its outcome.
const settleTime = 2 * QuorumTimeout

// OutcomeLife is how long outcomes must be kept.
const OutcomeLife = 3 * settleTime

var errUnresolved = sqlerr.New(sqlerr.TransactionResolutionUnknown, "the node lost its quorum during the commit, which may or may not have happened").
	WithHint("When the cluster is back, check for the change before repeating it.")

// Commit sends a change that must happen at most once, and returns its revision.
// Without an error, revision 0 means that it has not happened and never will.
func (c *Catalog) Commit(ctx context.Context, t *Txn) (schema.Revision, error) {
	if c.CutOff() {
		return 0, ErrNoQuorum
	}
	if err := t.checkLimits(); err != nil {
		return 0, err
	}
	key := outcomeKey(t.base.Revision, c.NewID())
	decide(&t.raw, key, t.base.Revision, committed)
	if !t.raw.Fits() {
		return 0, sqlerr.New(sqlerr.ProgramLimitExceeded, "the commit changes too many objects: its record may have %d keys and %d MB", kv.MaxOps, kv.MaxBytes>>20)
	}
	revision, ok, err := c.send(ctx, &t.raw)
	switch {
	case err != nil:
		c.log.Debug("settling a commit whose answer was lost", "error", err)
		return c.settle(ctx, key, t.base.Revision)
	case !ok:
		return 0, nil
	}
	return revision, nil
}

func (c *Catalog) send(ctx context.Context, txn *kv.Txn) (schema.Revision, bool, error) {
	if err := fault.At(fault.Validated); err != nil {
		return 0, false, err
	}
	revision, ok, err := c.store.Commit(ctx, txn)
	if err == nil {
		err = fault.At(fault.Committed)
	}
	return revision, ok, err
}

// decide makes a transaction write an outcome, provided that there is none and
// that none can have been swept away.
func decide(txn *kv.Txn, key string, base schema.Revision, outcome string) {
	txn.IfBelow(sweptKey, sortable(base+1))
	txn.IfModifiedAt(key, 0)
	txn.Put(key, []byte(outcome))
}

// settle races an "aborted" outcome against a commit that may still be on its way.
func (c *Catalog) settle(ctx context.Context, key string, base schema.Revision) (schema.Revision, error) {
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	var txn kv.Txn
	decide(&txn, key, base, aborted)
	var outcome kv.KV
	err := retry.Policy{Pause: retryPause}.Do(ctx, func() error {
		_, _, err := c.store.Commit(ctx, &txn)
		if err == nil {
			outcome, _, err = c.store.Get(ctx, key)
		}
		if err != nil {
			return retry.Again(err)
		}
		return nil
	})
	switch {
	case err != nil:
		return 0, errUnresolved
	case string(outcome.Value) == committed:
		return outcome.Modified, nil
	case string(outcome.Value) == aborted:
		return 0, nil
	default:
		return 0, errUnresolved // swept
	}
}

// Sweep forgets the outcomes of commits decided before a revision, which from
// then on can no longer succeed.
func (c *Catalog) Sweep(ctx context.Context, before schema.Revision) error {
	var txn kv.Txn
	txn.IfBelow(sweptKey, sortable(before))
	txn.Put(sweptKey, []byte(sortable(before)))
	txn.DeleteRange(outcomeKey(0, 0), nameKey(outcomeKind, sortable(before)))
	_, _, err := c.store.Commit(ctx, &txn)
	return err
}
