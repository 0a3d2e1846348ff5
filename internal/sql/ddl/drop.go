package ddl

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
)

// drop is all that goes when a statement drops something.
type drop struct {
	*Definer
	targets []string // as the statement names them
	// gone holds the relations that go. Those in waiting may have dependents that are not yet here.
	gone    map[schema.RelationID]bool
	waiting []schema.RelationID
	keys    []droppedKey
	// dependents go only with CASCADE, and parts are the changes to tables that stay.
	dependents []dependent
	parts      []func()
}

type dependent struct{ what, on string }

func (d *Definer) newDrop(targets ...string) *drop {
	return &drop{Definer: d, targets: targets, gone: map[schema.RelationID]bool{}}
}

// relation drops a table, a view or a sequence, with all that is part of it.
func (p *drop) relation(id schema.RelationID) {
	if p.gone[id] {
		return
	}
	p.gone[id], p.waiting = true, append(p.waiting, id)
	for _, index := range p.Snapshot.Indexes(id) {
		p.gone[index.ID] = true
	}
	if state := p.Snapshot.StateOf(id); state != nil {
		p.relation(state.ID)
	}
	for _, q := range p.Snapshot.Owned(id) {
		p.relation(q.ID)
	}
}

func (p *drop) dependent(id schema.RelationID, on string) {
	if !p.gone[id] {
		p.dependents = append(p.dependents, dependent{p.byID(id).String(), on})
		p.relation(id)
	}
}

// index drops an index or a key.
func (p *drop) index(t *schema.Table, name string) {
	if index := p.indexNamed(t, name); index != nil {
		p.gone[index.ID] = true
	}
	p.parts = append(p.parts, func() {
		t := p.edit(t.ID)
		t.Keys = slices.DeleteFunc(t.Keys, func(k schema.Key) bool { return k.Name == name })
		p.put(t)
	})
	if keyNamed(t, name) >= 0 {
		p.keys = append(p.keys, droppedKey{t.ID, t.Keys[keyNamed(t, name)]})
	}
}

type droppedKey struct {
	table schema.RelationID
	schema.Key
}

func (p *drop) foreignKey(r catalog.Reference, on string) {
	what := "constraint " + r.Name + " on table " + r.Child.Name.String()
	if !p.gone[r.Child.ID] && !slices.ContainsFunc(p.dependents, func(d dependent) bool { return d.what == what }) {
		p.dependents = append(p.dependents, dependent{what, on})
		p.parts = append(p.parts, func() { p.dropForeignKey(r.Child.ID, r.Name) })
	}
}

// findDependents finds what depends on the things that go.
func (p *drop) findDependents() {
	for _, key := range p.keys {
		keys := p.Snapshot.TableByID(key.table).Keys
		for _, r := range p.Snapshot.References(key.table) {
			// A foreign key rests on the first key that suits it.
			if i := slices.IndexFunc(keys, func(k schema.Key) bool { return sameColumns(k.Columns, r.ParentColumns) }); keys[i].Name == key.Name {
				p.foreignKey(r, "index "+key.Name)
			}
		}
		if key.Primary {
			p.dropGroupingViews(key)
		}
	}
	for ; len(p.waiting) > 0; p.waiting = p.waiting[1:] {
		o := p.byID(p.waiting[0])
		for _, id := range p.Snapshot.UsedBy(o.id) {
			if t := p.Snapshot.TableByID(id); t == nil || !slices.Contains(t.Uses, o.id) {
				p.dependent(id, o.String())
			} else if !p.gone[id] {
				p.defaults(t, o)
			}
		}
		for _, r := range p.Snapshot.References(o.id) {
			p.foreignKey(r, o.String())
		}
	}
}

// dropGroupingViews drops the views that group by a primary key and select other columns of its table.
func (p *drop) dropGroupingViews(key droppedKey) {
	now := p.Snapshot
	defer func() { p.Snapshot = now }()
	keyless := now.TableByID(key.table).Clone()
	keyless.Keys = nil
	p.Snapshot = now.With(catalog.Delta{PutTables: []*schema.Table{keyless}})
	for _, id := range now.UsedBy(key.table) {
		if now.QueryOf(id) == nil {
			continue
		}
		if _, err := bind.Meaning(now.QueryOf(id), p.Env); err != nil {
			p.dependent(id, "constraint "+key.Name+" on table "+keyless.Name.String())
		}
	}
}

// defaults drops those of a table's defaults that name a sequence.
func (p *drop) defaults(t *schema.Table, sequence *object) {
	for _, c := range t.Columns {
		if slices.Contains(p.sequencesOf(c), p.Snapshot.SequenceByID(sequence.id)) {
			p.dependents = append(p.dependents, dependent{"default value for column " + c.Name + " of table " + t.Name.String(), sequence.String()})
			p.parts = append(p.parts, func() { columnOf(p.edit(t.ID), c.ID).Default = "" })
		}
	}
}

