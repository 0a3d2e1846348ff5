package session

import (
	"context"
	"time"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/session/change"
	"hyades/internal/session/settings"
	"hyades/internal/sql"
	"hyades/internal/sqlerr"
)

// transaction is a BEGIN block, or else the statements up to the next Sync.
type transaction struct {
	started time.Time
	block   bool // began with BEGIN
	failed  bool // only in a block
	// set holds the snapshot and the changes, from the first statement that needs either.
	set *change.Set
	// The session's settings after a rollback, and after a commit.
	before, after settings.Values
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

// Fail discards the transaction after an error. A block then refuses statements until it is ended.
func (s *Session) Fail() {
	defer s.report()
	s.final = false
	block := s.Status() != idle
	s.rollback()
	if block {
		s.begin(time.Now())
		s.tx.block, s.tx.failed = true, true
	}
}

// Sync commits the statements since the last Sync, unless they are in a block.
func (s *Session) Sync(ctx context.Context) error {
	defer s.report()
	s.final = false
	if s.Status() != idle {
		return nil
	}
	if err := guard(func() error { return s.commit(ctx) }); err != nil {
		e := s.clientError(ctx, err)
		s.manager.metrics.errors.WithLabelValues(string(e.Code)).Inc()
		return e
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
	s.tx, s.settings = nil, tx.before
	if tx.set != nil {
		if err := tx.set.Commit(ctx); err != nil {
			return err
		}
	}
	s.settings = tx.after.NewTransaction()
	return nil
}

func (s *Session) rollback() {
	if s.tx == nil {
		return
	}
	if s.tx.set != nil {
		s.tx.set.Abort()
	}
	s.tx, s.settings = nil, s.tx.before
}

func (s *Session) checkNotFailed(st sql.Statement) error {
	switch st.Node.GetTransactionStmt().GetKind() {
	case pg_query.TransactionStmtKind_TRANS_STMT_COMMIT, pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK:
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
	case pg_query.TransactionStmtKind_TRANS_STMT_SAVEPOINT, pg_query.TransactionStmtKind_TRANS_STMT_RELEASE, pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		return nil, sqlerr.Unsupported("SAVEPOINT")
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
	if st.Chain {
		return nil, sqlerr.Unsupported("AND CHAIN")
	}
	if !c.tx.block {
		c.warn(sqlerr.NoActiveSQLTransaction, "there is no transaction in progress")
	}
	if c.tx.failed || st.Kind == pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK {
		c.rollback()
		return tagged("ROLLBACK"), nil
	}
	return tagged("COMMIT"), c.commit(ctx)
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
