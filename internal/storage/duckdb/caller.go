package duckdb

// #include "native.h"
import "C"

import (
	"context"
	"sync"

	duck "github.com/duckdb/duckdb-go-bindings"
)

// callers holds the context of the statement that each connection is running, by the connection's
// id. The engine looks for an interrupt only between chunks, so functions in Go watch that context.
type callers struct{ contexts sync.Map }

// enter says that a connection runs a statement until leave is called.
func (c *callers) enter(ctx context.Context, conn duck.Connection) (leave func()) {
	id := uint64(C.hyadesConnectionID(conn.Ptr))
	c.contexts.Store(id, ctx)
	return func() { c.contexts.Delete(id) }
}

// ended is the context of a call whose statement has been closed, while the engine's threads still work for it.
var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// of returns the context of the statement that makes a call.
func (c *callers) of(info duck.FunctionInfo) context.Context {
	if ctx, running := c.contexts.Load(uint64(C.hyadesCaller(info.Ptr))); running {
		return ctx.(context.Context)
	}
	return ended
}
