package ddl

import (
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

// newOwner returns a role to which the statement's role may give something.
func (d *Definer) newOwner(spec *pg_query.RoleSpec) (schema.RoleID, error) {
	r, err := d.editRole(spec)
	if err != nil {
		return 0, err
	}
	if !d.Rights().MayBecome(r.ID) {
		return 0, sqlerr.New(sqlerr.InsufficientPrivilege, "must be able to SET ROLE %q", r.Name)
	}
	return r.ID, nil
}

// give changes the owner of some objects, and of the sequences that they own.
func (d *Definer) give(spec *pg_query.RoleSpec, objects ...schema.Object) error {
	owner, err := d.newOwner(spec)
	if err != nil {
		return err
	}
	var delta catalog.Delta
	for ; len(objects) > 0; objects = objects[1:] {
		for _, q := range d.Snapshot.Owned(objects[0].Relation) {
			objects = append(objects, schema.Object{Relation: q.ID})
		}
		if a := *d.Snapshot.Access(objects[0]); a.Owner != owner {
			a.Owner = owner
			delta.PutAccess = append(delta.PutAccess, a.With(owner, 0, 0))
		}
	}
	d.apply(delta)
	return nil
}

// OwnerChange returns the role of an ALTER that does nothing but OWNER TO, or nil.
func OwnerChange(st *pg_query.AlterTableStmt) *pg_query.RoleSpec {
	if len(st.Cmds) > 1 {
		return nil
	}
	return st.Cmds[0].GetAlterTableCmd().GetNewowner()
}

// SetRelationOwner is OWNER TO for a table, an extract, a view or a sequence.
func (d *Definer) SetRelationOwner(st *pg_query.AlterTableStmt) error {
	want := kinds[st.Objtype]
	if want == tableKind {
		want = ""
	}
	o, err := d.findToAlter(st.Relation, want, st.MissingOk)
	if o == nil || o.kind == indexKind { // whose owner is its table's
		return err
	}
	return d.give(OwnerChange(st), schema.Object{Relation: o.id})
}

// SetOwner is OWNER TO for a schema or the database.
func (d *Definer) SetOwner(st *pg_query.AlterOwnerStmt) error {
	o, err := d.namedObject(st.ObjectType, st.Object.GetString_().GetSval())
	if err == nil {
		err = d.RequireOwner(o)
	}
	if err != nil {
		return err
	}
	return d.give(st.Newowner, o)
}

// ownedBy returns some roles, and the objects that they own.
func (d *Definer) ownedBy(specs []*pg_query.Node) (roles []schema.RoleID, owned []schema.Object, err error) {
	roles, err = d.roleIDs(specs, false)
	if err != nil {
		return nil, nil, err
	}
	if slices.Contains(roles, schema.AdminRole) {
		return nil, nil, sqlerr.New(sqlerr.DependentObjectsStillExist, "the objects of role %s are required by the database system", schema.AdminUser)
	}
	for _, a := range d.Snapshot.Accesses() {
		if slices.Contains(roles, a.Owner) {
			owned = append(owned, a.Object)
		}
	}
	return roles, owned, d.RequireSuperuser("reassign or drop what a role owns")
}

// ReassignOwned is REASSIGN OWNED.
func (d *Definer) ReassignOwned(st *pg_query.ReassignOwnedStmt) error {
	_, owned, err := d.ownedBy(st.Roles)
	if err != nil {
		return err
	}
	return d.give(st.Newrole, owned...)
}

// DropOwned is DROP OWNED: it drops what some roles own, and revokes all that they have been granted.
func (d *Definer) DropOwned(st *pg_query.DropOwnedStmt) error {
	roles, owned, err := d.ownedBy(st.Roles)
	if err != nil {
		return err
	}
	doomed := d.newDrop("desired object(s)")
	var schemas []string
	for _, o := range owned {
		if o.Relation != 0 {
			doomed.relation(o.Relation)
		} else if o.Schema != "" {
			schemas = append(schemas, o.Schema)
		}
	}
	if err := doomed.schemas(schemas, st.Behavior); err != nil {
		return err
	}
	d.forgetDefaults(func(creator schema.RoleID, g schema.DefaultGrant) bool {
		return slices.Contains(roles, creator) || slices.Contains(roles, g.Role)
	})
	var delta catalog.Delta
	for _, was := range d.Snapshot.Accesses() {
		if a := amend(was, &pg_query.GrantStmt{}, roles, ^schema.Privileges(0)); len(a.Grants) < len(was.Grants) {
			delta.PutAccess = append(delta.PutAccess, a)
		}
	}
	d.apply(delta)
	return nil
}
