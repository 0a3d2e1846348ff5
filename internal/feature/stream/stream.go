// Package stream is what happens to a stream's rows once they are committed: subscriptions push them, reactive
// engines compute from them, and retention removes them. It knows nothing of how they are stored or numbered.
package stream

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/task"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/dml"
	"hyades/internal/sql/session"
)

// Config is what the service works with.
type Config struct {
	Self     schema.NodeID
	Catalog  *catalog.Catalog
	Sessions *session.Manager
	Tasks    *task.Queue
	// Memory bounds the bytes of one engine's state.
	Memory  int64
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Service is a node's part in streams.
type Service struct {
	Config
	changes dml.Config
}

// New registers the statements, the task and the system tables. Retain does the rest.
func New(cfg Config) *Service {
	s := &Service{cfg, cfg.Sessions.Changes()}
	cfg.Sessions.RegisterFeature(s.execute)
	cfg.Sessions.RegisterSubscriber(s.subscribe)
	cfg.Tasks.Handle(engineTask, s.run)
	s.registerSystemTables()
	return s
}

func (s *Service) execute(ctx context.Context, call session.Statement, own parse.Own) error {
	switch st := own.(type) {
	case *parse.CreateStream:
		return call.Define(ctx, func(d *ddl.Definer) error {
			_, err := createStream(d, st.CreateStmt)
			return err
		})
	case *parse.CreateEngine:
		return call.Define(ctx, func(d *ddl.Definer) error { return createEngine(d, st, call.Settings().TimeZone()) })
	case *parse.AlterStream:
		if st.Resume || st.Skip {
			return s.resume(ctx, call, st)
		}
		return call.Define(ctx, func(d *ddl.Definer) error { return alterStream(d, st) })
	case *parse.DropStream:
		return call.Define(ctx, func(d *ddl.Definer) error { return d.DropTables(st.DropStmt, kindNamed(st.Engine)) })
	case *parse.Acknowledge:
		return s.acknowledge(ctx, call, st)
	case *parse.Unsubscribe:
		return s.unsubscribe(ctx, call, st)
	}
	return session.ErrOtherFeature
}
