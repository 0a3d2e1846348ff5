package exec

import (
	"context"
	"errors"

	"hyades/internal/batch"
	"hyades/internal/engine"
	"hyades/internal/peer"
	"hyades/internal/replica"
	"hyades/internal/schema"
	"hyades/internal/sql"
	"hyades/internal/sqlerr"
)

var readCall = peer.Fetch[task]("exec.read")

// task is a query or a fragment, as one node runs it.
type task struct {
	SQL      sql.Template
	TimeZone string
	Weight   weight
	// Scans fill the tables' holes, except those of Empty, of which this node reads no zone.
	Scans []replica.Scan
	Empty []*schema.Table
	// Only has, for some of the scans' tables, a condition that every wanted row meets.
	Only map[schema.RelationID]string `json:",omitempty"`
	// Inputs are rows that have all arrived in the mailroom of Run.
	Run    runID
	Inputs []parcel
}

// start admits a task and fills its holes. Its slot is free again after admitted or the cleanup.
func (x *Executor) start(ctx context.Context, t task, undo *cleanup) (_ context.Context, text string, admitted func(), err error) {
	ctx, leave, err := x.enter(ctx)
	if err != nil {
		return nil, "", nil, err
	}
	undo.add(leave)
	if admitted, err = x.gate.admit(ctx, t.Weight); err != nil {
		return nil, "", nil, err
	}
	undo.add(admitted)

	fills := map[string]string{}
	if len(t.Scans) > 0 {
		pin, err := x.Replica.Open(ctx, t.Scans)
		if err != nil {
			return nil, "", nil, err
		}
		undo.add(pin.Release)
		for i, scan := range t.Scans {
			relation := pin.SQL(i)
			if only := t.Only[scan.Table.ID]; only != "" {
				relation = "(SELECT * FROM " + relation + " AS t WHERE " + only + ")"
			}
			fills[scan.Table.ID.Hole()] = relation
		}
	}
	for _, table := range t.Empty {
		fills[table.ID.Hole()] = noRows(storedColumns(table))
	}
	if len(t.Inputs) > 0 {
		room, err := x.mailroom(t.Run)
		if err != nil {
			return nil, "", nil, err
		}
		undo.add(room.release)
		for _, in := range t.Inputs {
			if fills[in.Hole], err = room.inbox(in).relation(ctx, undo); err != nil {
				return nil, "", nil, err
			}
		}
	}
	return ctx, t.SQL.Fill(func(hole string) string { return fills[hole] }), admitted, nil
}

// read runs a task for its rows. The engine has done the heavy part by the time
// it has the first of them, so a slow or idle reader keeps nobody waiting.
func (x *Executor) read(ctx context.Context, t task) (batch.Reader, error) {
	var undo cleanup
	ctx, text, admitted, err := x.start(ctx, t, &undo)
	if err != nil {
		return undo.with(nil, err)
	}
	defer admitted()
	rows, err := x.Engine.Query(ctx, t.TimeZone, text)
	if err == nil {
		rows, _, err = readAhead(rows, 0)
	}
	if x.Replica.Suspect(t.Scans, err); err == nil {
		rows = batch.OnError(rows, func(err error) { x.Replica.Suspect(t.Scans, err) })
	}
	return undo.with(rows, x.explained(err))
}

// explained logs what a client is not told of an engine's failure.
func (x *Executor) explained(err error) error {
	switch {
	case errors.Is(err, engine.ErrClosed):
		return errClosing
	case sqlerr.Is(err, sqlerr.InternalError, sqlerr.IOError, sqlerr.DataCorrupted):
		x.Log.Error("a query failed in the engine", "error", engine.Explain(err))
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
