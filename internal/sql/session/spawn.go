package session

import (
	"context"
	"maps"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/sql/authz"
)

// Origin is what a session hands down to those that work for it, on any node. Its JSON is a storage format.
type Origin struct {
	Login    schema.RoleID     `json:"login"`
	Settings map[string]string `json:"settings"`
	// Private, if set, lets them use its temporary tables.
	Private authz.Private `json:"private,omitzero"`
}

var inheritedSettings = []string{"role", "search_path", "timezone", "statement_timeout", "default_transaction_read_only", "application_name", "hyades.cache"}

// Origin returns the session's user and settings.
func (s *Session) Origin() Origin {
	o := Origin{Login: s.login, Settings: map[string]string{}}
	for _, name := range inheritedSettings {
		setting, _ := s.settings.Get(name) // it is built in
		o.Settings[name] = setting.Value
	}
	return o
}

// OriginWithTemp is Origin with the session's temporary tables.
func (s *Session) OriginWithTemp() Origin {
	o := s.Origin()
	o.Private = s.ClaimTempSchema()
	return o
}

// Spawn opens a session that works for another. Its notices go nowhere.
func (m *Manager) Spawn(ctx context.Context, o Origin, interrupt func()) (*Session, error) {
	snapshot, err := m.Definitions(ctx)
	if err != nil {
		return nil, err
	}
	role := snapshot.RoleByID(o.Login)
	if role == nil {
		return nil, authz.ErrRoleDropped
	}
	s, err := m.newSession(role, o.Settings, noClient{interrupt})
	if err != nil {
		return nil, err
	}
	s.sharesTemp = o.Private.Schema != ""
	s.private = authz.Private{Schema: o.Private.Schema, Shared: map[string]schema.RelationID{}}
	maps.Copy(s.private.Shared, o.Private.Shared)
	m.register(s, snapshot)
	return s, nil
}

// Background returns the state under which a node's own work runs as a role, with some settings as a client would
// send them at the start. The role's own settings do not apply. It is not listed among sessions, and needs no Close.
func (m *Manager) Background(snapshot *catalog.Snapshot, role schema.RoleID, startup map[string]string) (*Session, error) {
	r := snapshot.RoleByID(role)
	if r == nil {
		return nil, authz.ErrRoleDropped
	}
	return m.newSession(&schema.Role{ID: r.ID, Name: r.Name, Superuser: r.Superuser}, startup, noClient{func() {}})
}

// noClient hears nothing, and can only be interrupted.
type noClient struct{ interrupt func() }

func (noClient) Notice(string, *sqlerr.Error) {}
func (noClient) Parameter(_, _ string)        {}
func (noClient) Address() string              { return "" }
func (noClient) Deallocate(string) bool       { return false }
func (c noClient) Interrupt(error, bool)      { c.interrupt() }
