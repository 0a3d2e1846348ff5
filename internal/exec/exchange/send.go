package exchange

import (
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"hyades/internal/base/batch"
)

// Sender sends one fragment's output on one node to its targets, which are numbered from 0.
type Sender struct {
	Targets int
	// Routing partitions the rows. If it has no keys, every target gets every row.
	Routing Routing
	// Deliver takes all the rows of one target to it.
	Deliver func(ctx context.Context, target int, rows batch.Reader) error
}

// Sent is what a Sender has sent.
type Sent struct {
	// Rows counts each row once, however many targets got it.
	Rows int64
	// Bytes has the size of each target's rows.
	Bytes []int64
}

// Send streams the rows that open gives to the targets, at the pace of the slowest.
// The first failure ends the context of all the others, that of open included.
func (s Sender) Send(ctx context.Context, open func(context.Context) (batch.Reader, error)) (Sent, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	out := &outputs{ctx: ctx, sent: Sent{Bytes: make([]int64, s.Targets)}}
	rows, err := open(ctx)
	if err != nil {
		return out.sent, err
	}
	fields := rows.Schema().Fields()
	out.schema = arrow.NewSchema(fields[:len(fields)-s.Routing.Keys], nil)
	for target := range s.Targets {
		batches := make(chan arrow.RecordBatch)
		out.channels = append(out.channels, batches)
		group.Go(func() error { return s.Deliver(ctx, target, &pipe{ctx: ctx, schema: out.schema, batches: batches}) })
	}
	group.Go(func() error { return out.drain(rows, s.Routing) })
	err = group.Wait()
	return out.sent, err
}

// outputs is the writing end of each target's pipe. One goroutine uses it.
type outputs struct {
	ctx      context.Context
	schema   *arrow.Schema // without the keys
	channels []chan arrow.RecordBatch
	sent     Sent
}

// drain emits all of rows, and closes it. Only if that succeeds do the targets see an end.
func (o *outputs) drain(rows batch.Reader, routing Routing) error {
	shuffle := &shuffler{routing: routing, schema: o.schema, targets: len(o.channels), emit: o.emit}
	defer shuffle.close()
	err := batch.Each(rows, func(rec arrow.RecordBatch) error {
		o.sent.Rows += rec.NumRows()
		if routing.Keys > 0 {
			return shuffle.add(o.ctx, rec)
		}
		return o.broadcast(rec)
	})
	if err != nil {
		return err
	}
	if err := shuffle.flush(o.ctx); err != nil {
		return err
	}
	for _, batches := range o.channels {
		close(batches)
	}
	return nil
}

func (o *outputs) broadcast(rec arrow.RecordBatch) error {
	for target := range o.channels {
		if err := o.emit(target, rec); err != nil {
			return err
		}
	}
	return nil
}

func (o *outputs) emit(target int, rec arrow.RecordBatch) error {
	o.sent.Bytes[target] += batch.Size(rec)
	rec.Retain()
	select {
	case o.channels[target] <- rec:
		return nil
	case <-o.ctx.Done():
		rec.Release()
		return context.Cause(o.ctx)
	}
}

// pipe reads batches that another goroutine has retained and sent. Only the
// closing of the channel is an end; a failure ends ctx instead.
type pipe struct {
	ctx     context.Context
	schema  *arrow.Schema
	batches <-chan arrow.RecordBatch
	current arrow.RecordBatch
}

func (p *pipe) Schema() *arrow.Schema { return p.schema }

func (p *pipe) Next() (arrow.RecordBatch, error) {
	p.Close()
	select {
	case p.current = <-p.batches:
		if p.current == nil {
			return nil, io.EOF
		}
		return p.current, nil
	case <-p.ctx.Done():
		return nil, context.Cause(p.ctx)
	}
}

func (p *pipe) Close() {
	if p.current != nil {
		p.current.Release()
		p.current = nil
	}
}
