package ddl

import (
	"cmp"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
	"hyades/internal/sql/settings"
)

// CreateView is CREATE [OR REPLACE] VIEW.
func (d *Definer) CreateView(st *pg_query.ViewStmt) error {
	name, err := d.newName(st.View)
	switch {
	case err != nil:
		return err
	case st.WithCheckOption > pg_query.ViewCheckOption_NO_CHECK_OPTION:
		return sqlerr.Unsupported("WITH CHECK OPTION")
	}
	v := &schema.View{Name: name}
	for _, node := range st.Options {
		var valid bool
		option := node.GetDefElem()
		v.Barrier, valid = settings.ParseBool(cmp.Or(strings.Trim(OptionText(option.Arg), `"`), "on"))
		if !valid || option.Defname != "security_barrier" {
			return sqlerr.Unsupported("view option %q", option.Defname)
		}
	}
	v.Query, v.Columns, v.Uses, err = bind.DefineView(st.Query.GetSelectStmt(), Names(st.Aliases), d.Env)
	if err != nil {
		return err
	}
	v.Uses = slices.DeleteFunc(v.Uses, IsSystem)
	if err := checkColumnNames(schema.FieldNames(v.Columns)); err != nil {
		return err
	}
	switch old := d.Snapshot.View(name); {
	case !d.Snapshot.Taken(name):
		v.ID = schema.RelationID(d.NewID())
	case !st.Replace:
		return alreadyExists(name)
	case old == nil:
		return sqlerr.New(sqlerr.WrongObjectType, "%q is not a view", name.Name)
	default:
		v.ID = old.ID
		if err := cmp.Or(d.RequireOwner(schema.Object{Relation: v.ID}), d.checkReplacement(old, v)); err != nil {
			return err
		}
	}
	d.putView(v)
	return nil
}

// checkReplacement keeps the views that are built on old working.
func (d *Definer) checkReplacement(old, v *schema.View) error {
	if len(v.Columns) < len(old.Columns) {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot drop columns from view")
	}
	for i, was := range old.Columns {
		switch now := v.Columns[i]; {
		case now.Name != was.Name:
			return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot change name of view column %q to %q", was.Name, now.Name)
		case Declared(now.Type) != Declared(was.Type):
			return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot change data type of view column %q from %s to %s", was.Name, was.Type, now.Type)
		}
	}
	return d.checkAcyclic(v)
}

// checkAcyclic refuses a new query for a relation that exists, if it reads that relation.
func (d *Definer) checkAcyclic(v *schema.View) error {
	above := d.newDrop()
	above.relation(v.ID)
	above.findDependents()
	if slices.ContainsFunc(v.Uses, func(id schema.RelationID) bool { return above.gone[id] }) {
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "%s %q would be defined in terms of itself", d.byID(v.ID).kind, v.Name.Name)
	}
	return nil
}
