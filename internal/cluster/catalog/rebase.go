package catalog

import (
	"maps"
	"reflect"
	"slices"

	"hyades/internal/base/schema"
)

// Rebase applies deltas that were made at base to the later snapshot s. It fails
// if a definition that they touch or build on has changed in between, or if the
// result would break a rule that their author checked at base.
func (s *Snapshot) Rebase(base *Snapshot, deltas []Delta) (*Snapshot, bool) {
	for _, delta := range deltas {
		changed, needed := delta.reach()
		for _, id := range changed {
			// What names a relation was kept right by its author, who must have seen all of it.
			needed = append(needed, id)
			needed = append(needed, base.usedBy[id]...)
			if !slices.Equal(base.usedBy[id], s.usedBy[id]) || !reflect.DeepEqual(base.owned[id], s.owned[id]) {
				return nil, false
			}
		}
		for _, id := range needed {
			if !base.SameWriteShape(s, id) || !reflect.DeepEqual(base.tables[id], s.tables[id]) ||
				!reflect.DeepEqual(base.views[id], s.views[id]) || !reflect.DeepEqual(base.sequences[id], s.sequences[id]) {
				return nil, false
			}
		}
		for _, name := range slices.Concat(delta.CreateSchemas, delta.DropSchemas) {
			if base.schemas[name] != s.schemas[name] {
				return nil, false
			}
		}
		for _, g := range delta.PutGlobals {
			if !reflect.DeepEqual(base.globals[g.Object()], s.globals[g.Object()]) {
				return nil, false
			}
		}
		roleChanged := func(name string) bool { return !reflect.DeepEqual(base.roles[name], s.roles[name]) }
		accessChanged := func(o schema.Object) bool { return !reflect.DeepEqual(base.access[o.Key()], s.access[o.Key()]) }
		if slices.ContainsFunc(delta.DropRoles, roleChanged) ||
			slices.ContainsFunc(delta.PutRoles, func(r *schema.Role) bool { return roleChanged(r.Name) }) ||
			slices.ContainsFunc(delta.PutAccess, func(a *schema.Access) bool { return accessChanged(a.Object) }) {
			return nil, false
		}
	}
	next := s.With(deltas...)
	return next, len(deltas) == 0 || next.consistent()
}

// reach lists the relations that a delta changes, and those that it builds on.
func (delta Delta) reach() (changed, needed []schema.RelationID) {
	changed = slices.Clone(delta.Drop)
	for _, t := range delta.PutTables {
		changed = append(changed, t.ID)
		needed = append(needed, Uses(t)...)
		if t.Kind == schema.IndexTable {
			needed = append(needed, t.Index.Base)
		}
		for _, key := range t.ForeignKeys {
			needed = append(needed, key.Parent)
		}
	}
	for _, v := range delta.PutViews {
		changed = append(changed, v.ID)
		needed = append(needed, v.Uses...)
	}
	for _, q := range delta.PutSequences {
		changed = append(changed, q.ID)
		needed = append(needed, q.Table)
	}
	return changed, needed
}

// consistent reports whether names are unique, and all that is named exists.
func (d *definitions) consistent() bool {
	for name := range d.names {
		if !d.schemas[name.Schema] {
			return false
		}
	}
	for _, id := range slices.AppendSeq(slices.Collect(maps.Keys(d.indexes)), maps.Keys(d.references)) {
		if d.tables[id] == nil {
			return false
		}
	}
	for id := range d.usedBy {
		if d.tables[id] == nil && d.views[id] == nil && d.sequences[id] == nil {
			return false
		}
	}
	for o := range d.globalUsers {
		if d.globals[o] == nil {
			return false
		}
	}
	for _, a := range d.access {
		if d.Class(a.Object) == "" {
			return false
		}
	}
	return !d.duplicateName && d.rolesExist() && d.globalNamesUnique()
}
