package authz

import (
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

// NewOwner returns a role to which the statement's role may give something.
func (e *Editor) NewOwner(spec *pg_query.RoleSpec) (schema.RoleID, error) {
	r, err := e.editRole(spec)
	if err != nil {
		return 0, err
	}
	if !e.Rights().MayBecome(r.ID) {
		return 0, sqlerr.New(sqlerr.InsufficientPrivilege, "must be able to SET ROLE %q", r.Name)
	}
	return r.ID, nil
}

// SetOwner changes the owner of some objects, and of the sequences that they own.
func (e *Editor) SetOwner(spec *pg_query.RoleSpec, objects ...schema.Object) error {
	owner, err := e.NewOwner(spec)
	if err != nil {
		return err
	}
	var delta catalog.Delta
	for ; len(objects) > 0; objects = objects[1:] {
		for _, q := range e.Snapshot.Owned(objects[0].Relation) {
			objects = append(objects, schema.Object{Relation: q.ID})
		}
		if a := *e.Snapshot.Access(objects[0]); a.Owner != owner {
			a.Owner = owner
			delta.PutAccess = append(delta.PutAccess, a.With(owner, 0, 0))
		}
	}
	e.Apply(delta)
	return nil
}

// OwnedBy returns some roles, and the objects that they own.
func (e *Editor) OwnedBy(specs []*pg_query.Node) (roles []schema.RoleID, owned []schema.Object, err error) {
	roles, err = e.roleIDs(specs, false)
	if err != nil {
		return nil, nil, err
	}
	if slices.Contains(roles, schema.AdminRole) {
		return nil, nil, sqlerr.New(sqlerr.DependentObjectsStillExist, "the objects of role %s are required by the database system", schema.AdminUser)
	}
	for _, a := range e.Snapshot.Accesses() {
		if slices.Contains(roles, a.Owner) {
			owned = append(owned, a.Object)
		}
	}
	return roles, owned, e.RequireSuperuser("reassign or drop what a role owns")
}

// ReassignOwned is REASSIGN OWNED.
func (e *Editor) ReassignOwned(st *pg_query.ReassignOwnedStmt) error {
	_, owned, err := e.OwnedBy(st.Roles)
	if err != nil {
		return err
	}
	return e.SetOwner(st.Newrole, owned...)
}
