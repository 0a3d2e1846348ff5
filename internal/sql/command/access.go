package command

import (
	"context"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/parse"
	"hyades/internal/sql/authz"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/settings"
	"hyades/internal/sql/stmt"
)

// accessStatements change roles, owners and privileges.
var accessStatements = []stmt.Entry{
	&stmt.Kind[*pg_query.CreateRoleStmt]{Tag: "CREATE ROLE", Secret: true, Define: onRoles((*authz.Editor).CreateRole)},
	&stmt.Kind[*pg_query.AlterRoleStmt]{Tag: "ALTER ROLE", Secret: true, Define: onRoles((*authz.Editor).AlterRole)},
	&stmt.Kind[*pg_query.AlterRoleSetStmt]{Tag: "ALTER ROLE", Secret: true, Writes: true, Do: alterRoleSet},
	&stmt.Kind[*pg_query.DropRoleStmt]{Tag: "DROP ROLE", Secret: true, Define: onRoles((*authz.Editor).DropRoles)},
	&stmt.Kind[*pg_query.GrantRoleStmt]{When: (*pg_query.GrantRoleStmt).GetIsGrant, Tag: "GRANT ROLE", Define: onRoles((*authz.Editor).GrantRole)},
	&stmt.Kind[*pg_query.GrantRoleStmt]{Tag: "REVOKE ROLE", Define: onRoles((*authz.Editor).GrantRole)},
	&stmt.Kind[*pg_query.GrantStmt]{TagOf: GrantTag, Define: (*ddl.Definer).Grant},
	&stmt.Kind[*pg_query.AlterDefaultPrivilegesStmt]{Tag: "ALTER DEFAULT PRIVILEGES", Secret: true, Define: (*ddl.Definer).AlterDefaultPrivileges},
	&stmt.Kind[*pg_query.ReassignOwnedStmt]{Tag: "REASSIGN OWNED", Secret: true, Define: onRoles((*authz.Editor).ReassignOwned)},
	&stmt.Kind[*pg_query.DropOwnedStmt]{Tag: "DROP OWNED", Secret: true, Define: (*ddl.Definer).DropOwned},
	&stmt.Kind[*pg_query.AlterOwnerStmt]{When: ownerOf(pg_query.ObjectType_OBJECT_SCHEMA), Tag: "ALTER SCHEMA", Secret: true, Define: (*ddl.Definer).SetOwner},
	&stmt.Kind[*pg_query.AlterOwnerStmt]{When: ownerOf(pg_query.ObjectType_OBJECT_DATABASE), Tag: "ALTER DATABASE", Secret: true, Define: (*ddl.Definer).SetOwner},
}

// onRoles adapts a statement that names no object but roles.
func onRoles[T any](edit func(*authz.Editor, T) error) func(*ddl.Definer, T) error {
	return func(d *ddl.Definer, st T) error { return edit(d.Access(), st) }
}

// GrantTag returns GRANT or REVOKE.
func GrantTag(st *pg_query.GrantStmt) string {
	if st.IsGrant {
		return "GRANT"
	}
	return "REVOKE"
}

// GrantOnTables returns the entry for GRANT and REVOKE in which a feature's word for a kind of table stands for TABLE.
func GrantOnTables(words ...string) stmt.Entry {
	return &stmt.Kind[*pg_query.GrantStmt]{
		Grammar: func(c *parse.Cursor) *pg_query.GrantStmt { return c.GrantOn(words...) },
		TagOf:   GrantTag, Define: (*ddl.Definer).Grant,
	}
}

func ownerOf(object pg_query.ObjectType) func(*pg_query.AlterOwnerStmt) bool {
	return func(st *pg_query.AlterOwnerStmt) bool { return st.ObjectType == object }
}

// alterRoleSet is ALTER ROLE ... SET and RESET.
func alterRoleSet(ctx context.Context, c *stmt.Context, st *pg_query.AlterRoleSetStmt) error {
	return c.WriteDefinitions(ctx, func(d *ddl.Definer) error {
		return d.SetRoleDefaults(st, func(was schema.Options) (schema.Options, error) { return roleDefaults(c, was, st.Setstmt) })
	})
}

func roleDefaults(c *stmt.Context, was schema.Options, st *pg_query.VariableSetStmt) (schema.Options, error) {
	name := strings.ToLower(st.Name)
	switch {
	case st.Kind == pg_query.VariableSetKind_VAR_RESET_ALL:
		return nil, nil
	case isReset(st) || st.Kind == pg_query.VariableSetKind_VAR_SET_DEFAULT:
		return was.Without(name), nil
	case st.Kind != pg_query.VariableSetKind_VAR_SET_VALUE || name == "role":
		return nil, sqlerr.Unsupported("this form of SET for a role")
	}
	value, err := settings.Text(name, st.Args)
	if err != nil {
		return nil, err
	}
	now := was.With(schema.Option{Name: name, Value: value})
	_, err = c.Runner.Sessions.Defaults(&schema.Role{Settings: now}) // a bad value would keep the role from logging in
	return now, err
}
