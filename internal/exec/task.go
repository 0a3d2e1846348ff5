package exec

import (
	"context"
	"errors"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/rpc"
	"hyades/internal/exec/admission"
	"hyades/internal/exec/exchange"
	"hyades/internal/exec/rollups"
	"hyades/internal/query/sqltext"
	"hyades/internal/query/tree"
	"hyades/internal/replica"
	"hyades/internal/storage/duckdb"
	"hyades/internal/storage/spool"
)

var readCall = rpc.Fetch[task]("exec.read")

// task is a query or a fragment, as one node runs it. It is sent to peers as JSON.
type task struct {
	// Scans, Empty, Inputs and args fill SQL's placeholders. A peer is sent neither args nor reused: see forPeer.
	SQL      sqltext.Text
	args     []*tree.Constant
	reused   bool
	TimeZone string

	// These are the task's admission.Request.
	Weight      admission.Weight
	User        User `json:",omitzero"`
	Restartable bool `json:",omitempty"`
	Lookup      bool `json:",omitempty"`
	// Large has the tables that make the task heavy. Nodes that do not know Lookup derive it from this.
	Large []schema.RelationID `json:",omitempty"`

	Scans []replica.Scan
	// Empty has the tables of which this node reads no zone.
	Empty []*schema.Table
	// Only has, for some of the scans' tables, a condition that every wanted row meets.
	Only map[schema.RelationID]string `json:",omitempty"`
	// Summaries fill further placeholders from this node's rollups. A peer is sent them only once it has offered those.
	Summaries []summary `json:",omitempty"`
	// gathered has the FROM items of the summaries that other nodes have made.
	gathered map[string]string
	// Filters say how the whole query selects the rows of its large tables.
	Filters []replica.Filters `json:",omitempty"`
	// Inputs are rows that have all arrived in the receive buffers of Run.
	Run    exchange.RunID
	Inputs []exchange.Input
}

// admittedTask is a task that has a slot, and whose tables are pinned.
type admittedTask struct {
	task
	ticket  *admission.Ticket
	pin     *replica.Pin
	sources []*rollups.Source
	// relations has a FROM item for each placeholder. Those of Scans are set by statement.
	relations map[string]string
}

// execute hands a task to the engine, perhaps to make a new table of its rows.
// It leaves out the filters on versions unless a write makes them necessary.
func (x *Executor) execute(ctx context.Context, t *admittedTask, into string) (batch.Reader, error) {
	unfiltered := t.statement(t.pin.Unfiltered, into)
	unfiltered.Holds = t.pin.StillAllVisible
	rows, err := x.Engine.Run(ctx, unfiltered)
	if errors.Is(err, duckdb.ErrOvertaken) {
		return x.Engine.Run(ctx, t.statement(t.pin.SQL, into))
	}
	return rows, err
}

// start admits a task and finds its relations. The cleanup frees its slot, and must be run even after an error.
// The context that it returns also ends if the task is demoted, its files must close or the node stops.
func (x *Executor) start(ctx context.Context, work task, undo *cleanup) (context.Context, *admittedTask, error) {
	ctx, leave, err := x.enter(ctx)
	if err != nil {
		return nil, nil, err
	}
	undo.add(leave)
	ctx, stop := context.WithCancelCause(ctx)
	undo.add(func() { stop(nil) })

	t := &admittedTask{task: work, relations: map[string]string{}}
	t.ticket, err = x.admission.Admit(ctx, admission.Request{User: t.User, Weight: t.Weight, Restartable: t.Restartable, Lookup: t.Lookup}, stop)
	if err != nil {
		return nil, nil, err
	}
	undo.add(t.ticket.Release)

	t.pin, err = x.Replica.Open(ctx, t.Scans)
	if err != nil {
		return nil, nil, err
	}
	undo.add(t.pin.Release)
	undo.add(x.Replica.Observe(t.Scans, t.Filters))
	ctx = t.pin.Context()

	for _, table := range t.Empty {
		t.relations[table.ID.Placeholder()] = storedColumns(table).NoRows()
	}
	if err := x.openInputs(ctx, t, undo); err != nil {
		return nil, nil, err
	}
	ctx, err = x.openSummaries(ctx, t, undo)
	if err != nil {
		return nil, nil, err
	}
	t.ticket.Started()
	return ctx, t, nil
}

func (x *Executor) openInputs(ctx context.Context, t *admittedTask, undo *cleanup) error {
	if len(t.Inputs) == 0 {
		return nil
	}
	run, err := x.receiver.Find(t.Run)
	if err != nil {
		return err
	}
	undo.add(run.Release)
	for _, in := range t.Inputs {
		from, release, err := run.Buffer(in).Relation(ctx)
		if err != nil {
			return err
		}
		undo.add(release)
		t.relations[in.Placeholder] = from
	}
	return nil
}

// smallResult is the most that a task reads ahead, to be done without a slot for streaming.
const smallResult = 256 << 10

// readFor is read for another node, which may stop reading at any time.
func (x *Executor) readFor(ctx context.Context, t task) (batch.Reader, error) {
	return x.Results.Ahead(ctx, spool.Consumer{User: t.User.Role}, func(ctx context.Context) (batch.Reader, error) { return x.read(ctx, t) })
}

// read runs a task for its rows. The engine has usually done the heavy part by the
// time it has the first of them, so the task then gives its slot to the next.
func (x *Executor) read(ctx context.Context, t task) (batch.Reader, error) {
	var undo cleanup
	ctx, admitted, err := x.start(ctx, t, &undo)
	if err != nil {
		return undo.with(nil, err)
	}
	rows, err := x.execute(ctx, admitted, "")
	if err == nil {
		rows, err = firstRows(rows, admitted.ticket)
	}
	for _, source := range admitted.sources {
		source.Report(err)
	}
	x.Replica.Suspect(t.Scans, err)
	if err == nil {
		rows = batch.OnError(rows, func(err error) { x.Replica.Suspect(t.Scans, err) })
	}
	return undo.with(rows, x.logEngineError(err))
}

// firstRows waits for the first of rows, which it owns, and settles the slot under which the rest are computed.
func firstRows(rows batch.Reader, ticket *admission.Ticket) (batch.Reader, error) {
	rows, complete, err := readAhead(rows, 0)
	if err != nil || ticket.Stream() {
		return rows, err
	}
	if !complete {
		rows, complete, err = readAhead(rows, smallResult)
	}
	if err != nil {
		return nil, err
	}
	if err := ticket.StreamAsHeavy(complete); err != nil {
		rows.Close()
		return nil, err
	}
	return rows, nil
}

// logEngineError logs what a client is not told of an engine's failure, and returns what it is told.
func (x *Executor) logEngineError(err error) error {
	switch {
	case errors.Is(err, duckdb.ErrClosed):
		return errClosing
	case sqlerr.Is(err, sqlerr.InternalError, sqlerr.IOError, sqlerr.DataCorrupted):
		x.Log.Error("a query failed in the engine", "error", duckdb.Explain(err))
	}
	return err
}

// readAt runs a task on any node.
func (x *Executor) readAt(ctx context.Context, node schema.NodeID, t task) (rows batch.Reader, err error) {
	if node == x.Self {
		rows, err = x.read(ctx, t)
	} else {
		rows, err = readCall.Open(ctx, x.Mesh, node, t.forPeer())
	}
	return rows, blame(node, err)
}
