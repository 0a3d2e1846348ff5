package pgcatalog

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"iter"
	"slices"
	"strconv"
	"sync"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

// oid is an object's number in PostgreSQL's catalog.
type oid uint32

func (o oid) String() string { return strconv.FormatUint(uint64(o), 10) }

// firstOID is the first that PostgreSQL gives to a user's object.
const firstOID = 16384

const databaseOID oid = 5

// wellKnown has the numbers that clients write out.
var wellKnown = map[string]oid{
	"schema pg_catalog": 11, "schema public": 2200, "schema information_schema": 13000, "schema system": 13001, "role 0": 10, "role -2": 6181,
	"pg_catalog.pg_type": 1247, "pg_catalog.pg_attribute": 1249, "pg_catalog.pg_proc": 1255, "pg_catalog.pg_class": 1259, "pg_catalog.pg_database": 1262,
	"pg_catalog.pg_attrdef": 2604, "pg_catalog.pg_constraint": 2606, "pg_catalog.pg_index": 2610, "pg_catalog.pg_namespace": 2615,
}

// PostgreSQL's letters for the kinds of relation.
const (
	tableKind    = "r"
	viewKind     = "v"
	sequenceKind = "S"
	indexKind    = "i"
)

// relation is a table, a view, a sequence or an index.
type relation struct {
	oid     oid
	name    schema.Name
	kind    string
	object  schema.Object // for an index, its table
	columns []schema.Column
	seen    bool

	table    *schema.Table // also an index's hidden one, if it has one
	view     *schema.View
	sequence *schema.Sequence

	indexes     []*relation
	constraints []*constraint
	// An index has these. The first keyColumns of its columns are the key.
	base       *relation
	key        *schema.Key
	keyColumns int
}

// constraint has one of index, check and foreign.
type constraint struct {
	oid     oid
	name    string
	kind    string // PostgreSQL's letter
	on      *relation
	columns []schema.ColumnID
	index   *relation
	check   *schema.Check
	foreign *schema.ForeignKey
}

// model is the definitions at a snapshot, as one role sees them.
type model struct {
	snapshot *catalog.Snapshot
	rights   catalog.Rights
	searched []string
	sizes    func() map[schema.GenerationID]int64

	// These list what the role sees.
	schemas     []string
	roles       []*schema.Role
	relations   []*relation
	constraints map[oid]*constraint

	byOID  map[oid]*relation
	byName map[schema.Name]*relation
	oids   map[string]oid
	taken  map[oid]bool
}

// number gives an object a number that no other has. It is a hash of something that lasts, so that every node
// agrees without a counter. After a rare collision the younger object takes the next free one.
func (m *model) number(key string) oid {
	o, known := wellKnown[key]
	if !known {
		for o = firstOID + oid(crc32.ChecksumIEEE([]byte(key)))%(1<<31-2*firstOID); m.taken[o]; {
			o++
		}
	}
	m.taken[o], m.oids[key] = true, o
	return o
}

func (m *model) schemaOID(name string) oid    { return m.oids["schema "+name] }
func (m *model) roleOID(id schema.RoleID) oid { return m.oids[fmt.Sprint("role ", id)] }

func (s *Service) newModel(rights catalog.Rights, searched []string) *model {
	snapshot := rights.Seen()
	m := &model{
		snapshot: snapshot, rights: rights, searched: searched, sizes: sync.OnceValue(func() map[schema.GenerationID]int64 { return s.sizes(snapshot) }),
		constraints: map[oid]*constraint{}, byOID: map[oid]*relation{}, byName: map[schema.Name]*relation{}, oids: map[string]oid{}, taken: map[oid]bool{},
	}
	var all []*relation
	for _, t := range slices.Concat(s.builtIn(), snapshot.Tables()) {
		if t.Kind != schema.IndexTable {
			all = append(all, &relation{name: t.Name, kind: tableKind, object: schema.Object{Relation: t.ID}, columns: t.Visible(), table: t})
		}
	}
	for _, v := range snapshot.Views() {
		r := &relation{name: v.Name, kind: viewKind, object: schema.Object{Relation: v.ID}, view: v}
		for i, f := range v.Columns {
			r.columns = append(r.columns, schema.Column{ID: schema.ColumnID(i + 1), Name: f.Name, Type: f.Type})
		}
		all = append(all, r)
	}
	for _, q := range snapshot.Sequences() {
		all = append(all, &relation{name: q.Name, kind: sequenceKind, object: schema.Object{Relation: q.ID}, sequence: q})
	}
	slices.SortFunc(all, func(a, b *relation) int { return cmp.Compare(a.object.Relation, b.object.Relation) })
	for _, r := range all {
		key := r.name.String()
		if !r.builtIn() {
			key = r.object.Key()
		}
		m.add(r, key)
		if r.kind == tableKind {
			m.addParts(r)
		}
	}
	m.addSchemasAndRoles()
	return m
}

func (r *relation) builtIn() bool { return r.object.Relation < 0 }

func (m *model) add(r *relation, key string) {
	r.oid, r.seen = m.number(key), m.rights.Sees(r.object)
	m.byOID[r.oid], m.byName[r.name] = r, r
	if r.seen {
		m.relations = append(m.relations, r)
	}
}

