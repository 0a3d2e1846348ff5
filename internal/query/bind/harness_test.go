package bind

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/parse"
	"hyades/internal/query/tree"
	"hyades/internal/storage/duckdb"
)

// database is the least that runs translated statements: a catalog in memory, and the real engine.
type database struct {
	t      testing.TB
	engine *duckdb.Engine
	tables map[string]*schema.Table
	views  map[string]*schema.View
	zone   *time.Location
	lastID int
	writes int
	// fallbacks counts the queries that had to run again.
	fallbacks int
}

func newDatabase(t testing.TB) *database {
	t.Helper()
	e, err := duckdb.Open(duckdb.Config{Setup: Setup, Functions: Functions, Arithmetic: Arithmetic, Measures: Measures, Effects: Effects, Threads: 1, AnyFile: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return &database{t: t, engine: e, tables: map[string]*schema.Table{}, views: map[string]*schema.View{}, zone: time.UTC}
}

func (d *database) env() *Env {
	now := time.Now()
	return &Env{
		Relation: func(schemaName, name string) (*schema.Table, *schema.View, error) {
			if schemaName != "" && schemaName != schema.PublicSchema {
				return nil, nil, nil
			}
			return d.tables[name], d.views[name], nil
		},
		User: "postgres", Login: "postgres", SearchPath: []string{schema.PublicSchema}, TransactionTime: now, StatementTime: now,
		Setting: func(name string) (string, bool) { return d.zone.String(), strings.EqualFold(name, "timezone") },
		Values:  pgvalue.Settings{Zone: d.zone, ExtraFloatDigits: 1},
	}
}

func sameName(name string) string { return name }

func filled(q *Query) string { return tree.WithConstants(q.SQL, q.Args).Fill(sameName) }

// forEngine is a query as the executor runs one that has been reused.
func (d *database) forEngine(q *Query) duckdb.Statement {
	s := duckdb.Statement{SQL: filled(q), TimeZone: d.zone.String()}
	if q.SQL.HasParams() {
		text, values := tree.WithEngineParams(q.SQL, q.Args)
		s.Parameterized = duckdb.Parameterized{SQL: text.Fill(sameName), Values: values}
	}
	return s
}

func (d *database) exec(statement string) error {
	_, err := d.engine.Exec(d.t.Context(), statement)
	return err
}

func (d *database) mustRun(statements ...string) {
	d.t.Helper()
	for _, s := range statements {
		if a := d.run(s); a.Code != "" {
			d.t.Fatalf("%s: %s", s, a.message)
		}
	}
}

func (d *database) run(text string, params ...Param) answer {
	statements, err := parse.Parse(text)
	var a answer
	if err == nil {
		env := d.env()
		env.Params = params
		a, err = d.statement(statements[0].Node, env)
	}
	if err != nil {
		return answer{Code: string(sqlerr.From(err).Code), message: duckdb.Explain(err)}
	}
	return a
}

func (d *database) statement(node *pg.Node, env *Env) (_ answer, err error) {
	var w *Write
	switch n := node.Node.(type) {
	case *pg.Node_SelectStmt:
		q, err := Select(n.SelectStmt, env)
		if err != nil {
			return answer{}, err
		}
		return d.query(q)
	case *pg.Node_InsertStmt:
		w, err = Insert(n.InsertStmt, env)
		if err == nil {
			err = d.write(w.Table, w.Query, 0)
		}
	case *pg.Node_UpdateStmt:
		w, err = Update(n.UpdateStmt, env)
		if err == nil {
			err = d.write(w.Table, w.Query, 3)
		}
	case *pg.Node_DeleteStmt:
		w, err = Delete(n.DeleteStmt, env)
		if err == nil {
			err = d.write(w.Table, w.Query, 3)
		}
	case *pg.Node_CreateStmt:
		err = d.create(n.CreateStmt, env)
	case *pg.Node_CreateTableAsStmt:
		err = d.createAs(n.CreateTableAsStmt, env)
	case *pg.Node_ViewStmt:
		d.lastID++
		v := &schema.View{ID: schema.RelationID(d.lastID), Name: schema.Name{Schema: schema.PublicSchema, Name: n.ViewStmt.View.Relname}}
		v.Query, v.Columns, v.Uses, err = DefineView(n.ViewStmt.Query.GetSelectStmt(), names(n.ViewStmt.Aliases), env)
		if err == nil {
			d.views[v.Name.Name] = v
		}
	case *pg.Node_VariableSetStmt:
		d.zone, _ = pgvalue.LoadZone(n.VariableSetStmt.Args[0].GetAConst().GetSval().Sval)
	default:
		d.t.Fatalf("the test's database cannot run %T", n)
	}
	return answer{}, err
}

func (d *database) create(s *pg.CreateStmt, env *Env) (err error) {
	var columns []schema.Column
	for _, element := range s.TableElts {
		definition := element.GetColumnDef()
		c := schema.Column{Name: definition.Colname}
		c.Type, err = ResolveType(definition.TypeName)
		for _, constraint := range definition.Constraints {
			if value := constraint.GetConstraint().RawExpr; value != nil && err == nil {
				c.Default, err = DefineDefault(value, c.Type, env)
			}
		}
		if err != nil {
			return err
		}
		columns = append(columns, c)
	}
	_, err = d.define(s.Relation.Relname, columns)
	return err
}

func (d *database) createAs(s *pg.CreateTableAsStmt, env *Env) error {
	q, err := CreateAs(s.Query.GetSelectStmt(), env)
	if err != nil {
		return err
	}
	t, err := d.define(s.Into.Rel.Relname, lists.Map(q.Fields, func(f schema.Field) schema.Column { return schema.Column{Name: f.Name, Type: f.Type} }))
	if err != nil {
		return err
	}
	return d.write(t, q, 0)
}

func (d *database) define(name string, columns []schema.Column) (*schema.Table, error) {
	d.lastID++
	t := &schema.Table{ID: schema.RelationID(d.lastID), Name: schema.Name{Schema: schema.PublicSchema, Name: name}, Columns: columns}
	physical := []string{"_zone INTEGER", "_commit BIGINT", "_ordinal BIGINT"}
	for i := range columns {
		c := &columns[i]
		c.ID = schema.ColumnID(i + 1)
		c.Type.Wide = c.Type.BareNumeric() // nothing here would widen it later
		physical = append(physical, c.ID.Physical()+" "+c.Type.Physical())
	}
	d.tables[name] = t
	return t, d.exec("CREATE TABLE " + t.ID.Placeholder() + " (" + commas(physical) + ")")
}

// write applies a query whose first columns, if any, identify rows to end, and whose others are new rows.
func (d *database) write(t *schema.Table, q *Query, identity int) error {
	ctx := d.t.Context()
	c, err := d.engine.Conn()
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.SetTimeZone(ctx, d.zone.String()); err != nil {
		return err
	}
	if _, err := c.Exec(ctx, "CREATE OR REPLACE TABLE change AS "+filled(q)); err != nil {
		return err
	}
	rows, err := c.Query(ctx, "FROM change")
	if err != nil {
		return err
	}
	values := rows.Schema().Fields()[identity:]
	rows.Close()
	var columns []string
	for i, field := range values {
		if want := batch.InputType(t.Columns[i].Type); !sameArrowType(field.Type, want) {
			d.t.Errorf("column %s comes as %s, want %s", t.Columns[i].Name, field.Type, want)
		}
		columns = append(columns, tree.SQL(AsStored(&tree.Column{Name: outputName(identity + i)}, t.Columns[i].Type)))
	}
	var steps string
	if identity > 0 {
		steps = "DELETE FROM " + t.ID.Placeholder() + " USING change WHERE _commit = o2 AND _ordinal = o3;"
	}
	d.writes++
	if len(columns) > 0 {
		steps += fmt.Sprintf("INSERT INTO %s SELECT 1, %d, rowid, %s FROM change", t.ID.Placeholder(), d.writes, commas(columns))
	}
	_, err = c.Exec(ctx, steps)
	return err
}

// sameArrowType ignores the labels of zones and of lists' elements.
func sameArrowType(got, want arrow.DataType) bool {
	switch w := want.(type) {
	case *arrow.ListType:
		g, ok := got.(*arrow.ListType)
		return ok && sameArrowType(g.Elem(), w.Elem())
	case *arrow.TimestampType:
		g, ok := got.(*arrow.TimestampType)
		return ok && g.Unit == w.Unit && (g.TimeZone == "") == (w.TimeZone == "")
	}
	return arrow.TypeEqual(got, want)
}

// query falls back as the executor does.
func (d *database) query(q *Query) (a answer, err error) {
	a, err = d.queryOnce(q)
	if q.Fallback == nil || !sqlerr.Is(err, sqlerr.NumericValueOutOfRange) {
		return a, err
	}
	d.fallbacks++
	q, err = q.Fallback(d.t.Context())
	if err != nil {
		return a, err
	}
	return d.queryOnce(q)
}

func (d *database) queryOnce(q *Query) (a answer, err error) {
	rows, err := d.engine.Run(d.t.Context(), d.forEngine(q))
	if err != nil {
		return a, err
	}
	for i, f := range q.Fields {
		a.Columns = append(a.Columns, f.Name+" "+f.Type.String())
		if got := rows.Schema().Field(i).Type; f.Type.Kind != schema.Numeric && !f.Type.Kind.IsReg() && !sameArrowType(got, batch.StoredType(f.Type)) {
			rows.Close()
			return a, fmt.Errorf("column %s of type %s comes as %s", f.Name, f.Type, got)
		}
	}
	err = batch.Each(rows, func(rec arrow.RecordBatch) error {
		first := len(a.Rows)
		a.Rows = append(a.Rows, make([][]string, rec.NumRows())...)
		for i, f := range q.Fields {
			encode, err := pgvalue.NewEncoder(f.Type, rec.Column(i), pgvalue.Text, d.env().Values)
			for row := 0; err == nil && row < int(rec.NumRows()); row++ {
				value := []byte(nullText)
				if rec.Column(i).IsValid(row) {
					value, err = encode(nil, row)
				}
				a.Rows[first+row] = append(a.Rows[first+row], string(value))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return a, err
}
