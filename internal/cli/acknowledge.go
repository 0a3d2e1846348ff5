package cli

import (
	"context"
	"fmt"
	"os"
	"sort"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"hyades/internal/base/quote"
)

const (
	acknowledgeEvery   = time.Second
	acknowledgeTimeout = 10 * time.Second
	// drainTimeout is how long a command that has printed its last row waits for a reader that takes nothing.
	drainTimeout = 5 * time.Second
)

// receipts follows rows out of the process. A row counts as handled once it has been
// written to standard output and, if that is a pipe, the reader has taken it from there.
type receipts struct {
	out *os.File

	mu      sync.Mutex
	written int64 // bytes
	pending []printedRow
	handled int64 // the offset of the last such row, or -1
}

type printedRow struct{ offset, end int64 }

func (r *receipts) Write(p []byte) (int, error) {
	n, err := r.out.Write(p)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.written += int64(n)
	r.collect()
	return n, err
}

// printed notes a row that ends some bytes after what has been written.
func (r *receipts) printed(offset int64, buffered int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = append(r.pending, printedRow{offset, r.written + int64(buffered)})
}

// collect errs towards too few: a write that is under way is in the pipe before it is counted as written.
func (r *receipts) collect() {
	taken := r.written - unreadInPipe(r.out)
	n := sort.Search(len(r.pending), func(i int) bool { return r.pending[i].end > taken })
	if n > 0 {
		r.handled, r.pending = r.pending[n-1].offset, r.pending[n:]
	}
}

// progress returns the offset of the last row that has been handled, and how many are still to be.
func (r *receipts) progress() (handled int64, pending int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.collect()
	return r.handled, len(r.pending)
}

// drain waits while the reader goes on taking rows.
func (r *receipts) drain(ctx context.Context) {
	last, since := int64(-1), time.Now()
	for ctx.Err() == nil && time.Since(since) < drainTimeout {
		handled, pending := r.progress()
		if pending == 0 {
			return
		}
		if handled != last {
			last, since = handled, time.Now()
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// acknowledger moves a named subscription's place, over a connection of its own.
type acknowledger struct {
	command  *SubscribeCommand
	receipts *receipts
	conn     *pgconn.PgConn
	through  int64
}

// startAcknowledging acknowledges rows as they are handled. The function that it returns does so for the last time.
func (c *SubscribeCommand) startAcknowledging(ctx context.Context, r *receipts) (finish func() error) {
	a := &acknowledger{command: c, receipts: r, through: -1}
	lasting, done := context.WithoutCancel(ctx), make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(acknowledgeEvery):
				_ = a.acknowledge(lasting) // the next one makes up for it
			}
		}
	})
	return func() error {
		r.drain(ctx)
		close(done)
		running.Wait()
		err := a.acknowledge(lasting)
		if err != nil { // perhaps on a connection whose node has gone
			err = a.acknowledge(lasting)
		}
		if err != nil {
			return fmt.Errorf("the last rows were not acknowledged, and will come again: %s", cause(err))
		}
		a.hangUp()
		return nil
	}
}

func (a *acknowledger) acknowledge(ctx context.Context) (err error) {
	handled, _ := a.receipts.progress()
	if handled == a.through {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, acknowledgeTimeout)
	defer cancel()
	if a.conn == nil {
		a.conn, err = a.command.connect(ctx)
		if err != nil {
			return err
		}
	}
	statement := fmt.Sprintf("ACKNOWLEDGE %s AS %s THROUGH %d", a.command.Stream, quote.Ident(a.command.As), handled)
	if err := a.conn.ExecParams(ctx, statement, nil, nil, nil, nil).Read().Err; err != nil {
		a.hangUp()
		return err
	}
	a.through = handled
	return nil
}

func (a *acknowledger) hangUp() {
	if a.conn != nil {
		disconnect(a.conn)
		a.conn = nil
	}
}
