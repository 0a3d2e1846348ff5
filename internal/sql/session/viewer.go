package session

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/sql/settings"
)

// Viewer is a statement that reads a system table, or asks about a definition.
type Viewer struct{ view *view }

// Snapshot returns all that there is, whether or not the viewer may see it.
func (v Viewer) Snapshot() *catalog.Snapshot { return v.view.Snapshot }

// Rights returns what the viewer may see and do.
func (v Viewer) Rights() catalog.Rights { return v.view.Rights() }

// Searched returns the schemas in which a bare name is looked for, in order.
func (v Viewer) Searched() []string { return v.view.Searched() }

// Settings returns the session's settings.
func (v Viewer) Settings() settings.Values { return v.view.call.settings }

// Tables lists by name the tables, and the hidden tables of their indexes, that the viewer may see.
func (v Viewer) Tables() []*schema.Table {
	return slices.DeleteFunc(v.Snapshot().Tables(), func(t *schema.Table) bool { return !v.Rights().SeesRelation(t.ID) })
}

// Views is Tables for views.
func (v Viewer) Views() []*schema.View {
	return slices.DeleteFunc(v.Snapshot().Views(), func(w *schema.View) bool { return !v.Rights().SeesRelation(w.ID) })
}

// Sequences is Tables for sequences.
func (v Viewer) Sequences() []*schema.Sequence {
	return slices.DeleteFunc(v.Snapshot().Sequences(), func(q *schema.Sequence) bool { return !v.Rights().SeesRelation(q.ID) })
}

// Sessions lists those in the cluster that the viewer may see.
func (v Viewer) Sessions(ctx context.Context) []Status {
	return v.view.call.manager.sessionsOf(ctx, v.Snapshot(), v.Rights().Inherits)
}

// Cursors lists the session's cursors by name.
func (v Viewer) Cursors() (list []Cursor) {
	for _, k := range v.view.call.cursors {
		list = append(list, k.Cursor)
	}
	slices.SortFunc(list, func(a, b Cursor) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// OnEnd calls release when the statement has given its last row. It returns false, and never does, for background work.
func (v Viewer) OnEnd(release func()) bool {
	c := v.view.call
	if c.drawn == nil || v.view.env.Describe {
		return false
	}
	c.onEnd = append(c.onEnd, release)
	return true
}

// BuiltInTables lists the tables of the built-in schemas, oldest first.
func (m *Manager) BuiltInTables() []*schema.Table {
	return slices.SortedFunc(maps.Values(m.system), func(a, b *schema.Table) int { return cmp.Compare(b.ID, a.ID) })
}
