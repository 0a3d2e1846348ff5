package exec

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/rpc"
	"hyades/internal/query/plan"
	"hyades/internal/storage/duckdb"
)

var produceCall = rpc.Call[order, receipt]("exec.produce")

// order asks a node to run a fragment and send its rows on.
type order struct {
	Task    task
	Output  parcel
	Move    plan.Move
	Targets []schema.NodeID
	Routing routing
	// Engine is the version that planned the fragment. Its hash and its aggregates' states are that version's own.
	Engine string
}

// receipt says what a node did for an order.
type receipt struct {
	// Rows counts those produced, and Moved the bytes that left the node.
	Rows, Moved int64
	// Unreachable is a target that failed.
	Unreachable schema.NodeID `json:",omitempty"`
}

func (x *Executor) produce(ctx context.Context, o order) (receipt, error) {
	if o.Engine != duckdb.Version() {
		return receipt{}, sqlerr.New(sqlerr.Unavailable, "a node runs another version of the engine")
	}
	var undo cleanup
	defer undo.run()
	ctx, r, _, err := x.start(ctx, o.Task, &undo)
	if err != nil {
		return receipt{}, err
	}
	if o.Move == plan.Keep {
		done, err := x.keep(ctx, o, r)
		x.Replica.Suspect(o.Task.Scans, err)
		return done, err
	}
	done, err := x.send(ctx, o, r)
	x.Replica.Suspect(o.Task.Scans, err)
	x.metrics.moved.Add(float64(done.Moved))
	if failure, ok := errors.AsType[*nodeFailure](err); ok {
		return receipt{Unreachable: failure.node}, nil
	}
	return done, x.explained(err)
}

// keep stores a fragment's rows where they are computed.
func (x *Executor) keep(ctx context.Context, o order, r ready) (receipt, error) {
	room, err := x.mailroom(o.Task.Run)
	if err != nil {
		return receipt{}, err
	}
	defer room.release()
	in := room.inbox(o.Output)
	_, err = in.createBy(func() (batch.Reader, error) { return x.runReady(ctx, r, in.table) })
	return receipt{Rows: in.createdRows}, x.explained(err)
}

// send streams a task's rows to the targets, at the pace of the slowest.
func (x *Executor) send(ctx context.Context, o order, r ready) (receipt, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	rows, err := x.runReady(ctx, r, "")
	if err != nil {
		return receipt{}, err
	}
	fields := rows.Schema().Fields()
	sent := arrow.NewSchema(fields[:len(fields)-o.Routing.Keys], nil)
	pipes := make([]chan arrow.RecordBatch, len(o.Targets))
	for i, target := range o.Targets {
		pipes[i] = make(chan arrow.RecordBatch)
		pipe := &piped{schema: sent, batches: pipes[i], done: ctx.Done(), cause: func() error { return context.Cause(ctx) }}
		group.Go(func() error {
			_, err := deliverCall.Do(ctx, x.Mesh, target, delivery{o.Task.Run, o.Output}, pipe)
			if ctx.Err() != nil {
				return context.Cause(ctx) // not the target's doing
			}
			return blame(target, err)
		})
	}

	var done receipt
	emit := func(target int, rec arrow.RecordBatch) error {
		if o.Targets[target] != x.Self {
			done.Moved += batch.Size(rec)
		}
		rec.Retain()
		select {
		case pipes[target] <- rec:
			return nil
		case <-ctx.Done():
			rec.Release()
			return context.Cause(ctx)
		}
	}
	group.Go(func() error {
		shuffle := &shuffler{routing: o.Routing, schema: sent, targets: len(pipes), emit: emit}
		defer shuffle.close()
		err := batch.Each(rows, func(rec arrow.RecordBatch) error {
			done.Rows += rec.NumRows()
			if o.Move == plan.Shuffle {
				return shuffle.add(ctx, rec)
			}
			for i := range pipes {
				if err := emit(i, rec); err != nil {
					return err
				}
			}
			return nil
		})
		if err == nil {
			err = shuffle.flush(ctx)
		}
		if err != nil {
			return err
		}
		for _, pipe := range pipes {
			close(pipe)
		}
		return nil
	})
	err = group.Wait()
	return done, err
}
