package session

import (
	"context"
	"strings"

	"hyades/internal/base/sqlerr"
	"hyades/internal/sql/dml"
)

// revokes reports whether a set takes something from a role.
func revokes(set *dml.Set) bool { return set.Snapshot().Revokes(set.Base()) }

// spreadRevocation follows the commit of such a set. A node with a quorum learns of it with
// its next statement, but one without would go on serving its extracts by the old rights.
func (s *Session) spreadRevocation(ctx context.Context) {
	unreached := s.manager.cfg.PushRights(context.WithoutCancel(ctx))
	if len(unreached) == 0 {
		return
	}
	s.notice("WARNING", sqlerr.New(sqlerr.Warning, "the change of rights is committed, but these nodes could not be reached: %s", strings.Join(unreached, ", ")).
		WithDetail("One that is running without a quorum serves its extracts by the old rights, until it can call a node that has the new ones.").
		WithHint("If that must not happen, stop it, or take it out of the load balancer."))
}
