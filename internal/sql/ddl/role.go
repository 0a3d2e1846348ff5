package ddl

import (
	"slices"
	"strings"
	"time"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/format/pgvalue"
	"hyades/internal/sql/auth"
)

// maxRoles bounds the roles of a cluster.
const maxRoles = 10_000

// role returns a role that must exist.
func (d *Definer) role(spec *pg_query.RoleSpec) (*schema.Role, error) {
	name := spec.Rolename
	switch spec.Roletype {
	case pg_query.RoleSpecType_ROLESPEC_CURRENT_ROLE, pg_query.RoleSpecType_ROLESPEC_CURRENT_USER:
		name = d.Env.User
	case pg_query.RoleSpecType_ROLESPEC_SESSION_USER:
		name = d.Env.Login
	case pg_query.RoleSpecType_ROLESPEC_PUBLIC:
		name = "public"
	}
	if r := d.Snapshot.Role(name); r != nil {
		return r, nil
	}
	return nil, sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", name)
}

func named(name string) *pg_query.RoleSpec { return &pg_query.RoleSpec{Rolename: name} }

// roleIDs resolves a list of roles, in which PUBLIC may stand if they are grantees.
func (d *Definer) roleIDs(specs []*pg_query.Node, grantees bool) (ids []schema.RoleID, err error) {
	for _, node := range specs {
		if node.GetRoleSpec().Roletype == pg_query.RoleSpecType_ROLESPEC_PUBLIC && grantees {
			ids = append(ids, schema.Public)
			continue
		}
		r, err := d.role(node.GetRoleSpec())
		if err != nil {
			return nil, err
		}
		ids = append(ids, r.ID)
	}
	return ids, nil
}

// editRole returns a copy of a role, to change and put.
func (d *Definer) editRole(spec *pg_query.RoleSpec) (*schema.Role, error) {
	r, err := d.role(spec)
	if err != nil {
		return nil, err
	}
	if r.ID < 0 {
		return nil, sqlerr.New(sqlerr.ReservedName, "role name %q is reserved", r.Name)
	}
	return new(*r), nil
}

func (d *Definer) putRole(r *schema.Role) { d.apply(catalog.Delta{PutRoles: []*schema.Role{r}}) }

func (d *Definer) checkRoleName(name string) error {
	switch {
	case strings.HasPrefix(name, "pg_"):
		return sqlerr.New(sqlerr.ReservedName, "role name %q is reserved", name).WithDetail(`Role names starting with "pg_" are reserved.`)
	case d.Snapshot.Role(name) != nil:
		return sqlerr.New(sqlerr.DuplicateObject, "role %q already exists", name)
	}
	return nil
}

// CreateRole is CREATE ROLE, USER and GROUP.
func (d *Definer) CreateRole(st *pg_query.CreateRoleStmt) error {
	if err := d.RequireSuperuser("create role"); err != nil {
		return err
	}
	if err := d.checkRoleName(st.Role); err != nil {
		return err
	}
	if len(d.Snapshot.Roles()) >= maxRoles {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a cluster can have at most %d roles", maxRoles)
	}
	return d.configureRole(&schema.Role{ID: schema.RoleID(d.NewID()), Name: st.Role, NoLogin: st.StmtType != pg_query.RoleStmtType_ROLESTMT_USER}, st.Options, true)
}

// AlterRole is ALTER ROLE with options. Anyone may change their own password.
func (d *Definer) AlterRole(st *pg_query.AlterRoleStmt) error {
	r, err := d.editRole(st.Role)
	if err != nil {
		return err
	}
	if r.ID != d.Env.Role || slices.ContainsFunc(st.Options, func(o *pg_query.Node) bool { return o.GetDefElem().Defname != "password" }) {
		if err := d.RequireSuperuser("alter role"); err != nil {
			return err
		}
	}
	return d.configureRole(r, st.Options, st.Action >= 0)
}

func (d *Definer) configureRole(r *schema.Role, options []*pg_query.Node, adding bool) error {
	lists, seen := map[string][]schema.RoleID{}, map[string]bool{}
	for _, node := range options {
		option := node.GetDefElem()
		if seen[option.Defname] {
			return redundant(option)
		}
		var err error
		seen[option.Defname] = true
		if option.Defname == "addroleto" || option.Defname == "rolemembers" {
			lists[option.Defname], err = d.roleIDs(option.Arg.GetList().GetItems(), false)
		} else {
			err = d.setAttribute(r, option)
		}
		if err != nil {
			return err
		}
	}
	if r.ID == schema.AdminRole && (r.NoLogin || r.Verifier == "" || !r.ValidUntil.IsZero()) {
		return errAdmin
	}
	d.putRole(r)
	if err := d.enrol([]schema.RoleID{r.ID}, lists["addroleto"], true); err != nil {
		return err
	}
	return d.enrol(lists["rolemembers"], []schema.RoleID{r.ID}, adding)
}

var errAdmin = sqlerr.New(sqlerr.InsufficientPrivilege, "role %q must keep its name, and stay a superuser who can log in", schema.AdminUser)

func (d *Definer) setAttribute(r *schema.Role, option *pg_query.DefElem) (err error) {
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
		r.ValidUntil, err = d.expiry(text)
	case "createdb", "createrole", "isreplication", "bypassrls":
		if on {
			return sqlerr.Unsupported("the role attribute %s", strings.ToUpper(strings.TrimPrefix(option.Defname, "is"))).At(option.Location)
		}
	default:
		return sqlerr.Unsupported("this option of a role").At(option.Location)
	}
	return err
}

