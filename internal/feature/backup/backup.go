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
	"hyades/internal/sql/stmt"
)

// Config is what the statements work with.
type Config struct {
	Cluster  string
	Catalog  *catalog.Catalog
	Executor *exec.Executor
	Runner   *stmt.Runner
	Sealer   certs.Sealer
}

type service struct{ Config }

// Statements returns the entries for the table of statements.
func Statements(cfg Config) []stmt.Entry {
	s := service{cfg}
	return []stmt.Entry{
		&stmt.Kind[*backupStatement]{
			Grammar: parseBackup, Tag: "BACKUP", Secret: true, Writes: true, Standalone: true,
			Do: func(ctx context.Context, c *stmt.Context, st *backupStatement) error {
				return run(ctx, c, st.request, s.send)
			},
		},
		&stmt.Kind[*restoreStatement]{
			Grammar: parseRestore, Tag: "RESTORE", Secret: true, Writes: true, Standalone: true,
			Do: func(ctx context.Context, c *stmt.Context, st *restoreStatement) error {
				return run(ctx, c, st.request, s.restore)
			},
		},
	}
}

func run(ctx context.Context, st *stmt.Context, text string, work func(context.Context, *stmt.Context, Request) error) error {
	if err := st.RequireSuperuser("make or restore a backup"); err != nil {
		return err
	}
	var req Request
	if json.Unmarshal([]byte(text), &req) != nil || len(req.Key) != 0 && len(req.Key) != KeySize {
		return errRequest
	}
	return work(ctx, st, req)
}

var errRequest = sqlerr.New(sqlerr.InvalidParameterValue, "the request is not understood").WithHint(`Use "hyades backup" or "hyades restore".`)
