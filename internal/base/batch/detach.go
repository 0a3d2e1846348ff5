package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

// grace is how long a call may go on after its context has ended, before it is abandoned.
const grace = 250 * time.Millisecond

// Detach opens rows whose calls all return soon after ctx ends, even if the work behind them does not
// notice, as the engine's planner does not. Each call runs in a goroutine. One that is abandoned keeps
// all that the rows hold, and closes them when it returns; whoever counts that work waits for it.
func Detach(ctx context.Context, open func(context.Context) (Reader, error)) (Reader, error) {
	d := &detached{ctx: ctx}
	err := d.call(func() error {
		source, err := open(ctx)
		if err == nil {
			d.source, d.schema = source, source.Schema()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

type detached struct {
	ctx    context.Context
	schema *arrow.Schema
	// source and current belong to the call in progress, and for good to one that has been abandoned.
	source  Reader
	current arrow.RecordBatch
	err     error // sticky
	gone    bool  // source has been closed, or will be
}

func (d *detached) call(work func() error) error {
	outcome, abandoned := make(chan error), make(chan struct{})
	go func() {
		growStack()
		select {
		case outcome <- recovered(work):
		case <-abandoned:
			if d.source != nil {
				d.source.Close()
			}
		}
	}()
	select {
	case err := <-outcome:
		return err
	case <-d.ctx.Done():
	}
	select {
	case err := <-outcome:
		return err
	case <-time.After(grace):
		d.gone = true
		close(abandoned)
		return context.Cause(d.ctx)
	}
}

// growStack enlarges a new goroutine's stack while that is cheap. Left to grow by itself,
// it is copied several times beneath a query's calls, for about 30 µs.
//
//go:noinline
func growStack() {
	var frame [12 << 10]byte
	use(frame[:])
}

//go:noinline
func use([]byte) {}

// recovered returns a panic as an error, since the statement's own guard is in another goroutine.
func recovered(work func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return work()
}

func (d *detached) Schema() *arrow.Schema { return d.schema }

func (d *detached) Next() (arrow.RecordBatch, error) {
	if d.err == nil {
		d.err = d.call(func() (err error) {
			d.current, err = d.source.Next()
			return err
		})
	}
	if d.err != nil {
		return nil, d.err
	}
	return d.current, nil
}

func (d *detached) Close() {
	switch {
	case d.gone:
	case errors.Is(d.err, io.EOF): // no work is left to wait for
		d.source.Close()
	default:
		_ = d.call(func() error { // its outcome is nobody's concern
			d.source.Close()
			return nil
		})
		d.err = io.ErrClosedPipe
	}
	d.gone = true
}
