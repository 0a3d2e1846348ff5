package ddl

import (
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/catalog"
	"hyades/internal/dialect"
	"hyades/internal/schema"
	"hyades/internal/sqlerr"
)

// Definer works out what one statement does to the catalog.
type Definer struct {
	Scope
	Env *dialect.Env
	// NewID returns a number that no relation or generation has had.
	NewID func() int64

	// Delta and Notices are the statement's outcome.
	Delta   catalog.Delta
	Notices []*sqlerr.Error
}

// Changed reports whether the statement has anything to commit.
func (d *Definer) Changed() bool {
	return len(d.Delta.CreateSchemas)+len(d.Delta.DropSchemas)+len(d.Delta.PutTables)+len(d.Delta.PutViews)+len(d.Delta.Drop) > 0
}

// skip turns an error into a notice if the statement said IF [NOT] EXISTS.
func (d *Definer) skip(allowed bool, err *sqlerr.Error, notice sqlerr.Code) error {
	if !allowed {
		return err
	}
	d.Notices = append(d.Notices, sqlerr.New(notice, "%s, skipping", err.Message))
	return nil
}

// CreateSchema is CREATE SCHEMA.
func (d *Definer) CreateSchema(st *pg_query.CreateSchemaStmt) error {
	name := st.Schemaname
	switch {
	case st.Authrole != nil:
		return sqlerr.Unsupported("CREATE SCHEMA ... AUTHORIZATION")
	case len(st.SchemaElts) > 0:
		return sqlerr.Unsupported("creating objects within CREATE SCHEMA")
	case strings.HasPrefix(name, "pg_"):
		return sqlerr.New(sqlerr.ReservedName, "unacceptable schema name %q", name).
			WithDetail(`The prefix "pg_" is reserved for system schemas.`)
	case d.hasSchema(name) || isCatalogSchema(name):
		return d.skip(st.IfNotExists, sqlerr.New(sqlerr.DuplicateSchema, "schema %q already exists", name), sqlerr.DuplicateSchema)
	}
	d.Delta.CreateSchemas = []string{name}
	return nil
}

// Truncate is TRUNCATE. No table has a sequence or a foreign key, so RESTART
// IDENTITY and CASCADE have nothing more to do.
func (d *Definer) Truncate(st *pg_query.TruncateStmt) error {
	seen := map[schema.RelationID]bool{}
	for _, node := range st.Relations {
		t, err := d.Target(node.GetRangeVar())
		if err != nil {
			return err
		}
		if seen[t.ID] {
			continue
		}
		seen[t.ID] = true
		t = t.Clone()
		t.Generation = schema.GenerationID(d.NewID())
		for i := range t.Columns {
			t.Columns[i].Type = declared(t.Columns[i].Type)
		}
		d.Delta.PutTables = append(d.Delta.PutTables, t)
	}
	return nil
}

// declared returns a type without the scale that a bare NUMERIC has grown to.
func declared(t schema.Type) schema.Type {
	if t.BareNumeric() {
		t.Scale = 0
	}
	return t
}

// maxColumns is PostgreSQL's limit.
const maxColumns = 1600

func checkColumnNames(names []string) error {
	switch {
	case len(names) == 0:
		return sqlerr.Unsupported("a relation without columns")
	case len(names) > maxColumns:
		return sqlerr.New(sqlerr.TooManyColumns, "tables can have at most %d columns", maxColumns)
	}
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if seen[name] {
			return sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", name)
		}
		seen[name] = true
	}
	return nil
}

func alreadyExists(name schema.Name) *sqlerr.Error {
	return sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", name.Name)
}
