package rdf

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/placement"
	"hyades/internal/feature/rdf/compile"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/query/parse"
	"hyades/internal/query/tree"
	"hyades/internal/sql/session"
	"hyades/internal/sql/stmt"
)

const schemaName = "rdf"

// definitions are a storage format. v has the object's term if it is among term.Others.
var definitions = fmt.Sprintf(`
CREATE SCHEMA rdf;
GRANT USAGE ON SCHEMA rdf TO PUBLIC;
CREATE TABLE rdf.by_subject (s bigint, p bigint, o bigint, g bigint, v text) WITH (hash = 's');
CREATE TABLE rdf.by_object (s bigint, p bigint, o bigint, g bigint, v text) WITH (hash = 'o');
CREATE TABLE rdf.terms (id bigint, term text) WITH (hash = 'id');
CREATE VIEW rdf.quads AS
SELECT CASE left(s.term, 1) WHEN '_' THEN '_:' ELSE '' END || substr(s.term, 2) AS subject,
       substr(p.term, 2) AS predicate,
       CASE WHEN q.o BETWEEN %[1]d AND %[2]d THEN (q.o - (%[3]d))::text
            WHEN q.o BETWEEN %[4]d AND %[5]d THEN to_char(timestamp '1970-01-01' + (q.o - (%[6]d)) * interval '1 second', 'YYYY-MM-DD')
            WHEN q.o BETWEEN %[7]d AND -1 THEN to_char(timestamp '1970-01-01' + (q.o - (%[8]d)) * interval '1 second', 'YYYY-MM-DD"T"HH24:MI:SS')
            WHEN left(o.term, 1) = '_' THEN '_:' || substr(o.term, 2)
            ELSE substr(o.term, greatest(strpos(o.term, '"'), 1) + 1) END AS object,
       CASE left(o.term, 1) WHEN '<' THEN 'iri' WHEN '_' THEN 'blank' ELSE 'literal' END AS kind,
       CASE WHEN q.o BETWEEN %[1]d AND %[2]d THEN '%[9]sinteger'
            WHEN q.o BETWEEN %[4]d AND %[5]d THEN '%[9]sdate'
            WHEN q.o BETWEEN %[7]d AND -1 THEN '%[9]sdateTime'
            WHEN left(o.term, 1) = '"' THEN '%[9]sstring'
            WHEN left(o.term, 1) = '@' THEN '%[10]slangString'
            WHEN left(o.term, 2) = '^#' THEN '%[9]s' || substr(split_part(o.term, '"', 1), 3)
            WHEN left(o.term, 1) = '^' THEN substr(split_part(o.term, '"', 1), 2) END AS datatype,
       CASE left(o.term, 1) WHEN '@' THEN substr(split_part(o.term, '"', 1), 2) END AS language,
       CASE left(g.term, 1) WHEN '_' THEN '_:' ELSE '' END || substr(g.term, 2) AS graph
FROM rdf.by_subject q JOIN rdf.terms s ON s.id = q.s JOIN rdf.terms p ON p.id = q.p LEFT JOIN rdf.terms o ON o.id = q.o LEFT JOIN rdf.terms g ON g.id = q.g`,
	term.Integers.First, term.Integers.Last, term.Integers.Zero(), term.Dates.First, term.Dates.Last, term.Dates.Zero(), term.Times.First, term.Times.Zero(), term.XSD, term.RDF)

var (
	quadFields = stmt.Fields("s int8, p int8, o int8, g int8, v text")
	termFields = stmt.Fields("id int8, term text")
)

// create makes the store, in a commit of its own, if there is none.
func (s *Service) create(ctx context.Context, call *stmt.Context) error {
	release, err := call.ReadLatest(ctx)
	if err != nil {
		return err
	}
	release()
	if call.Snapshot.HasSchema(schemaName) {
		return nil
	}
	if err := call.RequireSuperuser("create the RDF store"); err != nil {
		return err
	}
	admin, err := s.Runner.Sessions.Spawn(ctx, session.Origin{Login: schema.AdminRole}, func() {})
	if err != nil {
		return err
	}
	defer admin.Close()
	statements, err := parse.Parse(definitions)
	if err == nil {
		err = s.Runner.Run(ctx, admin, statements, nil, nil, func(*stmt.Result) error { return nil })
	}
	if err != nil {
		if now, _ := s.Catalog.Current(ctx); now != nil && now.HasSchema(schemaName) { // another was first
			return nil
		}
	}
	return err
}

