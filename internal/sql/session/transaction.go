package session

import (
	"context"
	"time"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/sqlerr"
	"hyades/internal/exec"
	"hyades/internal/query/parse"
	"hyades/internal/sql/dml"
	"hyades/internal/sql/settings"
)

// transaction is a BEGIN block, or else the statements up to the next Sync.
type transaction struct {
	started time.Time
	block   bool // began with BEGIN
	failed  bool // only in a block
	// set holds the snapshot and the changes, from the first statement that needs either.
	set *dml.Set
	// dated stands in for set if there was no quorum then.
	dated dated
	// The session's settings after a rollback, and after a commit.
	before, after settings.Values
	// atFailure has the modes that AND CHAIN carries on from a transaction that has failed.
	atFailure  settings.Values
	savepoints []savepoint // oldest first
}

// The protocol's transaction statuses.
const (
	idle     = 'I'
	inBlock  = 'T'
	inFailed = 'E'
)

// Status returns 'T' in a transaction block, 'E' in one that has failed, and otherwise 'I'.
func (s *Session) Status() byte {
	switch {
	case s.tx == nil || !s.tx.block:
		return idle
	case s.tx.failed:
		return inFailed
	}
	return inBlock
}

// Fail discards the transaction after an error, or what followed its last
// savepoint. A block then refuses statements until it is ended or rolled back.
func (s *Session) Fail() {
	defer s.report()
	s.final = false
	if s.Status() == inFailed {
		return
	}
	block, atFailure := s.Status() != idle, s.settings
	if block && len(s.tx.savepoints) > 0 {
		s.rollBackTo(len(s.tx.savepoints) - 1)
	} else {
		s.rollback()
		if block {
			s.begin(time.Now())
		}
	}
	if block {
		s.tx.block, s.tx.failed, s.tx.atFailure = true, true, atFailure
	}
}

// Sync commits the statements since the last Sync, unless they are in a block.
func (s *Session) Sync(ctx context.Context) error {
	defer s.report()
	s.final = false
	if s.Status() != idle {
		return nil
	}
	if err := Guard(func() error { return s.commit(exec.WithUser(ctx, s.account)) }); err != nil {
		return s.countError(ctx, err)
	}
	return nil
}

func (s *Session) begin(now time.Time) {
	s.tx = &transaction{started: now, before: s.settings, after: s.settings}
}

// commit ends the transaction, whether or not it succeeds.
func (s *Session) commit(ctx context.Context) error {
	tx := s.tx
	if tx == nil {
		return nil
	}
	err := s.holdCursors(ctx)
	if err == nil && tx.set != nil {
		err = s.newCall(nil, nil, false).endTransaction(ctx, tx.set)
	}
	if err != nil {
		s.rollback()
		return err
	}
	s.tx, s.settings = nil, tx.before
	if tx.set != nil {
		revoking := revokes(tx.set)
		if err := tx.set.Commit(ctx); err != nil {
			s.closeCursors(func(k *cursor) bool { return k.tx == tx })
			return err
		}
		if revoking {
			s.spreadRevocation(ctx)
		}
	}
	s.settings = tx.after.NewTransaction()
	return nil
}

func (s *Session) rollback() {
	if s.tx == nil {
		return
	}
	s.closeCursors(func(k *cursor) bool { return k.tx == s.tx })
	if s.tx.set != nil {
		s.tx.set.Abort()
	}
	s.tx, s.settings = nil, s.tx.before
}

func (s *Session) checkNotFailed(st parse.Statement) error {
	switch st.Node.GetTransactionStmt().GetKind() {
	case pg_query.TransactionStmtKind_TRANS_STMT_COMMIT, pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK, pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		return nil
	}
	if s.Status() == inFailed {
		return sqlerr.New(sqlerr.InFailedSQLTransaction, "current transaction is aborted, commands ignored until end of transaction block")
	}
	return nil
}

func (c *call) transactionControl(ctx context.Context, st *pg_query.TransactionStmt) (*Result, error) {
	switch st.Kind {
	case pg_query.TransactionStmtKind_TRANS_STMT_BEGIN:
		return tagged("BEGIN"), c.beginBlock(st.Options)
	case pg_query.TransactionStmtKind_TRANS_STMT_START:
		return tagged("START TRANSACTION"), c.beginBlock(st.Options)
	case pg_query.TransactionStmtKind_TRANS_STMT_COMMIT, pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK:
		return c.endBlock(ctx, st)
	case pg_query.TransactionStmtKind_TRANS_STMT_SAVEPOINT:
		return tagged("SAVEPOINT"), c.setSavepoint(ctx, st.SavepointName)
	case pg_query.TransactionStmtKind_TRANS_STMT_RELEASE:
		return tagged("RELEASE"), c.releaseSavepoint(st.SavepointName)
	case pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		return tagged("ROLLBACK"), c.returnToSavepoint(st.SavepointName)
	}
	return nil, sqlerr.Unsupported("PREPARE TRANSACTION")
}

func (c *call) beginBlock(modes []*pg_query.Node) error {
	if c.tx.block {
		c.warn(sqlerr.ActiveSQLTransaction, "there is already a transaction in progress")
	}
	// The block opens even if a mode is refused, so that a script that goes on does not run outside it.
	c.tx.block = true
	return c.setModes("", modes)
}

func (c *call) endBlock(ctx context.Context, st *pg_query.TransactionStmt) (*Result, error) {
	command, modes := "COMMIT", c.settings
	if c.tx.failed {
		modes = c.tx.atFailure
	}
	if c.tx.failed || st.Kind == pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK {
		command = "ROLLBACK"
	}
	if err := c.checkInBlock(command + " AND CHAIN"); err != nil && st.Chain {
		return nil, err
	} else if err != nil {
		c.warn(sqlerr.NoActiveSQLTransaction, "there is no transaction in progress")
	}
	if command == "ROLLBACK" {
		c.rollback()
	} else if err := c.commit(ctx); err != nil {
		return nil, err
	}
	if !st.Chain {
		return tagged(command), nil
	}
	return tagged(command), c.chain(modes)
}

// chain begins a block with the modes of the last.
func (c *call) chain(modes settings.Values) error {
	c.begin(time.Now())
	c.tx.block = true
	for _, name := range []string{"transaction_isolation", "transaction_read_only", "transaction_deferrable"} {
		mode, err := modes.Get(name)
		if err == nil {
			err = c.alter(false, func(v settings.Values) (settings.Values, error) { return v.Set(name, mode.Value) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *call) checkInBlock(command string) error {
	if c.tx.block {
		return nil
	}
	return sqlerr.New(sqlerr.NoActiveSQLTransaction, "%s can only be used in transaction blocks", command)
}

// checkAlone refuses a statement that could not be undone with the rest of its transaction.
func (c *call) checkAlone(command string) error {
	if c.alone {
		return nil
	}
	return sqlerr.New(sqlerr.ActiveSQLTransaction, "%s cannot run inside a transaction block", command).
		WithHint("Send it by itself: statements that are sent together are one transaction.")
}

func (c *call) checkReadWrite(command string) error {
	if c.settings.ReadOnly() {
		return sqlerr.New(sqlerr.ReadOnlySQLTransaction, "cannot execute %s in a read-only transaction", command)
	}
	return nil
}
