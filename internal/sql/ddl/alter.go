package ddl

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/authz"
)

// alteration is what one ALTER TABLE has done so far. However many actions it has, the rows are rewritten once.
type alteration struct {
	old, t *schema.Table
	// values gives, over the old row, the added and retyped columns that are not simply the old value or NULL.
	values map[schema.ColumnID]*pg_query.Node
	// reshaped says that the files cannot hold the retyped columns.
	reshaped bool
	// constraints wait until every column is there.
	constraints    []*pg_query.Constraint
	added, retyped []schema.ColumnID
}

// The passes of an ALTER TABLE. As in PostgreSQL they, and not the order written, say what an action sees.
const (
	dropping = iota
	retyping
	adding
	constraining
	finishing
)

func passOf(cmd *pg_query.AlterTableCmd) int {
	switch cmd.Subtype {
	case pg_query.AlterTableType_AT_DropColumn, pg_query.AlterTableType_AT_DropConstraint, pg_query.AlterTableType_AT_DropNotNull, pg_query.AlterTableType_AT_DropIdentity:
		return dropping
	case pg_query.AlterTableType_AT_ColumnDefault:
		if cmd.Def == nil {
			return dropping
		}
	case pg_query.AlterTableType_AT_AlterColumnType:
		return retyping
	case pg_query.AlterTableType_AT_AddColumn:
		return adding
	case pg_query.AlterTableType_AT_AddConstraint, pg_query.AlterTableType_AT_SetNotNull:
		return constraining
	}
	return finishing
}

// AlterTable is ALTER TABLE with a list of actions.
func (d *Definer) AlterTable(st *pg_query.AlterTableStmt) error {
	o, err := d.findToAlter(st.Relation, tableKind, st.MissingOk)
	if o == nil {
		return err
	}
	if err := authz.CheckChangeable(d.Snapshot.TableByID(o.id), schema.Update); err != nil {
		return err
	}
	a := &alteration{old: d.Snapshot.TableByID(o.id), values: map[schema.ColumnID]*pg_query.Node{}}
	a.t = d.edit(o.id)
	for pass := dropping; pass <= finishing; pass++ {
		for _, node := range st.Cmds {
			if cmd := node.GetAlterTableCmd(); passOf(cmd) == pass {
				if err := d.alterAction(a, cmd); err != nil {
					return err
				}
			}
		}
		switch pass {
		case retyping:
			err = d.checkRetyped(a)
		case constraining:
			err = d.addKeys(a.t, a.constraints)
			if err == nil {
				err = d.addRules(a.t, a.constraints)
			}
		}
		if err != nil {
			return err
		}
	}
	return d.endAlter(a)
}

var capital = regexp.MustCompile(`\B[A-Z]`)

func (d *Definer) alterAction(a *alteration, cmd *pg_query.AlterTableCmd) error {
	switch cmd.Subtype {
	case pg_query.AlterTableType_AT_AddColumn:
		return d.alterAddColumn(a, cmd)
	case pg_query.AlterTableType_AT_DropColumn:
		return d.dropColumn(a.t, cmd)
	case pg_query.AlterTableType_AT_AlterColumnType:
		return d.retype(a, cmd)
	case pg_query.AlterTableType_AT_SetNotNull, pg_query.AlterTableType_AT_DropNotNull, pg_query.AlterTableType_AT_ColumnDefault,
		pg_query.AlterTableType_AT_AddIdentity, pg_query.AlterTableType_AT_SetIdentity, pg_query.AlterTableType_AT_DropIdentity:
		return d.alterColumn(a.t, cmd)
	case pg_query.AlterTableType_AT_AddConstraint:
		a.constraints = append(a.constraints, cmd.Def.GetConstraint())
		return nil
	case pg_query.AlterTableType_AT_DropConstraint:
		return d.dropConstraint(a.t, cmd)
	case pg_query.AlterTableType_AT_SetRelOptions, pg_query.AlterTableType_AT_ResetRelOptions:
		return d.alterOptions(a.t, cmd)
	}
	action := capital.ReplaceAllString(strings.TrimPrefix(cmd.Subtype.String(), "AT_"), " $0")
	return sqlerr.Unsupported("ALTER TABLE's action %q", strings.ToLower(action))
}

// alterOptions is SET and RESET of a table's options.
func (d *Definer) alterOptions(t *schema.Table, cmd *pg_query.AlterTableCmd) error {
	reset := cmd.Subtype == pg_query.AlterTableType_AT_ResetRelOptions
	nodes, err := d.alterOrder(t, cmd.Def.GetList().GetItems(), reset)
	if err != nil || len(nodes) == 0 {
		return err
	}
	was := optionsOf(d.Snapshot, t)
	var o tableOptions
	if reset {
		o, err = was.without(nodes)
	} else {
		o, err = readOptions(nodes)
		if err == nil {
			o, err = was.with(o)
		}
	}
	if err != nil || o == was {
		return err
	}
	before := *t
	if err := d.place(t, o); err != nil {
		return err
	}
	if o.attach == "" {
		keepManualPlacement(t, &before)
	}
	d.put(t)
	return nil
}