// store is the tables as one statement sees them. They are nil if nothing has ever been written.
type store struct {
	*Service
	*stmt.Context
	bySubject, byObject, dictionary *schema.Table
}

// open checks some privileges, which are those on the view.
func (s *Service) open(w *stmt.Context, needs ...schema.Privileges) (*store, error) {
	st, scope := &store{Service: s, Context: w}, w.Scope
	if !scope.Snapshot.HasSchema(schemaName) {
		return st, nil
	}
	view, intact := scope.Snapshot.View(schema.Name{Schema: schemaName, Name: "quads"}), true
	find := func(name string, fields []schema.Field) *schema.Table {
		t := scope.Snapshot.Table(schema.Name{Schema: schemaName, Name: name})
		intact = intact && t != nil && view != nil && slices.Contains(view.Uses, t.ID) != (name == "by_object") &&
			scope.Snapshot.Access(schema.Object{Relation: t.ID}).Owner == scope.Snapshot.Access(schema.Object{Relation: view.ID}).Owner &&
			slices.EqualFunc(t.Columns, fields, func(c schema.Column, f schema.Field) bool { return c.Name == f.Name && c.Type == f.Type })
		return t
	}
	st.bySubject = find("by_subject", quadFields)
	st.byObject = find("by_object", quadFields)
	st.dictionary = find("terms", termFields)
	if !intact {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the schema %q is not an RDF store, or its tables have been altered", schemaName)
	}
	for _, privilege := range needs {
		if !scope.Rights().Has(schema.Object{Relation: view.ID}, privilege) {
			return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: this needs %s on rdf.quads", privilege.Names()[0])
		}
	}
	return st, nil
}

// scan returns a table's columns under their own names, and a stored row's identity.
func scan(t *schema.Table) tree.Relation {
	const alias = "stored"
	list := lists.Map(t.Columns, func(c schema.Column) tree.Output { return tree.Out(c.Name, tree.StoredColumn(alias, c)) })
	if t.ID > 0 {
		list = append(list, tree.Keep(tree.RowIdentity(alias)...)...)
	}
	return tree.Select(&tree.Scan{Table: t, Alias: alias}, list...)
}

// scanOrEmpty is scan, and gives no rows of some fields if the table does not exist yet.
func scanOrEmpty(t *schema.Table, fields []schema.Field) tree.Relation {
	if t != nil {
		return scan(t)
	}
	nulls := lists.Map(fields, func(f schema.Field) tree.Output { return tree.Out(f.Name, tree.Null(tree.TypeOf(f.Type))) })
	return tree.Select(tree.Where(&tree.OneRow{}, tree.Bool(false)), nulls...)
}

// column returns a column of a scan of quads or of terms. Its alias is empty above a select list.
func column(alias, name string) *tree.Column {
	if name == "v" || name == "term" {
		return &tree.Column{Table: alias, Name: name, Typ: tree.Varchar}
	}
	return &tree.Column{Table: alias, Name: name, Typ: tree.Bigint}
}

func columns(alias string, names ...string) []*tree.Column {
	return lists.Map(names, func(name string) *tree.Column { return column(alias, name) })
}

// quadsOf also names a key's zone, so that a scan passes over the others' blocks.
func quadsOf(t *schema.Table, key string) compile.Quads {
	return compile.Quads{Rows: scanOrEmpty(t, quadFields), Prune: func(id term.ID) tree.Scalar {
		if t == nil || !slices.Equal(t.KeyIndexes(), []int{t.ColumnIndex(key)}) {
			return nil
		}
		zones, err := placement.Zones([]arrow.Array{batch.Constant(1, int64(id))}, t.Layout.Zones)
		if err != nil {
			return nil
		}
		return tree.Cmp(&tree.Column{Name: schema.ZoneColumn, Typ: tree.Integer}, tree.Eq, tree.Num(zones[0]))
	}}
}

func (st *store) forCompiler() compile.Store {
	return compile.Store{BySubject: quadsOf(st.bySubject, "s"), ByObject: quadsOf(st.byObject, "o"), Terms: scanOrEmpty(st.dictionary, termFields)}
}
