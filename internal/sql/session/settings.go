package session

import (
	"context"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/bind"
	"hyades/internal/sql/settings"
)

// Settings returns the session's settings as they are now.
func (s *Session) Settings() settings.Values { return s.settings }

// InitialSettings returns what RESET goes back to.
func (s *Session) InitialSettings() settings.Values { return s.initial }

// Values returns the settings that change how values are read and written.
func (s *Session) Values() pgvalue.Settings {
	values := s.settings.Formats()
	if s.tx != nil {
		values.Now = s.tx.Started
	}
	return values
}

// ChangeSettings changes the settings now and, unless the change is local, after a commit. It needs a transaction.
func (s *Session) ChangeSettings(local bool, change func(settings.Values) (settings.Values, error)) error {
	now, err := change(s.settings)
	if err != nil {
		return err
	}
	if s.tx.Set != nil && s.settings.ReadOnly() && !now.ReadOnly() {
		return sqlerr.New(sqlerr.ActiveSQLTransaction, "transaction read-write mode must be set before any query")
	}
	s.settings = now
	if !local {
		s.tx.afterCommit, err = change(s.tx.afterCommit)
	}
	return err
}

// Set is ChangeSettings for one value that outlasts the transaction.
func (s *Session) Set(name, value string) error {
	return s.ChangeSettings(false, func(v settings.Values) (settings.Values, error) { return v.Set(name, value) })
}

// Assigned returns some settings as they would be after an assignment.
func (s *Session) Assigned(v settings.Values, a bind.Assignment) (settings.Values, error) {
	if a.Reset {
		return v.Reset(a.Name, s.initial)
	}
	return v.Set(a.Name, a.Value)
}

// Assign carries out SET, RESET or set_config, and counts the memory of the new value.
// After an error the caller must Fail the transaction, which undoes the change.
func (s *Session) Assign(ctx context.Context, a bind.Assignment) error {
	err := s.ChangeSettings(a.Local, func(v settings.Values) (settings.Values, error) { return s.Assigned(v, a) })
	if err != nil {
		return err
	}
	// Each savepoint may have earlier settings of its own.
	s.settingsChanges++
	copies := int64(1 + min(s.settingsChanges, len(s.tx.savepoints)))
	more := max(copies*s.settings.Size()-s.settingsKept, 0)
	if err := s.Keep(ctx, more); err != nil {
		return err
	}
	s.settingsKept += more
	return nil
}

// releaseOldSettings stops counting the settings that went with a transaction.
func (s *Session) releaseOldSettings() {
	if s.tx != nil || s.settingsChanges == 0 {
		return
	}
	less := max(s.settingsKept-s.settings.Size(), 0)
	s.Forget(less)
	s.settingsKept -= less
	s.settingsChanges = 0
}

// Defaults returns the settings that a role's sessions have unless the client says otherwise.
func (m *Manager) Defaults(role *schema.Role) (values settings.Values, err error) {
	server := &settings.Server{Version: m.cfg.Version, Node: m.cfg.Name}
	values = settings.Defaults(server, role.Name, role.IsSuperuser())
	for _, setting := range role.Settings {
		values, err = values.Set(setting.Name, setting.Value)
		if err != nil {
			return values, err
		}
	}
	return values, nil
}
