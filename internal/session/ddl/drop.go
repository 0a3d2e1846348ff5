package ddl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/schema"
	"hyades/internal/sqlerr"
)

// relation is a table or a view that a DROP reaches.
type relation struct {
	id   schema.RelationID
	kind string
	name schema.Name
	// on describes the object through which the DROP reached this one.
	on string
}

func tableRelation(t *schema.Table) relation { return relation{id: t.ID, kind: "table", name: t.Name} }
func viewRelation(v *schema.View) relation   { return relation{id: v.ID, kind: "view", name: v.Name} }

func (r relation) String() string { return r.kind + " " + r.name.String() }

// DropRelations is DROP TABLE or DROP VIEW, as kind is "table" or "view".
func (d *Definer) DropRelations(st *pg_query.DropStmt, kind string) error {
	var named []relation
	var targets []string
	for _, object := range st.Objects {
		r, found, err := d.findToDrop(Names(object.GetList().GetItems()), kind, st.MissingOk)
		if err != nil {
			return err
		}
		if found && !slices.Contains(d.Delta.Drop, r.id) {
			named, targets = append(named, r), append(targets, r.String())
			d.Delta.Drop = append(d.Delta.Drop, r.id)
		}
	}
	return d.cascade(st, targets, d.dependents(named))
}

func (d *Definer) findToDrop(parts []string, kind string, missingOK bool) (r relation, found bool, err error) {
	if len(parts) > 3 {
		return r, false, sqlerr.New(sqlerr.SyntaxError, "improper relation name (too many dotted names): %s", strings.Join(parts, "."))
	}
	parts = append(make([]string, 3-len(parts)), parts...)
	ref := &pg_query.RangeVar{Catalogname: parts[0], Schemaname: parts[1], Relname: parts[2]}
	t, v, err := d.find(ref)
	switch {
	case sqlerr.Is(err, sqlerr.InvalidSchemaName):
		return r, false, d.skip(missingOK, sqlerr.From(err), sqlerr.SuccessfulCompletion)
	case sqlerr.Is(err, sqlerr.UndefinedTable):
		return r, false, d.skip(missingOK, sqlerr.New(sqlerr.UndefinedTable, "%s %q does not exist", kind, ref.Relname), sqlerr.SuccessfulCompletion)
	case err != nil:
		return r, false, err
	case t != nil:
		r, err = tableRelation(t), Writable(t)
	default:
		r = viewRelation(v)
	}
	if r.kind != kind {
		err = sqlerr.New(sqlerr.WrongObjectType, "%q is not a %s", ref.Relname, kind).
			WithHint("Use DROP %s to remove a %s.", strings.ToUpper(r.kind), r.kind)
	}
	return r, true, err
}

// DropSchemas is DROP SCHEMA.
func (d *Definer) DropSchemas(st *pg_query.DropStmt) error {
	var targets []string
	for _, name := range Names(st.Objects) {
		switch {
		case name == schema.SystemSchema || isCatalogSchema(name):
			return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop schema %s because it is required by the database system", name)
		case !d.hasSchema(name):
			if err := d.skip(st.MissingOk, noSchema(name), sqlerr.SuccessfulCompletion); err != nil {
				return err
			}
		case !slices.Contains(d.Delta.DropSchemas, name):
			d.Delta.DropSchemas, targets = append(d.Delta.DropSchemas, name), append(targets, "schema "+name)
		}
	}
	var inside []relation
	add := func(r relation) {
		if slices.Contains(d.Delta.DropSchemas, r.name.Schema) {
			r.on = "schema " + r.name.Schema
			inside = append(inside, r)
		}
	}
	for _, t := range d.Snapshot.Tables() {
		add(tableRelation(t))
	}
	for _, v := range d.Snapshot.Views() {
		add(viewRelation(v))
	}
	slices.SortFunc(inside, func(a, b relation) int { return cmp.Compare(a.name.String(), b.name.String()) })
	return d.cascade(st, targets, append(inside, d.dependents(inside)...))
}

// dependents returns the other views that are built on the roots, directly or not.
func (s Scope) dependents(roots []relation) []relation {
	users := map[schema.RelationID][]*schema.View{}
	for _, v := range s.Snapshot.Views() {
		for _, used := range v.Uses {
			users[used] = append(users[used], v)
		}
	}
	seen := map[schema.RelationID]bool{}
	for _, r := range roots {
		seen[r.id] = true
	}
	reached := slices.Clone(roots)
	for i := 0; i < len(reached); i++ {
		for _, v := range users[reached[i].id] {
			if !seen[v.ID] {
				seen[v.ID] = true
				r := viewRelation(v)
				r.on = reached[i].String()
				reached = append(reached, r)
			}
		}
	}
	return reached[len(roots):]
}

// cascade drops the dependents of the targets, or refuses if the statement did not say CASCADE.
func (d *Definer) cascade(st *pg_query.DropStmt, targets []string, dependents []relation) error {
	if len(dependents) == 0 {
		return nil
	}
	if st.Behavior != pg_query.DropBehavior_DROP_CASCADE {
		err := sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s because other objects depend on it", targets[0])
		if len(targets) > 1 {
			err.Message = "cannot drop desired object(s) because other objects depend on them"
		}
		err.Detail = list(dependents, func(r relation) string { return r.String() + " depends on " + r.on })
		return err.WithHint("Use DROP ... CASCADE to drop the dependent objects too.")
	}
	for _, r := range dependents {
		d.Delta.Drop = append(d.Delta.Drop, r.id)
	}
	notice := sqlerr.New(sqlerr.SuccessfulCompletion, "%s", list(dependents, func(r relation) string { return "drop cascades to " + r.String() }))
	if len(dependents) > 1 {
		notice.Message, notice.Detail = fmt.Sprintf("drop cascades to %d other objects", len(dependents)), notice.Message
	}
	d.Notices = append(d.Notices, notice)
	return nil
}

// maxListed bounds the objects that one message names.
const maxListed = 100

func list(relations []relation, line func(relation) string) string {
	var lines []string
	for _, r := range relations[:min(len(relations), maxListed)] {
		lines = append(lines, line(r))
	}
	if more := len(relations) - maxListed; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d other objects", more))
	}
	return strings.Join(lines, "\n")
}