// addParts adds a table's indexes and constraints. Every key has an index here, even one that its placement enforces.
func (m *model) addParts(r *relation) {
	t := r.table
	index := func(name string, key *schema.Key) *relation {
		i := &relation{name: schema.Name{Schema: t.Name.Schema, Name: name}, kind: indexKind, object: r.object, base: r, key: key}
		i.table = m.snapshot.Table(i.name)
		if i.table != nil {
			i.columns, i.keyColumns = i.table.Columns[1:], len(i.table.Index.Key)
		} else {
			for _, position := range t.Positions(key.Columns) {
				i.columns, i.keyColumns = append(i.columns, t.Columns[position]), i.keyColumns+1
			}
		}
		m.add(i, r.object.Key()+" index "+name)
		r.indexes = append(r.indexes, i)
		return i
	}
	constrain := func(c *constraint) {
		c.oid, c.on = m.number(r.object.Key()+" constraint "+c.name), r
		r.constraints = append(r.constraints, c)
		if r.seen {
			m.constraints[c.oid] = c
		}
	}
	for _, key := range t.Keys {
		if i := index(key.Name, &key); !key.IndexOnly {
			constrain(&constraint{name: key.Name, kind: pick(key.Primary, "p", "u"), columns: key.Columns, index: i})
		}
	}
	for _, hidden := range m.snapshot.Indexes(t.ID) {
		if m.byName[hidden.Name] == nil {
			index(hidden.Name.Name, nil)
		}
	}
	for _, check := range t.Checks {
		constrain(&constraint{name: check.Name, kind: "c", check: &check})
	}
	for _, key := range t.ForeignKeys {
		constrain(&constraint{name: key.Name, kind: "f", columns: key.Columns, foreign: &key})
	}
}

// addSchemasAndRoles shows a schema that the role may use or has something in, and a role that it belongs to or that owns something it sees.
func (m *model) addSchemasAndRoles() {
	inUse, owners := map[string]bool{}, map[schema.RoleID]bool{m.owner(schema.Object{}): true}
	for _, r := range m.relations {
		inUse[r.name.Schema], owners[m.owner(r.object)] = true, true
	}
	for _, name := range append([]string{schema.CatalogSchema, schema.InformationSchema, schema.SystemSchema}, m.snapshot.Schemas()...) {
		m.number("schema " + name)
		if o := (schema.Object{Schema: name}); inUse[name] || m.rights.Sees(o) {
			m.schemas, owners[m.owner(o)] = append(m.schemas, name), true
		}
	}
	for _, r := range append(m.snapshot.Roles(), m.snapshot.RoleByID(schema.ReadAllData)) {
		m.number(fmt.Sprint("role ", r.ID))
		if owners[r.ID] || m.rights.MayBecome(r.ID) {
			m.roles = append(m.roles, r)
		}
	}
}

func (m *model) owner(o schema.Object) schema.RoleID { return m.rights.Access(o).Owner }

// roleName spells a grantee or an owner. Public is empty.
func (m *model) roleName(id schema.RoleID) string {
	if r := m.snapshot.RoleByID(id); r != nil {
		return r.Name
	}
	return ""
}

// relation returns a table, a view or a sequence, whether or not the role sees it.
func (m *model) relation(id schema.RelationID) *relation {
	return m.byOID[m.oids[schema.Object{Relation: id}.Key()]]
}

// ofKind yields the relations of some kinds that the role sees.
func (m *model) ofKind(kinds ...string) iter.Seq[*relation] {
	return func(yield func(*relation) bool) {
		for _, r := range m.relations {
			if slices.Contains(kinds, r.kind) && !yield(r) {
				return
			}
		}
	}
}

// numbers returns the attnum of some of a relation's columns.
func (r *relation) numbers(ids []schema.ColumnID) (numbers []string) {
	for _, id := range ids {
		numbers = append(numbers, strconv.Itoa(1+slices.IndexFunc(r.columns, func(c schema.Column) bool { return c.ID == id })))
	}
	return numbers
}

// rows counts a relation's rows. It is empty if a dated snapshot does not know.
func (m *model) rows(r *relation) string {
	if r.base != nil {
		r = r.base
	}
	if r.table == nil {
		return "0"
	}
	head := m.snapshot.Head(r.table.Generation)
	if m.snapshot.Dated && head.Revision == 0 && !r.builtIn() {
		return ""
	}
	return number(head.Rows)
}

// comment returns that on an object or a part of it; null if there is none.
func (m *model) comment(o schema.Object, column schema.ColumnID, part string) string {
	for _, c := range m.rights.Access(o).Comments {
		if c.Column == column && c.Part == part {
			return c.Text
		}
	}
	return null
}

func (m *model) commentOn(r *relation) string {
	if r.kind == indexKind {
		return m.comment(r.object, 0, r.name.Name)
	}
	return m.comment(r.object, 0, "")
}

// grants lists an object's owner, and then the grantees that the role may know of.
func (m *model) grants(o schema.Object) []schema.Grant {
	a := m.rights.Access(o)
	list := []schema.Grant{{Role: a.Owner, Privileges: m.snapshot.Class(o).All()}}
	for _, g := range a.Grants {
		if g.Role == schema.Public || m.rights.Owns(o) || m.rights.Inherits(g.Role) {
			list = append(list, g)
		}
	}
	return list
}
