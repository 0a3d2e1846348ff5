package ddl

import (
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
)

// Rights returns what the statement's role may do, after the statement's own changes.
func (s Scope) Rights() catalog.Rights { return s.rights.At(s.Snapshot) }

// Describe names an object as messages do.
func (s Scope) Describe(o schema.Object) string {
	switch {
	case o.Schema != "":
		return "schema " + o.Schema
	case o.Global != 0:
		return string(o.GlobalClass) + " " + s.Snapshot.Global(o).GlobalName()
	case o.Relation != 0:
		found := s.byID(o.Relation)
		return string(found.kind) + " " + found.name.Name
	}
	return "database " + schema.Database
}

// Require refuses a role that has none of some privileges on an object, or no way into its schema.
func (s Scope) Require(o schema.Object, oneOf schema.Privileges) error {
	if name := s.Snapshot.NameOf(o.Relation); s.foreign(name.Schema) {
		return sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", name.Schema+"."+name.Name)
	}
	if t := s.Snapshot.TableByID(o.Relation); t != nil && allows(t, oneOf) != nil {
		return allows(t, oneOf)
	}
	if o.Relation > 0 {
		if err := s.Require(schema.Object{Schema: s.byID(o.Relation).name.Schema}, schema.Usage); err != nil {
			return err
		}
	}
	return s.requireOf(s.Rights(), o, oneOf)
}

func (s Scope) requireOf(rights catalog.Rights, o schema.Object, oneOf schema.Privileges) error {
	if rights.Has(o, oneOf) {
		return nil
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for %s", s.Describe(o))
}

// Permit is Require for the dialect. Stored text has the privileges of its owner.
func (s Scope) Permit(use bind.Use) error {
	o, within := schema.Object{Relation: use.Relation}, schema.Object{Relation: use.Within}
	if rights := s.Rights(); use.Within != 0 && s.Snapshot.Class(within) != "" {
		return s.requireOf(rights.As(rights.Access(within).Owner), o, use.Any)
	}
	return s.Require(o, use.Any)
}

// RequireOwner refuses a role that does not own an object.
func (s Scope) RequireOwner(o schema.Object) error {
	if s.Rights().Owns(o) {
		return nil
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "must be owner of %s", s.Describe(o))
}

// RequireSuperuser refuses any other role something, such as "create a source".
func (s Scope) RequireSuperuser(action string) error {
	if s.Rights().Superuser() {
		return nil
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to %s", action).WithDetail("Only a superuser, such as %s, may.", schema.AdminUser)
}

// Usable is Target for a statement that needs a privilege on the table.
func (s Scope) Usable(ref *pg_query.RangeVar, needs schema.Privileges) (*schema.Table, error) {
	t, err := s.Target(ref)
	if err != nil {
		return nil, err
	}
	return t, s.Require(schema.Object{Relation: t.ID}, needs)
}

// Adopt returns the record of an object that the role is creating; nil if it needs none.
func (s Scope) Adopt(o schema.Object, inSchema string, class schema.Class) *schema.Access {
	role := s.Rights().Role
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

// adoptNew gives an owner to each relation that a delta creates. A sequence has that of its table.
func (d *Definer) adoptNew(before *catalog.Snapshot, delta *catalog.Delta) {
	adopt := func(id schema.RelationID, name schema.Name, class schema.Class, ownedBy schema.RelationID) {
		o := schema.Object{Relation: id}
		if before.Class(o) != "" {
			return
		}
		owner := d.Scope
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

// apply makes a change of roles or privileges a step by itself.
func (d *Definer) apply(delta catalog.Delta) {
	d.endStep()
	d.step.Delta = delta
	d.endStep()
}

// allows refuses a change that nobody may make to a table, whatever their privileges.
func allows(t *schema.Table, change schema.Privileges) error {
	change &= schema.Insert | schema.Update | schema.Delete | schema.Truncate | schema.References
	switch {
	case change == 0:
	case t.Kind == schema.StateTable:
		return sqlerr.New(sqlerr.WrongObjectType, "%q is the state of an engine, which only the engine can change", t.Name)
	case t.Kind == schema.MemoryTable:
		return sqlerr.New(sqlerr.WrongObjectType, "%q is a memory table, which cannot be changed", t.Name.Name)
	case t.Shared != nil && t.Shared.ReadOnly && change != schema.References:
		return sqlerr.New(sqlerr.WrongObjectType, "%q was shared READ ONLY", t.Name)
	case t.Kind.Numbered() && change != schema.Insert:
		return sqlerr.New(sqlerr.WrongObjectType, "%q is %s, which takes only inserts", t.Name, kindOf(t).withArticle())
	}
	return nil
}