func (d *Definer) expiry(text string) (time.Time, error) {
	micros, err := pgvalue.ParseTimestamp([]byte(text), schema.Of(schema.TimestampTZ), d.Env.Values)
	if until := time.UnixMicro(max(0, int64(micros))).UTC(); err == nil && until.Year() <= 9999 {
		return until, nil
	}
	return time.Time{}, err
}

// GrantRole is GRANT and REVOKE of membership.
func (d *Definer) GrantRole(st *pg_query.GrantRoleStmt) error {
	if err := d.RequireSuperuser("grant or revoke a role"); err != nil {
		return err
	}
	for _, node := range st.Opt {
		if option := node.GetDefElem(); !st.IsGrant || option.Arg.GetBoolean().GetBoolval() == (option.Defname == "admin") {
			return sqlerr.Unsupported("this use of the %s option", strings.ToUpper(option.Defname)).At(option.Location)
		}
	}
	var groups []schema.RoleID
	for _, node := range st.GrantedRoles {
		r, err := d.role(named(node.GetAccessPriv().PrivName))
		if err != nil {
			return err
		}
		groups = append(groups, r.ID)
	}
	members, err := d.roleIDs(st.GranteeRoles, false)
	if err != nil {
		return err
	}
	return d.enrol(members, groups, st.IsGrant)
}

// enrol puts roles into groups, or takes them out.
func (d *Definer) enrol(members, groups []schema.RoleID, adding bool) error {
	for _, id := range members {
		member, err := d.editRole(named(d.Snapshot.RoleByID(id).Name))
		if err != nil {
			return err
		}
		member.MemberOf = slices.DeleteFunc(slices.Clone(member.MemberOf), func(group schema.RoleID) bool { return slices.Contains(groups, group) })
		for _, group := range groups {
			if adding && d.Snapshot.Rights(id).Belongs(group, id) {
				return sqlerr.New(sqlerr.InvalidGrantOperation, "role %q is a member of role %q", d.Snapshot.RoleByID(group).Name, member.Name)
			} else if adding && !slices.Contains(member.MemberOf, group) {
				member.MemberOf = append(member.MemberOf, group)
			}
		}
		d.putRole(member)
	}
	return nil
}

// SetRoleDefaults changes the settings that a role's sessions start with.
func (d *Definer) SetRoleDefaults(st *pg_query.AlterRoleSetStmt, change func(schema.Options) (schema.Options, error)) error {
	if st.Role == nil {
		return sqlerr.Unsupported("ALTER ROLE ALL")
	}
	if st.Database != "" && st.Database != schema.Database {
		return noDatabase(st.Database)
	}
	r, err := d.editRole(st.Role)
	if err == nil && r.ID != d.Env.Role {
		err = d.RequireSuperuser("alter role")
	}
	if err == nil {
		r.Settings, err = change(r.Settings)
	}
	if err == nil {
		d.putRole(r)
	}
	return err
}

// RenameRole is ALTER ROLE ... RENAME TO.
func (d *Definer) RenameRole(st *pg_query.RenameStmt) error {
	r, err := d.removableRole(named(st.Subname), "rename role")
	if err == nil {
		err = d.checkRoleName(st.Newname)
	}
	if err == nil {
		r.Name = st.Newname
		d.apply(catalog.Delta{DropRoles: []string{st.Subname}, PutRoles: []*schema.Role{r}})
	}
	return err
}

func (d *Definer) removableRole(spec *pg_query.RoleSpec, action string) (*schema.Role, error) {
	if err := d.RequireSuperuser(action); err != nil {
		return nil, err
	}
	r, err := d.editRole(spec)
	switch {
	case err != nil:
		return nil, err
	case r.Name == d.Env.User || r.Name == d.Env.Login:
		return nil, sqlerr.New(sqlerr.ObjectInUse, "the current user cannot be dropped or renamed")
	case r.ID == schema.AdminRole:
		return nil, errAdmin
	}
	return r, nil
}

// DropRoles is DROP ROLE.
func (d *Definer) DropRoles(st *pg_query.DropRoleStmt) error {
	for _, node := range st.Roles {
		r, err := d.removableRole(node.GetRoleSpec(), "drop role")
		if sqlerr.Is(err, sqlerr.UndefinedObject) {
			err = d.skip(st.MissingOk, sqlerr.From(err), sqlerr.SuccessfulCompletion)
		} else if err == nil {
			err = d.dropRole(r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Definer) dropRole(r *schema.Role) error {
	var ties []dependent
	for _, a := range d.Snapshot.Accesses() {
		if a.Owner == r.ID {
			ties = append(ties, dependent{"owner of ", d.Describe(a.Object)})
		} else if slices.ContainsFunc(a.Grants, func(g schema.Grant) bool { return g.Role == r.ID }) {
			ties = append(ties, dependent{"privileges for ", d.Describe(a.Object)})
		}
	}
	var members []schema.RoleID
	for _, other := range d.Snapshot.Roles() {
		if slices.ContainsFunc(other.Defaults, func(g schema.DefaultGrant) bool { return g.Role == r.ID }) {
			ties = append(ties, dependent{"privileges for default privileges of role ", other.Name})
		}
		if slices.Contains(other.MemberOf, r.ID) {
			members = append(members, other.ID)
		}
	}
	if ties != nil {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "role %q cannot be dropped because some objects depend on it", r.Name).
			WithDetail("%s", list(ties, func(t dependent) string { return t.what + t.on })).WithHint("Use REASSIGN OWNED, and then DROP OWNED.")
	}
	err := d.enrol(members, []schema.RoleID{r.ID}, false)
	d.apply(catalog.Delta{DropRoles: []string{r.Name}})
	return err
}
