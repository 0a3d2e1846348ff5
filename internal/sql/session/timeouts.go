package session

import (
	"time"

	"hyades/internal/base/sqlerr"
)

var (
	errTransactionTimeout = sqlerr.New(sqlerr.TransactionTimeout, "terminating connection due to transaction timeout")
	errIdleInTransaction  = sqlerr.New(sqlerr.IdleInTransactionSessionTimeout, "terminating connection due to idle-in-transaction timeout")
	errIdleSession        = sqlerr.New(sqlerr.IdleSessionTimeout, "terminating connection due to idle-session timeout")
)

// alarm ends a session's connection when a time is up. The zero value is off.
type alarm struct{ timer *time.Timer }

func (a *alarm) set(after time.Duration, client Client, cause error) {
	a.stop()
	if after > 0 {
		a.timer = time.AfterFunc(after, func() { client.Interrupt(cause, true) })
	}
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}

// Idle says that the client is being told to send its next query. Its time for that runs until Busy.
func (s *Session) Idle() {
	if s.Status() == NotInBlock {
		s.idleAlarm.set(s.settings.IdleSessionTimeout(), s.client, errIdleSession)
	} else {
		s.idleAlarm.set(s.settings.IdleInTransactionTimeout(), s.client, errIdleInTransaction)
	}
}

// Busy says that a message has come from the client.
func (s *Session) Busy() { s.idleAlarm.stop() }

// timeTransaction follows a change of transaction or of transaction_timeout. As in
// PostgreSQL, the time runs from when a transaction first has a limit, another
// limit does not move it, and a failure that leaves nothing to go back to stops it.
func (s *Session) timeTransaction() {
	var limit time.Duration
	if s.tx != nil && (!s.tx.failed || len(s.tx.savepoints) > 0) {
		limit = s.settings.TransactionTimeout()
	}
	switch {
	case limit == 0:
		s.timed = nil
		s.transactionAlarm.stop()
	case s.timed != s.tx:
		s.timed = s.tx
		s.transactionAlarm.set(limit, s.client, errTransactionTimeout)
	}
}
