package session

import (
	"context"
	"errors"
	"io"

	"hyades/internal/batch"
	"hyades/internal/dialect"
	"hyades/internal/schema"
	"hyades/internal/session/change"
	"hyades/internal/session/ddl"
	"hyades/internal/session/settings"
	"hyades/internal/sql"
	"hyades/internal/sqlerr"
)

// Feature runs statements that packages above this one implement. It returns ErrOtherFeature for any that is not its own.
type Feature func(context.Context, Statement, sql.Own) error

// ErrOtherFeature passes a statement on to the next feature.
var ErrOtherFeature = errors.New("no feature runs this statement")

// RegisterFeature adds a feature. Call it before the first Open.
func (m *Manager) RegisterFeature(f Feature) { m.features = append(m.features, f) }

func (c *call) feature(ctx context.Context, own sql.Own) (*Result, error) {
	switch own.(type) {
	case *sql.RunScript, *sql.RDF: // which are judged when they write
	default:
		if err := c.checkReadWrite(own.Command()); err != nil {
			return nil, err
		}
	}
	for _, run := range c.manager.features {
		if err := run(ctx, Statement{c, own.Command()}, own); !errors.Is(err, ErrOtherFeature) {
			return tagged(own.Command()), err
		}
	}
	return nil, ErrOtherFeature
}

// Statement is what a feature may do with the session whose statement it runs.
type Statement struct {
	call    *call
	command string
}

// User returns who is logged in.
func (s Statement) User() string { return s.call.user }

// Settings returns the session's settings.
func (s Statement) Settings() settings.Values { return s.call.settings }

// Notice sends the client a notice.
func (s Statement) Notice(n *sqlerr.Error) { s.call.notice("NOTICE", n) }

// CopyIn asks the client for bytes, as COPY does.
func (s Statement) CopyIn(ctx context.Context) (io.Reader, error) {
	return s.call.copier.In(ctx, true, 1)
}

// CopyOut sends the client bytes, as COPY does.
func (s Statement) CopyOut() (io.Writer, error) {
	emit, err := s.call.copier.Out(true, 1)
	return emitter(emit), err
}

type emitter func([]byte) error

func (emit emitter) Write(p []byte) (int, error) { return len(p), emit(p) }

// Define changes definitions as part of the session's transaction. It may call evaluate more than once.
func (s Statement) Define(ctx context.Context, evaluate func(*ddl.Definer) error) error {
	return s.call.write(ctx, s.command, func(v *view) error { return v.define(ctx, evaluate) })
}

// Read calls work with the database as the statement sees it.
func (s Statement) Read(ctx context.Context, work func(Workspace) error) error {
	v, release, err := s.call.read(ctx)
	if err != nil {
		return err
	}
	defer release()
	return work(Workspace{v})
}

// Write changes rows as part of the session's transaction. It may call work more than once.
func (s Statement) Write(ctx context.Context, work func(Workspace) error) error {
	return s.call.write(ctx, s.command, func(v *view) error { return work(Workspace{v}) })
}

// Outside is for a statement that commits by itself, and so cannot be part of a
// transaction. It returns a definer at a fresh snapshot, whose changes are discarded.
func (s Statement) Outside(ctx context.Context) (*ddl.Definer, error) {
	v, err := s.call.outside(ctx, s.command)
	if err != nil {
		return nil, err
	}
	return v.definer(s.call.manager.cfg.Catalog.NewID), nil
}

// Workspace runs the statements of background work against a set, as a session would.
type Workspace struct{ view *view }

// Workspace returns a workspace for a role, with some settings as a client would send them at the start.
func (m *Manager) Workspace(set *change.Set, role schema.RoleID, startup map[string]string) (Workspace, error) {
	r := set.Snapshot().RoleByID(role)
	if r == nil {
		return Workspace{}, errRoleDropped
	}
	s, err := m.newSession(&schema.Role{ID: r.ID, Name: r.Name, Superuser: r.Superuser}, startup, nobody{})
	if err != nil {
		return Workspace{}, err
	}
	v, err := s.newCall(nil, nil, false).newView(set.Snapshot(), set)
	return Workspace{v}, err
}

// Change commits what work does in a workspace, and calls it again if the commit loses a conflict.
func (m *Manager) Change(ctx context.Context, role schema.RoleID, work func(Workspace) error) error {
	return change.Run(ctx, m.changes, func(set *change.Set) error {
		w, err := m.Workspace(set, role, nil)
		if err != nil {
			return err
		}
		return work(w)
	})
}

// Changes returns what a set needs.
func (m *Manager) Changes() change.Config { return m.changes }

// Define adds a change of definitions to the set.
func (w Workspace) Define(ctx context.Context, evaluate func(*ddl.Definer) error) error {
	w.view.Snapshot = w.view.set.Snapshot()
	return w.view.define(ctx, evaluate)
}

// Writer changes rows in the set.
func (w Workspace) Writer() change.Writer {
	w.view.Snapshot = w.view.set.Snapshot()
	return w.view.writer()
}

// Query runs engine SQL, some of whose tables may be given here.
func (w Workspace) Query(ctx context.Context, q *dialect.Query, local change.Local) (batch.Reader, error) {
	req, err := w.view.call.request(ctx, w.view, q)
	if err != nil {
		return nil, err
	}
	return w.view.call.manager.cfg.Executor.Query(ctx, local.Into(req))
}

// Writes reports whether it may see changes that have not been committed.
func (w Workspace) Writes() bool { return w.view.set != nil }

// Scope returns what the workspace's role can name and do.
func (w Workspace) Scope() ddl.Scope { return w.view.Scope }

// Env returns what the dialect needs.
func (w Workspace) Env() *dialect.Env { return w.Writer().Env }

// nobody is the client of a workspace.
type nobody struct{}

func (nobody) Notice(string, *sqlerr.Error) {}
func (nobody) Parameter(_, _ string)        {}
func (nobody) Address() string              { return "" }
func (nobody) Interrupt(bool)               {}
func (nobody) Deallocate(string) bool       { return false }
