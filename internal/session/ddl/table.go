package ddl

import (
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/dialect"
	"hyades/internal/schema"
	"hyades/internal/sqlerr"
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
	for _, element := range st.TableElts {
		switch e := element.Node.(type) {
		case *pg_query.Node_ColumnDef:
			err = d.addColumn(t, e.ColumnDef)
		case *pg_query.Node_TableLikeClause:
			err = d.addLike(t, e.TableLikeClause)
		default:
			err = refuseConstraint(element.GetConstraint())
		}
		if err != nil {
			return err
		}
	}
	return d.putTable(t, st.Options)
}

// CreateTableAs is CREATE TABLE AS and SELECT INTO. It returns the query for the
// new table's rows, or nil if the table exists and the statement allows that.
func (d *Definer) CreateTableAs(into *pg_query.IntoClause, query *pg_query.SelectStmt, ifNotExists bool) (*dialect.Write, error) {
	t, err := d.newTable(into, ifNotExists)
	if t == nil {
		return nil, err
	}
	q, err := dialect.CreateAs(query, d.Env)
	if err != nil {
		return nil, err
	}
	if len(into.ColNames) > len(q.Fields) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "too many column names were specified")
	}
	for _, field := range q.Fields {
		t.Columns = append(t.Columns, schema.Column{Name: field.Name, Type: declared(field.Type)})
	}
	for i, name := range Names(into.ColNames) {
		t.Columns[i].Name = name
	}
	return &dialect.Write{Table: t, Query: q}, d.putTable(t, into.Options)
}

// newTable returns a table that has only its name, or nil if there is none to create.
func (d *Definer) newTable(into *pg_query.IntoClause, ifNotExists bool) (*schema.Table, error) {
	name, err := d.newName(into.Rel)
	switch {
	case err != nil:
		return nil, err
	case into.OnCommit > pg_query.OnCommitAction_ONCOMMIT_NOOP:
		return nil, sqlerr.New(sqlerr.InvalidTableDefinition, "ON COMMIT can only be used on temporary tables")
	case into.TableSpaceName != "":
		return nil, sqlerr.Unsupported("TABLESPACE")
	case into.AccessMethod != "":
		return nil, sqlerr.Unsupported("CREATE TABLE ... USING")
	}
	if t, v := d.at(name); t != nil || v != nil {
		return nil, d.skip(ifNotExists, alreadyExists(name), sqlerr.DuplicateTable)
	}
	return &schema.Table{ID: schema.RelationID(d.NewID()), Generation: schema.GenerationID(d.NewID()), Name: name}, nil
}

func (d *Definer) putTable(t *schema.Table, options []*pg_query.Node) error {
	names := make([]string, len(t.Columns))
	for i := range t.Columns {
		t.Columns[i].ID = schema.ColumnID(i + 1)
		names[i] = t.Columns[i].Name
	}
	if err := checkColumnNames(names); err != nil {
		return err
	}
	if err := place(t, options); err != nil {
		return err
	}
	d.Delta.PutTables = append(d.Delta.PutTables, t)
	return nil
}

func (d *Definer) addColumn(t *schema.Table, def *pg_query.ColumnDef) (err error) {
	switch {
	case def.CollClause != nil && !isByteOrder(Names(def.CollClause.Collname)):
		return sqlerr.Unsupported("COLLATE %q", strings.Join(Names(def.CollClause.Collname), ".")).
			At(def.CollClause.Location).WithHint("Text is ordered as in C.UTF-8.")
	case def.Compression != "" || def.StorageName != "" || len(def.Fdwoptions) > 0:
		return sqlerr.Unsupported("a column's COMPRESSION, STORAGE or OPTIONS").At(def.Location)
	}
	column := schema.Column{Name: def.Colname}
	if column.Type, err = dialect.ResolveType(def.TypeName); err != nil {
		return err
	}
	var nullable, defaulted bool
	for _, node := range def.Constraints {
		switch c := node.GetConstraint(); c.Contype {
		case pg_query.ConstrType_CONSTR_NULL:
			nullable = true
		case pg_query.ConstrType_CONSTR_NOTNULL:
			column.NotNull = true
		case pg_query.ConstrType_CONSTR_DEFAULT:
			if defaulted {
				return sqlerr.New(sqlerr.SyntaxError, "multiple default values specified for column %q of table %q", def.Colname, t.Name.Name).At(c.Location)
			}
			defaulted = true
			if column.Default, err = dialect.DefineDefault(c.RawExpr, column.Type, d.Env); err != nil {
				return err
			}
		default:
			return refuseConstraint(c)
		}
	}
	if nullable && column.NotNull {
		return sqlerr.New(sqlerr.SyntaxError, "conflicting NULL/NOT NULL declarations for column %q of table %q", def.Colname, t.Name.Name).At(def.Location)
	}
	t.Columns = append(t.Columns, column)
	return nil
}

// isByteOrder reports whether a collation is the one that all text has.
func isByteOrder(collation []string) bool {
	name := strings.TrimPrefix(strings.Join(collation, "."), "pg_catalog.")
	return name == "default" || name == "C.UTF-8" || name == "C.utf8"
}

var constraintNames = map[pg_query.ConstrType]string{
	pg_query.ConstrType_CONSTR_PRIMARY:   "PRIMARY KEY",
	pg_query.ConstrType_CONSTR_UNIQUE:    "UNIQUE",
	pg_query.ConstrType_CONSTR_CHECK:     "CHECK",
	pg_query.ConstrType_CONSTR_FOREIGN:   "FOREIGN KEY",
	pg_query.ConstrType_CONSTR_EXCLUSION: "EXCLUDE",
	pg_query.ConstrType_CONSTR_IDENTITY:  "GENERATED ... AS IDENTITY",
	pg_query.ConstrType_CONSTR_GENERATED: "a generated column",
}

func refuseConstraint(c *pg_query.Constraint) error {
	name, ok := constraintNames[c.GetContype()]
	if !ok {
		name = "a deferrable constraint"
	}
	return sqlerr.Unsupported("%s", name).At(c.GetLocation()).WithHint("A column can have NOT NULL and DEFAULT.")
}

// likeDefaults is INCLUDING DEFAULTS among LIKE's options. The others name things that no table has.
const likeDefaults = 1 << 3

func (d *Definer) addLike(t *schema.Table, like *pg_query.TableLikeClause) error {
	table, view, err := d.find(like.Relation)
	if err != nil {
		return err
	}
	if view != nil {
		for _, field := range view.Columns {
			t.Columns = append(t.Columns, schema.Column{Name: field.Name, Type: declared(field.Type)})
		}
		return nil
	}
	for _, column := range table.Columns {
		column.Type = declared(column.Type)
		if like.Options&likeDefaults == 0 {
			column.Default = ""
		}
		t.Columns = append(t.Columns, column)
	}
	return nil
}
