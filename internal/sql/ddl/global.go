package ddl

import (
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// PutGlobal creates or replaces a global object.
func (d *Definer) PutGlobal(g schema.Global) error {
	class := g.Object().GlobalClass
	if other := d.Snapshot.GlobalNamed(class, g.GlobalName()); other != nil && other.Object() != g.Object() {
		return sqlerr.New(sqlerr.DuplicateObject, "%s %q already exists", class, g.GlobalName())
	}
	d.step.Delta.PutGlobals = append(d.step.Delta.PutGlobals, g)
	return nil
}

// Global returns a global object that must exist, or nil if it need not and does not.
func (d *Definer) Global(class schema.Class, name string, missingOK bool) (schema.Global, error) {
	if g := d.Snapshot.GlobalNamed(class, name); g != nil {
		return g, nil
	}
	return nil, d.skip(missingOK, sqlerr.New(sqlerr.UndefinedObject, "%s %q does not exist", class, name), sqlerr.SuccessfulCompletion)
}

// DropGlobals drops global objects and, with CASCADE, the tables that use them.
func (d *Definer) DropGlobals(class schema.Class, names []string, missingOK bool, behavior pg_query.DropBehavior) error {
	drops := d.newDrop()
	for _, name := range names {
		g, err := d.Global(class, name, missingOK)
		if err != nil {
			return err
		}
		if g == nil {
			continue
		}
		target := d.Describe(g.Object())
		drops.targets = append(drops.targets, target)
		d.step.Delta.DropGlobals = append(d.step.Delta.DropGlobals, g.Object())
		for _, user := range d.Snapshot.GlobalUsedBy(g.Object()) {
			drops.dependent(user, target)
		}
	}
	return drops.finish(behavior)
}

// GrantOnGlobals is Grant for a statement whose objects are the names of global objects of one class.
func (d *Definer) GrantOnGlobals(class schema.Class, st *pg_query.GrantStmt) error {
	var objects []schema.Object
	for _, node := range st.Objects {
		g, err := d.Global(class, node.GetRangeVar().GetRelname(), false)
		if err != nil {
			return err
		}
		objects = append(objects, g.Object())
	}
	return d.Access().Grant(st, objects)
}
