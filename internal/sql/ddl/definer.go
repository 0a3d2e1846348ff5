package ddl

import (
	"cmp"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
	"hyades/internal/sql/authz"
)

// Definer works out what one statement does to the catalog. Its Snapshot follows
// its own changes, so that each part of a statement sees the parts before it.
type Definer struct {
	Scope
	Env *bind.Env
	// NewID returns a number that no relation or generation has had.
	NewID func() int64
	// AddedColumn is dml.Writer's, and is needed only by AlterTable.
	AddedColumn func(schema.Column, *bind.Query) (schema.Column, bool, error)
	Notices     []*sqlerr.Error

	steps []Step
	step  Step
	// start is the snapshot before the present step, and touched what the step has changed since.
	start   *catalog.Snapshot
	touched map[schema.RelationID]bool
	// renamedPart has the old and the new name of an index or a constraint.
	renamedPart [2]string
}

// Relation is Lookup in the definer's snapshot as it is at the time of the call.
func (d *Definer) Relation(schemaName, name string) (*schema.Table, *schema.View, error) {
	return d.Lookup(schemaName, name)
}

// Access returns the editor through which the statement changes roles, owners and privileges.
func (d *Definer) Access() *authz.Editor {
	return &authz.Editor{Checker: &d.Checker, Env: d.Env, NewID: d.NewID, Apply: d.apply, Notices: &d.Notices}
}

// skip turns an error into a notice if the statement said IF [NOT] EXISTS.
func (d *Definer) skip(allowed bool, err *sqlerr.Error, notice sqlerr.Code) error {
	if !allowed {
		return err
	}
	d.Notices = append(d.Notices, err.Skipping(notice))
	return nil
}

// CreateSchema is CREATE SCHEMA.
func (d *Definer) CreateSchema(st *pg_query.CreateSchemaStmt) error {
	name, owner, err := st.Schemaname, d.Env.Role, d.Require(schema.Object{}, schema.Create)
	if err == nil && st.Authrole != nil {
		owner, err = d.Access().NewOwner(st.Authrole)
	}
	if err != nil {
		return err
	}
	name = cmp.Or(name, d.Snapshot.RoleByID(owner).Name)
	switch {
	case len(st.SchemaElts) > 0:
		return sqlerr.Unsupported("creating objects within CREATE SCHEMA")
	case strings.HasPrefix(name, "pg_"):
		return sqlerr.New(sqlerr.ReservedName, "unacceptable schema name %q", name).
			WithDetail(`The prefix "pg_" is reserved for system schemas.`)
	case d.hasSchema(name):
		return d.skip(st.IfNotExists, sqlerr.New(sqlerr.DuplicateSchema, "schema %q already exists", name), sqlerr.DuplicateSchema)
	}
	d.apply(catalog.Delta{CreateSchemas: []string{name}, PutAccess: []*schema.Access{{Object: schema.Object{Schema: name}, Owner: owner}}})
	return nil
}

// Truncate is TRUNCATE.
func (d *Definer) Truncate(st *pg_query.TruncateStmt) error {
	var tables []*schema.Table
	for _, node := range st.Relations {
		t, err := d.Target(node.GetRangeVar())
		if err != nil {
			return err
		}
		if !slices.Contains(tables, t) {
			tables = append(tables, t)
		}
	}
	for i := 0; i < len(tables); i++ {
		for _, r := range d.Snapshot.References(tables[i].ID) {
			if slices.Contains(tables, r.Child) {
				continue
			}
			if st.Behavior != pg_query.DropBehavior_DROP_CASCADE {
				return sqlerr.New(sqlerr.FeatureNotSupported, "cannot truncate a table referenced in a foreign key constraint").
					WithDetail("Table %q references %q.", r.Child.Name.Name, tables[i].Name.Name).
					WithHint("Truncate table %q at the same time, or use TRUNCATE ... CASCADE.", r.Child.Name.Name)
			}
			d.notice("truncate cascades to table %q", r.Child.Name.Name)
			tables = append(tables, r.Child)
		}
	}
	for _, t := range tables {
		if err := d.Require(schema.Object{Relation: t.ID}, schema.Truncate); err != nil {
			return err
		}
		t = d.edit(t.ID)
		d.renew(t)
		for i := range t.Columns {
			t.Columns[i].Type = Declared(t.Columns[i].Type)
		}
		for _, q := range d.Snapshot.Owned(t.ID) {
			if st.RestartSeqs {
				restarted := *q
				d.restart(&restarted, q.Start)
				d.putSequence(&restarted)
			}
		}
	}
	return nil
}

func (d *Definer) notice(format string, args ...any) {
	d.Notices = append(d.Notices, sqlerr.New(sqlerr.SuccessfulCompletion, format, args...))
}

// Declared returns a type without the way that a bare NUMERIC has come to be stored.
func Declared(t schema.Type) schema.Type {
	if t.BareNumeric() {
		t.Scale, t.Wide = 0, false
	}
	return t
}

// maxColumns is PostgreSQL's limit.
const maxColumns = 1600

func checkColumns(t *schema.Table) error {
	return checkColumnNames(ColumnNames(t, columnIDs(t.Columns)))
}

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
