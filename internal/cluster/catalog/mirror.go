package catalog

import (
	"context"
	"errors"
	"sync"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/kv"
)

// The mirror loads all keys at one revision, and then watches from that revision. Each batch of events holds
// whole etcd transactions, and becomes one new snapshot, so no reader sees part of a commit. A broken watch
// resumes from the latest snapshot. If etcd has compacted that revision, the mirror loads everything again.
// Outcomes are never loaded: only their own commit reads them.

// A watch through another node is given up if it brings nothing for firstStallTime while the cluster is
// known to be further on: that voter hangs, or is cut off. The time doubles while no voter does better,
// in case it is the network that is slow.
const (
	firstStallTime = time.Second
	lastStallTime  = 8 * time.Second
)

var errStalled = errors.New("the voter sends no changes")

// Mirror follows the cluster's state until ctx ends, or fails if it cannot be understood.
func (c *Catalog) Mirror(ctx context.Context) error {
	reload, stallTime := true, firstStallTime
	for {
		before := c.Latest()
		err := c.follow(ctx, reload, stallTime)
		if errors.Is(err, errUnreadable) {
			return err
		}
		if c.Latest() != before {
			reload = false
			stallTime = firstStallTime
		} else if errors.Is(err, errStalled) {
			stallTime = min(2*stallTime, lastStallTime)
		}
		reload = reload || errors.Is(err, kv.ErrCompacted)
		c.log.Debug("watching the cluster's state again", "cause", err, "reload", reload)
		if Sleep(ctx, retryPause) != nil {
			return nil
		}
	}
}

// follow advances the mirror through one watch, from where it is or else from a fresh load.
func (c *Catalog) follow(ctx context.Context, reload bool, stallTime time.Duration) (err error) {
	var watchdog sync.WaitGroup
	defer watchdog.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	snapshot := c.Latest()
	revision := snapshot.Revision
	var loaded []kv.KV
	if reload {
		loaded, revision, err = c.store.Load(ctx, outcomeKind+"/")
		if err != nil {
			return err
		}
	}
	// The watch starts before the load is decoded, because a busy cluster keeps little history.
	watch, err := c.store.Watch(ctx, revision)
	if err != nil {
		return err
	}
	if reload {
		snapshot, err = c.publish(emptySnapshot(), loaded, revision)
	}
	if c.store.Remote() {
		watchdog.Go(func() { cancel(c.awaitStall(ctx, stallTime)) })
	}
	for err == nil {
		var kvs []kv.KV
		kvs, err = watch.Next()
		if err == nil {
			snapshot, err = c.publish(snapshot, kvs, kvs[len(kvs)-1].Modified)
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// publish makes the mirror a snapshot with some changes.
func (c *Catalog) publish(from *Snapshot, kvs []kv.KV, revision schema.Revision) (*Snapshot, error) {
	next, err := from.advance(kvs, revision)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.changed)
	c.latest = next
	c.changed = make(chan struct{})
	return next, nil
}

// awaitStall returns errStalled once the mirror has been behind, and has not moved, for stallTime.
func (c *Catalog) awaitStall(ctx context.Context, stallTime time.Duration) error {
	var stuck *Snapshot
	for {
		c.mu.Lock()
		latest, awaited := c.latest, c.awaited
		c.mu.Unlock()
		if latest == stuck {
			return errStalled
		}
		pause := firstStallTime / 2
		if latest.Revision < awaited {
			stuck = latest
			pause = stallTime
		}
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
