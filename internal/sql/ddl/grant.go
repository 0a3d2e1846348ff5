package ddl

import (
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/sql/authz"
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

// Grant is GRANT and REVOKE of privileges.
func (d *Definer) Grant(st *pg_query.GrantStmt) error {
	objects, err := d.grantedObjects(st)
	if err != nil {
		return err
	}
	return d.Access().Grant(st, objects)
}

// AlterDefaultPrivileges is the statement of that name.
func (d *Definer) AlterDefaultPrivileges(st *pg_query.AlterDefaultPrivilegesStmt) error {
	class, possible := schema.TableClass, schema.MaterializedClass.All()
	if st.Action.Objtype == pg_query.ObjectType_OBJECT_SEQUENCE {
		class, possible = schema.SequenceClass, schema.SequenceClass.All()
	} else if st.Action.Objtype != pg_query.ObjectType_OBJECT_TABLE {
		return unsupportedObject("a default privilege", st.Action.Objtype)
	}
	privileges, err := authz.ListedPrivileges(st.Action, class, possible)
	if err != nil {
		return err
	}
	change := authz.DefaultsChange{Action: st.Action, Class: class, Privileges: privileges, Schemas: []string{""}}
	for _, node := range st.Options {
		items := node.GetDefElem().Arg.GetList().GetItems()
		if node.GetDefElem().Defname == "schemas" {
			change.Schemas = Names(items)
		} else {
			change.Creators = items
		}
	}
	for _, name := range change.Schemas {
		if name != "" && !d.Snapshot.HasSchema(name) {
			return noSchema(name)
		}
	}
	return d.Access().AlterDefaults(change)
}

// SetRoleDefaults changes the settings that a role's sessions start with.
func (d *Definer) SetRoleDefaults(st *pg_query.AlterRoleSetStmt, change func(schema.Options) (schema.Options, error)) error {
	if st.Role == nil {
		return sqlerr.Unsupported("ALTER ROLE ALL")
	}
	if st.Database != "" && st.Database != schema.Database {
		return noDatabase(st.Database)
	}
	return d.Access().ChangeSettings(st.Role, change)
}
