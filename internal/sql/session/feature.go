package session

import (
	"context"
	"errors"
	"io"

	"hyades/internal/base/sqlerr"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/settings"
)

// Feature runs statements that packages above this one implement. It returns ErrOtherFeature for any that is not its own.
type Feature func(context.Context, Statement, parse.Own) error

// ErrOtherFeature passes a statement on to the next feature.
var ErrOtherFeature = errors.New("no feature runs this statement")

// RegisterFeature adds a feature. Call it before the first Open.
func (m *Manager) RegisterFeature(f Feature) { m.features = append(m.features, f) }

func (c *call) feature(ctx context.Context, own parse.Own) (*Result, error) {
	switch own.(type) {
	case *parse.RunScript, *parse.RDF: // which are judged when they write
	case *parse.Acknowledge: // which is part of reading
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
