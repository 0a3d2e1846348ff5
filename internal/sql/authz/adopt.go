package authz

import (
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

// Adopt returns the record of an object that the role is creating; nil if it needs none.
func (c Checker) Adopt(o schema.Object, inSchema string, class schema.Class) *schema.Access {
	role := c.Rights().Role
	a := &schema.Access{Object: o, Owner: role.ID}
	for _, g := range role.Defaults {
		if g.Class == class && (g.Schema == "" || g.Schema == inSchema) {
			a = a.With(g.Role, g.Privileges, 0)
		}
	}
	if a.Owner == schema.AdminRole && a.Grants == nil {
		return nil
	}
	return a
}

// AdoptNew gives an owner to each relation that a delta creates. A sequence has that of its table.
func (c Checker) AdoptNew(before *catalog.Snapshot, delta *catalog.Delta) {
	adopt := func(id schema.RelationID, name schema.Name, class schema.Class, ownedBy schema.RelationID) {
		o := schema.Object{Relation: id}
		if before.Class(o) != "" {
			return
		}
		owner := c
		if table := (schema.Object{Relation: ownedBy}); ownedBy != 0 && before.Class(table) != "" {
			owner.rights = owner.Rights().As(before.Access(table).Owner)
		}
		if a := owner.Adopt(o, name.Schema, class); a != nil {
			delta.PutAccess = append(delta.PutAccess, a)
		}
	}
	for _, t := range delta.PutTables {
		if t.Kind != schema.IndexTable {
			adopt(t.ID, t.Name, schema.TableClass, 0)
		}
	}
	for _, v := range delta.PutViews {
		adopt(v.ID, v.Name, schema.TableClass, 0)
	}
	for _, q := range delta.PutSequences {
		adopt(q.ID, q.Name, schema.SequenceClass, q.Table)
	}
}
