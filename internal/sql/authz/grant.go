package authz

import (
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

// ListedPrivileges returns those that a statement lists, of the ones possible.
func ListedPrivileges(st *pg_query.GrantStmt, class schema.Class, possible schema.Privileges) (listed schema.Privileges, err error) {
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

// Grant is GRANT or REVOKE on the objects that a statement has been found to name.
func (e *Editor) Grant(st *pg_query.GrantStmt, objects []schema.Object) error {
	roles, err := e.roleIDs(st.Grantees, true)
	if err != nil {
		return err
	}
	var delta catalog.Delta
	for _, o := range objects {
		class := e.Snapshot.Class(o)
		possible := class.All()
		if class == schema.TableClass && st.Targtype == pg_query.GrantTargetType_ACL_TARGET_ALL_IN_SCHEMA {
			possible = schema.MaterializedClass.All()
		}
		privileges, err := ListedPrivileges(st, class, possible)
		if err == nil {
			err = e.RequireOwner(o)
		}
		if err != nil {
			return err
		}
		was := e.Snapshot.Access(o)
		if now := amend(was, st, roles, privileges&class.All()); !slices.Equal(was.Grants, now.Grants) {
			delta.PutAccess = append(delta.PutAccess, now)
		}
	}
	e.Apply(delta)
	return nil
}

// DefaultsChange is ALTER DEFAULT PRIVILEGES, with its schemas checked.
type DefaultsChange struct {
	Action     *pg_query.GrantStmt
	Class      schema.Class
	Privileges schema.Privileges
	// Schemas has the empty name for all schemas.
	Schemas []string
	// Creators are the roles whose new objects get the grants; nil for the statement's own.
	Creators []*pg_query.Node
}

// AlterDefaults changes what is granted on the objects that some roles will create.
func (e *Editor) AlterDefaults(change DefaultsChange) error {
	roles, err := e.roleIDs(change.Action.Grantees, true)
	if err != nil {
		return err
	}
	creators := []schema.RoleID{e.Env.Role}
	if change.Creators != nil {
		creators, err = e.roleIDs(change.Creators, false)
		if err != nil {
			return err
		}
	}
	for _, id := range creators {
		r, err := e.editRole(named(e.Snapshot.RoleByID(id).Name))
		if err != nil {
			return err
		}
		if !e.Rights().Inherits(id) {
			return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to change default privileges")
		}
		for _, name := range change.Schemas {
			r.Defaults = amendDefaults(r, name, change.Class, func(a *schema.Access) *schema.Access { return amend(a, change.Action, roles, change.Privileges) })
		}
		e.putRole(r)
	}
	return nil
}

// RevokeAll takes from some roles all that they have been granted, and the default grants by them or to them.
func (e *Editor) RevokeAll(roles []schema.RoleID) {
	e.DropDefaults(func(creator schema.RoleID, g schema.DefaultGrant) bool {
		return slices.Contains(roles, creator) || slices.Contains(roles, g.Role)
	})
	var delta catalog.Delta
	for _, was := range e.Snapshot.Accesses() {
		if a := amend(was, &pg_query.GrantStmt{}, roles, ^schema.Privileges(0)); len(a.Grants) < len(was.Grants) {
			delta.PutAccess = append(delta.PutAccess, a)
		}
	}
	e.Apply(delta)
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

// DropDefaults takes away the default grants that match.
func (e *Editor) DropDefaults(match func(creator schema.RoleID, g schema.DefaultGrant) bool) {
	for _, r := range e.Snapshot.Roles() {
		if kept := slices.DeleteFunc(slices.Clone(r.Defaults), func(g schema.DefaultGrant) bool { return match(r.ID, g) }); len(kept) < len(r.Defaults) {
			r = new(*r)
			r.Defaults = kept
			e.putRole(r)
		}
	}
}
