package catalog

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
)

// definitions is everything that DDL changes. Snapshots share it until the next such change, so equal pointers mean equal definitions.
type definitions struct {
	schemas   map[string]bool
	tables    map[schema.RelationID]*schema.Table
	views     map[schema.RelationID]*schema.View
	sequences map[schema.RelationID]*schema.Sequence
	roles     map[string]*schema.Role
	access    map[string]*schema.Access // by the object's key
	globals   map[schema.Object]schema.Global

	// These are derived by reindex.
	roleIDs      map[schema.RoleID]*schema.Role
	names        map[schema.Name]schema.RelationID
	generations  map[schema.GenerationID]*schema.Table
	indexes      map[schema.RelationID][]*schema.Table
	references   map[schema.RelationID][]Reference
	owned        map[schema.RelationID][]*schema.Sequence
	usedBy       map[schema.RelationID][]schema.RelationID
	globalUsers  map[schema.Object][]schema.RelationID
	states       map[schema.RelationID]*schema.Table
	materialized []*schema.Table
	numbered     []*schema.Table
	// keys gives the table of each key that has no index, whose name is taken all the same.
	keys map[schema.Name]*schema.Table
	// duplicateName is set if two things have one name, which only a rebased change can bring about.
	duplicateName bool
}

// Reference is a foreign key, seen from its parent.
type Reference struct {
	Child *schema.Table
	schema.ForeignKey
}

func emptyDefinitions() *definitions {
	return &definitions{
		schemas:   map[string]bool{},
		tables:    map[schema.RelationID]*schema.Table{},
		views:     map[schema.RelationID]*schema.View{},
		sequences: map[schema.RelationID]*schema.Sequence{},
		roles:     map[string]*schema.Role{},
		access:    map[string]*schema.Access{},
		globals:   map[schema.Object]schema.Global{},
	}
}

// clone copies all but the derived fields, which reindex must then fill.
func (d *definitions) clone() *definitions {
	return &definitions{
		schemas: maps.Clone(d.schemas), tables: maps.Clone(d.tables), views: maps.Clone(d.views),
		sequences: maps.Clone(d.sequences), roles: maps.Clone(d.roles), access: maps.Clone(d.access), globals: maps.Clone(d.globals),
	}
}