// keepManualPlacement leaves zones that were placed by hand where they are, unless the rows must move anyway.
func keepManualPlacement(t, before *schema.Table) {
	placed := t.Layout
	t.Layout.Owner = before.Layout.Owner
	if !samePlacement(t, before) {
		t.Layout = placed
	}
}

// endAlter ends the step that alters a table, and has the tables attached to it follow.
func (d *Definer) endAlter(a *alteration) error {
	t := a.t
	if err := checkColumns(t); err != nil {
		return err
	}
	if err := d.indexKeys(t); err != nil {
		return err
	}
	inPlace := !a.reshaped && samePlacement(t, a.old)
	if inPlace {
		var err error
		inPlace, err = d.addInPlace(a)
		if err != nil {
			return err
		}
	}
	if !inPlace {
		d.renew(t)
		for i := range t.Columns {
			t.Columns[i].Type = Declared(t.Columns[i].Type)
		}
		q, err := bind.Rewrite(a.old, t, a.values, d.Env)
		if err != nil {
			return err
		}
		d.step.Rewrite = &bind.Write{Table: t, Query: q}
	}
	d.endStep()
	return d.moveAttached(t.ID)
}

func (d *Definer) alterAddColumn(a *alteration, cmd *pg_query.AlterTableCmd) error {
	t, def := a.t, cmd.Def.GetColumnDef()
	if t.ColumnIndex(def.Colname) >= 0 {
		return d.skip(cmd.MissingOk, columnExists(t.Name, def.Colname), sqlerr.DuplicateColumn)
	}
	constraints, err := d.addColumn(t, def)
	if err != nil {
		return err
	}
	c := t.Columns[len(t.Columns)-1]
	a.constraints, a.added = append(a.constraints, constraints...), append(a.added, c.ID)
	if c.Default != "" {
		a.values[c.ID], err = parse.ParseExpression(c.Default)
	}
	return err
}

func columnExists(relation schema.Name, column string) *sqlerr.Error {
	return sqlerr.New(sqlerr.DuplicateColumn, "column %q of relation %q already exists", column, relation.Name)
}

func (d *Definer) dropColumn(t *schema.Table, cmd *pg_query.AlterTableCmd) error {
	position := t.ColumnIndex(cmd.Name)
	if position < 0 {
		return d.skip(cmd.MissingOk, noColumn(t, cmd.Name), sqlerr.SuccessfulCompletion)
	}
	c := t.Columns[position]
	if slices.Contains(placementKey(t), c.ID) {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot drop column %q because it places the rows of relation %q", c.Name, t.Name.Name).
			WithHint("Change the placement first, with ALTER TABLE ... SET or RESET.")
	}
	users, others, err := d.viewsOf(t, position)
	if err != nil {
		return err
	}
	what := "column " + c.Name + " of table " + t.Name.String()
	drops := d.newDrop(what)
	for _, v := range users {
		drops.dependent(v.ID, what)
	}
	for _, key := range t.Keys {
		if slices.Contains(key.Columns, c.ID) {
			drops.index(t, key.Name)
		}
	}
	for _, index := range d.Snapshot.Indexes(t.ID) {
		if slices.Contains(columnIDs(index.Columns), c.ID) {
			drops.index(t, index.Name.Name)
		}
	}
	for _, q := range d.Snapshot.Owned(t.ID) {
		if q.Column == c.ID {
			drops.relation(q.ID)
		}
	}
	t.Checks = slices.DeleteFunc(t.Checks, func(check schema.Check) bool { return slices.Contains(bind.ColumnsIn(check.Expression), c.Name) })
	t.ForeignKeys = slices.DeleteFunc(t.ForeignKeys, func(key schema.ForeignKey) bool { return slices.Contains(key.Columns, c.ID) })
	d.dropFromOrder(t, c)
	t.LastColumn = max(t.LastColumn, t.Columns[len(t.Columns)-1].ID)
	t.Columns, t.Retired = slices.Delete(t.Columns, position, position+1), append(t.Retired, schema.Column{ID: c.ID, Type: c.Type, Added: c.Added})
	d.put(t)
	for _, v := range others {
		d.putView(v)
	}
	return drops.finish(cmd.Behavior)
}

