package ddl

import (
	"cmp"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/settings"
)

// Share is SHARE table AS name [READ ONLY] [WITH (...)].
type Share struct {
	Table, Name *pg_query.RangeVar
	ReadOnly    bool
	Options     schema.Options
}

// Share is SHARE. It returns the temporary table, and the shared one. If those differ, the
// caller must add the rows of the first to the second, and then drop the first.
func (d *Definer) Share(st *Share) (own, shared *schema.Table, err error) {
	own, err = d.Table(st.Table)
	if err != nil {
		return nil, nil, err
	}
	name, err := d.newName(st.Name)
	indexed, valid := settings.ParseBool(cmp.Or(st.Options.Get("indexed"), "off"))
	placement, sharded := optionNodes(st.Options.Without("indexed")), st.Options.Get("hash")+st.Options.Get("zone") != ""
	shared = d.Snapshot.Table(name)
	if own.Name.Temporary() && sharded && shared != nil && shared.Shared != nil && shared.Shared.Sharded {
		return own, shared, d.checkShard(own, shared, placement)
	}
	switch {
	case err != nil:
		return nil, nil, err
	case !own.Name.Temporary():
		return nil, nil, sqlerr.New(sqlerr.WrongObjectType, "%s is the whole cluster's already, and cannot have a second name", d.byID(own.ID)).
			WithHint("Only a temporary table can be shared.")
	case own.Kind == schema.MemoryTable:
		return nil, nil, sqlerr.Unsupported("sharing a memory table").WithHint("Share a copy of it.")
	case name.Temporary():
		return nil, nil, sqlerr.New(sqlerr.InvalidTableDefinition, "a shared table cannot have a temporary name")
	case slices.ContainsFunc(d.Snapshot.Tables(), func(t *schema.Table) bool { return t.Name.Temporary() && t.Name.Name == name.Name }):
		return nil, nil, sqlerr.New(sqlerr.DuplicateTable, "some session has a temporary table named %q", name.Name)
	case !valid:
		return nil, nil, InvalidOption("indexed", st.Options.Get("indexed"))
	case indexed && primaryKey(own) == nil:
		return nil, nil, sqlerr.New(sqlerr.InvalidTableDefinition, "an indexed table needs a primary key")
	case sharded && st.ReadOnly:
		return nil, nil, sqlerr.New(sqlerr.InvalidParameterValue, "a table to which other sessions add their shards cannot be READ ONLY")
	}
	if err := cmp.Or(d.RequireOwner(schema.Object{Relation: own.ID}), d.publish(own, name)); err != nil {
		return nil, nil, err
	}
	ref := &pg_query.RangeVar{Schemaname: name.Schema, Relname: name.Name}
	if placement != nil {
		err = d.AlterTable(&pg_query.AlterTableStmt{Relation: ref, Cmds: []*pg_query.Node{{Node: &pg_query.Node_AlterTableCmd{AlterTableCmd: &pg_query.AlterTableCmd{
			Subtype: pg_query.AlterTableType_AT_SetRelOptions, Def: pg_query.MakeListNode(placement),
		}}}}})
	}
	if key := primaryKey(own); err == nil && indexed && len(key) > 1 {
		err = d.addIndex(d.edit(own.ID), indexSpec{columns: ColumnNames(own, key[:1])})
	}
	d.endStep()
	shared = d.edit(own.ID)
	shared.Shared, shared.OnCommit = (&schema.Sharing{ReadOnly: st.ReadOnly, Sharded: sharded}), ""
	if primaryKey(own) != nil {
		shared.OnRepeat = schema.Replace
	}
	return shared, shared, err
}

// publish moves a temporary table, with its indexes and sequences, to a lasting name.
func (d *Definer) publish(own *schema.Table, name schema.Name) error {
	if d.Snapshot.Taken(name) {
		return alreadyExists(name)
	}
	// Their names were made from one that any session may have.
	t := d.edit(own.ID)
	like := &schema.Table{Name: name}
	for _, key := range own.Keys {
		fresh := d.relationName(like, ColumnNames(own, key.Columns), "key")
		if key.Primary {
			fresh = d.relationName(like, nil, "pkey")
		}
		if err := d.renameIndex(t, key.Name, fresh); err != nil {
			return err
		}
	}
	for _, index := range d.Snapshot.Indexes(own.ID) {
		if keyNamed(t, index.Name.Name) < 0 && d.Snapshot.Taken(siblingName(like, index.Name.Name)) {
			return alreadyExists(siblingName(like, index.Name.Name))
		}
	}
	for _, q := range d.Snapshot.Owned(own.ID) {
		if err := d.rename(d.byID(q.ID), siblingName(like, d.relationName(like, ColumnNames(own, []schema.ColumnID{q.Column}), "seq"))); err != nil {
			return err
		}
	}
	err := d.rename(d.byID(own.ID), name)
	d.endStep()
	return err
}

// checkShard refuses a shard that differs from the table in its columns, or in the placement asked for.
func (d *Definer) checkShard(own, shared *schema.Table, placement []*pg_query.Node) error {
	if !slices.EqualFunc(own.Columns, shared.Columns, func(a, b schema.Column) bool { return a.Name == b.Name && Declared(a.Type) == Declared(b.Type) }) {
		return sqlerr.New(sqlerr.DatatypeMismatch, "table %q does not have the columns of %q", own.Name.Name, shared.Name)
	}
	asked := shared.Clone()
	o, err := readOptions(placement)
	if err == nil {
		err = d.place(asked, o)
	}
	keepManualPlacement(asked, shared)
	if err == nil && !samePlacement(asked, shared) {
		err = sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists, with another placement", shared.Name.Name)
	}
	return err
}

func optionNodes(options schema.Options) (nodes []*pg_query.Node) {
	for _, o := range options {
		nodes = append(nodes, pg_query.MakeSimpleDefElemNode(o.Name, pg_query.MakeStrNode(o.Value), -1))
	}
	return nodes
}

// AddShard returns the statements that move a session's rows into a shared table.
func AddShard(own, shared *schema.Table) (insert *pg_query.InsertStmt, drop *pg_query.DropStmt, err error) {
	statements, err := parse.Parse("INSERT INTO " + bind.Spell(shared.Name) + " OVERRIDING SYSTEM VALUE TABLE " + bind.Spell(own.Name) + "; DROP TABLE " + bind.Spell(own.Name))
	if err != nil {
		return nil, nil, err
	}
	return statements[0].Node.GetInsertStmt(), statements[1].Node.GetDropStmt(), nil
}
