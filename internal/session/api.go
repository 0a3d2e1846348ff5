// Package session runs statements.
package session

import (
	"context"
	"errors"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"hyades/internal/dialect"
	"hyades/internal/engine"
	"hyades/internal/pgvalue"
	"hyades/internal/schema"
	"hyades/internal/sql"
)

// Config holds what sessions run on.
type Config struct {
	Self    schema.NodeID
	Engine  *engine.Engine
	TempDir string
	Version string
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Manager opens sessions.
type Manager struct{}

// NewManager returns a manager.
func NewManager(Config) *Manager { return &Manager{} }

// Verifier returns a user's SCRAM verifier.
func (*Manager) Verifier(ctx context.Context, user string) (verifier string, found bool, err error) {
	return "", false, errors.ErrUnsupported
}

// Open starts a session.
func (*Manager) Open(ctx context.Context, user string, startup map[string]string, client Client) (*Session, error) {
	return nil, errors.ErrUnsupported
}

// Session is one client's state.
type Session struct{}

func (*Session) ID() int32                                  { return 0 }
func (*Session) Close()                                     {}
func (*Session) Status() byte                               { return 'I' }
func (*Session) Values() pgvalue.Settings                   { return pgvalue.Settings{} }
func (*Session) Parse(text string) ([]sql.Statement, error) { return nil, errors.ErrUnsupported }
func (*Session) Fail()                                      {}
func (*Session) Sync(ctx context.Context) error             { return nil }
func (*Session) Final()                                     {}

func (*Session) Describe(ctx context.Context, st sql.Statement, declared []schema.Type) (params []schema.Type, fields []schema.Field, err error) {
	return nil, nil, errors.ErrUnsupported
}

func (*Session) Execute(ctx context.Context, st sql.Statement, params []dialect.Param, copier Copier) (*Result, error) {
	return nil, errors.ErrUnsupported
}
