// Package quota shares out a node's bytes, of memory or of disk, among users.
// It also tells how many descriptors there are. It only counts, and knows
// nothing of what the bytes are for.
package quota

import (
	"context"
	"sync"

	"hyades/internal/base/schema"
)

// Pool is some bytes of which no user can take all. A user may hold as much as
// is then left free: half of the pool when alone, a third each when there are
// two. So there is always room for one more, with no share set aside in advance.
type Pool struct {
	size int64

	mu     sync.Mutex
	used   int64 // the sum of byUser
	byUser map[schema.RoleID]int64
	// freed is closed when bytes are next given back; nil while nobody waits.
	freed chan struct{}
}

// New returns a pool of size bytes.
func New(size int64) *Pool { return &Pool{size: size, byUser: map[schema.RoleID]int64{}} }

// Share returns the most that one user can hold.
func (p *Pool) Share() int64 { return p.size / 2 }

// Used returns what all users hold.
func (p *Pool) Used() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used
}

// Room returns how much more a user may take. It is negative if the user has too much.
func (p *Pool) Room(user schema.RoleID) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.room(user)
}

func (p *Pool) room(user schema.RoleID) int64 { return (p.size - p.used - p.byUser[user]) / 2 }

// Add counts n more bytes for a user, whether or not there is room. A negative n gives bytes back.
func (p *Pool) Add(user schema.RoleID, n int64) {
	if n == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(user, n)
}

func (p *Pool) add(user schema.RoleID, n int64) {
	p.used += n
	p.byUser[user] += n
	if p.byUser[user] == 0 {
		delete(p.byUser, user)
	}
	if n < 0 && p.freed != nil {
		close(p.freed)
		p.freed = nil
	}
}

// Take is Add if the user has room, and reports whether it had.
func (p *Pool) Take(user schema.RoleID, n int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.take(user, n)
}

func (p *Pool) take(user schema.RoleID, n int64) bool {
	if n > p.room(user) {
		return false
	}
	p.add(user, n)
	return true
}

// Await is Take, but waits for room until ctx ends.
func (p *Pool) Await(ctx context.Context, user schema.RoleID, n int64) error {
	for {
		p.mu.Lock()
		if p.take(user, n) {
			p.mu.Unlock()
			return nil
		}
		if p.freed == nil {
			p.freed = make(chan struct{})
		}
		freed := p.freed
		p.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
