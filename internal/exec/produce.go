package exec

import (
	"context"
	"errors"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/rpc"
	"hyades/internal/exec/exchange"
	"hyades/internal/query/plan"
	"hyades/internal/storage/duckdb"
)

// These calls are the steps of an exchange, which package exchange describes.
var (
	holdCall    = rpc.Fetch[exchange.RunID]("exec.hold")
	produceCall = rpc.Call[produceRequest, produceReply]("exec.produce")
	deliverCall = rpc.Send[deliverRequest, struct{}]("exec.deliver")
)

// produceRequest asks a node to run a fragment and send its rows on.
type produceRequest struct {
	Task    task
	Output  exchange.Input
	Move    plan.Move
	Targets []schema.NodeID
	Routing exchange.Routing
	// Engine is the version that planned the fragment. Its hash and its aggregates' states are that version's own.
	Engine string
}

// produceReply says what a node did for a produceRequest.
type produceReply struct {
	// Rows counts those produced, and Moved the bytes that left the node.
	Rows, Moved int64
	// Unreachable is a target that failed.
	Unreachable schema.NodeID `json:",omitempty"`
}

// deliverRequest says which receive buffer the rows that follow it are for.
type deliverRequest struct {
	Run exchange.RunID
	exchange.Input
}

// hold keeps a run open for as long as its call lasts, which ends with the query or with the caller's life.
func (x *Executor) hold(ctx context.Context, id exchange.RunID) (batch.Reader, error) {
	ctx, leave, err := x.enter(ctx)
	if err != nil {
		return nil, err
	}
	return batch.OnClose(x.receiver.Hold(ctx, id), leave), nil
}

// produce runs a fragment that is not a plan's last.
func (x *Executor) produce(ctx context.Context, req produceRequest) (produceReply, error) {
	if req.Engine != duckdb.Version() {
		return produceReply{}, sqlerr.New(sqlerr.Unavailable, "a node runs another version of the engine")
	}
	var undo cleanup
	defer undo.run()
	ctx, t, err := x.start(ctx, req.Task, &undo)
	if err != nil {
		return produceReply{}, err
	}
	if req.Move == plan.Materialize {
		reply, err := x.materialize(ctx, req, t)
		x.Replica.Suspect(req.Task.Scans, err)
		return reply, err
	}
	reply, err := x.send(ctx, req, t)
	x.Replica.Suspect(req.Task.Scans, err)
	x.metrics.moved.Add(float64(reply.Moved))
	if failure, ok := errors.AsType[*nodeFailure](err); ok {
		return produceReply{Unreachable: failure.node}, nil
	}
	return reply, x.logEngineError(err)
}

// materialize stores a fragment's rows where they are computed.
func (x *Executor) materialize(ctx context.Context, req produceRequest, t *admittedTask) (produceReply, error) {
	run, err := x.receiver.Find(req.Task.Run)
	if err != nil {
		return produceReply{}, err
	}
	defer run.Release()
	rows, err := run.Buffer(req.Output).Materialize(func(table string) (batch.Reader, error) { return x.execute(ctx, t, table) })
	return produceReply{Rows: rows}, x.logEngineError(err)
}

// send streams a fragment's rows to its targets.
func (x *Executor) send(ctx context.Context, req produceRequest, t *admittedTask) (produceReply, error) {
	sender := exchange.Sender{Targets: len(req.Targets), Routing: req.Routing}
	sender.Deliver = func(ctx context.Context, target int, rows batch.Reader) error {
		_, err := deliverCall.Do(ctx, x.Mesh, req.Targets[target], deliverRequest{req.Task.Run, req.Output}, rows)
		if ctx.Err() != nil {
			return context.Cause(ctx) // not the target's doing
		}
		return blame(req.Targets[target], err)
	}
	sent, err := sender.Send(ctx, func(ctx context.Context) (batch.Reader, error) { return x.execute(ctx, t, "") })
	reply := produceReply{Rows: sent.Rows}
	for target, node := range req.Targets {
		if node != x.Self {
			reply.Moved += sent.Bytes[target]
		}
	}
	return reply, err
}

// deliver stores one sender's rows.
func (x *Executor) deliver(ctx context.Context, req deliverRequest, rows batch.Reader) (struct{}, error) {
	ctx, leave, err := x.enter(ctx)
	if err != nil {
		return struct{}{}, err
	}
	defer leave()
	run, err := x.receiver.Find(req.Run)
	if err != nil {
		return struct{}{}, err
	}
	defer run.Release()
	return struct{}{}, x.logEngineError(run.Buffer(req.Input).Fill(ctx, rows))
}
