package session

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/exec"
	"hyades/internal/format/pgvalue"
	"hyades/internal/sql/auth"
	"hyades/internal/sql/authz"
)

// Verifier returns a user's SCRAM verifier; empty if no password lets that name in.
// It waits, as a statement does, while the node is starting.
func (m *Manager) Verifier(ctx context.Context, user string) (string, error) {
	snapshot, err := m.Definitions(ctx)
	if err != nil {
		return "", err
	}
	return verifierOf(snapshot.Role(user)), nil
}

func verifierOf(r *schema.Role) string {
	if r == nil || !r.ValidUntil.IsZero() && time.Now().After(r.ValidUntil) {
		return ""
	}
	return r.Verifier
}

// Attempt calls check, which tries a password, unless the client at an address has failed too often.
func (m *Manager) Attempt(address, user string, check func() bool) error {
	passed, err := m.logins.Try(time.Now(), address, user, check)
	if err == nil && !passed {
		err = sqlerr.New(sqlerr.InvalidPassword, `password authentication failed for user "%s"`, pgvalue.Excerpt([]byte(user)))
	}
	return err
}

// CheckPassword is a whole login for a client that sends its password. It goes by
// the roles as this node last knew them, so that it works without a quorum.
func (m *Manager) CheckPassword(address, user, password string) error {
	snapshot := m.lastKnown()
	r := snapshot.Role(user)
	if err := m.Attempt(address, user, func() bool { return auth.CheckPassword(verifierOf(r), password) }); err != nil {
		return err
	}
	return authz.CheckConnect(snapshot, user)
}

// Stamp returns something that changes with a user's password, and is empty unless the user may log in.
func (m *Manager) Stamp(user string) (stamp string, superuser bool) {
	snapshot := m.lastKnown()
	if r := snapshot.Role(user); verifierOf(r) != "" && authz.CheckConnect(snapshot, user) == nil {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(r.Verifier))), r.IsSuperuser()
	}
	return "", false
}

// Open starts a session for a user who has logged in, with the parameters of the client's first message.
func (m *Manager) Open(ctx context.Context, user string, startup map[string]string, client Client) (*Session, error) {
	snapshot, err := m.Definitions(ctx)
	if err == nil {
		err = authz.CheckConnect(snapshot, user)
	}
	if err != nil {
		return nil, err
	}
	role := snapshot.Role(user)
	s, err := m.newSession(role, startup, client)
	if err != nil {
		return nil, err
	}
	m.register(s, snapshot)
	// It counts itself, so that of two that arrive at once, at most one takes the last place.
	if role.Connections != nil && !role.IsSuperuser() && len(m.List(ctx, snapshot, func(r schema.RoleID) bool { return r == role.ID })) > *role.Connections {
		s.Close()
		return nil, sqlerr.New(sqlerr.TooManyConnections, "too many connections for role %q", user)
	}
	s.Publish()
	return s, nil
}

func (m *Manager) register(s *Session, snapshot *catalog.Snapshot) {
	s.sequences = m.cfg.Sequences.Open()
	self, _ := snapshot.Node(m.cfg.Self)
	m.sessions.add(s, self.Epoch)
	m.openGauge.Inc()
}

func (m *Manager) newSession(role *schema.Role, startup map[string]string, client Client) (*Session, error) {
	values, err := m.Defaults(role)
	if err == nil {
		values, err = values.Startup(startup)
	}
	if err != nil {
		return nil, err
	}
	s := &Session{
		manager: m, login: role.ID, user: role.Name, client: client, account: exec.User{Role: role.ID, Ordinary: !role.IsSuperuser()},
		initial: values, settings: values, prepared: map[string]*Prepared{}, cursors: map[string]*Cursor{},
	}
	s.message = holding{pool: &m.memory.messages, user: role.ID}
	s.kept = holding{pool: &m.memory.kept, user: role.ID}
	s.work = holding{pool: &m.memory.work, user: role.ID}
	s.status.Store(&Status{Node: m.cfg.Name, Role: role.ID, User: role.Name, Address: client.Address(), Opened: time.Now(), State: "idle"})
	return s, nil
}
