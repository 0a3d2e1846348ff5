package ddl

import (
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
)

// CreateTable is CREATE TABLE with a list of columns.
func (d *Definer) CreateTable(st *pg_query.CreateStmt) error {
	switch {
	case st.Partspec != nil || st.Partbound != nil:
		return sqlerr.Unsupported("table partitioning").WithHint("Use WITH (hash = '...') or WITH (zone = '...').")
	case len(st.InhRelations) > 0:
		return sqlerr.Unsupported("INHERITS")
	case st.OfTypename != nil:
		return sqlerr.Unsupported("CREATE TABLE ... OF")
	}
	t, err := d.newTable(&pg_query.IntoClause{
		Rel: st.Relation, OnCommit: st.Oncommit, TableSpaceName: st.Tablespacename, AccessMethod: st.AccessMethod,
	}, st.IfNotExists)
	if t == nil {
		return err
	}
	d.put(t)
	var constraints []*pg_query.Constraint
	var likes []*pg_query.TableLikeClause
	for _, element := range st.TableElts {
		switch e := element.Node.(type) {
		case *pg_query.Node_ColumnDef:
			var own []*pg_query.Constraint
			own, err = d.addColumn(t, e.ColumnDef)
			constraints = append(constraints, own...)
		case *pg_query.Node_TableLikeClause:
			likes, err = append(likes, e.TableLikeClause), d.likeColumns(t, e.TableLikeClause)
		default:
			constraints = append(constraints, element.GetConstraint())
		}
		if err == nil && len(t.Columns) > maxColumns {
			err = checkColumns(t)
		}
		if err != nil {
			return err
		}
	}
	return d.completeTable(t, st.Options, constraints, likes)
}

// completeTable gives a new table, which has its columns, all the rest.
func (d *Definer) completeTable(t *schema.Table, options []*pg_query.Node, constraints []*pg_query.Constraint, likes []*pg_query.TableLikeClause) error {
	if err := checkColumns(t); err != nil {
		return err
	}
	o, err := readOptions(options)
	if err != nil {
		return err
	}
	if err := d.order(t, o.orderBy); err != nil {
		return err
	}
	if o.attach == "" {
		err = d.place(t, o)
	} else if name, _ := bind.ParseName(o.attach); name.Name != "" {
		// Attaching needs the keys, whose indexes need the layout.
		if parent, _, _ := d.Lookup(name.Schema, name.Name); parent != nil {
			t.Layout = parent.Layout
		}
	}
	if err == nil {
		err = d.addKeys(t, constraints)
	}
	for _, like := range likes {
		if err == nil {
			err = d.likeConstraints(t, like)
		}
	}
	if err == nil {
		err = d.addRules(t, constraints)
	}
	if err == nil && o.attach != "" {
		err = d.place(t, o)
	}
	if err != nil {
		return err
	}
	return d.indexKeys(t)
}

// CreateTableAs is CREATE TABLE AS and SELECT INTO. It returns the query for the
// new table's rows, or nil if the table exists and the statement allows that.
func (d *Definer) CreateTableAs(into *pg_query.IntoClause, query *pg_query.SelectStmt, ifNotExists bool) (*bind.Write, error) {
	if into.AccessMethod == "memory" && into.Rel.Relpersistence == "t" {
		return d.createInMemory(into, query, ifNotExists)
	}
	t, err := d.newTable(into, ifNotExists)
	if t == nil {
		return nil, err
	}
	q, err := bind.CreateAs(query, d.Env)
	if err != nil {
		return nil, err
	}
	if len(into.ColNames) > len(q.Fields) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "too many column names were specified")
	}
	for _, field := range q.Fields {
		appendColumn(t, schema.Column{Name: field.Name, Type: Declared(field.Type)})
	}
	for i, name := range Names(into.ColNames) {
		t.Columns[i].Name = name
	}
	d.put(t)
	return &bind.Write{Table: t, Query: q}, d.completeTable(t, into.Options, nil, nil)
}

var onCommitActions = map[pg_query.OnCommitAction]schema.OnCommit{
	pg_query.OnCommitAction_ONCOMMIT_DELETE_ROWS: schema.DeleteRows, pg_query.OnCommitAction_ONCOMMIT_DROP: schema.DropTable,
}

