// Package stmt runs statements. A Runner finds each statement's Kind in the node's one table of them, applies the rules
// that the kind declares, and hands its code a Context. The package knows no particular statement: PostgreSQL's are
// in package command, and each feature has its own.
package stmt

import (
	"context"
	"io"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/authz"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/dml"
	"hyades/internal/sql/session"
	"hyades/internal/sql/settings"
)

// Context is all that a statement's code is handed: its session, what it may do, and the snapshot and write set
// that it works on. Background work and system tables get one too. One goroutine at a time may use it.
//
// It starts without a snapshot, unless its kind is Standalone. Read, Write and the other methods of snapshot.go give it
// one, in place of any that it had, and with that its Scope, Env and Set.
type Context struct {
	Runner  *Runner
	Session *session.Session
	// Statement is what the client sent. It is zero for work that no client asked for.
	Statement parse.Statement
	// Command names the statement in its tag and in messages.
	Command string
	Params  []bind.Param
	Copier  Copier
	Started time.Time
	// Autocommit is set if the statement is a whole transaction, and so can be run again after a conflict.
	Autocommit bool
	// Size estimates the memory of the statement's tree and parameters.
	Size int64

	// Scope has the snapshot, and resolves names and checks privileges in it.
	ddl.Scope
	// Env is what binding needs.
	Env *bind.Env
	// Set is the transaction's changes; nil for a read that is a transaction by itself.
	Set *dml.WriteSet
	// Redactor is applied to the statement's error.
	Redactor authz.Redactor

	// dated has a snapshot if Scope's was taken without a quorum.
	dated session.Dated
	// withoutQuorum is the kind's. awaitsQuorum is set for the second run of a statement, after a notServedError.
	withoutQuorum, awaitsQuorum bool
	// latest is the cluster's state as a statement in a transaction began, by which its privileges are judged.
	latest *catalog.Snapshot
	// notices are sent once the statement can no longer be retried.
	notices []*sqlerr.Error
	onEnd   []func()
}

// NewContext returns a context for a query that is not one of a session's statements, such as a cursor's. Call End after it.
func (r *Runner) NewContext(s *session.Session, params []bind.Param) *Context {
	return &Context{Runner: r, Session: s, Params: params, Started: time.Now(), withoutQuorum: true}
}

// Background returns a context in which a node's own work reads and writes a set as a role, with some settings
// as a client would send them at the start. The caller commits the set.
func (r *Runner) Background(set *dml.WriteSet, role schema.RoleID, startup map[string]string) (*Context, error) {
	s, err := r.Sessions.Background(set.Snapshot(), role, startup)
	if err != nil {
		return nil, err
	}
	c := r.NewContext(s, nil)
	if err := c.use(set.Snapshot(), set); err != nil {
		return nil, err
	}
	return c, nil
}

// RunInBackground commits what work does as a role, and calls it again if the commit loses a conflict.
func (r *Runner) RunInBackground(ctx context.Context, role schema.RoleID, work func(*Context) error) error {
	return dml.Run(ctx, r.DML, func(set *dml.WriteSet) error {
		c, err := r.Background(set, role, nil)
		if err != nil {
			return err
		}
		return work(c)
	})
}

// Settings returns the session's settings.
func (c *Context) Settings() settings.Values { return c.Session.Settings() }

// Notice sends the client a notice.
func (c *Context) Notice(n *sqlerr.Error) { c.Session.Notice(n) }

// CopyIn asks the client for bytes, as COPY does.
func (c *Context) CopyIn(ctx context.Context) (io.Reader, error) { return c.Copier.In(ctx, true, 1) }

// CopyOut sends the client bytes, as COPY does.
func (c *Context) CopyOut() (io.Writer, error) {
	emit, err := c.Copier.Out(true, 1)
	return copyWriter(emit), err
}

type copyWriter func([]byte) error

func (emit copyWriter) Write(p []byte) (int, error) { return len(p), emit(p) }

// OnEnd calls release when the statement has given its last row. It returns false, and never does,
// for background work or a statement that is only being described.
func (c *Context) OnEnd(release func()) bool {
	if c.Session.Background() || c.Env.Describe {
		return false
	}
	c.onEnd = append(c.onEnd, release)
	return true
}

// End frees what the statement's rows needed.
func (c *Context) End() {
	for _, release := range c.onEnd {
		release()
	}
	c.onEnd = nil
}

// CheckAutocommit refuses a statement that could not be undone with the rest of its transaction.
func (c *Context) CheckAutocommit() error {
	if c.Autocommit {
		return nil
	}
	return sqlerr.New(sqlerr.ActiveSQLTransaction, "%s cannot run inside a transaction block", c.Command).
		WithHint("Send it by itself: statements that are sent together are one transaction.")
}

// CheckReadWrite refuses a command in a read-only transaction.
func (c *Context) CheckReadWrite(command string) error {
	if c.Settings().ReadOnly() {
		return sqlerr.New(sqlerr.ReadOnlySQLTransaction, "cannot execute %s in a read-only transaction", command)
	}
	return nil
}
