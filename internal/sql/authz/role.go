package authz

import (
	"slices"
	"strings"
	"time"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/auth"
)

// Editor works out one statement's changes to roles, owners and privileges, and checks that its role may make them.
type Editor struct {
	*Checker
	Env   *bind.Env
	NewID func() int64
	// Apply adds a change to the statement's, and to the checker's snapshot.
	Apply   func(catalog.Delta)
	Notices *[]*sqlerr.Error
}

// maxRoles bounds the roles of a cluster.
const maxRoles = 10_000

// role returns a role that must exist.
func (e *Editor) role(spec *pg_query.RoleSpec) (*schema.Role, error) {
	name := spec.Rolename
	switch spec.Roletype {
	case pg_query.RoleSpecType_ROLESPEC_CURRENT_ROLE, pg_query.RoleSpecType_ROLESPEC_CURRENT_USER:
		name = e.Env.User
	case pg_query.RoleSpecType_ROLESPEC_SESSION_USER:
		name = e.Env.Login
	case pg_query.RoleSpecType_ROLESPEC_PUBLIC:
		name = "public"
	}
	if r := e.Snapshot.Role(name); r != nil {
		return r, nil
	}
	return nil, sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", name)
}

func named(name string) *pg_query.RoleSpec { return &pg_query.RoleSpec{Rolename: name} }

// roleIDs resolves a list of roles, in which PUBLIC may stand if they are grantees.
func (e *Editor) roleIDs(specs []*pg_query.Node, grantees bool) (ids []schema.RoleID, err error) {
	for _, node := range specs {
		if node.GetRoleSpec().Roletype == pg_query.RoleSpecType_ROLESPEC_PUBLIC && grantees {
			ids = append(ids, schema.Public)
			continue
		}
		r, err := e.role(node.GetRoleSpec())
		if err != nil {
			return nil, err
		}
		ids = append(ids, r.ID)
	}
	return ids, nil
}

// editRole returns a copy of a role, to change and put.
func (e *Editor) editRole(spec *pg_query.RoleSpec) (*schema.Role, error) {
	r, err := e.role(spec)
	if err != nil {
		return nil, err
	}
	if r.ID < 0 {
		return nil, sqlerr.New(sqlerr.ReservedName, "role name %q is reserved", r.Name)
	}
	return new(*r), nil
}

func (e *Editor) putRole(r *schema.Role) { e.Apply(catalog.Delta{PutRoles: []*schema.Role{r}}) }

func (e *Editor) checkRoleName(name string) error {
	switch {
	case strings.HasPrefix(name, "pg_"):
		return sqlerr.New(sqlerr.ReservedName, "role name %q is reserved", name).WithDetail(`Role names starting with "pg_" are reserved.`)
	case e.Snapshot.Role(name) != nil:
		return sqlerr.New(sqlerr.DuplicateObject, "role %q already exists", name)
	}
	return nil
}

// CreateRole is CREATE ROLE, USER and GROUP.
func (e *Editor) CreateRole(st *pg_query.CreateRoleStmt) error {
	if err := e.RequireSuperuser("create role"); err != nil {
		return err
	}
	if err := e.checkRoleName(st.Role); err != nil {
		return err
	}
	if len(e.Snapshot.Roles()) >= maxRoles {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a cluster can have at most %d roles", maxRoles)
	}
	return e.configureRole(&schema.Role{ID: schema.RoleID(e.NewID()), Name: st.Role, NoLogin: st.StmtType != pg_query.RoleStmtType_ROLESTMT_USER}, st.Options, true)
}

// AlterRole is ALTER ROLE with options. Anyone may change their own password.
func (e *Editor) AlterRole(st *pg_query.AlterRoleStmt) error {
	r, err := e.editRole(st.Role)
	if err != nil {
		return err
	}
	if r.ID != e.Env.Role || slices.ContainsFunc(st.Options, func(o *pg_query.Node) bool { return o.GetDefElem().Defname != "password" }) {
		if err := e.RequireSuperuser("alter role"); err != nil {
			return err
		}
	}
	return e.configureRole(r, st.Options, st.Action >= 0)
}