// newTable returns a table that has only its name, or nil if there is none to create.
func (d *Definer) newTable(into *pg_query.IntoClause, ifNotExists bool) (*schema.Table, error) {
	name, err := d.newName(into.Rel)
	switch {
	case err != nil:
		return nil, err
	case into.OnCommit > pg_query.OnCommitAction_ONCOMMIT_NOOP && !name.Temporary():
		return nil, sqlerr.New(sqlerr.InvalidTableDefinition, "ON COMMIT can only be used on temporary tables")
	case into.TableSpaceName != "":
		return nil, sqlerr.Unsupported("TABLESPACE")
	case into.AccessMethod != "":
		return nil, sqlerr.Unsupported("CREATE TABLE ... USING").WithHint("Only CREATE TEMP TABLE ... USING memory AS is.")
	}
	if d.Snapshot.Taken(name) {
		return nil, d.skip(ifNotExists, alreadyExists(name), sqlerr.DuplicateTable)
	}
	return &schema.Table{ID: schema.RelationID(d.NewID()), Generation: schema.GenerationID(d.NewID()), Name: name, OnCommit: onCommitActions[into.OnCommit]}, nil
}

// LIKE's options. The others name things that no table has.
const (
	likeChecks   = 1 << 2
	LikeDefaults = 1 << 3
	likeIdentity = 1 << 5
	likeIndexes  = 1 << 6
	likeStorage  = 1 << 8
)

// likeSource returns the table or view that LIKE names, which is never the table being made.
func (d *Definer) likeSource(like *pg_query.TableLikeClause) (*schema.Table, *schema.View, error) {
	before := d.Scope
	before.Snapshot = d.start
	t, v, err := before.find(like.Relation)
	switch {
	case v != nil:
		err = d.Require(schema.Object{Relation: v.ID}, schema.Select)
	case t != nil && IsSystem(t.ID):
		err = sqlerr.Unsupported("LIKE a system table")
	case t != nil:
		err = d.Require(schema.Object{Relation: t.ID}, schema.Select)
	}
	return t, v, err
}

func (d *Definer) likeColumns(t *schema.Table, like *pg_query.TableLikeClause) error {
	table, view, err := d.likeSource(like)
	if err != nil {
		return err
	}
	if view != nil {
		for _, field := range view.Columns {
			appendColumn(t, schema.Column{Name: field.Name, Type: Declared(field.Type)})
		}
		return nil
	}
	for _, source := range table.Visible() {
		c := appendColumn(t, schema.Column{Name: source.Name, Type: Declared(source.Type), NotNull: source.NotNull})
		switch {
		case source.Identity == "" && like.Options&LikeDefaults != 0:
			c.Default = source.Default
		case source.Identity != "" && like.Options&likeIdentity != 0:
			q := *d.sequencesOf(source)[0]
			q.ID, q.Name = schema.RelationID(d.NewID()), siblingName(t, d.relationName(t, []string{c.Name}, "seq"))
			d.restart(&q, q.Start)
			c.Identity = source.Identity
			d.attachSequence(t, c, &q)
		}
	}
	return nil
}

func (d *Definer) likeConstraints(t *schema.Table, like *pg_query.TableLikeClause) error {
	source, _, err := d.likeSource(like)
	if source == nil {
		return err
	}
	if like.Options&likeChecks != 0 {
		for _, check := range source.Checks {
			if err := checkConstraintName(t, check.Name); err != nil {
				return err
			}
			t.Checks = append(t.Checks, check)
		}
		sortChecks(t)
	}
	if like.Options&likeStorage != 0 && len(t.OrderBy) == 0 {
		if err := d.order(t, orderOf(source)); err != nil {
			return err
		}
	}
	if like.Options&likeIndexes == 0 {
		return nil
	}
	var specs []indexSpec
	included := func(index *schema.Table) []string {
		if index == nil {
			return nil
		}
		return ColumnNames(index, columnIDs(index.Columns[1+len(index.Index.Key):]))
	}
	for _, key := range source.Keys {
		specs = append(specs, indexSpec{columns: ColumnNames(source, key.Columns), included: included(d.indexNamed(source, key.Name)), key: &key})
	}
	for _, index := range d.Snapshot.Indexes(source.ID) {
		if keyNamed(source, index.Name.Name) < 0 {
			specs = append(specs, indexSpec{columns: ColumnNames(source, index.Index.Key), included: included(index)})
		}
	}
	for _, spec := range specs {
		if err := d.addIndex(t, spec); err != nil {
			return err
		}
	}
	return nil
}
