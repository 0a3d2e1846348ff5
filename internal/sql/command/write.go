package command

import (
	"context"
	"errors"

	pg_query "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/dml"
	"hyades/internal/sql/stmt"
	"hyades/internal/storage/spool"
)

func insert(ctx context.Context, c *stmt.Context, st *pg_query.InsertStmt) (*stmt.Result, error) {
	if result, err := insertInGroup(ctx, c, st); !errors.Is(err, dml.ErrAlone) {
		return result, err
	}
	return modify(ctx, c, st, dml.Insert)
}

func update(ctx context.Context, c *stmt.Context, st *pg_query.UpdateStmt) (*stmt.Result, error) {
	return modify(ctx, c, st, dml.Update)
}

func deleteRows(ctx context.Context, c *stmt.Context, st *pg_query.DeleteStmt) (*stmt.Result, error) {
	return modify(ctx, c, st, dml.Delete)
}

func modify(ctx context.Context, c *stmt.Context, st parse.Tree, kind dml.Kind) (*stmt.Result, error) {
	return changeRows(ctx, c, c.Command, func() (dml.Outcome, []schema.Field, error) {
		w, err := bindStatement(st, c.Env)
		if err != nil {
			return dml.Outcome{}, nil, err
		}
		outcome, err := c.Writer().Modify(ctx, kind, w)
		return outcome, w.Returning, err
	})
}

// insertInGroup commits an INSERT of one row in a group with other sessions', or returns dml.ErrAlone.
func insertInGroup(ctx context.Context, c *stmt.Context, st *pg_query.InsertStmt) (*stmt.Result, error) {
	if !c.Autocommit || c.Session.CommitHook() != nil {
		return nil, dml.ErrAlone
	}
	// The group takes a fresh snapshot, and makes sure that it has these definitions.
	if c.ReadUnconfirmed() != nil {
		return nil, dml.ErrAlone
	}
	row := bind.InsertRow(st, c.Env)
	if row == nil || ddl.Writable(row.Table) != nil {
		return nil, dml.ErrAlone
	}
	outcome, err := c.Runner.Inserts.Insert(ctx, c.Runner.DML, c.Writer(), row, c.Snapshot.Version)
	return outcomeResult("INSERT", outcome, row.Returning), err
}

// lockRows is SELECT ... FOR UPDATE and the like.
func lockRows(ctx context.Context, c *stmt.Context, st *pg_query.SelectStmt) (*stmt.Result, error) {
	c.Command = "SELECT " + bind.LockName(st)
	return changeRows(ctx, c, "SELECT", func() (dml.Outcome, []schema.Field, error) {
		locking, err := bind.SelectLocking(st, c.Env)
		if err != nil {
			return dml.Outcome{}, nil, err
		}
		if c.Autocommit { // the locks would end at once
			locking.Tables = nil
		}
		outcome, err := c.Writer().Lock(ctx, locking)
		return outcome, locking.Fields, err
	})
}

// changeRows is write for a statement that counts rows, and may return them.
func changeRows(ctx context.Context, c *stmt.Context, tag string, evaluate func() (dml.Outcome, []schema.Field, error)) (*stmt.Result, error) {
	var outcome dml.Outcome
	var fields []schema.Field
	discard := func() {
		if outcome.Returned != nil {
			outcome.Returned.Close()
		}
	}
	err := c.Write(ctx, func() (err error) {
		discard() // of an attempt that lost
		outcome, fields, err = evaluate()
		return err
	})
	if err != nil {
		discard()
		return nil, err
	}
	if returned := outcome.Returned; returned != nil {
		// The statement may have committed, so nothing cuts its rows short.
		outcome.Returned, err = c.Runner.DML.Executor.Results.Ahead(context.WithoutCancel(ctx), spool.Consumer{User: c.Session.Login(), Client: true},
			func(context.Context) (batch.Reader, error) { return returned, nil })
	}
	return outcomeResult(tag, outcome, fields), err
}

func outcomeResult(tag string, outcome dml.Outcome, fields []schema.Field) *stmt.Result {
	result := stmt.Counted(tag, outcome.Rows)
	result.Fields, result.Rows, result.Materialized = fields, outcome.Returned, true
	return result
}

// hasInto reports whether a SELECT creates a table.
func hasInto(st *pg_query.SelectStmt) bool { return leftmost(st).GetIntoClause() != nil }

// createsTable tells CREATE TABLE AS SELECT from the other statements that have its node.
func createsTable(st *pg_query.CreateTableAsStmt) bool {
	return st.Objtype == pg_query.ObjectType_OBJECT_TABLE && st.Query.GetSelectStmt() != nil
}

// asCreateTable returns the CREATE TABLE AS that a SELECT INTO means.
func asCreateTable(st *pg_query.SelectStmt) *pg_query.CreateTableAsStmt {
	st = proto.CloneOf(st)
	first := leftmost(st)
	into := first.IntoClause
	first.IntoClause = nil
	return &pg_query.CreateTableAsStmt{Objtype: pg_query.ObjectType_OBJECT_TABLE, Into: into, Query: &pg_query.Node{Node: &pg_query.Node_SelectStmt{SelectStmt: st}}}
}

func selectInto(ctx context.Context, c *stmt.Context, st *pg_query.SelectStmt) (*stmt.Result, error) {
	return createTableAs(ctx, c, asCreateTable(st))
}

// leftmost returns the first SELECT of a set operation, which is where INTO goes.
func leftmost(st *pg_query.SelectStmt) *pg_query.SelectStmt {
	for st.GetLarg() != nil {
		st = st.Larg
	}
	return st
}

func createTableAs(ctx context.Context, c *stmt.Context, st *pg_query.CreateTableAsStmt) (result *stmt.Result, err error) {
	err = c.Write(ctx, func() error {
		var w *bind.Write
		err := c.Define(ctx, func(d *ddl.Definer) (err error) {
			w, err = d.CreateTableAs(st.Into, st.Query.GetSelectStmt(), st.IfNotExists)
			return err
		})
		if err != nil {
			return err
		}
		if w == nil || st.Into.SkipData {
			result = stmt.Tagged(c.Command)
			return nil
		}
		outcome, err := c.Writer().Modify(ctx, dml.Insert, w)
		result = stmt.Counted("SELECT", outcome.Rows)
		return err
	})
	return result, err
}
