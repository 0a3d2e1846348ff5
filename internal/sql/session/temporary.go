package session

import (
	"context"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/dml"
)

// ownSchema names the session's temporary schema, before its first definition.
func (s *Session) ownSchema() ddl.Private {
	if s.private.Schema == "" && s.drawn != nil {
		s.private = ddl.Private{Schema: schema.TempSchema(s.manager.cfg.Catalog.NewID()), Shared: map[string]schema.RelationID{}}
		s.manager.temporary.Store(s.private.Schema, true)
	}
	return s.private
}

// disown leaves the session's temporary schema to Tidy.
func (s *Session) disown() {
	if s.borrowed {
		return
	}
	if _, had := s.manager.temporary.LoadAndDelete(s.private.Schema); had {
		select {
		case s.manager.disowned <- struct{}{}:
		default:
		}
	}
}

// endTransaction adds to a set the session's fence, and what its tables ask for ON COMMIT.
func (c *call) endTransaction(ctx context.Context, set *dml.Set) error {
	if c.fence != nil && !set.Inner().Empty() {
		c.fence(set.Inner())
	}
	if !set.Snapshot().HasSchema(c.private.Schema) {
		return nil
	}
	v, err := c.newView(set.Snapshot(), set)
	if err != nil {
		return err
	}
	return v.define(ctx, func(d *ddl.Definer) error { return d.EndTransaction(set.Inner().Wrote) })
}

func (c *call) discardTemporary(ctx context.Context) error {
	if c.private.Schema == "" {
		return nil
	}
	clear(c.private.Shared)
	v, err := c.describingView(ctx)
	if err != nil || !v.Snapshot.HasSchema(c.private.Schema) {
		return err
	}
	_, err = c.defineAs(ctx, "DISCARD", on((*ddl.Definer).DropTemporary, c.private.Schema))
	return err
}

func (c *call) share(ctx context.Context, st *parse.Share) error {
	return c.write(ctx, st.Command(), func(v *view) error {
		var own, shared *schema.Table
		err := v.define(ctx, func(d *ddl.Definer) (err error) {
			own, shared, err = d.Share(st)
			return err
		})
		if err == nil && own.ID != shared.ID {
			err = v.addShard(ctx, own, shared)
		}
		if err == nil { // it has no effect unless the statement commits, because until then the temporary table has the name
			c.private.Shared[st.Table.Relname] = shared.ID
		}
		return err
	})
}

func (v *view) addShard(ctx context.Context, own, shared *schema.Table) error {
	insert, drop, err := ddl.AddShard(own, shared)
	if err != nil {
		return err
	}
	w, err := bind.Insert(insert, v.env)
	if err == nil {
		_, err = v.writer().Modify(ctx, dml.Insert, w)
	}
	if err != nil {
		return elsewhere(err)
	}
	v.Snapshot = v.set.Snapshot()
	return elsewhere(v.define(ctx, on((*ddl.Definer).DropRelations, drop)))
}

// orphanWait is how long the sessions of a node that is not alive keep their temporary tables.
const orphanWait = time.Minute

// Tidy drops the temporary schemas whose sessions have ended, here or with their nodes, until ctx ends.
func (m *Manager) Tidy(ctx context.Context) {
	seen := map[int64]time.Time{} // when each epoch's process was last alive
	for {
		select {
		case <-m.disowned:
		case <-time.After(2 * time.Second):
		case <-ctx.Done():
			return
		}
		s, was := m.cfg.Catalog.Latest(), seen
		seen = map[int64]time.Time{}
		for _, node := range s.Nodes() {
			seen[node.Epoch] = was[node.Epoch]
			if node.Alive || seen[node.Epoch].IsZero() {
				seen[node.Epoch] = time.Now()
			}
		}
		for _, name := range s.Schemas() {
			id := schema.TempID(name)
			_, open := m.temporary.Load(name)
			orphaned := time.Since(seen[catalog.Epoch(schema.CommitID(id))]) > orphanWait && s.Steward() == m.cfg.Self
			if id != 0 && !open && (m.cfg.Catalog.Ours(id) || orphaned) {
				_ = m.Change(ctx, schema.AdminRole, func(w Workspace) error { return w.Define(ctx, on((*ddl.Definer).DropTemporary, name)) }) // or else in the next round
			}
		}
	}
}