// reindex fills the derived fields. Ids grow with time, so each list has its oldest entry first.
func (d *definitions) reindex() {
	d.names = make(map[schema.Name]schema.RelationID, len(d.tables)+len(d.views))
	d.generations = make(map[schema.GenerationID]*schema.Table, len(d.tables))
	d.indexes = map[schema.RelationID][]*schema.Table{}
	d.states = map[schema.RelationID]*schema.Table{}
	d.references = map[schema.RelationID][]Reference{}
	d.owned = map[schema.RelationID][]*schema.Sequence{}
	d.usedBy = map[schema.RelationID][]schema.RelationID{}
	d.globalUsers = map[schema.Object][]schema.RelationID{}
	for _, id := range slices.Sorted(maps.Keys(d.tables)) {
		d.indexTable(d.tables[id])
	}
	for _, id := range slices.Sorted(maps.Keys(d.views)) {
		d.names[d.views[id].Name] = id
		for _, used := range d.views[id].Uses {
			d.usedBy[used] = append(d.usedBy[used], id)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(d.sequences)) {
		q := d.sequences[id]
		d.names[q.Name] = id
		if q.Table != 0 {
			d.owned[q.Table] = append(d.owned[q.Table], q)
		}
	}
	d.indexKeys()
	d.roleIDs = make(map[schema.RoleID]*schema.Role, len(d.roles))
	for _, r := range d.roles {
		d.roleIDs[r.ID] = r
	}
}

func (d *definitions) indexTable(t *schema.Table) {
	d.names[t.Name] = t.ID
	d.generations[t.Generation] = t
	switch {
	case t.Kind == schema.IndexTable:
		d.indexes[t.Index.Base] = append(d.indexes[t.Index.Base], t)
	case t.Kind == schema.StateTable:
		d.states[t.StateOf] = t
	case t.Kind.Materialized():
		d.materialized = append(d.materialized, t)
	case t.Kind.Numbered():
		d.numbered = append(d.numbered, t)
	}
	for _, key := range t.ForeignKeys {
		d.references[key.Parent] = append(d.references[key.Parent], Reference{t, key})
	}
	for _, o := range extensionUses(t) {
		if o.Global != 0 {
			d.globalUsers[o] = append(d.globalUsers[o], t.ID)
		}
	}
	for _, used := range Uses(t) {
		d.usedBy[used] = append(d.usedBy[used], t.ID)
	}
}

// Uses lists the relations that a table depends on, through its defaults or its extension.
func Uses(t *schema.Table) []schema.RelationID {
	var ids []schema.RelationID
	for _, o := range extensionUses(t) {
		if o.Relation != 0 {
			ids = append(ids, o.Relation)
		}
	}
	return append(ids, t.Uses...)
}

func extensionUses(t *schema.Table) []schema.Object {
	if t.Extension == nil {
		return nil
	}
	return t.Extension.Uses()
}

func (d *definitions) indexKeys() {
	d.keys = map[schema.Name]*schema.Table{}
	d.duplicateName = len(d.names) < len(d.tables)+len(d.views)+len(d.sequences)
	for _, t := range d.tables {
		for _, key := range t.Keys {
			name := schema.Name{Schema: t.Name.Schema, Name: key.Name}
			if !slices.Contains(d.indexes[t.ID], d.Table(name)) {
				d.duplicateName = d.duplicateName || d.Taken(name)
				d.keys[name] = t
			}
		}
	}
}

// Taken reports whether a table, view, sequence, index or key has a name.
func (d *definitions) Taken(name schema.Name) bool { return d.names[name] != 0 || d.keys[name] != nil }

// Indexed returns the table that has an index or a key of this name, or nil.
func (d *definitions) Indexed(name schema.Name) *schema.Table {
	if t := d.Table(name); t != nil && t.Kind == schema.IndexTable {
		return d.tables[t.Index.Base]
	}
	return d.keys[name]
}

// UsedBy lists the views and tables that depend on a relation.
func (d *definitions) UsedBy(id schema.RelationID) []schema.RelationID { return d.usedBy[id] }

// GlobalUsedBy lists the tables that depend on a global object, oldest first.
func (d *definitions) GlobalUsedBy(o schema.Object) []schema.RelationID { return d.globalUsers[o] }

// ViewByID returns a view, or nil.
func (d *definitions) ViewByID(id schema.RelationID) *schema.View { return d.views[id] }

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

// StateOf returns the table that holds a relation's private state, or nil.
func (d *definitions) StateOf(id schema.RelationID) *schema.Table { return d.states[id] }

// References lists the foreign keys whose parent is a table.
func (d *definitions) References(table schema.RelationID) []Reference { return d.references[table] }

// Watched lists, in order, the positions of the columns whose old values a commit
// needs to delete a table's rows: those that place its index entries, and those that other rows refer to.
func (d *definitions) Watched(t *schema.Table) []int {
	var ids []schema.ColumnID
	for _, index := range d.indexes[t.ID] {
		ids = append(ids, index.HashKey...)
	}
	for _, reference := range d.references[t.ID] {
		ids = append(ids, reference.ParentColumns...)
	}
	return lists.Set(t.Positions(ids))
}

// SameWriteShape reports whether rows written to a table under one snapshot's definitions
// are right under another's. Where its zones are does not matter, nor does the order of its rows.
func (s *Snapshot) SameWriteShape(other *Snapshot, table schema.RelationID) bool {
	if s.definitions == other.definitions {
		return true
	}
	describe := func(d *definitions) (tables []schema.Table, keys []schema.ForeignKey) {
		for _, t := range append([]*schema.Table{d.tables[table]}, d.indexes[table]...) {
			if t != nil {
				tables = append(tables, *t)
				tables[len(tables)-1].Layout.Owner = 0
				tables[len(tables)-1].OrderBy = nil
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

// NameOf returns the name of a table, a view or a sequence; the zero one for any other id.
func (d *definitions) NameOf(id schema.RelationID) schema.Name {
	switch t, v, q := d.tables[id], d.views[id], d.sequences[id]; {
	case t != nil:
		return t.Name
	case v != nil:
		return v.Name
	case q != nil:
		return q.Name
	}
	return schema.Name{}
}
