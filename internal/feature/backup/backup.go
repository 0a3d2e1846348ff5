// Package backup is a node's part in backups: one statement that sends a snapshot of the
// cluster, and one that loads it in a commit. Package archive keeps the files, on the client.
package backup

import (
	"context"
	"encoding/json"

	"hyades/internal/base/certs"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/exec"
	"hyades/internal/query/parse"
	"hyades/internal/sql/session"
)

// Config is what the statements work with.
type Config struct {
	Cluster  string
	Catalog  *catalog.Catalog
	Executor *exec.Executor
	Sessions *session.Manager
	Sealer   certs.Sealer
}

type service struct{ Config }

// Register adds the statements.
func Register(cfg Config) {
	s := service{cfg}
	cfg.Sessions.RegisterFeature(func(ctx context.Context, st session.Statement, own parse.Own) error {
		switch own := own.(type) {
		case *parse.Backup:
			return run(ctx, st, own.Request, s.send)
		case *parse.Restore:
			return run(ctx, st, own.Request, s.restore)
		}
		return session.ErrOtherFeature
	})
}

func run(ctx context.Context, st session.Statement, text string, work func(context.Context, session.Statement, Request) error) error {
	d, err := st.Outside(ctx)
	if err == nil {
		err = d.RequireSuperuser("make or restore a backup")
	}
	if err != nil {
		return err
	}
	var req Request
	if json.Unmarshal([]byte(text), &req) != nil || len(req.Key) != 0 && len(req.Key) != KeySize {
		return errRequest
	}
	return work(ctx, st, req)
}

var errRequest = sqlerr.New(sqlerr.InvalidParameterValue, "the request is not understood").WithHint(`Use "hyades backup" or "hyades restore".`)
