package ddl

import (
	"cmp"
	"slices"
	"strconv"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/placement"
	"hyades/internal/query/bind"
)

// maxIndexes bounds a table's indexes, since each is written by every commit to the table.
const maxIndexes = 32

// indexSpec is an index or a key as a statement asks for it.
type indexSpec struct {
	name              string // empty for one to be made up
	columns, included []string
	options           tableOptions
	key               *schema.Key // says what kind of key it is; nil if it is not unique
}

// CreateIndex is CREATE [UNIQUE] INDEX. No build blocks readers, so CONCURRENTLY changes nothing.
func (d *Definer) CreateIndex(st *pg_query.IndexStmt) error {
	t, err := d.Stored(st.Relation)
	switch {
	case err != nil:
		return err
	case t.Kind.Numbered() || t.Kind == schema.StateTable:
		return sqlerr.Unsupported("an index on %s", kindOf(t).withArticle())
	case st.Unique && t.Kind.Materialized():
		return sqlerr.Unsupported("a unique index on an extract").WithHint("Its rows are the source's to constrain. Use the option key, or a plain index.")
	case st.WhereClause != nil:
		return sqlerr.Unsupported("a partial index")
	case st.AccessMethod != "btree" && st.AccessMethod != "hash":
		return sqlerr.Unsupported("index method %q", st.AccessMethod)
	case st.NullsNotDistinct:
		return sqlerr.Unsupported("NULLS NOT DISTINCT")
	case st.TableSpace != "":
		return sqlerr.Unsupported("TABLESPACE")
	}
	spec := indexSpec{name: st.Idxname}
	if st.Unique {
		spec.key = &schema.Key{IndexOnly: true}
	}
	spec.columns, err = indexedNames(st.IndexParams)
	if err != nil {
		return err
	}
	spec.included, err = indexedNames(st.IndexIncludingParams)
	if err != nil {
		return err
	}
	spec.options, err = readIndexOptions(st.Options)
	if err != nil {
		return err
	}
	if name := siblingName(t, st.Idxname); d.Snapshot.Taken(name) {
		return d.skip(st.IfNotExists, alreadyExists(name), sqlerr.DuplicateTable)
	}
	return d.addIndex(d.edit(t.ID), spec)
}

// indexedNames reads an index's columns. It keeps no order, so ASC, DESC and NULLS mean nothing to it.
func indexedNames(nodes []*pg_query.Node) (names []string, err error) {
	for _, node := range nodes {
		switch e := node.GetIndexElem(); {
		case e.Expr != nil:
			return nil, sqlerr.Unsupported("an index on an expression")
		case len(e.Opclass) > 0:
			return nil, sqlerr.Unsupported("an operator class in an index")
		case len(e.Collation) > 0 && !isByteOrder(Names(e.Collation)):
			return nil, sqlerr.Unsupported("COLLATE in an index")
		default:
			names = append(names, e.Name)
		}
	}
	return names, nil
}

func readIndexOptions(nodes []*pg_query.Node) (tableOptions, error) {
	o, err := readOptions(nodes)
	if err == nil && (o.zone != "" || o.attach != "" || o.orderBy != "") {
		err = sqlerr.New(sqlerr.InvalidParameterValue, "an index's options are hash, zones and copies")
	}
	return o, err
}

func (d *Definer) addIndex(t *schema.Table, spec indexSpec) error {
	columns, err := resolveColumns(t, slices.Concat(spec.columns, spec.included), "an index or key")
	if err != nil {
		return err
	}
	key := lists.Unique(columns[:len(spec.columns)])
	constraint := spec.key != nil && !spec.key.IndexOnly
	if constraint && len(key) < len(spec.columns) {
		return sqlerr.New(sqlerr.DuplicateColumn, "a column appears twice in a key of table %q", t.Name.Name)
	}
	if constraint && spec.key.Primary && primaryKey(t) != nil {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "multiple primary keys for table %q are not allowed", t.Name.Name)
	}
	if err := cmp.Or(checkComparable(t, key), checkRoom(t)); err != nil {
		return err
	}
	name, err := d.indexName(t, spec)
	if err != nil {
		return err
	}
	if spec.key != nil {
		spec.key.Name, spec.key.Columns = name, key
		d.addKey(t, *spec.key)
	}
	// Any other key gets an index only if its table's placement calls for one.
	if spec.key == nil || len(spec.included) > 0 || spec.options != (tableOptions{}) || !constraint && len(hashable(t, key)) > 0 {
		return d.newIndex(t, name, key, lists.Unique(columns), spec.options)
	}
	return nil
}

