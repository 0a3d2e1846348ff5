package session

import (
	"context"
	"maps"

	"hyades/internal/base/schema"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
	"hyades/internal/txn/commit"
)

// Origin is what a session hands down to those that work for it, on any node. Its JSON is a storage format.
type Origin struct {
	Login    schema.RoleID     `json:"login"`
	Settings map[string]string `json:"settings"`
	// Private, if set, lends them its temporary tables.
	Private ddl.Private `json:"private,omitzero"`
}

var inherited = []string{"role", "search_path", "timezone", "statement_timeout", "default_transaction_read_only", "application_name", "hyades.cache"}

// Origin returns the session's user and settings.
func (s *Session) Origin() Origin {
	o := Origin{Login: s.login, Settings: map[string]string{}}
	for _, name := range inherited {
		setting, _ := s.settings.Get(name) // it is built in
		o.Settings[name] = setting.Value
	}
	return o
}

// Lend is Origin with the session's temporary tables.
func (s *Session) Lend() Origin {
	o := s.Origin()
	o.Private = s.ownSchema()
	return o
}

// Origin is that of the statement's session.
func (s Statement) Origin() Origin { return s.call.Origin() }

// Companion is something of a feature's that lasts as long as a session.
type Companion interface{ Close() }

// Companion returns the session's, or nil.
func (s Statement) Companion() Companion { return s.call.companion }

// Keep closes the session's companion, and gives it another or none.
func (s Statement) Keep(c Companion) { s.call.keep(c) }

func (s *Session) keep(c Companion) {
	if s.companion != nil {
		s.companion.Close()
	}
	s.companion = c
}

// Spawn opens a session that works for another. Its notices go nowhere.
func (m *Manager) Spawn(ctx context.Context, o Origin, interrupt func()) (*Session, error) {
	snapshot, err := m.definitions(ctx)
	if err != nil {
		return nil, err
	}
	role := snapshot.RoleByID(o.Login)
	if role == nil {
		return nil, errRoleDropped
	}
	s, err := m.newSession(role, o.Settings, unattended{interrupt: interrupt})
	if err != nil {
		return nil, err
	}
	s.private, s.borrowed = ddl.Private{Schema: o.Private.Schema, Shared: map[string]schema.RelationID{}}, o.Private.Schema != ""
	maps.Copy(s.private.Shared, o.Private.Shared)
	m.enrol(s, snapshot)
	return s, nil
}

// unattended is a client that hears nothing, and can only be interrupted.
type unattended struct {
	nobody
	interrupt func()
}

func (u unattended) Interrupt(error, bool) { u.interrupt() }

// Fence has fence see each of the session's sets that has changes, just before it commits.
func (s *Session) Fence(fence func(*commit.WriteSet)) { s.fence = fence }

// Written reports whether the transaction has changed anything so far.
func (s *Session) Written() bool { return s.tx != nil && s.tx.set != nil && !s.tx.set.Inner().Empty() }

// Scope returns what the session can name and do, without fixing a transaction's snapshot.
func (s *Session) Scope(ctx context.Context) (ddl.Scope, error) {
	v, err := s.newCall(nil, nil, false).describingView(ctx)
	if err != nil {
		return ddl.Scope{}, err
	}
	return v.Scope, nil
}

// Run runs statements as one message from a client would. see takes each result, and must close its rows.
func (s *Session) Run(ctx context.Context, statements []parse.Statement, params []bind.Param, copier Copier, see func(*Result) error) error {
	defer s.Answered()
	for i, st := range statements {
		if i == len(statements)-1 {
			s.Final()
		}
		result, err := s.Execute(ctx, st, params, copier)
		if err != nil {
			return err
		}
		if err := see(result); err != nil {
			s.Fail()
			return err
		}
	}
	return s.Sync(ctx)
}

// Changed returns how many rows a statement wrote or copied.
func (r *Result) Changed() int64 { return r.changed }
