package rpc

import (
	"context"
	"fmt"
	"runtime/debug"

	"hyades/internal/base/batch"
	"hyades/internal/base/sqlerr"
)

// Handlers take their requests, and give their replies, as JSON.
type (
	callHandler  func(ctx context.Context, request []byte) ([]byte, error)
	fetchHandler func(ctx context.Context, request []byte) (batch.Reader, error)
	sendHandler  func(ctx context.Context, request []byte, rows batch.Reader) ([]byte, error)
)

// ServeCall answers a peer's Call. Its error, like those of ServeFetch and ServeSend,
// is ErrUnknownCall, ErrStopping or a sqlerr.Error.
func (m *Mesh) ServeCall(ctx context.Context, name string, request []byte) (reply []byte, err error) {
	handle, known := m.calls[name]
	err = m.serve(ctx, name, known, func() error {
		reply, err = handle(ctx, request)
		return err
	})
	return reply, err
}

// ServeFetch answers a peer's Fetch. write sends the handler's rows, and closes them.
func (m *Mesh) ServeFetch(ctx context.Context, name string, request []byte, write func(batch.Reader) error) error {
	handle, known := m.fetches[name]
	return m.serve(ctx, name, known, func() error {
		rows, err := handle(ctx, request)
		if err != nil {
			return err
		}
		return write(rows)
	})
}

// ServeSend answers a peer's Send. read opens the rows that come with it.
func (m *Mesh) ServeSend(ctx context.Context, name string, request []byte, read func() (batch.Reader, error)) (reply []byte, err error) {
	handle, known := m.sends[name]
	err = m.serve(ctx, name, known, func() error {
		rows, err := read()
		if err != nil {
			return err
		}
		defer rows.Close()
		reply, err = handle(ctx, request, rows)
		return err
	})
	return reply, err
}

// serve runs a handler, and puts its failure or its panic in a form that can go back to the caller.
func (m *Mesh) serve(ctx context.Context, name string, known bool, handle func() error) error {
	if !known {
		return fmt.Errorf("%w %s", ErrUnknownCall, name)
	}
	err := m.recovering(name, handle)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil { // the caller has gone, or this node is stopping
		return ErrStopping
	}
	failure := sqlerr.From(err)
	if sqlerr.Is(failure, sqlerr.InternalError, sqlerr.IOError, sqlerr.DataCorrupted) {
		m.cfg.Log.Error("a peer call failed", "call", name, "error", m.cfg.Explain(err))
	}
	return failure
}

func (m *Mesh) recovering(name string, handle func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
			m.cfg.Log.Error("a peer call panicked", "call", name, "stack", string(debug.Stack()))
		}
	}()
	return handle()
}
