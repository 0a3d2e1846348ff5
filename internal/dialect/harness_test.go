package dialect

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5/pgconn"
	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/batch"
	"hyades/internal/engine"
	"hyades/internal/pgvalue"
	"hyades/internal/schema"
	"hyades/internal/sql"
	"hyades/internal/sqlerr"
	"hyades/test/need"
)

// answer is what a statement gave: an error, or named and typed columns and their rows as text.
type answer struct {
	Code    string     `json:"error,omitempty"`
	Columns []string   `json:"columns,omitempty"` // "name type"
	Rows    [][]string `json:"rows,omitempty"`
	message string
}

const nullText = "∅"

// database is the least that runs translated statements: a catalog in memory, and the real engine.
type database struct {
	t      testing.TB
	engine *engine.Engine
	tables map[string]*schema.Table
	views  map[string]*schema.View
	zone   *time.Location
	lastID int
	writes int
}

// bareScale is the scale of a bare NUMERIC column here, where nothing widens one.
const bareScale = 4

func newDatabase(t testing.TB) *database {
	t.Helper()
	e, err := engine.Open(engine.Config{Setup: Setup, Functions: Functions, Threads: 1, AnyFile: true})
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
		User: "postgres", SearchPath: []string{schema.PublicSchema}, TransactionTime: now, StatementTime: now,
		Setting: func(name string) (string, bool) { return d.zone.String(), strings.EqualFold(name, "timezone") },
		Values:  pgvalue.Settings{Zone: d.zone, ExtraFloatDigits: 1},
	}
}

