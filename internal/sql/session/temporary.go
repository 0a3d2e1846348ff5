package session

import (
	"context"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/sql/authz"
)

// Private returns the session's temporary names. They have no schema until ClaimTempSchema.
func (s *Session) Private() authz.Private { return s.private }

// ClaimTempSchema names the session's temporary schema, before its first definition, and returns Private.
func (s *Session) ClaimTempSchema() authz.Private {
	if s.private.Schema == "" && !s.Background() {
		s.private = authz.Private{Schema: schema.TempSchema(s.manager.cfg.Catalog.NewID()), Shared: map[string]schema.RelationID{}}
		s.manager.tempSchemas.Store(s.private.Schema, true)
	}
	return s.private
}

// releaseTempSchema leaves the session's temporary schema to be dropped in the background.
func (s *Session) releaseTempSchema() {
	if s.sharesTemp {
		return
	}
	if _, had := s.manager.tempSchemas.LoadAndDelete(s.private.Schema); had {
		select {
		case s.manager.tempReleased <- struct{}{}:
		default:
		}
	}
}

// orphanWait is how long the sessions of a node that is not alive keep their temporary tables.
const orphanWait = time.Minute

// SweepTempSchemas calls drop, until ctx ends, for each temporary schema whose session has ended. A node sweeps
// those of its own sessions, and one chosen node those of processes that are gone. One that stays is offered again.
func (m *Manager) SweepTempSchemas(ctx context.Context, drop func(name string)) {
	lastAlive := map[int64]time.Time{} // by the epoch of a node's process
	for {
		select {
		case <-m.tempReleased:
		case <-time.After(2 * time.Second):
		case <-ctx.Done():
			return
		}
		s := m.cfg.Catalog.Latest()
		lastAlive = updateLastAlive(lastAlive, s.Nodes(), time.Now())
		for _, name := range s.Schemas() {
			id := schema.TempID(name)
			_, open := m.tempSchemas.Load(name)
			if id == 0 || open {
				continue
			}
			orphaned := time.Since(lastAlive[catalog.Epoch(schema.CommitID(id))]) > orphanWait && s.Coordinator() == m.cfg.Self
			if orphaned || m.cfg.Catalog.Ours(id) {
				drop(name)
			}
		}
	}
}

// updateLastAlive counts a node that is seen for the first time as alive, and forgets the epochs that are over.
func updateLastAlive(was map[int64]time.Time, nodes []catalog.Node, now time.Time) map[int64]time.Time {
	lastAlive := make(map[int64]time.Time, len(nodes))
	for _, node := range nodes {
		lastAlive[node.Epoch] = was[node.Epoch]
		if node.Alive || was[node.Epoch].IsZero() {
			lastAlive[node.Epoch] = now
		}
	}
	return lastAlive
}