func (e *Editor) configureRole(r *schema.Role, options []*pg_query.Node, adding bool) error {
	lists, seen := map[string][]schema.RoleID{}, map[string]bool{}
	for _, node := range options {
		option := node.GetDefElem()
		if seen[option.Defname] {
			return parse.RedundantOption(option)
		}
		var err error
		seen[option.Defname] = true
		if option.Defname == "addroleto" || option.Defname == "rolemembers" {
			lists[option.Defname], err = e.roleIDs(option.Arg.GetList().GetItems(), false)
		} else {
			err = e.setAttribute(r, option)
		}
		if err != nil {
			return err
		}
	}
	if r.ID == schema.AdminRole && (r.NoLogin || r.Verifier == "" || !r.ValidUntil.IsZero()) {
		return errAdmin
	}
	e.putRole(r)
	if err := e.setMembership([]schema.RoleID{r.ID}, lists["addroleto"], true); err != nil {
		return err
	}
	return e.setMembership(lists["rolemembers"], []schema.RoleID{r.ID}, adding)
}

var errAdmin = sqlerr.New(sqlerr.InsufficientPrivilege, "role %q must keep its name, and stay a superuser who can log in", schema.AdminUser)

func (e *Editor) setAttribute(r *schema.Role, option *pg_query.DefElem) (err error) {
	on, text := option.Arg.GetBoolean().GetBoolval(), option.Arg.GetString_().GetSval()
	switch option.Defname {
	case "password":
		r.Verifier = ""
		if text != "" {
			r.Verifier, err = auth.VerifierFor(text)
		}
	case "superuser":
		r.Superuser = on
		if !on && r.ID == schema.AdminRole {
			return errAdmin
		}
	case "canlogin":
		r.NoLogin = !on
	case "inherit":
		r.NoInherit = !on
	case "connectionlimit":
		r.Connections = new(int(option.Arg.GetInteger().Ival))
		if *r.Connections == -1 {
			r.Connections = nil
		} else if *r.Connections < 0 {
			return sqlerr.New(sqlerr.InvalidParameterValue, "invalid connection limit: %d", *r.Connections)
		}
	case "validUntil":
		r.ValidUntil, err = e.expiry(text)
	case "createdb", "createrole", "isreplication", "bypassrls":
		if on {
			return sqlerr.Unsupported("the role attribute %s", strings.ToUpper(strings.TrimPrefix(option.Defname, "is"))).At(option.Location)
		}
	default:
		return sqlerr.Unsupported("this option of a role").At(option.Location)
	}
	return err
}

func (e *Editor) expiry(text string) (time.Time, error) {
	micros, err := pgvalue.ParseTimestamp([]byte(text), schema.Of(schema.TimestampTZ), e.Env.Values)
	if until := time.UnixMicro(max(0, int64(micros))).UTC(); err == nil && until.Year() <= 9999 {
		return until, nil
	}
	return time.Time{}, err
}

// GrantRole is GRANT and REVOKE of membership.
func (e *Editor) GrantRole(st *pg_query.GrantRoleStmt) error {
	if err := e.RequireSuperuser("grant or revoke a role"); err != nil {
		return err
	}
	for _, node := range st.Opt {
		if option := node.GetDefElem(); !st.IsGrant || option.Arg.GetBoolean().GetBoolval() == (option.Defname == "admin") {
			return sqlerr.Unsupported("this use of the %s option", strings.ToUpper(option.Defname)).At(option.Location)
		}
	}
	var groups []schema.RoleID
	for _, node := range st.GrantedRoles {
		r, err := e.role(named(node.GetAccessPriv().PrivName))
		if err != nil {
			return err
		}
		groups = append(groups, r.ID)
	}
	members, err := e.roleIDs(st.GranteeRoles, false)
	if err != nil {
		return err
	}
	return e.setMembership(members, groups, st.IsGrant)
}