func (d *Definer) indexName(t *schema.Table, spec indexSpec) (string, error) {
	constraint := spec.key != nil && !spec.key.IndexOnly
	var columns []string
	for _, column := range slices.Concat(spec.columns, spec.included) {
		name := column
		for n := 1; slices.Contains(columns, name); n++ {
			name = column + strconv.Itoa(n)
		}
		columns = append(columns, name)
	}
	switch {
	case spec.name != "" && d.Snapshot.Taken(siblingName(t, spec.name)):
		return "", alreadyExists(siblingName(t, spec.name))
	case spec.name != "" && constraint:
		return spec.name, checkConstraintName(t, spec.name)
	case spec.name != "":
		return spec.name, nil
	case !constraint:
		return d.relationName(t, columns, "idx"), nil
	case spec.key.Primary:
		return d.relationName(t, nil, "pkey"), nil
	}
	return d.relationName(t, columns, "key"), nil
}

func (d *Definer) addKey(t *schema.Table, key schema.Key) {
	if key.Primary {
		for _, id := range key.Columns {
			d.setNotNull(t, columnOf(t, id))
		}
	}
	t.Keys = append(t.Keys, key)
	d.put(t)
	d.validateLater(Validation{Table: t, Key: &key})
}

func checkComparable(t *schema.Table, key []schema.ColumnID) error {
	for _, id := range key {
		switch c := columnOf(t, id); c.Type.Kind {
		case schema.JSON:
			return sqlerr.New(sqlerr.UndefinedObject, `data type json has no default operator class for access method "btree"`)
		case schema.JSONB:
			return sqlerr.Unsupported("a key or an index on type %s", c.Type)
		}
	}
	return nil
}

func hashable(t *schema.Table, ids []schema.ColumnID) []schema.ColumnID {
	return slices.DeleteFunc(slices.Clone(ids), func(id schema.ColumnID) bool { return placement.CheckKey(columnOf(t, id).Type) != nil })
}

// newIndex makes the hidden table of an index, which by default has as many zones and copies as its base.
func (d *Definer) newIndex(t *schema.Table, name string, key, columns []schema.ColumnID, o tableOptions) (err error) {
	if len(d.Snapshot.Indexes(t.ID)) >= maxIndexes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "table %q would have more than %d indexes", t.Name, maxIndexes)
	}
	index := &schema.Table{
		ID: schema.RelationID(d.NewID()), Generation: schema.GenerationID(d.NewID()), Name: siblingName(t, name), Kind: schema.IndexTable,
		Columns: indexColumns(t, columns), Index: &schema.Index{Base: t.ID, Key: key}, HashKey: hashable(t, key),
		Layout: schema.Layout{Zones: cmp.Or(t.Layout.Zones, schema.DefaultZones), Copies: t.Layout.Copies},
	}
	if o.hash != "" {
		index.HashKey, err = hashKey(t, o.hash)
		if err != nil {
			return err
		}
		if !includes(key, index.HashKey) {
			return InvalidOption("hash", o.hash).WithDetail("An index is hashed on columns of its own key.")
		}
	}
	if len(index.HashKey) == 0 {
		return unhashable(t, key)
	}
	d.put(index)
	return o.size(&index.Layout)
}

func unhashable(t *schema.Table, key []schema.ColumnID) error {
	return sqlerr.Unsupported("an index on type %s alone", columnOf(t, key[0]).Type).
		WithDetail("An index is hashed on its key, and floats, intervals and arrays cannot be hashed.")
}

func indexColumns(t *schema.Table, ids []schema.ColumnID) []schema.Column {
	columns := []schema.Column{schema.BaseZone}
	for _, id := range ids {
		c := columnOf(t, id)
		columns = append(columns, schema.Column{ID: id, Name: c.Name, Type: c.Type})
	}
	return columns
}

// indexNamed returns the hidden table of one of t's indexes; nil for a key that has none.
func (d *Definer) indexNamed(t *schema.Table, name string) *schema.Table {
	indexes := d.Snapshot.Indexes(t.ID)
	if i := slices.IndexFunc(indexes, func(index *schema.Table) bool { return index.Name.Name == name }); i >= 0 {
		return indexes[i]
	}
	return nil
}

// indexKeys gives an index to each key whose equal values could otherwise lie in any zone.
func (d *Definer) indexKeys(t *schema.Table) error {
	for _, key := range t.Keys {
		if includes(key.Columns, placementKey(t)) || d.indexNamed(t, key.Name) != nil || len(hashable(t, key.Columns)) == 0 {
			continue
		}
		if err := d.newIndex(t, key.Name, key.Columns, key.Columns, tableOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// placementKey lists the columns on which a row's zone depends.
func placementKey(t *schema.Table) []schema.ColumnID {
	if t.ZoneBy == "" {
		return t.HashKey
	}
	var ids []schema.ColumnID
	for _, name := range bind.ColumnsIn(t.ZoneBy) {
		ids = append(ids, t.Columns[t.ColumnIndex(name)].ID)
	}
	return ids
}
