package ddl

import (
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

func noDatabase(name string) error {
	return sqlerr.New(sqlerr.InvalidCatalogName, "database %q does not exist", name).WithHint("The one database is %q.", schema.Database)
}

// namedObject resolves a schema or the database.
func (d *Definer) namedObject(of pg_query.ObjectType, name string) (schema.Object, error) {
	switch {
	case of == pg_query.ObjectType_OBJECT_DATABASE && name != schema.Database:
		return schema.Object{}, noDatabase(name)
	case of == pg_query.ObjectType_OBJECT_DATABASE:
		return schema.Object{}, nil
	case schema.IsBuiltIn(name):
		return schema.Object{}, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: %q is a system schema", name)
	case !d.hasSchema(name):
		return schema.Object{}, noSchema(name)
	}
	return schema.Object{Schema: name}, nil
}

// grantedObjects resolves what follows ON.
func (d *Definer) grantedObjects(st *pg_query.GrantStmt) (objects []schema.Object, err error) {
	sequences := st.Objtype == pg_query.ObjectType_OBJECT_SEQUENCE
	for _, node := range st.Objects {
		switch name := node.GetString_().GetSval(); {
		case st.Objtype == pg_query.ObjectType_OBJECT_SCHEMA || st.Objtype == pg_query.ObjectType_OBJECT_DATABASE:
			o, err := d.namedObject(st.Objtype, name)
			objects = append(objects, o)
			if err != nil {
				return nil, err
			}
		case st.Objtype != pg_query.ObjectType_OBJECT_TABLE && !sequences:
			return nil, unsupportedObject("a privilege", st.Objtype)
		case st.Targtype == pg_query.GrantTargetType_ACL_TARGET_ALL_IN_SCHEMA:
			if _, err := d.namedObject(pg_query.ObjectType_OBJECT_SCHEMA, name); err != nil {
				return nil, err
			}
			for _, o := range d.inSchemas([]string{name}) {
				if (o.kind == sequenceKind) == sequences {
					objects = append(objects, schema.Object{Relation: o.id})
				}
			}
		default:
			o, err := d.findObject(node.GetRangeVar())
			switch {
			case err != nil:
				return nil, err
			case o.kind == indexKind:
				return nil, o.isNot(tableKind)
			case sequences && o.kind != sequenceKind:
				return nil, o.isNot(sequenceKind)
			}
			objects = append(objects, schema.Object{Relation: o.id})
		}
	}
	return objects, nil
}

func unsupportedObject(what string, of pg_query.ObjectType) error {
	return sqlerr.Unsupported("%s on an object of the kind %s", what, strings.ReplaceAll(strings.TrimPrefix(of.String(), "OBJECT_"), "_", " "))
}

// privilegesOf returns those that a statement lists, of the ones possible.
func privilegesOf(st *pg_query.GrantStmt, class schema.Class, possible schema.Privileges) (listed schema.Privileges, err error) {
	switch {
	case st.GrantOption:
		return 0, sqlerr.Unsupported("GRANT OPTION").WithHint("Only an object's owner grants. Let a role own it, and make others members of that role.")
	case st.Grantor != nil:
		return 0, sqlerr.Unsupported("GRANTED BY")
	case len(st.Privileges) == 0:
		return possible, nil
	}
	for _, node := range st.Privileges {
		name := node.GetAccessPriv().PrivName
		switch p := schema.ParsePrivilege(name); {
		case len(node.GetAccessPriv().Cols) > 0:
			return 0, sqlerr.Unsupported("a privilege on some columns").WithHint("Grant on a view that has only those columns.")
		case p == 0:
			return 0, sqlerr.New(sqlerr.SyntaxError, "unrecognized privilege type %q", name)
		case p&possible == 0:
			return 0, sqlerr.New(sqlerr.InvalidGrantOperation, "invalid privilege type %s for %s", strings.ToUpper(name), class)
		default:
			listed |= p
		}
	}
	return listed, nil
}

func amend(a *schema.Access, st *pg_query.GrantStmt, roles []schema.RoleID, privileges schema.Privileges) *schema.Access {
	for _, role := range roles {
		if st.IsGrant {
			a = a.With(role, privileges, 0)
		} else {
			a = a.With(role, 0, privileges)
		}
	}
	return a
}

// Grant is GRANT and REVOKE of privileges.
func (d *Definer) Grant(st *pg_query.GrantStmt) error {
	objects, err := d.grantedObjects(st)
	if err != nil {
		return err
	}
	return d.grant(st, objects)
}

func (d *Definer) grant(st *pg_query.GrantStmt, objects []schema.Object) error {
	roles, err := d.roleIDs(st.Grantees, true)
	if err != nil {
		return err
	}
	var delta catalog.Delta
	for _, o := range objects {
		class := d.Snapshot.Class(o)
		possible := class.All()
		if class == schema.TableClass && st.Targtype == pg_query.GrantTargetType_ACL_TARGET_ALL_IN_SCHEMA {
			possible = schema.MaterializedClass.All()
		}
		privileges, err := privilegesOf(st, class, possible)
		if err == nil {
			err = d.RequireOwner(o)
		}
		if err != nil {
			return err
		}
		if was := d.Snapshot.Access(o); !slices.Equal(was.Grants, amend(was, st, roles, privileges&class.All()).Grants) {
			delta.PutAccess = append(delta.PutAccess, amend(was, st, roles, privileges&class.All()))
		}
	}
	d.apply(delta)
	return nil
}

// AlterDefaultPrivileges is the statement of that name.
func (d *Definer) AlterDefaultPrivileges(st *pg_query.AlterDefaultPrivilegesStmt) error {
	class, possible := schema.TableClass, schema.MaterializedClass.All()
	if st.Action.Objtype == pg_query.ObjectType_OBJECT_SEQUENCE {
		class, possible = schema.SequenceClass, schema.SequenceClass.All()
	} else if st.Action.Objtype != pg_query.ObjectType_OBJECT_TABLE {
		return unsupportedObject("a default privilege", st.Action.Objtype)
	}
	privileges, err := privilegesOf(st.Action, class, possible)
	if err != nil {
		return err
	}
	roles, err := d.roleIDs(st.Action.Grantees, true)
	schemas, creators := []string{""}, []schema.RoleID{d.Env.Role}
	for _, node := range st.Options {
		if items := node.GetDefElem().Arg.GetList().GetItems(); node.GetDefElem().Defname == "schemas" {
			schemas = Names(items)
		} else if err == nil {
			creators, err = d.roleIDs(items, false)
		}
	}
	if i := slices.IndexFunc(schemas, func(name string) bool { return name != "" && !d.Snapshot.HasSchema(name) }); i >= 0 {
		return noSchema(schemas[i])
	} else if err != nil {
		return err
	}
	for _, id := range creators {
		r, err := d.editRole(named(d.Snapshot.RoleByID(id).Name))
		if err != nil {
			return err
		}
		if !d.Rights().Inherits(id) {
			return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to change default privileges")
		}
		for _, name := range schemas {
			r.Defaults = amendDefaults(r, name, class, func(a *schema.Access) *schema.Access { return amend(a, st.Action, roles, privileges) })
		}
		d.putRole(r)
	}
	return nil
}

// amendDefaults treats a role's default grants for one schema and class as those on an object.
func amendDefaults(r *schema.Role, inSchema string, class schema.Class, change func(*schema.Access) *schema.Access) (defaults []schema.DefaultGrant) {
	a := &schema.Access{Owner: r.ID}
	for _, g := range r.Defaults {
		if g.Schema == inSchema && g.Class == class {
			a.Grants = append(a.Grants, g.Grant)
		} else {
			defaults = append(defaults, g)
		}
	}
	for _, g := range change(a).Grants {
		defaults = append(defaults, schema.DefaultGrant{Schema: inSchema, Class: class, Grant: g})
	}
	return defaults
}

// forgetDefaults takes away the default grants that match.
func (d *Definer) forgetDefaults(match func(creator schema.RoleID, g schema.DefaultGrant) bool) {
	for _, r := range d.Snapshot.Roles() {
		if kept := slices.DeleteFunc(slices.Clone(r.Defaults), func(g schema.DefaultGrant) bool { return match(r.ID, g) }); len(kept) < len(r.Defaults) {
			r = new(*r)
			r.Defaults = kept
			d.putRole(r)
		}
	}
}