// setMembership puts roles into groups, or takes them out.
func (e *Editor) setMembership(members, groups []schema.RoleID, adding bool) error {
	for _, id := range members {
		member, err := e.editRole(named(e.Snapshot.RoleByID(id).Name))
		if err != nil {
			return err
		}
		member.MemberOf = slices.DeleteFunc(slices.Clone(member.MemberOf), func(group schema.RoleID) bool { return slices.Contains(groups, group) })
		for _, group := range groups {
			if adding && e.Snapshot.Rights(id).Belongs(group, id) {
				return sqlerr.New(sqlerr.InvalidGrantOperation, "role %q is a member of role %q", e.Snapshot.RoleByID(group).Name, member.Name)
			} else if adding && !slices.Contains(member.MemberOf, group) {
				member.MemberOf = append(member.MemberOf, group)
			}
		}
		e.putRole(member)
	}
	return nil
}

// ChangeSettings changes those that a role's sessions start with. Anyone may change their own.
func (e *Editor) ChangeSettings(spec *pg_query.RoleSpec, change func(schema.Options) (schema.Options, error)) error {
	r, err := e.editRole(spec)
	if err != nil {
		return err
	}
	if r.ID != e.Env.Role {
		if err := e.RequireSuperuser("alter role"); err != nil {
			return err
		}
	}
	r.Settings, err = change(r.Settings)
	if err != nil {
		return err
	}
	e.putRole(r)
	return nil
}

// RenameRole is ALTER ROLE ... RENAME TO.
func (e *Editor) RenameRole(st *pg_query.RenameStmt) error {
	r, err := e.removableRole(named(st.Subname), "rename role")
	if err == nil {
		err = e.checkRoleName(st.Newname)
	}
	if err == nil {
		r.Name = st.Newname
		e.Apply(catalog.Delta{DropRoles: []string{st.Subname}, PutRoles: []*schema.Role{r}})
	}
	return err
}

func (e *Editor) removableRole(spec *pg_query.RoleSpec, action string) (*schema.Role, error) {
	if err := e.RequireSuperuser(action); err != nil {
		return nil, err
	}
	r, err := e.editRole(spec)
	switch {
	case err != nil:
		return nil, err
	case r.Name == e.Env.User || r.Name == e.Env.Login:
		return nil, sqlerr.New(sqlerr.ObjectInUse, "the current user cannot be dropped or renamed")
	case r.ID == schema.AdminRole:
		return nil, errAdmin
	}
	return r, nil
}

// DropRoles is DROP ROLE.
func (e *Editor) DropRoles(st *pg_query.DropRoleStmt) error {
	for _, node := range st.Roles {
		r, err := e.removableRole(node.GetRoleSpec(), "drop role")
		if st.MissingOk && sqlerr.Is(err, sqlerr.UndefinedObject) {
			*e.Notices = append(*e.Notices, sqlerr.From(err).Skipping(sqlerr.SuccessfulCompletion))
			continue
		}
		if err == nil {
			err = e.dropRole(r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Editor) dropRole(r *schema.Role) error {
	var dependents []string
	for _, a := range e.Snapshot.Accesses() {
		if a.Owner == r.ID {
			dependents = append(dependents, "owner of "+e.Describe(a.Object))
		} else if slices.ContainsFunc(a.Grants, func(g schema.Grant) bool { return g.Role == r.ID }) {
			dependents = append(dependents, "privileges for "+e.Describe(a.Object))
		}
	}
	var members []schema.RoleID
	for _, other := range e.Snapshot.Roles() {
		if slices.ContainsFunc(other.Defaults, func(g schema.DefaultGrant) bool { return g.Role == r.ID }) {
			dependents = append(dependents, "privileges for default privileges of role "+other.Name)
		}
		if slices.Contains(other.MemberOf, r.ID) {
			members = append(members, other.ID)
		}
	}
	if dependents != nil {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "role %q cannot be dropped because some objects depend on it", r.Name).
			WithDetail("%s", sqlerr.ListObjects(dependents)).WithHint("Use REASSIGN OWNED, and then DROP OWNED.")
	}
	err := e.setMembership(members, []schema.RoleID{r.ID}, false)
	e.Apply(catalog.Delta{DropRoles: []string{r.Name}})
	return err
}
