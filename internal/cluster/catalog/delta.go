package catalog

import (
	"reflect"
	"slices"

	"hyades/internal/base/schema"
)

// Delta is a change of definitions. What it drops goes before what it puts. A view
// with the id of a table replaces that table's stored query.
type Delta struct {
	CreateSchemas, DropSchemas []string
	PutTables                  []*schema.Table
	PutViews                   []*schema.View
	PutSequences               []*schema.Sequence
	Drop                       []schema.RelationID
	PutRoles                   []*schema.Role
	DropRoles                  []string
	PutAccess                  []*schema.Access
	PutGlobals                 []schema.Global
	DropGlobals                []schema.Object
}

// Empty reports whether the delta changes nothing.
func (delta Delta) Empty() bool { return reflect.ValueOf(delta).IsZero() }

// With returns s as it would be after the deltas. Its revision and version stay,
// so nothing may be cached under them.
func (s *Snapshot) With(deltas ...Delta) *Snapshot {
	if len(deltas) == 0 {
		return s
	}
	next := *s
	d := s.clone()
	for _, delta := range deltas {
		for _, id := range delta.Drop {
			delete(d.tables, id)
			delete(d.views, id)
			delete(d.sequences, id)
			delete(d.access, schema.Object{Relation: id}.Key())
		}
		for _, name := range delta.DropSchemas {
			delete(d.schemas, name)
			delete(d.access, schema.Object{Schema: name}.Key())
		}
		for _, name := range delta.CreateSchemas {
			d.schemas[name] = true
		}
		for _, t := range delta.PutTables {
			d.tables[t.ID] = t
		}
		for _, v := range delta.PutViews {
			d.putQuery(v)
		}
		for _, q := range delta.PutSequences {
			d.sequences[q.ID] = q
		}
		for _, o := range delta.DropGlobals {
			delete(d.globals, o)
			delete(d.access, o.Key())
		}
		for _, g := range delta.PutGlobals {
			d.globals[g.Object()] = g
		}
		for _, name := range delta.DropRoles {
			delete(d.roles, name)
		}
		for _, r := range delta.PutRoles {
			d.roles[r.Name] = r
		}
		for _, a := range delta.PutAccess {
			d.access[a.Object.Key()] = a
		}
	}
	d.reindex()
	next.definitions = d
	return &next
}

// WithoutTemporary returns s without the sessions' temporary schemas.
func (s *Snapshot) WithoutTemporary() *Snapshot {
	delta := Delta{DropSchemas: slices.DeleteFunc(s.Schemas(), func(name string) bool { return schema.TempID(name) == 0 })}
	for name, id := range s.names {
		if name.Temporary() {
			delta.Drop = append(delta.Drop, id)
		}
	}
	return s.With(delta)
}
