package session

import (
	"context"
	"strconv"
	"time"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/dml"
)

// call is one execution of a statement.
type call struct {
	*Session
	params  []bind.Param
	copier  Copier
	started time.Time
	// alone is set if the statement is a whole transaction.
	alone bool
	// awaitsQuorum is set for the second run of a statement, after a notServedError.
	awaitsQuorum bool
	// cacheable is set if the statement and its parameters are small enough to keep.
	cacheable bool
	// size estimates their memory.
	size int64
	// latest is the cluster's state as a statement in a transaction began, by which its privileges are judged.
	latest *catalog.Snapshot
	// rights are those of its last view. It is borrowing if it reads, through a view, what it could not read itself.
	rights    catalog.Rights
	borrowing bool
	onEnd     []func()
}

// end frees what the statement's rows needed.
func (c *call) end() {
	for _, release := range c.onEnd {
		release()
	}
	c.onEnd = nil
}

func (s *Session) newCall(params []bind.Param, copier Copier, alone bool) *call {
	return &call{Session: s, params: params, copier: copier, started: time.Now(), alone: alone}
}

// execute runs a statement. Its result means nothing if there is an error.
func (c *call) execute(ctx context.Context, st parse.Statement) (*Result, error) {
	switch own := st.Own.(type) {
	case nil:
	case *parse.PlaceZone:
		return tagged(own.Command()), c.placeZone(ctx, own)
	case *parse.RemoveNode:
		return tagged(own.Command()), c.removeNode(ctx, own)
	case *parse.Check:
		return tagged(own.Command()), c.check(ctx, own)
	case *parse.Share:
		return tagged(own.Command()), c.share(ctx, own)
	case *parse.Subscribe:
		return c.subscribe(ctx, own)
	case *parse.Grant:
		evaluate := on((*ddl.Definer).Grant, own.GrantStmt)
		if own.OnSources {
			evaluate = func(d *ddl.Definer) error { return d.GrantOnGlobals("source", own.GrantStmt) }
		}
		return c.defineAs(ctx, own.Command(), evaluate)
	default:
		return c.feature(ctx, own)
	}
	if create := asCreateTable(st.Node); create != nil {
		return c.createTableAs(ctx, create)
	}
	switch n := st.Node.GetNode().(type) {
	case *pg_query.Node_SelectStmt:
		return c.query(ctx, n.SelectStmt)
	case *pg_query.Node_InsertStmt:
		return c.modify(ctx, st.Node, dml.Insert, "INSERT")
	case *pg_query.Node_UpdateStmt:
		return c.modify(ctx, st.Node, dml.Update, "UPDATE")
	case *pg_query.Node_DeleteStmt:
		return c.modify(ctx, st.Node, dml.Delete, "DELETE")
	case *pg_query.Node_CopyStmt:
		return c.copy(ctx, n.CopyStmt)
	case *pg_query.Node_ExplainStmt:
		return c.explain(ctx, n.ExplainStmt)

	case *pg_query.Node_TransactionStmt:
		return c.transactionControl(ctx, n.TransactionStmt)
	case *pg_query.Node_VariableSetStmt:
		return c.set(ctx, n.VariableSetStmt)
	case *pg_query.Node_VariableShowStmt:
		return c.show(n.VariableShowStmt.Name)
	case *pg_query.Node_DiscardStmt:
		return c.discard(ctx, n.DiscardStmt.Target)
	case *pg_query.Node_PrepareStmt:
		return tagged("PREPARE"), c.prepare(ctx, n.PrepareStmt, len(st.Text), st.Tokens)
	case *pg_query.Node_ExecuteStmt:
		return c.executePrepared(ctx, n.ExecuteStmt)
	case *pg_query.Node_DeallocateStmt:
		return c.deallocate(n.DeallocateStmt)
	case *pg_query.Node_DeclareCursorStmt:
		return tagged("DECLARE CURSOR"), c.declare(ctx, n.DeclareCursorStmt, st.Text)
	case *pg_query.Node_FetchStmt:
		return c.fetch(ctx, n.FetchStmt)
	case *pg_query.Node_ClosePortalStmt:
		return c.closeCursor(n.ClosePortalStmt.Portalname)
	case *pg_query.Node_VacuumStmt:
		return c.vacuum(ctx, n.VacuumStmt)
	case *pg_query.Node_UnlistenStmt: // which pools send; there is no LISTEN
		return tagged("UNLISTEN"), nil
	case *pg_query.Node_AlterRoleSetStmt:
		return c.defineAs(ctx, "ALTER ROLE", func(d *ddl.Definer) error {
			return d.SetRoleDefaults(n.AlterRoleSetStmt, c.roleDefaults(n.AlterRoleSetStmt.Setstmt))
		})
	case *pg_query.Node_CreatedbStmt, *pg_query.Node_DropdbStmt:
		return nil, sqlerr.Unsupported("%s", commandName(st)).WithHint("The one database is %q. Use schemas within it.", schema.Database)
	}
	return c.definition(ctx, st)
}

func tagged(tag string) *Result { return &Result{Tag: func(int64) string { return tag }} }

// rowsSent is the tag of a statement that returns rows.
func rowsSent(command string) func(int64) string {
	return func(n int64) string { return command + " " + strconv.FormatInt(n, 10) }
}

// counted is the result of a statement that changed or copied rows.
func counted(command string, rows int64) *Result {
	if command == "INSERT" {
		command += " 0" // once the new row's OID
	}
	result := tagged(command + " " + strconv.FormatInt(rows, 10))
	result.changed = rows
	return result
}

// elsewhere drops the position of an error in text other than the client's current query.
func elsewhere(err error) error {
	if err == nil || sqlerr.From(err).Position == 0 {
		return err
	}
	return sqlerr.From(err).At(-1)
}
