package stmt

import (
	"context"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/exec"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/dml"
	"hyades/internal/sql/session"
)

// Sync commits a session's statements since the last Sync, unless they are in a block.
func (r *Runner) Sync(ctx context.Context, s *session.Session) error {
	defer s.Publish()
	s.ConsumeFinal()
	if s.Status() != session.NotInBlock {
		return nil
	}
	if err := Guard(func() error { return r.Commit(exec.WithUser(ctx, s.Account()), s) }); err != nil {
		return r.countError(ctx, s, err)
	}
	return nil
}

// Commit ends a session's transaction, if it has one, whether or not it succeeds. It never retries.
func (r *Runner) Commit(ctx context.Context, s *session.Session) error {
	tx := s.Transaction()
	if tx == nil {
		return nil
	}
	failed, err := s.HoldCursors(ctx)
	if err != nil {
		err = failed.Redactor.Redact(r.clientError(ctx, s, err))
	} else if tx.Set != nil {
		err = r.NewContext(s, nil).beforeCommit(ctx, tx.Set)
	}
	if err != nil {
		s.Rollback()
		return err
	}
	revoking := tx.Set != nil && revokes(tx.Set)
	if err := s.Commit(ctx); err != nil {
		return err
	}
	if revoking {
		r.pushRevocation(ctx, s)
	}
	return nil
}

// beforeCommit shows a set to the session's hook, and adds what its temporary tables ask for ON COMMIT.
func (c *Context) beforeCommit(ctx context.Context, set *dml.WriteSet) error {
	if hook := c.Session.CommitHook(); hook != nil && !set.Inner().Empty() {
		hook(set.Inner())
	}
	if !set.Snapshot().HasSchema(c.Session.Private().Schema) {
		return nil
	}
	if err := c.use(set.Snapshot(), set); err != nil {
		return err
	}
	return c.Define(ctx, func(d *ddl.Definer) error { return d.EndTransaction(set.Inner().Wrote) })
}

// revokes reports whether a set takes something from a role.
func revokes(set *dml.WriteSet) bool { return set.Snapshot().Revokes(set.Base()) }

// pushRevocation follows the commit of such a set. A node with a quorum learns of it with
// its next statement, but one without would go on serving its dated snapshot by the old rights.
func (r *Runner) pushRevocation(ctx context.Context, s *session.Session) {
	unreached := r.PushRights(context.WithoutCancel(ctx))
	if len(unreached) == 0 {
		return
	}
	s.Warn(sqlerr.New(sqlerr.Warning, "the change of rights is committed, but these nodes could not be reached: %s", strings.Join(unreached, ", ")).
		WithDetail("One that is running without a quorum serves its extracts by the old rights, until it can call a node that has the new ones.").
		WithHint("If that must not happen, stop it, or take it out of the load balancer."))
}

// DropOrphanedTempSchemas drops the temporary schemas whose sessions have ended, until ctx ends.
func (r *Runner) DropOrphanedTempSchemas(ctx context.Context) {
	r.Sessions.SweepTempSchemas(ctx, func(name string) {
		// After a failure the schema is offered again.
		_ = r.RunInBackground(ctx, schema.AdminRole, func(c *Context) error {
			return c.Define(ctx, func(d *ddl.Definer) error { return d.DropTemporary(name) })
		})
	})
}
