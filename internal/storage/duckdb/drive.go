package duckdb

import (
	"context"
	"time"

	duck "github.com/duckdb/duckdb-go-bindings"
	"golang.org/x/sys/unix"
)

// While another thread has a statement's only task, its caller waits a fraction of
// the time that it has waited so far, within these bounds.
const (
	spinTime     = 20 * time.Microsecond
	longestPause = time.Millisecond
	pauseShare   = 32
)

// prepare leaves prepared empty if it fails.
func (c *Conn) prepare(ctx context.Context, statement string, prepared *duck.PreparedStatement) error {
	if duck.Prepare(c.raw, statement, prepared) == duck.StateError {
		defer duck.DestroyPrepare(prepared)
		return c.failure(ctx, duck.PrepareError(*prepared))
	}
	return nil
}

// drive runs a statement that has been started until it has a result. Left to DuckDB, the
// caller would spin whenever it has no task, on a core that other statements need.
func (c *Conn) drive(ctx context.Context, started duck.State, pending duck.PendingResult, result *duck.Result) error {
	state := duck.PendingStateResultNotReady
	if started == duck.StateError {
		state = duck.PendingStateError
	}
	for busy := time.Now(); state != duck.PendingStateResultReady; state = duck.PendingExecuteTask(pending) {
		switch idle := time.Since(busy); {
		case state == duck.PendingStateError:
			return c.failure(ctx, duck.PendingError(pending))
		case state == duck.PendingStateResultNotReady:
			busy = time.Now()
		case idle > spinTime:
			pause(min(idle/pauseShare, longestPause))
		}
	}
	if duck.ExecutePending(pending, result) == duck.StateError {
		return c.failure(ctx, duck.ResultError(result))
	}
	return nil
}

// pause sleeps in the kernel, because Go's timers round a sleep up to a millisecond when the process has nothing else to do.
func pause(d time.Duration) {
	timeout := unix.NsecToTimeval(d.Nanoseconds())
	_, _ = unix.Select(0, nil, nil, nil, &timeout) // a signal only makes it shorter
}

// Load is Exec for one statement that may take long in one thread, which Exec would
// wait for by spinning: one that reads an Input, a commit, a checkpoint.
func (c *Conn) Load(ctx context.Context, statement string) (int64, error) {
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	defer c.interruptOn(ctx)()
	var prepared duck.PreparedStatement
	defer duck.DestroyPrepare(&prepared)
	if err := c.prepare(ctx, statement, &prepared); err != nil {
		return 0, err
	}
	var result duck.Result
	defer duck.DestroyResult(&result)
	var pending duck.PendingResult
	defer duck.DestroyPending(&pending)
	started := duck.PendingPrepared(prepared, &pending)
	if err := c.drive(ctx, started, pending, &result); err != nil {
		return 0, err
	}
	return int64(duck.RowsChanged(&result)), nil
}