// finish drops it all, or refuses if there are dependents and the statement did not say CASCADE.
func (p *drop) finish(behavior pg_query.DropBehavior) error {
	p.findDependents()
	switch n := len(p.dependents); {
	case n == 0:
	case behavior != pg_query.DropBehavior_DROP_CASCADE:
		err := sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s because other objects depend on it", p.targets[0])
		if len(p.targets) > 1 {
			err.Message = "cannot drop desired object(s) because other objects depend on them"
		}
		err.Detail = list(p.dependents, func(d dependent) string { return d.what + " depends on " + d.on })
		return err.WithHint("Use DROP ... CASCADE to drop the dependent objects too.")
	default:
		notice := sqlerr.New(sqlerr.SuccessfulCompletion, "%s", list(p.dependents, func(d dependent) string { return "drop cascades to " + d.what }))
		if n > 1 {
			notice.Message, notice.Detail = fmt.Sprintf("drop cascades to %d other objects", n), notice.Message
		}
		p.Notices = append(p.Notices, notice)
	}
	p.remove(slices.Collect(maps.Keys(p.gone))...)
	for _, part := range p.parts {
		part()
	}
	return nil
}

func list(dependents []dependent, line func(dependent) string) string {
	return sqlerr.ListObjects(lists.Map(dependents, line))
}

// DropRelations is DROP TABLE, VIEW, SEQUENCE or INDEX.
func (d *Definer) DropRelations(st *pg_query.DropStmt) error {
	return d.dropRelations(st, kinds[st.RemoveType])
}

func (d *Definer) dropRelations(st *pg_query.DropStmt, want kind) error {
	drops := d.newDrop()
	for _, node := range st.Objects {
		o, err := d.findToDrop(Names(node.GetList().GetItems()), want, st.MissingOk)
		if err != nil {
			return err
		}
		if o == nil || slices.Contains(drops.targets, o.String()) {
			continue
		}
		drops.targets = append(drops.targets, o.String())
		switch t, q := d.Snapshot.TableByID(o.id), d.Snapshot.SequenceByID(o.id); {
		case o.kind == indexKind && keyNamed(t, o.name.Name) >= 0 && !t.Keys[keyNamed(t, o.name.Name)].IndexOnly:
			return required(o, "constraint "+o.name.Name+" on table "+t.Name.String())
		case o.kind == indexKind:
			drops.index(t, o.name.Name)
		case q != nil && d.isIdentity(q):
			owner := d.Snapshot.TableByID(q.Table)
			return required(o, "column "+columnOf(owner, q.Column).Name+" of table "+owner.Name.String())
		default:
			drops.relation(o.id)
		}
	}
	return drops.finish(st.Behavior)
}

func required(o *object, by string) error {
	return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s because %s requires it", o, by).WithHint("You can drop %s instead.", by)
}

func (d *Definer) findToDrop(parts []string, want kind, missingOK bool) (*object, error) {
	ref, err := dottedName(parts)
	if err != nil {
		return nil, err
	}
	o, err := d.findObject(ref)
	switch {
	case sqlerr.Is(err, sqlerr.InvalidSchemaName):
		return nil, d.skip(missingOK, sqlerr.From(err), sqlerr.SuccessfulCompletion)
	case sqlerr.Is(err, sqlerr.UndefinedTable):
		missing := sqlerr.New(sqlerr.UndefinedTable, "%s %q does not exist", want, ref.Relname)
		if want == indexKind {
			missing.Code = sqlerr.UndefinedObject
		}
		return nil, d.skip(missingOK, missing, sqlerr.SuccessfulCompletion)
	case err == nil && o.kind == stateKind:
		return nil, required(o, d.byID(d.Snapshot.TableByID(o.id).StateOf).String())
	case err == nil && o.kind != want:
		return nil, o.isNot(want).WithHint("Use DROP %s to remove %s.", strings.ToUpper(string(o.kind)), o.kind.withArticle())
	case err == nil && !d.Rights().Owns(schema.Object{Schema: o.name.Schema}):
		err = d.RequireOwner(schema.Object{Relation: o.id})
	}
	return o, err
}

// DropSchemas is DROP SCHEMA.
func (d *Definer) DropSchemas(st *pg_query.DropStmt) error {
	drops := d.newDrop()
	var schemas []string
	for _, name := range Names(st.Objects) {
		switch {
		case schema.IsBuiltIn(name):
			return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop schema %s because it is required by the database system", name)
		case !d.hasSchema(name):
			if err := d.skip(st.MissingOk, noSchema(name), sqlerr.SuccessfulCompletion); err != nil {
				return err
			}
		case !slices.Contains(schemas, name):
			schemas, drops.targets = append(schemas, name), append(drops.targets, "schema "+name)
		}
	}
	for _, name := range schemas {
		if err := d.RequireOwner(schema.Object{Schema: name}); err != nil {
			return err
		}
	}
	return drops.schemas(schemas, st.Behavior)
}

// schemas adds some schemas, with all that is in them, and finishes.
func (p *drop) schemas(names []string, behavior pg_query.DropBehavior) error {
	for _, o := range p.inSchemas(names) {
		p.dependent(o.id, "schema "+o.name.Schema)
	}
	p.step.Delta.DropSchemas = names
	if err := p.finish(behavior); err != nil {
		return err
	}
	p.endStep()
	p.Access().DropDefaults(func(_ schema.RoleID, g schema.DefaultGrant) bool { return slices.Contains(names, g.Schema) })
	return nil
}