func filled(q *Query) string { return q.SQL.Fill(func(hole string) string { return hole }) }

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
	statements, err := sql.Parse(text)
	var a answer
	if err == nil {
		env := d.env()
		env.Params = params
		a, err = d.statement(statements[0].Node, env)
	}
	if err != nil {
		return answer{Code: string(sqlerr.From(err).Code), message: engine.Explain(err)}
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
		if w, err = Insert(n.InsertStmt, env); err == nil {
			err = d.write(w.Table, w.Query, 0)
		}
	case *pg.Node_UpdateStmt:
		if w, err = Update(n.UpdateStmt, env); err == nil {
			err = d.write(w.Table, w.Query, 3)
		}
	case *pg.Node_DeleteStmt:
		if w, err = Delete(n.DeleteStmt, env); err == nil {
			err = d.write(w.Table, w.Query, 3)
		}
	case *pg.Node_CreateStmt:
		err = d.create(n.CreateStmt, env)
	case *pg.Node_CreateTableAsStmt:
		err = d.createAs(n.CreateTableAsStmt, env)
	case *pg.Node_ViewStmt:
		d.lastID++
		v := &schema.View{ID: schema.RelationID(d.lastID), Name: schema.Name{Schema: schema.PublicSchema, Name: n.ViewStmt.View.Relname}}
		if v.Query, v.Columns, v.Uses, err = DefineView(n.ViewStmt.Query.GetSelectStmt(), names(n.ViewStmt.Aliases), env); err == nil {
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
	t, err := d.define(s.Into.Rel.Relname, each(q.Fields, func(f schema.Field) schema.Column { return schema.Column{Name: f.Name, Type: f.Type} }))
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
		if c.ID = schema.ColumnID(i + 1); c.Type.BareNumeric() {
			c.Type.Scale = max(c.Type.Scale, bareScale)
		}
		physical = append(physical, c.ID.Physical()+" "+c.Type.Physical())
	}
	d.tables[name] = t
	return t, d.exec("CREATE TABLE " + t.ID.Hole() + " (" + commas(physical) + ")")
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
		columns = append(columns, outputName(identity+i))
	}
	var steps string
	if identity > 0 {
		steps = "DELETE FROM " + t.ID.Hole() + " USING change WHERE _commit = o2 AND _ordinal = o3;"
	}
	if d.writes++; len(columns) > 0 {
		steps += fmt.Sprintf("INSERT INTO %s SELECT 1, %d, rowid, %s FROM change", t.ID.Hole(), d.writes, commas(columns))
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

func (d *database) query(q *Query) (a answer, err error) {
	rows, err := d.engine.Query(d.t.Context(), d.zone.String(), filled(q))
	if err != nil {
		return a, err
	}
	for i, f := range q.Fields {
		a.Columns = append(a.Columns, f.Name+" "+f.Type.String())
		if got := rows.Schema().Field(i).Type; f.Type.Kind != schema.Numeric && !sameArrowType(got, batch.StoredType(f.Type)) {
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

// postgres is a connection to the real thing.
type postgres struct {
	t     testing.TB
	conn  *pgconn.PgConn
	types map[[2]int64]string
}

func connect(t testing.TB, url string) *postgres {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Conn().Close() })
	p := &postgres{t: t, conn: conn, types: map[[2]int64]string{}}
	p.run("DROP SCHEMA public CASCADE")
	p.run("CREATE SCHEMA public")
	return p
}

func newPostgres(t testing.TB) *postgres { return connect(t, need.Postgres(t)) }

func (p *postgres) run(text string, params ...Param) (a answer) {
	values := each(params, func(v Param) []byte {
		if v.Null {
			return nil
		}
		return []byte(v.Text)
	})
	reader := p.conn.ExecParams(p.t.Context(), text, values, nil, nil, nil)
	fields := slices.Clone(reader.FieldDescriptions())
	result := reader.Read()
	if failure, ok := result.Err.(*pgconn.PgError); ok { //nolint:errorlint // not wrapped
		return answer{Code: failure.Code, message: failure.Message}
	} else if result.Err != nil {
		p.t.Fatal(result.Err)
	}
	for _, f := range fields {
		a.Columns = append(a.Columns, f.Name+" "+p.typeName(f.DataTypeOID, f.TypeModifier))
	}
	for _, row := range result.Rows {
		a.Rows = append(a.Rows, each(row, func(value []byte) string {
			if value == nil {
				return nullText
			}
			return string(value)
		}))
	}
	return a
}

func (p *postgres) typeName(oid uint32, modifier int32) string {
	key := [2]int64{int64(oid), int64(modifier)}
	if p.types[key] == "" {
		result := p.conn.ExecParams(p.t.Context(), fmt.Sprintf("SELECT format_type(%d, nullif(%d, -1))", oid, modifier), nil, nil, nil, nil).Read()
		p.types[key] = string(result.Rows[0][0])
		if name := p.types[key]; name == "name" || name == "regtype" || name == "void" || name == "name[]" {
			p.types[key] = "text" + name[len(strings.TrimSuffix(name, "[]")):] // we have no types for the catalog's own use
		}
	}
	return p.types[key]
}

// isOrdered reports whether the order of a statement's rows is part of its answer.
func isOrdered(text string) bool {
	statements, _ := sql.Parse(text)
	return len(statements) > 0 && len(statements[0].Node.GetSelectStmt().GetSortClause()) > 0
}

// agrees compares exactly, except that numbers need agree only within a relative tolerance.
func (a answer) agrees(want answer, ordered bool, tolerance float64) bool {
	if a.Code != want.Code || !slices.Equal(a.Columns, want.Columns) || len(a.Rows) != len(want.Rows) {
		return false
	}
	got, wanted := a.Rows, want.Rows
	if !ordered {
		got, wanted = a.sorted(), want.sorted()
	}
	for i := range got {
		for j, value := range got[i] {
			if value != wanted[i][j] && !(a.isNumber(j) && sameNumbers(value, wanted[i][j], tolerance, strings.HasSuffix(a.Columns[j], " real"))) {
				return false
			}
		}
	}
	return true
}

func (a answer) isNumber(column int) bool {
	name := strings.TrimSuffix(a.Columns[column], "[]")
	return strings.HasSuffix(name, " numeric") || strings.HasSuffix(name, " double precision") || strings.HasSuffix(name, " real")
}

func (a answer) sorted() [][]string {
	return slices.SortedFunc(slices.Values(a.Rows), func(x, y []string) int {
		for j := range x {
			p, q := x[j], y[j]
			if a.isNumber(j) {
				p, q = roughly(p), roughly(q)
			}
			if c := strings.Compare(p, q); c != 0 {
				return c
			}
		}
		return 0
	})
}

func roughly(number string) string {
	if f, err := strconv.ParseFloat(number, 64); err == nil {
		return strconv.FormatFloat(f+0, 'e', 9, 64)
	}
	return number
}

// fifteenDigits is one unit in the fifteenth digit, at its largest.
const fifteenDigits = 1e-14

// sameNumbers compares two numbers, or two arrays of them.
func sameNumbers(got, want string, tolerance float64, isReal bool) bool {
	if isReal {
		tolerance = 1e-6
	}
	return slices.EqualFunc(strings.Split(strings.Trim(got, "{}"), ","), strings.Split(strings.Trim(want, "{}"), ","), func(p, q string) bool {
		x, okX := new(big.Rat).SetString(p)
		y, okY := new(big.Rat).SetString(q)
		if !okX || !okY {
			return p == q
		}
		size, _ := y.Float64()
		gap, _ := x.Sub(x, y).Float64()
		return math.Abs(gap) <= tolerance*math.Abs(size)
	})
}

func (a answer) String() string {
	if a.Code != "" {
		return a.Code + " " + a.message
	}
	return fmt.Sprintf("%q %q", a.Columns, a.Rows[:min(len(a.Rows), 12)])
}
