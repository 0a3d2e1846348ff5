package catalog

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"hyades/internal/schema"
)

// definitions is everything that DDL changes.
type definitions struct {
	schemas map[string]bool
	tables  map[schema.RelationID]*schema.Table
	views   map[schema.RelationID]*schema.View
	users   map[string]schema.User

	// These are derived by index.
	names       map[schema.Name]schema.RelationID
	generations map[schema.GenerationID]*schema.Table
	indexes     map[schema.RelationID][]*schema.Table
	references  map[schema.RelationID][]Reference
}

// Reference is a foreign key, seen from its parent.
type Reference struct {
	Child *schema.Table
	schema.ForeignKey
}

func emptyDefinitions() *definitions {
	return &definitions{
		schemas: map[string]bool{},
		tables:  map[schema.RelationID]*schema.Table{},
		views:   map[schema.RelationID]*schema.View{},
		users:   map[string]schema.User{},
	}
}

func (d *definitions) clone() *definitions {
	return &definitions{schemas: maps.Clone(d.schemas), tables: maps.Clone(d.tables), views: maps.Clone(d.views), users: maps.Clone(d.users)}
}

func (d *definitions) index() {
	d.names = make(map[schema.Name]schema.RelationID, len(d.tables)+len(d.views))
	d.generations = make(map[schema.GenerationID]*schema.Table, len(d.tables))
	d.indexes, d.references = map[schema.RelationID][]*schema.Table{}, map[schema.RelationID][]Reference{}
	for _, id := range slices.Sorted(maps.Keys(d.tables)) {
		t := d.tables[id]
		d.names[t.Name], d.generations[t.Generation] = id, t
		if t.Index != nil {
			d.indexes[t.Index.Base] = append(d.indexes[t.Index.Base], t)
		}
		for _, key := range t.ForeignKeys {
			d.references[key.Parent] = append(d.references[key.Parent], Reference{t, key})
		}
	}
	for id, v := range d.views {
		d.names[v.Name] = id
	}
}

// HasSchema reports whether a schema exists.
func (d *definitions) HasSchema(name string) bool { return d.schemas[name] }

// Schemas lists the schemas by name.
func (d *definitions) Schemas() []string { return slices.Sorted(maps.Keys(d.schemas)) }

// Table returns the named table, or nil.
func (d *definitions) Table(name schema.Name) *schema.Table { return d.tables[d.names[name]] }

// View returns the named view, or nil.
func (d *definitions) View(name schema.Name) *schema.View { return d.views[d.names[name]] }

// TableByID returns a table, or nil.
func (d *definitions) TableByID(id schema.RelationID) *schema.Table { return d.tables[id] }

// TableByGeneration returns the table whose current generation this is, or nil.
func (d *definitions) TableByGeneration(id schema.GenerationID) *schema.Table {
	return d.generations[id]
}

// Indexes lists the hidden tables of a table's indexes, oldest first.
func (d *definitions) Indexes(table schema.RelationID) []*schema.Table { return d.indexes[table] }

// References lists the foreign keys whose parent is a table.
func (d *definitions) References(table schema.RelationID) []Reference { return d.references[table] }

// Watched lists, in order, the positions of the columns whose old values a commit
// needs to end a table's rows: those that place its index entries, and those that other rows refer to.
func (d *definitions) Watched(t *schema.Table) []int {
	var ids []schema.ColumnID
	for _, index := range d.indexes[t.ID] {
		ids = append(ids, index.HashKey...)
	}
	for _, reference := range d.references[t.ID] {
		ids = append(ids, reference.ParentColumns...)
	}
	return slices.Compact(slices.Sorted(slices.Values(t.Positions(ids))))
}

// Alike reports whether rows written to a table under one snapshot's definitions
// are right under another's. Where its zones are does not matter.
func (s *Snapshot) Alike(other *Snapshot, table schema.RelationID) bool {
	if s.definitions == other.definitions {
		return true
	}
	describe := func(d *definitions) (tables []schema.Table, keys []schema.ForeignKey) {
		for _, t := range append([]*schema.Table{d.tables[table]}, d.indexes[table]...) {
			if t != nil {
				tables = append(tables, *t)
				tables[len(tables)-1].Layout.Owner = 0
			}
		}
		for _, reference := range d.references[table] {
			keys = append(keys, reference.ForeignKey)
		}
		return tables, keys
	}
	tables, keys := describe(s.definitions)
	otherTables, otherKeys := describe(other.definitions)
	return reflect.DeepEqual(tables, otherTables) && reflect.DeepEqual(keys, otherKeys)
}

// User returns a login.
func (d *definitions) User(name string) (schema.User, bool) {
	u, ok := d.users[name]
	return u, ok
}

func compareNames(a, b schema.Name) int {
	return cmp.Or(cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Name, b.Name))
}

// Tables lists the tables by name.
func (d *definitions) Tables() []*schema.Table {
	return slices.SortedFunc(maps.Values(d.tables), func(a, b *schema.Table) int { return compareNames(a.Name, b.Name) })
}

// Views lists the views by name.
func (d *definitions) Views() []*schema.View {
	return slices.SortedFunc(maps.Values(d.views), func(a, b *schema.View) int { return compareNames(a.Name, b.Name) })
}

// Delta is a change of definitions. What it drops goes before what it puts.
type Delta struct {
	CreateSchemas, DropSchemas []string
	PutTables                  []*schema.Table
	PutViews                   []*schema.View
	Drop                       []schema.RelationID
	PutUsers                   []schema.User
}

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
		}
		for _, name := range delta.DropSchemas {
			delete(d.schemas, name)
		}
		for _, name := range delta.CreateSchemas {
			d.schemas[name] = true
		}
		for _, t := range delta.PutTables {
			d.tables[t.ID] = t
		}
		for _, v := range delta.PutViews {
			d.views[v.ID] = v
		}
		for _, u := range delta.PutUsers {
			d.users[u.Name] = u
		}
	}
	d.index()
	next.definitions = d
	return &next
}

// Rebase applies deltas that were made at base to the later snapshot s. It fails
// if a definition that they touch or build on has changed in between, or if the
// result would break a rule that their author checked at base.
func (s *Snapshot) Rebase(base *Snapshot, deltas []Delta) (*Snapshot, bool) {
	for _, delta := range deltas {
		ids := slices.Clone(delta.Drop)
		for _, t := range delta.PutTables {
			ids = append(ids, t.ID)
			if t.Index != nil {
				ids = append(ids, t.Index.Base)
			}
			for _, key := range t.ForeignKeys {
				ids = append(ids, key.Parent)
			}
		}
		for _, v := range delta.PutViews {
			ids = append(append(ids, v.ID), v.Uses...)
		}
		for _, id := range ids {
			if !base.Alike(s, id) || !reflect.DeepEqual(base.tables[id], s.tables[id]) || !reflect.DeepEqual(base.views[id], s.views[id]) {
				return nil, false
			}
		}
		for _, name := range slices.Concat(delta.CreateSchemas, delta.DropSchemas) {
			if base.schemas[name] != s.schemas[name] {
				return nil, false
			}
		}
		for _, u := range delta.PutUsers {
			if base.users[u.Name] != s.users[u.Name] {
				return nil, false
			}
		}
	}
	next := s.With(deltas...)
	return next, len(deltas) == 0 || next.consistent()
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
	for _, v := range d.views {
		for _, id := range v.Uses {
			if d.tables[id] == nil && d.views[id] == nil {
				return false
			}
		}
	}
	return len(d.names) == len(d.tables)+len(d.views)
}
