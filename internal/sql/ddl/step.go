package ddl

import (
	"maps"
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
)

// A statement is a list of steps, which its caller applies in order to the transaction's write set. A step ends wherever
// later work must see the rows that it leaves, as when an attached table follows its rewritten parent. Within a step the
// definer edits its own copies of the definitions, and endStep turns whatever was touched into one delta. Nothing is
// visible to others before the commit, which fails if another has changed those definitions or, for a rewrite, the rows.

// Step is a change of definitions, and what must be done to rows to make it true.
type Step struct {
	Delta catalog.Delta
	// Rewrite, if set, reads a table as it was before Delta, and gives the rows of its new generation.
	Rewrite *bind.Write
	// Fill lists the new indexes of tables that keep their rows.
	Fill []*schema.Table
	// Validations come after Fill.
	Validations []Validation
}

// Validation is a constraint that a table's present rows must be shown to keep. One of the four is set.
type Validation struct {
	Table      *schema.Table
	NotNull    *schema.Column
	Key        *schema.Key
	Check      *schema.Check
	ForeignKey *schema.ForeignKey
}

// Steps ends the statement, and returns what it does, in order.
func (d *Definer) Steps() []Step {
	d.endStep()
	return d.steps
}

func (d *Definer) change(delta catalog.Delta, ids ...schema.RelationID) {
	if d.start == nil {
		d.start, d.touched = d.Snapshot, map[schema.RelationID]bool{}
	}
	for _, id := range ids {
		d.touched[id] = true
	}
	d.Snapshot = d.Snapshot.With(delta)
}

// edit returns the step's own copy of a table, which may be changed in place. Call
// put after changing its name, keys or foreign keys, from which look-ups are built.
func (d *Definer) edit(id schema.RelationID) *schema.Table {
	if !d.touched[id] {
		d.put(d.Snapshot.TableByID(id).Clone())
	}
	return d.Snapshot.TableByID(id)
}

func (d *Definer) put(t *schema.Table) { d.change(catalog.Delta{PutTables: []*schema.Table{t}}, t.ID) }

func (d *Definer) putView(v *schema.View) { d.change(catalog.Delta{PutViews: []*schema.View{v}}, v.ID) }

func (d *Definer) putSequence(q *schema.Sequence) {
	q.Pending = true
	d.change(catalog.Delta{PutSequences: []*schema.Sequence{q}}, q.ID)
}

func (d *Definer) remove(ids ...schema.RelationID) { d.change(catalog.Delta{Drop: ids}, ids...) }

// renew gives a table a generation without rows. Its indexes follow when the step ends.
func (d *Definer) renew(t *schema.Table) { t.Renew(schema.GenerationID(d.NewID())) }

func (d *Definer) validateLater(c Validation) { d.step.Validations = append(d.step.Validations, c) }

// renewed reports whether the step has made a table's generation, whose rows are checked as they are written.
func (d *Definer) renewed(t *schema.Table) bool {
	return d.start.TableByGeneration(t.Generation) == nil
}

func (d *Definer) touchedIDs() []schema.RelationID { return slices.Sorted(maps.Keys(d.touched)) }

func (d *Definer) endStep() {
	for _, id := range d.touchedIDs() {
		if t := d.Snapshot.TableByID(id); t != nil && t.Kind != schema.IndexTable {
			d.updateDerived(t)
		}
	}
	step := d.step
	for _, id := range d.touchedIDs() {
		switch t, v, q := d.Snapshot.TableByID(id), d.Snapshot.ViewByID(id), d.Snapshot.SequenceByID(id); {
		case t != nil:
			step.Delta.PutTables = append(step.Delta.PutTables, t)
			if a := d.followComments(t); a != nil {
				step.Delta.PutAccess = append(step.Delta.PutAccess, a)
			}
			if t.Kind == schema.IndexTable && d.renewed(t) && !d.renewed(d.Snapshot.TableByID(t.Index.Base)) {
				step.Fill = append(step.Fill, t)
			}
		case v != nil:
			step.Delta.PutViews = append(step.Delta.PutViews, v)
		case q != nil:
			step.Delta.PutSequences = append(step.Delta.PutSequences, q)
		default:
			step.Delta.Drop = append(step.Delta.Drop, id)
		}
	}
	step.Validations = slices.DeleteFunc(step.Validations, func(c Validation) bool { return d.renewed(c.Table) })
	d.addPrivateSchema(&step.Delta)
	d.AdoptNew(d.start, &step.Delta)
	if !step.Delta.Empty() {
		d.steps, d.Snapshot = append(d.steps, step), d.Snapshot.With(step.Delta)
	}
	d.step, d.start, d.touched = Step{}, nil, nil
}

// updateDerived brings into line all that follows from a table's definition.
func (d *Definer) updateDerived(t *schema.Table) {
	t.Uses = nil
	for _, c := range t.Columns {
		for _, q := range d.sequencesOf(c) {
			t.Uses = append(t.Uses, q.ID)
		}
	}
	t.Uses = lists.Set(t.Uses)
	for _, index := range d.Snapshot.Indexes(t.ID) {
		columns := indexColumns(t, columnIDs(index.Columns[1:]))
		if d.renewed(t) || index.Name.Schema != t.Name.Schema || !slices.Equal(index.Columns, columns) {
			index = d.edit(index.ID)
			index.Name.Schema, index.Columns = t.Name.Schema, columns
			if d.renewed(t) {
				d.renew(index)
			}
		}
	}
}

func (d *Definer) sequencesOf(c schema.Column) (sequences []*schema.Sequence) {
	if c.Default == "" {
		return nil
	}
	for _, name := range bind.SequencesIn(c.Default) {
		if q := d.Snapshot.Sequence(name); q != nil {
			sequences = append(sequences, q)
		}
	}
	return sequences
}

// apply makes a change of roles or privileges a step by itself.
func (d *Definer) apply(delta catalog.Delta) {
	d.endStep()
	d.step.Delta = delta
	d.endStep()
}
