package commit

import (
	"context"
	"time"

	"hyades/internal/base/sched"
)

// Intents and fairness locks are keys in etcd, and a put of one can land after its writer has given
// up on it. So a writer does not delete its own. It retains the id before the put and releases it
// when done, and a background loop deletes every key of this process that the mirror shows and
// nobody retains, however late it got there. If the process dies, its locks go with its lease, and
// the controller deletes its intents.

// cleanupInterval is how often the loop looks, besides at each release.
const cleanupInterval = time.Second

// retain marks an intent or a fairness lock as in use.
func (c *Committer) retain(id int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inUse[id] = true
}

// release has an intent or a fairness lock deleted. It does nothing for an id that is not retained.
func (c *Committer) release(id int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.inUse[id] {
		return
	}
	delete(c.inUse, id)
	select {
	case c.released <- struct{}{}:
	default:
	}
}

func (c *Committer) isGarbage(id int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cfg.Catalog.Ours(id) && !c.inUse[id]
}

// deleteReleasedKeys runs the loop until ctx ends.
func (c *Committer) deleteReleasedKeys(ctx context.Context) {
	tick := time.NewTicker(cleanupInterval)
	defer tick.Stop()
	for {
		select {
		case <-c.released:
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		sched.Yield(ctx, "release keys")
		s := c.cfg.Catalog.Latest()
		txn := c.cfg.Catalog.Begin(s)
		for _, intent := range s.Intents() {
			if c.isGarbage(int64(intent.Commit)) {
				txn.DeleteIntent(intent.Commit)
			}
		}
		for _, lock := range s.FairnessLocks() {
			if c.isGarbage(lock.ID) {
				txn.DeleteFairnessLock(lock.ID)
			}
		}
		_, _ = c.cfg.Catalog.Apply(ctx, txn) // or else at the next tick
	}
}