// viewsOf sorts the views of a table into those that use a column, and the
// others as they must be once it is gone. A view uses what it cannot do without.
func (d *Definer) viewsOf(t *schema.Table, position int) (users, others []*schema.View, err error) {
	narrow := t.Clone()
	narrow.Columns = slices.Delete(narrow.Columns, position, position+1)
	for _, id := range d.Snapshot.UsedBy(t.ID) {
		v := d.Snapshot.QueryOf(id)
		if v == nil {
			return nil, nil, sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot change a column of table %s because %s writes to it", t.Name, d.byID(id))
		}
		without := *v
		without.Query, err = bind.HideInView(v.Query, t.Name, position)
		if err != nil {
			return nil, nil, err
		}
		others = append(others, &without)
	}
	now := d.Snapshot
	narrowed := now.With(catalog.Delta{PutTables: []*schema.Table{narrow}, PutViews: others})
	defer func() { d.Snapshot = now }()
	for _, without := range others {
		v := now.QueryOf(without.ID)
		d.Snapshot = now
		before, err := bind.Meaning(v, d.Env)
		if err != nil {
			return nil, nil, err
		}
		d.Snapshot = narrowed
		if after, err := bind.Meaning(without, d.Env); err != nil || !after.Equal(before) {
			users = append(users, v)
		}
	}
	return users, others, nil
}

func (d *Definer) retype(a *alteration, cmd *pg_query.AlterTableCmd) error {
	t, def := a.t, cmd.Def.GetColumnDef()
	c, err := namedColumn(t, cmd.Name)
	if err != nil {
		return err
	}
	if slices.Contains(a.retyped, c.ID) {
		return sqlerr.New(sqlerr.FeatureNotSupported, "cannot alter type of column %q twice", c.Name)
	}
	to, err := d.columnType(def)
	if err != nil {
		return err
	}
	if users, _, err := d.viewsOf(t, t.ColumnIndex(c.Name)); err != nil {
		return err
	} else if len(users) > 0 {
		return sqlerr.New(sqlerr.FeatureNotSupported, "cannot alter type of a column used by a view or rule").
			WithDetail("View %s depends on column %q.", users[0].Name, c.Name)
	}
	if c.Identity != "" {
		q := *d.sequencesOf(*c)[0]
		err = d.configure(&q, &to, nil)
		d.putSequence(&q)
	} else if c.Default != "" {
		c.Default, err = bind.RetypeDefault(*c, to, d.Env)
	}
	a.retyped, a.values[c.ID] = append(a.retyped, c.ID), def.RawDefault
	if def.RawDefault != nil || !widens(c.Type, to) {
		a.reshaped, c.Type = true, to
	} else if to != Declared(c.Type) {
		c.Type = to
	}
	return err
}

// widens reports whether every stored value of one type is a value of another as it stands.
func widens(from, to schema.Type) bool {
	varying := func(t schema.Type) bool { return t.Kind == schema.Text || t.Kind == schema.Varchar }
	return Declared(from) == to ||
		varying(from) && varying(to) && from.Array == to.Array && (to.Length == 0 || from.Length != 0 && from.Length <= to.Length)
}

// checkRetyped checks that all that is built on a table's columns suits their new types.
func (d *Definer) checkRetyped(a *alteration) error {
	t := a.t
	if len(a.retyped) == 0 {
		return nil
	}
	errs := []error{checkOrder(t)}
	for _, check := range t.Checks {
		_, err := bind.CheckOf(t, check, d.Env)
		errs = append(errs, err)
	}
	for _, key := range t.Keys {
		errs = append(errs, checkComparable(t, key.Columns))
	}
	for _, key := range t.ForeignKeys {
		errs = append(errs, d.checkTypes(t, key))
	}
	for _, r := range d.Snapshot.References(t.ID) {
		errs = append(errs, d.checkTypes(r.Child, r.ForeignKey))
	}
	for _, id := range t.HashKey {
		errs = append(errs, placement.CheckKey(columnOf(t, id).Type))
	}
	if t.ZoneBy != "" {
		_, err := bind.ZoneOf(t)
		errs = append(errs, err)
	}
	if t.AttachedTo() != 0 {
		errs = append(errs, d.inheritPlacement(t))
	}
	for _, index := range d.Snapshot.Indexes(t.ID) {
		errs = append(errs, checkComparable(t, index.Index.Key), d.rehash(t, index))
	}
	return cmp.Or(errs...)
}

// rehash takes from an index's hash key the columns that can no longer be hashed.
func (d *Definer) rehash(t, index *schema.Table) error {
	hash := hashable(t, index.HashKey)
	if len(hash) == 0 {
		hash = hashable(t, index.Index.Key)
	}
	switch {
	case len(hash) == 0 && keyNamed(t, index.Name.Name) >= 0:
		d.remove(index.ID)
	case len(hash) == 0:
		return unhashable(t, index.Index.Key)
	case !slices.Equal(hash, index.HashKey):
		d.edit(index.ID).HashKey = hash
	}
	return nil
}
