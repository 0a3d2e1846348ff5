package authz

import (
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
)

// Private is what a session has of its own among the names.
type Private struct {
	// Schema need not exist yet. It is empty until the session first defines something.
	Schema string
	// Shared gives the tables that the session has shared, by their temporary names.
	Shared map[string]schema.RelationID
}

// Checker checks a role's privileges at a snapshot, and words the refusals.
type Checker struct {
	// Snapshot follows the statement's own changes.
	Snapshot *catalog.Snapshot
	Private  Private
	rights   catalog.Rights
}

// NewChecker returns a checker for a statement that runs with some rights.
func NewChecker(snapshot *catalog.Snapshot, rights catalog.Rights, private Private) Checker {
	return Checker{snapshot, private, rights}
}

// Foreign reports whether a schema is another session's, which no privilege opens.
func (c Checker) Foreign(schemaName string) bool {
	return schema.TempID(schemaName) != 0 && schemaName != c.Private.Schema
}

// Rights returns what the statement's role may do, after the statement's own changes.
func (c Checker) Rights() catalog.Rights { return c.rights.At(c.Snapshot) }

// Describe names an object as messages do.
func (c Checker) Describe(o schema.Object) string {
	switch {
	case o.Schema != "":
		return "schema " + o.Schema
	case o.Global != 0:
		return string(o.GlobalClass) + " " + c.Snapshot.Global(o).GlobalName()
	case o.Relation != 0:
		return c.noun(o.Relation) + " " + c.Snapshot.NameOf(o.Relation).Name
	}
	return "database " + schema.Database
}

func (c Checker) noun(id schema.RelationID) string {
	if t := c.Snapshot.TableByID(id); t != nil {
		return t.Kind.Noun()
	}
	if c.Snapshot.ViewByID(id) != nil {
		return "view"
	}
	return "sequence"
}

// Require refuses a role that has none of some privileges on an object, or no way into its schema.
func (c Checker) Require(o schema.Object, oneOf schema.Privileges) error {
	name := c.Snapshot.NameOf(o.Relation)
	if c.Foreign(name.Schema) {
		return sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", name.Schema+"."+name.Name)
	}
	if t := c.Snapshot.TableByID(o.Relation); t != nil {
		if err := CheckChangeable(t, oneOf); err != nil {
			return err
		}
	}
	if o.Relation > 0 {
		if err := c.Require(schema.Object{Schema: name.Schema}, schema.Usage); err != nil {
			return err
		}
	}
	return c.requireOf(c.Rights(), o, oneOf)
}

func (c Checker) requireOf(rights catalog.Rights, o schema.Object, oneOf schema.Privileges) error {
	if rights.Has(o, oneOf) {
		return nil
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for %s", c.Describe(o))
}

// Permit is Require for the binder. Stored text has the privileges of its owner.
func (c Checker) Permit(use bind.Use) error {
	o, within := schema.Object{Relation: use.Relation}, schema.Object{Relation: use.Within}
	if rights := c.Rights(); use.Within != 0 && c.Snapshot.Class(within) != "" {
		return c.requireOf(rights.As(rights.Access(within).Owner), o, use.Any)
	}
	return c.Require(o, use.Any)
}

// RequireOwner refuses a role that does not own an object.
func (c Checker) RequireOwner(o schema.Object) error {
	if c.Rights().Owns(o) {
		return nil
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "must be owner of %s", c.Describe(o))
}

// RequireSuperuser refuses any other role something, such as "create a source".
func (c Checker) RequireSuperuser(action string) error {
	if c.Rights().Superuser() {
		return nil
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to %s", action).WithDetail("Only a superuser, such as %s, may.", schema.AdminUser)
}

// CheckChangeable refuses a change that nobody may make to a table, whatever their privileges.
func CheckChangeable(t *schema.Table, change schema.Privileges) error {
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
		return sqlerr.New(sqlerr.WrongObjectType, "%q is %s, which takes only inserts", t.Name, schema.WithArticle(t.Kind.Noun()))
	}
	return nil
}
