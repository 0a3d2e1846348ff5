package exec

import (
	"context"
	"errors"
	"slices"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/rpc"
	"hyades/internal/query/parse"
	"hyades/internal/query/plan"
	"hyades/internal/replica"
	"hyades/internal/storage/duckdb"
	"hyades/internal/storage/spool"
)

var readCall = rpc.Fetch[task]("exec.read")

// task is a query or a fragment, as one node runs it.
type task struct {
	SQL      parse.Template
	TimeZone string
	Weight   weight
	User     User `json:",omitzero"`
	// Restartable says that the query runs again after errDemoted.
	Restartable bool `json:",omitempty"`
	// Large has the tables of Scans that make the task heavy.
	Large []schema.RelationID `json:",omitempty"`
	// Scans fill the tables' holes, except those of Empty, of which this node reads no zone.
	Scans []replica.Scan
	Empty []*schema.Table
	// Only has, for some of the scans' tables, a condition that every wanted row meets.
	Only map[schema.RelationID]string `json:",omitempty"`
	// Inputs are rows that have all arrived in the mailroom of Run.
	Run    runID
	Inputs []parcel
}

// looksUp reports whether the task asks for given values in each of its large tables, which often takes no time.
func (t task) looksUp() bool {
	tables := append(lists.Map(t.Scans, func(s replica.Scan) *schema.Table { return s.Table }), t.Empty...)
	known := plan.Glance(t.SQL, tables, "")
	return len(t.Large) > 0 && !slices.ContainsFunc(tables, func(table *schema.Table) bool {
		return slices.Contains(t.Large, table.ID) && !known.Filtered(table)
	})
}

// ready is a task whose tables are pinned.
type ready struct {
	task
	pin *replica.Pin
	// fills has the relations of all the holes but those of Scans.
	fills map[string]string
}

// text fills the holes, given the FROM item of each scan.
func (r ready) text(from func(scan int) string) string {
	for i, scan := range r.Scans {
		relation := from(i)
		if only := r.Only[scan.Table.ID]; only != "" {
			relation = "(SELECT * FROM " + relation + " AS t WHERE " + only + ")"
		}
		r.fills[scan.Table.ID.Hole()] = relation
	}
	return r.SQL.Fill(func(hole string) string { return r.fills[hole] })
}

// runReady runs a task, perhaps into a new table. It leaves out the filters on versions unless a write makes them necessary.
func (x *Executor) runReady(ctx context.Context, r ready, into string) (batch.Reader, error) {
	rows, err := x.Engine.Run(ctx, duckdb.Statement{SQL: r.text(r.pin.Unfiltered), TimeZone: r.TimeZone, Into: into, Holds: r.pin.StillAllVisible})
	if errors.Is(err, duckdb.ErrOvertaken) {
		return x.Engine.Run(ctx, duckdb.Statement{SQL: r.text(r.pin.SQL), TimeZone: r.TimeZone, Into: into})
	}
	return rows, err
}

// start admits a task and finds its relations. The cleanup frees its slot.
func (x *Executor) start(ctx context.Context, t task, undo *cleanup) (_ context.Context, r ready, slot *ticket, err error) {
	ctx, leave, err := x.enter(ctx)
	if err != nil {
		return nil, r, nil, err
	}
	undo.add(leave)
	ctx, stop := context.WithCancelCause(ctx)
	undo.add(func() { stop(nil) })
	slot, err = x.gate.admit(ctx, t, stop)
	if err != nil {
		return nil, r, nil, err
	}
	undo.add(slot.release)

	r = ready{task: t, fills: map[string]string{}}
	r.pin, err = x.Replica.Open(ctx, t.Scans)
	if err != nil {
		return nil, r, nil, err
	}
	undo.add(r.pin.Release)
	ctx = r.pin.Context()
	for _, table := range t.Empty {
		r.fills[table.ID.Hole()] = noRows(storedColumns(table))
	}
	if len(t.Inputs) > 0 {
		room, err := x.mailroom(t.Run)
		if err != nil {
			return nil, r, nil, err
		}
		undo.add(room.release)
		for _, in := range t.Inputs {
			r.fills[in.Hole], err = room.inbox(in).relation(ctx, undo)
			if err != nil {
				return nil, r, nil, err
			}
		}
	}
	slot.started()
	return ctx, r, slot, nil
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
	ctx, r, slot, err := x.start(ctx, t, &undo)
	if err != nil {
		return undo.with(nil, err)
	}
	rows, err := x.runReady(ctx, r, "")
	if err == nil {
		rows, err = firstRows(rows, slot)
	}
	x.Replica.Suspect(t.Scans, err)
	if err == nil {
		rows = batch.OnError(rows, func(err error) { x.Replica.Suspect(t.Scans, err) })
	}
	return undo.with(rows, x.explained(err))
}

// firstRows waits for the first of rows, which it owns, and settles the slot under which the rest are computed.
func firstRows(rows batch.Reader, slot *ticket) (batch.Reader, error) {
	rows, complete, err := readAhead(rows, 0)
	if err != nil || slot.stream() {
		return rows, err
	}
	if !complete {
		rows, complete, err = readAhead(rows, smallResult)
	}
	if err != nil {
		return nil, err
	}
	if err := slot.streamAsHeavy(complete); err != nil {
		rows.Close()
		return nil, err
	}
	return rows, nil
}

// explained logs what a client is not told of an engine's failure.
func (x *Executor) explained(err error) error {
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
		rows, err = readCall.Open(ctx, x.Mesh, node, t)
	}
	return rows, blame(node, err)
}
