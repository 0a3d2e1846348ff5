package ddl

import (
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// kind is a kind of object, as messages name it.
type kind string

// The kinds of object that share the names of a schema, beside the tables of features.
const (
	tableKind    kind = "table"
	viewKind     kind = "view"
	sequenceKind kind = "sequence"
	indexKind    kind = "index"
)

var stateKind = kindFor(schema.StateTable)

var kinds = map[pg_query.ObjectType]kind{
	pg_query.ObjectType_OBJECT_TABLE: tableKind, pg_query.ObjectType_OBJECT_VIEW: viewKind,
	pg_query.ObjectType_OBJECT_SEQUENCE: sequenceKind, pg_query.ObjectType_OBJECT_INDEX: indexKind,
}

// Keyword returns the word for a kind of relation that can be dropped and renamed; empty for any other kind of object.
func Keyword(of pg_query.ObjectType) string { return strings.ToUpper(string(kinds[of])) }

func (k kind) withArticle() string { return schema.WithArticle(string(k)) }

// object is something that has a name in a schema. An index's id is its table's.
type object struct {
	id   schema.RelationID
	kind kind
	name schema.Name
}

func (o *object) String() string { return string(o.kind) + " " + o.name.String() }

// kindOf returns the kind of object that a table is to a statement that names it.
func kindOf(t *schema.Table) kind { return kindFor(t.Kind) }

func kindFor(k schema.RelationKind) kind { return kind(k.Noun()) }

// byID returns a table, a view or a sequence.
func (s Scope) byID(id schema.RelationID) *object {
	if t := s.Snapshot.TableByID(id); t != nil {
		return &object{id, kindOf(t), t.Name}
	}
	if v := s.Snapshot.ViewByID(id); v != nil {
		return &object{id, viewKind, v.Name}
	}
	return &object{id, sequenceKind, s.Snapshot.SequenceByID(id).Name}
}

// object returns what has a name, or nil. An empty schema means the search path.
func (s Scope) object(name schema.Name) *object {
	path := s.Searched()
	if name.Schema == schema.TempAlias {
		path = []string{s.Private.Schema}
	} else if name.Schema != "" {
		path = []string{name.Schema}
	}
	for _, name.Schema = range path {
		if t := s.Snapshot.TableByID(s.Private.Shared[name.Name]); t != nil && t.Shared != nil && name.Schema == s.Private.Schema && !s.Snapshot.Taken(name) {
			return &object{t.ID, tableKind, t.Name}
		}
		if base := s.Snapshot.Indexed(name); base != nil {
			return &object{base.ID, indexKind, name}
		}
		switch t, v := s.at(name); {
		case t != nil:
			return &object{t.ID, kindOf(t), name}
		case v != nil:
			return &object{v.ID, viewKind, name}
		}
		if q := s.Snapshot.Sequence(name); q != nil {
			return &object{q.ID, sequenceKind, name}
		}
	}
	return nil
}

// findObject returns an object that must exist, for a statement to change.
func (s Scope) findObject(ref *pg_query.RangeVar) (*object, error) {
	o := s.object(schema.Name{Schema: ref.Schemaname, Name: ref.Relname})
	switch {
	case o == nil || checkDatabase(ref) != nil || s.Foreign(o.name.Schema):
		_, _, err := s.find(ref)
		return nil, err
	case IsSystem(o.id):
		return nil, Writable(s.system[o.name])
	}
	return o, nil
}

// Sequence returns a sequence that must exist. An empty schema means the search path.
func (s Scope) Sequence(name schema.Name) (*schema.Sequence, error) {
	o, err := s.findObject(&pg_query.RangeVar{Schemaname: name.Schema, Relname: name.Name, Location: -1})
	if err != nil {
		return nil, err
	}
	if o.kind != sequenceKind {
		return nil, o.isNot(sequenceKind)
	}
	return s.Snapshot.SequenceByID(o.id), nil
}

func (o *object) isNot(k kind) *sqlerr.Error {
	return sqlerr.New(sqlerr.WrongObjectType, "%q is not %s", o.name.Name, k.withArticle())
}

// findToAlter returns an object of a kind, or of any if that is empty. It returns nil if there is nothing to do.
func (d *Definer) findToAlter(ref *pg_query.RangeVar, want kind, missingOK bool) (*object, error) {
	o, err := d.findObject(ref)
	switch {
	case missingOK && sqlerr.Is(err, sqlerr.UndefinedTable, sqlerr.InvalidSchemaName):
		d.notice("relation %q does not exist, skipping", ref.Relname)
		return nil, nil
	case err == nil && want != "" && o.kind != want:
		return nil, o.isNot(want)
	case err != nil:
		return nil, err
	}
	if err := d.RequireOwner(schema.Object{Relation: o.id}); err != nil {
		return nil, err
	}
	return o, nil
}

// inSchemas lists the tables, views and sequences of some schemas.
func (s Scope) inSchemas(names []string) (objects []*object) {
	add := func(id schema.RelationID, name schema.Name) {
		if slices.Contains(names, name.Schema) {
			objects = append(objects, s.byID(id))
		}
	}
	for _, t := range s.Snapshot.Tables() {
		if t.Kind != schema.IndexTable {
			add(t.ID, t.Name)
		}
	}
	for _, v := range s.Snapshot.Views() {
		add(v.ID, v.Name)
	}
	for _, q := range s.Snapshot.Sequences() {
		add(q.ID, q.Name)
	}
	return objects
}

func dottedName(parts []string) (*pg_query.RangeVar, error) {
	if len(parts) > 3 {
		return nil, sqlerr.New(sqlerr.SyntaxError, "improper relation name (too many dotted names): %s", strings.Join(parts, "."))
	}
	parts = append(make([]string, 3-len(parts)), parts...)
	return &pg_query.RangeVar{Catalogname: parts[0], Schemaname: parts[1], Relname: parts[2], Location: -1}, nil
}
