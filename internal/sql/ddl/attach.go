package ddl

import (
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
)

// attach makes a table's rows live with the rows of another that they refer to.
func (d *Definer) attach(t *schema.Table, o tableOptions) error {
	name, err := bind.ParseName(o.attach)
	if err != nil {
		return err
	}
	parent, err := d.Usable(&pg_query.RangeVar{Schemaname: name.Schema, Relname: name.Name, Location: -1}, schema.References)
	if err != nil {
		return err
	}
	for above := parent; above != nil; above = d.Snapshot.TableByID(above.AttachedTo()) {
		if above.ID == t.ID {
			return sqlerr.New(sqlerr.InvalidTableDefinition, "table %q would be attached to itself", t.Name)
		}
	}
	layout := parent.Layout
	if err := o.size(&layout); err != nil {
		return err
	}
	if layout != parent.Layout || o.zone != "" && parent.ZoneBy == "" {
		return sqlerr.New(sqlerr.InvalidParameterValue, "an attached table has the zones and copies of its parent, %q", parent.Name)
	}
	var hash []schema.ColumnID
	if o.hash != "" {
		hash, err = hashKey(t, o.hash)
		if err != nil {
			return err
		}
	}
	i := slices.IndexFunc(t.ForeignKeys, func(key schema.ForeignKey) bool {
		return key.Parent == parent.ID && includes(key.ParentColumns, placementKey(parent)) && includes(key.Columns, hash)
	})
	if i < 0 {
		key, err := d.impliedKey(t, parent, hash)
		if err != nil {
			return err
		}
		if err := d.linkForeignKey(t, key); err != nil {
			return err
		}
		i = len(t.ForeignKeys) - 1
	}
	t.ForeignKeys[i].Attaches = true
	for _, id := range t.ForeignKeys[i].Columns {
		d.setNotNull(t, columnOf(t, id)) // a NULL would make an orphan
	}
	d.put(t)
	if err := d.inheritPlacement(t); err != nil {
		return err
	}
	if hash != nil && t.HashKey != nil && !slices.Equal(hash, t.HashKey) {
		return InvalidOption("hash", o.hash).WithDetail("To match table %q it must be: %s.", parent.Name, strings.Join(ColumnNames(t, t.HashKey), ", "))
	}
	if o.zone != "" {
		if zone, err := bind.DefineZone(t, o.zone); err != nil || zone != t.ZoneBy {
			return InvalidOption("zone", o.zone).WithDetail("To match table %q it must be: %s.", parent.Name, t.ZoneBy)
		}
	}
	return nil
}

// impliedKey returns the foreign key of an attached table that declares none.
func (d *Definer) impliedKey(t, parent *schema.Table, hash []schema.ColumnID) (key schema.ForeignKey, err error) {
	placed := placementKey(parent)
	if len(parent.Keys) == 0 && len(parent.HashKey) > 0 {
		parent = d.edit(parent.ID)
		if err := d.addIndex(parent, indexSpec{columns: ColumnNames(parent, placed), key: new(schema.Key)}); err != nil {
			return key, err
		}
		d.notice("adding the unique constraint %q, so that each attached row has one parent", parent.Keys[0].Name)
	}
	key = schema.ForeignKey{Parent: parent.ID, ParentColumns: primaryKey(parent)}
	if slices.ContainsFunc(parent.Keys, func(k schema.Key) bool { return sameColumns(k.Columns, placed) }) {
		key.ParentColumns = placed
	}
	if key.ParentColumns == nil || !includes(key.ParentColumns, placed) {
		return key, sqlerr.New(sqlerr.InvalidForeignKey, "cannot attach to table %q, because it has no primary key that includes the columns that place its rows", parent.Name)
	}
	names, own := ColumnNames(parent, key.ParentColumns), primaryKey(t)
	switch named, err := resolveColumns(t, names, "a key"); {
	case len(hash) == len(names):
		key.Columns = hash
	case len(own) > len(names) && includes(own[:len(names)], hash):
		key.Columns = own[:len(names)]
	case err == nil && includes(named, hash):
		key.Columns = named
	default:
		return key, sqlerr.New(sqlerr.InvalidForeignKey, "cannot tell which columns of table %q refer to (%s) in table %q", t.Name, strings.Join(names, ", "), parent.Name).
			WithHint("Declare a FOREIGN KEY, or start the primary key with them.")
	}
	return key, nil
}

// inheritPlacement gives an attached table its parent's placement, in terms of its own columns.
func (d *Definer) inheritPlacement(t *schema.Table) (err error) {
	key := t.ForeignKeys[slices.IndexFunc(t.ForeignKeys, func(k schema.ForeignKey) bool { return k.Attaches })]
	parent := d.Snapshot.TableByID(key.Parent)
	placed := placementKey(parent)
	if !includes(key.ParentColumns, placed) || len(placed) == 0 && parent.ZoneBy == "" && parent.Layout.Copies != schema.AllCopies {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "the rows of attached table %q cannot be kept with those of %q", t.Name, parent.Name).
			WithDetail("The parent must be on every node, or placed by columns among (%s).", strings.Join(ColumnNames(parent, key.ParentColumns), ", "))
	}
	t.Layout, t.HashKey, t.ZoneBy = parent.Layout, nil, ""
	renamed := map[string]string{}
	for _, id := range placed {
		theirs, ours := columnOf(parent, id), columnOf(t, key.Columns[slices.Index(key.ParentColumns, id)])
		renamed[theirs.Name] = ours.Name
		if parent.ZoneBy == "" {
			t.HashKey = append(t.HashKey, ours.ID)
		} else if !sameZones(ours.Type, theirs.Type) {
			return sqlerr.New(sqlerr.DatatypeMismatch, "column %q of attached table %q must have type %s, for its parent's zone expression", ours.Name, t.Name, theirs.Type)
		}
	}
	if parent.ZoneBy != "" {
		t.ZoneBy, err = bind.RenameColumns(parent.ZoneBy, renamed)
	}
	return err
}

// sameZones reports whether any expression gives one result for equal values of the two types.
func sameZones(a, b schema.Type) bool {
	integer := func(t schema.Type) bool {
		return !t.Array && (t.Kind == schema.Int2 || t.Kind == schema.Int4 || t.Kind == schema.Int8)
	}
	return Declared(a) == Declared(b) || integer(a) && integer(b)
}

func samePlacement(a, b *schema.Table) bool {
	return a.Layout == b.Layout && a.ZoneBy == b.ZoneBy && slices.Equal(a.HashKey, b.HashKey)
}

// moveAttached moves the tables attached to one whose step has ended, each in a step of its own.
func (d *Definer) moveAttached(parent schema.RelationID) error {
	for _, r := range d.Snapshot.References(parent) {
		if !r.Attaches {
			continue
		}
		moved := r.Child.Clone()
		if err := d.inheritPlacement(moved); err != nil {
			return err
		}
		if samePlacement(moved, r.Child) {
			continue
		}
		d.put(moved)
		if err := d.endAlter(&alteration{old: r.Child, t: moved}); err != nil {
			return err
		}
	}
	return nil
}
