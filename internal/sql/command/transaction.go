package command

import (
	"context"
	"time"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/sqlerr"
	"hyades/internal/sql/session"
	"hyades/internal/sql/settings"
	"hyades/internal/sql/stmt"
)

type transactionKind = stmt.Kind[*pg_query.TransactionStmt]

var transactionStatements = []stmt.Entry{
	&transactionKind{When: is(pg_query.TransactionStmtKind_TRANS_STMT_BEGIN), Tag: "BEGIN", Do: begin},
	&transactionKind{When: is(pg_query.TransactionStmtKind_TRANS_STMT_START), Tag: "START TRANSACTION", Do: begin},
	&transactionKind{When: is(pg_query.TransactionStmtKind_TRANS_STMT_COMMIT), Tag: "COMMIT", InFailedBlock: true, Run: endBlock},
	&transactionKind{When: is(pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK), Tag: "ROLLBACK", InFailedBlock: true, Run: endBlock},
	&transactionKind{When: is(pg_query.TransactionStmtKind_TRANS_STMT_SAVEPOINT), Tag: "SAVEPOINT", Do: savepoint},
	&transactionKind{When: is(pg_query.TransactionStmtKind_TRANS_STMT_RELEASE), Tag: "RELEASE", Do: releaseSavepoint},
	&transactionKind{When: is(pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO), Tag: "ROLLBACK", InFailedBlock: true, Do: rollBackToSavepoint},
	&transactionKind{Tag: "PREPARE TRANSACTION", Do: refuseTwoPhase},
}

func is(kind pg_query.TransactionStmtKind) func(*pg_query.TransactionStmt) bool {
	return func(st *pg_query.TransactionStmt) bool { return st.Kind == kind }
}

func begin(_ context.Context, c *stmt.Context, st *pg_query.TransactionStmt) error {
	if c.Session.Status() != session.NotInBlock {
		c.Session.Warn(sqlerr.New(sqlerr.ActiveSQLTransaction, "there is already a transaction in progress"))
	}
	// The block opens even if a mode is refused, so that a script that goes on does not run outside it.
	c.Session.BeginBlock()
	return setModes(c.Session, "", st.Options)
}

// endBlock is COMMIT and ROLLBACK. A block that has failed is rolled back by either, and the tag says so.
func endBlock(ctx context.Context, c *stmt.Context, st *pg_query.TransactionStmt) (*stmt.Result, error) {
	s, tag := c.Session, c.Command
	if s.Status() == session.InFailedBlock {
		tag = "ROLLBACK"
	}
	if s.Status() == session.NotInBlock {
		if st.Chain {
			return nil, s.CheckInBlock(tag + " AND CHAIN")
		}
		s.Warn(sqlerr.New(sqlerr.NoActiveSQLTransaction, "there is no transaction in progress"))
	}
	modes := s.Modes()
	if tag == "ROLLBACK" {
		s.Rollback()
	} else if err := c.Runner.Commit(ctx, s); err != nil {
		return nil, err
	}
	if !st.Chain {
		return stmt.Tagged(tag), nil
	}
	return stmt.Tagged(tag), chain(s, modes)
}

// chain begins a block with the modes of the last.
func chain(s *session.Session, modes settings.Values) error {
	s.Begin(time.Now())
	s.BeginBlock()
	for _, name := range []string{"transaction_isolation", "transaction_read_only", "transaction_deferrable"} {
		mode, err := modes.Get(name)
		if err != nil {
			return err
		}
		if err := s.Set(name, mode.Value); err != nil {
			return err
		}
	}
	return nil
}

// setModes applies ISOLATION LEVEL, READ ONLY and DEFERRABLE, which the parser names after their settings.
func setModes(s *session.Session, prefix string, modes []*pg_query.Node) error {
	for _, node := range modes {
		name := prefix + node.GetDefElem().Defname
		value, err := settings.Text(name, []*pg_query.Node{node.GetDefElem().Arg})
		if err != nil {
			return err
		}
		if err := s.Set(name, value); err != nil {
			return err
		}
	}
	return nil
}

func savepoint(ctx context.Context, c *stmt.Context, st *pg_query.TransactionStmt) error {
	return c.Session.Savepoint(ctx, st.SavepointName, c.Started)
}

func releaseSavepoint(_ context.Context, c *stmt.Context, st *pg_query.TransactionStmt) error {
	return c.Session.ReleaseSavepoint(st.SavepointName)
}

func rollBackToSavepoint(_ context.Context, c *stmt.Context, st *pg_query.TransactionStmt) error {
	return c.Session.RollBackToSavepoint(st.SavepointName)
}

func refuseTwoPhase(_ context.Context, c *stmt.Context, _ *pg_query.TransactionStmt) error {
	return sqlerr.Unsupported("%s", c.Command)
}
