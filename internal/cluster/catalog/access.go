package catalog

import (
	"cmp"
	"maps"
	"slices"

	"hyades/internal/base/schema"
)

var readAllData = &schema.Role{ID: schema.ReadAllData, Name: "pg_read_all_data", NoLogin: true}

// Role returns the named role, or nil.
func (d *definitions) Role(name string) *schema.Role {
	if name == readAllData.Name {
		return readAllData
	}
	return d.roles[name]
}

// RoleByID returns a role, or nil.
func (d *definitions) RoleByID(id schema.RoleID) *schema.Role {
	if id == readAllData.ID {
		return readAllData
	}
	return d.roleIDs[id]
}

// Roles lists by name the roles that the catalog holds.
func (d *definitions) Roles() []*schema.Role {
	return slices.SortedFunc(maps.Values(d.roles), func(a, b *schema.Role) int { return cmp.Compare(a.Name, b.Name) })
}

// Class returns the class of an object; empty if it does not exist.
func (d *definitions) Class(o schema.Object) schema.Class {
	switch t := d.tables[o.Relation]; {
	case o == schema.Object{}:
		return schema.DatabaseClass
	case d.schemas[o.Schema]:
		return schema.SchemaClass
	case t != nil && t.Kind.Materialized():
		return schema.MaterializedClass
	case t != nil || d.views[o.Relation] != nil:
		return schema.TableClass
	case d.sequences[o.Relation] != nil:
		return schema.SequenceClass
	case d.globals[o] != nil:
		return o.GlobalClass
	}
	return ""
}

// Access returns who may use an object. Until a statement says otherwise, the admin owns it
// and nobody else has more than PostgreSQL gives: a way into the database and the schema public.
func (d *definitions) Access(o schema.Object) *schema.Access {
	if a := d.access[o.Key()]; a != nil {
		return a
	}
	a := &schema.Access{Object: o}
	switch o {
	case schema.Object{}:
		return a.With(schema.Public, schema.Connect|schema.Temporary, 0)
	case schema.Object{Schema: schema.PublicSchema}:
		return a.With(schema.Public, schema.Usage, 0)
	}
	return a
}

// Accesses lists the objects' records that statements have written.
func (d *definitions) Accesses() (list []*schema.Access) {
	for _, key := range slices.Sorted(maps.Keys(d.access)) {
		list = append(list, d.access[key])
	}
	return list
}

// rolesExist reports whether every role that is named exists, and none is a member of itself.
func (d *definitions) rolesExist() bool {
	missing := func(id schema.RoleID) bool { return id != schema.Public && d.RoleByID(id) == nil }
	for _, a := range d.access {
		if missing(a.Owner) || slices.ContainsFunc(a.Grants, func(g schema.Grant) bool { return missing(g.Role) }) {
			return false
		}
	}
	for _, r := range d.roles {
		if slices.ContainsFunc(r.Defaults, func(g schema.DefaultGrant) bool { return missing(g.Role) }) ||
			slices.ContainsFunc(r.MemberOf, func(id schema.RoleID) bool { return missing(id) || groups(d.RoleByID, id, false)[r.ID] }) {
			return false
		}
	}
	return len(d.roleIDs) == len(d.roles)
}

// groups returns a role and all that it is a member of or, with inherited, whose privileges it has.
func groups(role func(schema.RoleID) *schema.Role, start schema.RoleID, inherited bool) map[schema.RoleID]bool {
	found := map[schema.RoleID]bool{}
	for next := []schema.RoleID{start}; len(next) > 0; next = next[1:] {
		if r := role(next[0]); r != nil && !found[r.ID] {
			found[r.ID] = true
			if !inherited || !r.NoInherit {
				next = append(next, r.MemberOf...)
			}
		}
	}
	return found
}
