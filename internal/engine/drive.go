package engine

import (
	"context"
	"time"

	duck "github.com/duckdb/duckdb-go-bindings"
)

// While another thread has a statement's only task, its caller waits a fraction of
// the time that it has waited so far, within these bounds.
const (
	spinTime     = 100 * time.Microsecond
	longestPause = time.Millisecond
	pauseShare   = 8
)

// drive runs a prepared statement until it has a result. Left to DuckDB, the
// caller would spin whenever it has no task, on a core that other statements need.
func (c *Conn) drive(ctx context.Context, statement duck.PreparedStatement, result *duck.Result) error {
	var pending duck.PendingResult
	defer duck.DestroyPending(&pending)
	state := duck.PendingStateResultNotReady
	if duck.PendingPreparedStreaming(statement, &pending) == duck.StateError { //nolint:staticcheck // the only way to stream
		state = duck.PendingStateError
	}
	for busy := time.Now(); state != duck.PendingStateResultReady; state = duck.PendingExecuteTask(pending) {
		switch idle := time.Since(busy); {
		case state == duck.PendingStateError:
			return c.failure(ctx, duck.PendingError(pending))
		case state == duck.PendingStateResultNotReady:
			busy = time.Now()
		case idle > spinTime:
			time.Sleep(min(idle/pauseShare, longestPause))
		}
	}
	if duck.ExecutePending(pending, result) == duck.StateError {
		return c.failure(ctx, duck.ResultError(result))
	}
	return nil
}

// Load is Exec for one statement that may take long, and in one thread, as one that reads an Input does.
func (c *Conn) Load(ctx context.Context, statement string) (int64, error) {
	rows, err := c.Integers(ctx, statement)
	if err != nil {
		return 0, err
	}
	return rows[0][0], nil
}
