// Package ddl resolves names, and turns CREATE, ALTER, DROP and TRUNCATE into
// changes of the catalog, with what they need done to rows. It reads one snapshot
// and does no I/O; it knows nothing of how rows are read or a change is committed.
package ddl

import (
	"cmp"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/sql/authz"
)

// Scope is the relations that a statement can name.
type Scope struct {
	// Checker has the snapshot, and the privileges.
	authz.Checker
	// Path is the search path, without the schemas that do not exist or may not be used.
	Path []string

	// tempPlace is how many of Path come before the temporary schema, or -1 if the search path does not name it.
	tempPlace int
	system    map[schema.Name]*schema.Table
}

// NewScope returns the scope of a search path. System holds the tables of the built-in schemas.
func NewScope(snapshot *catalog.Snapshot, rights catalog.Rights, private authz.Private, searchPath []string, system map[schema.Name]*schema.Table) Scope {
	s := Scope{Checker: authz.NewChecker(snapshot, rights, private), system: system, tempPlace: -1}
	for _, name := range searchPath {
		if name == schema.TempAlias && s.tempPlace < 0 {
			s.tempPlace = len(s.Path)
		}
		if s.hasSchema(name) && rights.Has(schema.Object{Schema: name}, schema.Usage) && !slices.Contains(s.Path, name) {
			s.Path = append(s.Path, name)
		}
	}
	return s
}

func (s Scope) hasSchema(name string) bool {
	return schema.IsBuiltIn(name) || s.Snapshot.HasSchema(name) && !s.Foreign(name)
}

// Searched returns the schemas in which a bare name is looked for, in order.
func (s Scope) Searched() []string {
	path := s.Named()
	implied := slices.DeleteFunc([]string{s.Private.Schema, schema.CatalogSchema}, func(name string) bool { return name == "" || slices.Contains(path, name) })
	return append(implied, path...)
}

// Named returns the schemas that search_path names, the session's temporary one included.
func (s Scope) Named() []string {
	if s.tempPlace < 0 || s.Private.Schema == "" {
		return s.Path
	}
	return slices.Insert(slices.Clone(s.Path), s.tempPlace, s.Private.Schema)
}

// Lookup finds a table or a view. An empty schemaName means the search path.
func (s Scope) Lookup(schemaName, name string) (*schema.Table, *schema.View, error) {
	switch o := s.object(schema.Name{Schema: schemaName, Name: name}); {
	case o == nil:
		return nil, nil, nil
	case o.kind == indexKind:
		return nil, nil, sqlerr.New(sqlerr.WrongObjectType, "cannot open relation %q", name).WithDetail("This operation is not supported for indexes.")
	case o.kind == sequenceKind:
		return nil, nil, sqlerr.Unsupported("using sequence %q as a table", name).WithHint("See system.sequences.")
	default:
		t, v := s.at(o.name)
		return t, v, nil
	}
}

func (s Scope) at(name schema.Name) (*schema.Table, *schema.View) {
	if schema.IsBuiltIn(name.Schema) {
		return s.system[name], nil
	}
	return s.Snapshot.Table(name), s.Snapshot.View(name)
}

// find returns a relation that must exist.
func (s Scope) find(ref *pg_query.RangeVar) (*schema.Table, *schema.View, error) {
	if err := checkDatabase(ref); err != nil {
		return nil, nil, err
	}
	t, v, err := s.Lookup(ref.Schemaname, ref.Relname)
	switch {
	case s.Foreign(ref.Schemaname):
		return nil, nil, noSchema(ref.Schemaname)
	case t != nil || v != nil || err != nil:
		return t, v, err
	case ref.Schemaname == "":
		return nil, nil, sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", ref.Relname).At(ref.Location)
	case !s.hasSchema(ref.Schemaname):
		return nil, nil, noSchema(ref.Schemaname)
	}
	return nil, nil, sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", ref.Schemaname+"."+ref.Relname).At(ref.Location)
}

// Table returns a table that must exist.
func (s Scope) Table(ref *pg_query.RangeVar) (*schema.Table, error) {
	t, v, err := s.find(ref)
	if v != nil {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a table", ref.Relname)
	}
	return t, err
}

// Target returns a table that a statement is about to change.
func (s Scope) Target(ref *pg_query.RangeVar) (*schema.Table, error) {
	t, err := s.Table(ref)
	if err != nil {
		return nil, err
	}
	return t, Writable(t)
}

// Usable is Target for a statement that needs a privilege on the table.
func (s Scope) Usable(ref *pg_query.RangeVar, needs schema.Privileges) (*schema.Table, error) {
	t, err := s.Target(ref)
	if err != nil {
		return nil, err
	}
	return t, s.Require(schema.Object{Relation: t.ID}, needs)
}

// Stored is Target for an owner's statement that changes only how rows are kept, which may name an extract.
func (s Scope) Stored(ref *pg_query.RangeVar) (*schema.Table, error) {
	t, err := s.Table(ref)
	if err == nil && !t.Kind.Materialized() {
		err = Writable(t)
	}
	if err != nil {
		return nil, err
	}
	return t, s.RequireOwner(schema.Object{Relation: t.ID})
}

// Writable refuses a system table or an extract.
func Writable(t *schema.Table) error {
	if t.Kind.Materialized() {
		return sqlerr.New(sqlerr.WrongObjectType, "%q is an extract, which only a refresh can change", t.Name)
	}
	if IsSystem(t.ID) {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: %q is a system table", t.Name)
	}
	return nil
}

// IsSystem reports whether a relation is one of the system tables, which are not in the catalog.
func IsSystem(id schema.RelationID) bool { return id < 0 }

// newName returns the full name of a relation that is being created.
func (s Scope) newName(ref *pg_query.RangeVar) (schema.Name, error) {
	name := schema.Name{Schema: ref.Schemaname, Name: ref.Relname}
	if name.Schema == "" && len(s.Path) > 0 {
		name.Schema = s.Path[0]
	}
	switch {
	case s.createsTemporary(ref):
		return s.temporaryName(ref)
	case ref.Relpersistence == "u":
		return name, sqlerr.Unsupported("UNLOGGED")
	case name.Schema == "":
		return name, sqlerr.New(sqlerr.InvalidSchemaName, "no schema has been selected to create in")
	case schema.IsBuiltIn(name.Schema):
		return name, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to create %q", name)
	case !s.hasSchema(name.Schema):
		return name, noSchema(name.Schema)
	}
	return name, cmp.Or(checkDatabase(ref), s.Require(schema.Object{Schema: name.Schema}, schema.Create))
}

// createsTemporary reports whether a new relation is declared temporary, or goes in the temporary schema.
func (s Scope) createsTemporary(ref *pg_query.RangeVar) bool {
	return ref.Relpersistence == "t" || ref.Schemaname == schema.TempAlias || ref.Schemaname == "" && s.tempPlace == 0
}

func checkDatabase(ref *pg_query.RangeVar) error {
	if ref.Catalogname != "" && ref.Catalogname != schema.Database {
		return sqlerr.Unsupported("a reference to another database (%s)", ref.Catalogname)
	}
	return nil
}

func noSchema(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", name)
}

// Names returns the text of a list of names in a parse tree.
func Names(nodes []*pg_query.Node) []string {
	return lists.Map(nodes, func(node *pg_query.Node) string { return node.GetString_().GetSval() })
}
