package session

import (
	"context"
	"sync/atomic"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/exec"
	"hyades/internal/sql/authz"
	"hyades/internal/sql/settings"
	"hyades/internal/txn/commit"
	"hyades/internal/txn/sequence"
)

// Session is one client's state. One goroutine at a time may use it and its results.
type Session struct {
	manager *Manager
	id      int32
	// login is the role that logged in, and user its name then.
	login  schema.RoleID
	user   string
	client Client
	// account is whose share of a node its statements take. SET ROLE does not give it another.
	account exec.User

	settings settings.Values
	initial  settings.Values // what RESET goes back to
	reported settings.Values // what the client last heard

	tx         *Transaction // nil between transactions
	final      bool         // Sync follows the next statement
	prepared   map[string]*Prepared
	cursors    map[string]*Cursor
	sequences  *sequence.Session // nil for background work
	commitHook func(*commit.WriteSet)
	slots      []slotValue

	private    authz.Private
	sharesTemp bool // the temporary schema is another session's

	// These are what it has of the node's memory pools. settingsKept is a part of kept,
	// and settingsChanges counts those that the transaction has made.
	message, kept, work holding
	settingsKept        int64
	settingsChanges     int

	// running is the context of the statement that is being run or read, if any.
	running context.Context
	// timed is the transaction for which transactionAlarm is set.
	timed                       *Transaction
	transactionAlarm, idleAlarm alarm
	// status is what other sessions may learn of this one.
	status atomic.Pointer[Status]
}

// ID returns the number that the client knows as its backend's process id.
func (s *Session) ID() int32 { return s.id }

// Login returns the role that logged in.
func (s *Session) Login() schema.RoleID { return s.login }

// User returns the name that the role had when it logged in.
func (s *Session) User() string { return s.user }

// Superuser reports whether the user was one at login.
func (s *Session) Superuser() bool { return !s.account.Ordinary }

// Account returns whose share of a node the session's statements take.
func (s *Session) Account() exec.User { return s.account }

// Background reports whether the session is from Manager.Background. Such a one is never closed, so it may keep nothing.
func (s *Session) Background() bool { return s.sequences == nil }

// Sequences returns the values that the session has drawn; nil for background work.
func (s *Session) Sequences() *sequence.Session { return s.sequences }

// Running returns the context of the statement that is being run or read, or nil. A wait for the client must end with it.
func (s *Session) Running() context.Context { return s.running }

// SetRunning sets what Running returns.
func (s *Session) SetRunning(statement context.Context) { s.running = statement }

// ClearRunning records that no statement is running.
func (s *Session) ClearRunning() { s.running = nil }

// Notice sends the client a notice, if its settings ask for those.
func (s *Session) Notice(n *sqlerr.Error) { s.send("NOTICE", n) }

// Warn is Notice for a warning.
func (s *Session) Warn(n *sqlerr.Error) { s.send("WARNING", n) }

func (s *Session) send(severity string, n *sqlerr.Error) {
	if s.settings.Wants(severity) {
		s.client.Notice(severity, n)
	}
}

// Publish follows anything that may have changed the settings or the transaction. It tells
// the client and other sessions, and brings the memory and the alarm that depend on them up to date.
func (s *Session) Publish() {
	s.settings.Report(s.reported, s.client.Parameter)
	s.reported = s.settings
	s.publishStatus()
	s.releaseOldSettings()
	s.timeTransaction()
}

// Close discards the transaction, if there is one. Call it once, after closing every result.
func (s *Session) Close() {
	s.idleAlarm.stop()
	s.transactionAlarm.stop()
	s.Rollback()
	s.CloseCursors()
	s.sequences.Close()
	s.closeSlots()
	s.manager.sessions.remove(s)
	s.releaseTempSchema()
	s.Answered()
	s.kept.clear()
	s.manager.openGauge.Dec()
}
