package ddl

import (
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
)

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
	return d.Access().SetOwner(OwnerChange(st), schema.Object{Relation: o.id})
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
	return d.Access().SetOwner(st.Newowner, o)
}

// DropOwned is DROP OWNED: it drops what some roles own, and revokes all that they have been granted.
func (d *Definer) DropOwned(st *pg_query.DropOwnedStmt) error {
	roles, owned, err := d.Access().OwnedBy(st.Roles)
	if err != nil {
		return err
	}
	drops := d.newDrop("desired object(s)")
	var schemas []string
	for _, o := range owned {
		if o.Relation != 0 {
			drops.relation(o.Relation)
		} else if o.Schema != "" {
			schemas = append(schemas, o.Schema)
		}
	}
	if err := drops.schemas(schemas, st.Behavior); err != nil {
		return err
	}
	d.Access().RevokeAll(roles)
	return nil
}
