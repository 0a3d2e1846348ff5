// Package scratch bounds the memory that statements use outside the engine's pool:
// to parse and translate them, in functions written in Go, and for rows that arrive.
// Work charges an Account before it allocates. The package knows nothing of the work.
//
// Like the collector's limit, the bound is the process's, and there is none until it is set.
package scratch

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"hyades/internal/base/sqlerr"
)

const (
	// allowance is what an account may use without drawing on the pool, so that
	// ordinary work takes no lock, never waits and is never refused.
	allowance = 1 << 20
	// waitTimeout bounds a wait for memory that others hold, which may be waiting too.
	waitTimeout = 5 * time.Second
	// largeFactor is how many times the limit the pool may hold for the sake of a large account.
	largeFactor = 3
)

var pool struct {
	limit atomic.Int64 // 0 for none

	mu    sync.Mutex
	held  int64         // by all accounts; never more than largeFactor times limit
	freed chan struct{} // closed at the next release; nil while nobody waits
}

// SetLimit sets the bytes that accounts together may hold, but see OpenLarge. Zero lifts the limit.
func SetLimit(bytes int64) { pool.limit.Store(bytes) }

// Limit returns the most that an ordinary account can be charged.
func Limit() int {
	if limit := pool.limit.Load(); limit > 0 {
		return int(limit)
	}
	return math.MaxInt
}

// Short reports whether half of the pool is held. Work that can choose its size should then stay small.
func Short() bool {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	return pool.held > int64(Limit()/2)
}

// Account is the memory of one goroutine's work for a statement.
type Account struct {
	ctx     context.Context
	purpose string // for errors
	large   bool
	charged int
	held    int // of the pool: charged, less the allowance, and rounded up
}

// Open returns an empty account for work that ends with ctx. Errors name its purpose.
func Open(ctx context.Context, purpose string) *Account { return &Account{ctx: ctx, purpose: purpose} }

// OpenLarge is Open for translating or planning, which may overdraw the pool. Each is
// done once for a statement, where a function may be called on every thread for every row.
// Ordinary accounts wait while the pool is overdrawn.
func OpenLarge(ctx context.Context, purpose string) *Account {
	return &Account{ctx: ctx, purpose: purpose, large: true}
}

// limit returns the most that the pool may hold once the account has drawn on it.
func (a *Account) limit() int {
	limit := Limit()
	if a.large && limit < math.MaxInt {
		return largeFactor * limit
	}
	return limit
}

// Err returns why the statement has ended, or nil. Long work asks between its steps.
func (a *Account) Err() error {
	if a.ctx.Err() != nil {
		return context.Cause(a.ctx)
	}
	return nil
}

// Charge adds bytes that are about to be allocated. It may wait for other accounts to be released.
func (a *Account) Charge(bytes int) error {
	a.charged += bytes
	if a.charged <= allowance+a.held {
		return nil
	}
	limit := a.limit()
	if a.charged > limit {
		return sqlerr.New(sqlerr.OutOfMemory, "out of memory: %s needs more than the %d MiB of working memory that the node's --memory allows", a.purpose, limit>>20).
			WithHint("Use smaller values or statements, or give the node more --memory.")
	}
	// Holding all that is charged leaves the allowance free again, so the pool is asked seldom.
	if err := a.acquire(int64(a.charged - a.held)); err != nil {
		return err
	}
	a.held = a.charged
	return nil
}

// Release gives back all that has been charged. The account may be used again.
func (a *Account) Release() {
	a.charged = 0
	if a.held == 0 {
		return
	}
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.held -= int64(a.held)
	a.held = 0
	if pool.freed != nil {
		close(pool.freed)
		pool.freed = nil
	}
}

// acquire does not serve waiters in order, so that a large request never holds up a small one that fits.
func (a *Account) acquire(bytes int64) error {
	deadline := time.After(waitTimeout)
	for {
		freed := tryAcquire(bytes, int64(a.limit()))
		if freed == nil {
			return nil
		}
		select {
		case <-freed:
		case <-a.ctx.Done():
			return context.Cause(a.ctx)
		case <-deadline:
			return sqlerr.New(sqlerr.OutOfMemory, "out of memory: other statements hold the working memory that %s needs", a.purpose).
				WithHint("Try again, or give the node more --memory.")
		}
	}
}

// tryAcquire returns nil if it has taken the bytes, and otherwise what to wait for.
func tryAcquire(bytes, limit int64) <-chan struct{} {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if bytes <= limit-pool.held {
		pool.held += bytes
		return nil
	}
	if pool.freed == nil {
		pool.freed = make(chan struct{})
	}
	return pool.freed
}
