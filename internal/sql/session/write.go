package session

import (
	"context"
	"errors"

	pg_query "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/query/bind"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/dml"
	"hyades/internal/storage/spool"
)

// modify is INSERT, UPDATE and DELETE.
func (c *call) modify(ctx context.Context, node *pg_query.Node, kind dml.Kind, command string) (*Result, error) {
	if result, err := c.insertWithOthers(ctx, node.GetInsertStmt()); !errors.Is(err, dml.ErrAlone) {
		return result, err
	}
	return c.changeRows(ctx, command, command, func(v *view) (dml.Outcome, []schema.Field, error) {
		w, err := translate(node, v.env)
		if err != nil {
			return dml.Outcome{}, nil, err
		}
		outcome, err := v.writer().Modify(ctx, kind, w)
		return outcome, w.Returning, err
	})
}

// insertWithOthers commits an INSERT of one row in a group with other sessions', or returns change.ErrAlone.
func (c *call) insertWithOthers(ctx context.Context, st *pg_query.InsertStmt) (*Result, error) {
	if st == nil || !c.alone || c.settings.ReadOnly() || c.fence != nil {
		return nil, dml.ErrAlone
	}
	// The group takes a fresh snapshot, and makes sure that it has these definitions.
	v, err := c.newView(c.manager.cfg.Catalog.Latest(), nil)
	if err != nil {
		return nil, dml.ErrAlone
	}
	row := bind.InsertRow(st, v.env)
	if row == nil || ddl.Writable(row.Table) != nil {
		return nil, dml.ErrAlone
	}
	outcome, err := c.manager.inserts.Insert(ctx, c.manager.changes, v.writer(), row, v.Snapshot.Version)
	return outcomeResult("INSERT", outcome, row.Returning), err
}

// lockRows is SELECT ... FOR UPDATE and the like.
func (c *call) lockRows(ctx context.Context, st *pg_query.SelectStmt) (*Result, error) {
	return c.changeRows(ctx, "SELECT "+bind.LockName(st), "SELECT", func(v *view) (dml.Outcome, []schema.Field, error) {
		locking, err := bind.SelectLocking(st, v.env)
		if err != nil {
			return dml.Outcome{}, nil, err
		}
		if c.alone { // the locks would end at once
			locking.Tables = nil
		}
		outcome, err := v.writer().Lock(ctx, locking)
		return outcome, locking.Fields, err
	})
}

// changeRows is write for a statement that counts rows, and may return them.
func (c *call) changeRows(ctx context.Context, command, tag string, evaluate func(*view) (dml.Outcome, []schema.Field, error)) (*Result, error) {
	var outcome dml.Outcome
	var fields []schema.Field
	discard := func() {
		if outcome.Returned != nil {
			outcome.Returned.Close()
		}
	}
	err := c.write(ctx, command, func(v *view) (err error) {
		discard() // of an attempt that lost
		outcome, fields, err = evaluate(v)
		return err
	})
	if err != nil {
		discard()
		return nil, err
	}
	if returned := outcome.Returned; returned != nil {
		// The statement may have committed, so nothing cuts its rows short.
		outcome.Returned, err = c.manager.cfg.Executor.Results.Ahead(context.WithoutCancel(ctx), spool.Consumer{User: c.login, Client: true},
			func(context.Context) (batch.Reader, error) { return returned, nil })
	}
	return outcomeResult(tag, outcome, fields), err
}

func outcomeResult(tag string, outcome dml.Outcome, fields []schema.Field) *Result {
	result := counted(tag, outcome.Rows)
	result.Fields, result.Rows, result.held = fields, outcome.Returned, true
	return result
}

// asCreateTable returns a CREATE TABLE AS SELECT, also for a SELECT INTO; nil for any other statement.
func asCreateTable(node *pg_query.Node) *pg_query.CreateTableAsStmt {
	if st := node.GetCreateTableAsStmt(); st.GetObjtype() == pg_query.ObjectType_OBJECT_TABLE && st.Query.GetSelectStmt() != nil {
		return st
	}
	if leftmost(node.GetSelectStmt()).GetIntoClause() == nil {
		return nil
	}
	st := &pg_query.CreateTableAsStmt{Query: proto.CloneOf(node)}
	first := leftmost(st.Query.GetSelectStmt())
	st.Into, first.IntoClause = first.IntoClause, nil
	return st
}

// leftmost returns the first SELECT of a set operation, which is where INTO goes.
func leftmost(st *pg_query.SelectStmt) *pg_query.SelectStmt {
	for st.GetLarg() != nil {
		st = st.Larg
	}
	return st
}

func (c *call) createTableAs(ctx context.Context, st *pg_query.CreateTableAsStmt) (result *Result, err error) {
	const command = "CREATE TABLE AS"
	err = c.write(ctx, command, func(v *view) error {
		var w *bind.Write
		err := v.define(ctx, func(d *ddl.Definer) (err error) {
			w, err = d.CreateTableAs(st.Into, st.Query.GetSelectStmt(), st.IfNotExists)
			return err
		})
		if err != nil {
			return err
		}
		if w == nil || st.Into.SkipData {
			result = tagged(command)
			return nil
		}
		outcome, err := v.writer().Modify(ctx, dml.Insert, w)
		result = counted("SELECT", outcome.Rows)
		return err
	})
	return result, err
}
