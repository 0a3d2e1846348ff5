package session

import (
	"context"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/dml"
)

// Workspace runs the statements of background work against a set, as a session would.
type Workspace struct{ view *view }

// Workspace returns a workspace for a role, with some settings as a client would send them at the start.
func (m *Manager) Workspace(set *dml.Set, role schema.RoleID, startup map[string]string) (Workspace, error) {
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
	return dml.Run(ctx, m.changes, func(set *dml.Set) error {
		w, err := m.Workspace(set, role, nil)
		if err != nil {
			return err
		}
		return work(w)
	})
}

// Changes returns what a set needs.
func (m *Manager) Changes() dml.Config { return m.changes }

// Define adds a change of definitions to the set.
func (w Workspace) Define(ctx context.Context, evaluate func(*ddl.Definer) error) error {
	w.view.Snapshot = w.view.set.Snapshot()
	return w.view.define(ctx, evaluate)
}

// Writer changes rows in the set.
func (w Workspace) Writer() dml.Writer {
	w.view.Snapshot = w.view.set.Snapshot()
	return w.view.writer()
}

// Query runs engine SQL, some of whose tables may be given here.
func (w Workspace) Query(ctx context.Context, q *bind.Query, local dml.Local) (batch.Reader, error) {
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
func (w Workspace) Env() *bind.Env { return w.Writer().Env }

// nobody is the client of a workspace.
type nobody struct{}

func (nobody) Notice(string, *sqlerr.Error) {}
func (nobody) Parameter(_, _ string)        {}
func (nobody) Address() string              { return "" }
func (nobody) Interrupt(error, bool)        {}
func (nobody) Deallocate(string) bool       { return false }
