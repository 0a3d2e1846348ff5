package bind

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"hyades/internal/base/lists"
	"hyades/internal/query/parse"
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
	values := lists.Map(params, func(v Param) []byte {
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
		a.Rows = append(a.Rows, lists.Map(row, func(value []byte) string {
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
		if p.types[key] == "void" {
			p.types[key] = "text" // which we have in its place
		}
	}
	return p.types[key]
}

// isOrdered reports whether the order of a statement's rows is part of its answer.
func isOrdered(text string) bool {
	statements, _ := parse.Parse(text)
	return len(statements) > 0 && len(statements[0].Node.GetSelectStmt().GetSortClause()) > 0
}

// agrees compares exactly, except that a NUMERIC may have other zeros at its end, and floats need agree only within a relative tolerance.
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
			if value != wanted[i][j] && !(a.isNumber(j) && sameNumbers(value, wanted[i][j], tolerance, a.Columns[j])) {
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
func sameNumbers(got, want string, tolerance float64, column string) bool {
	if strings.HasSuffix(column, " real") {
		tolerance = 0 // no function computes one in a way of its own
	}
	return slices.EqualFunc(strings.Split(strings.Trim(got, "{}"), ","), strings.Split(strings.Trim(want, "{}"), ","), func(p, q string) bool {
		x, okX := new(big.Rat).SetString(p)
		y, okY := new(big.Rat).SetString(q)
		if !okX || !okY {
			return p == q
		}
		if strings.HasSuffix(strings.TrimSuffix(column, "[]"), " numeric") {
			return x.Cmp(y) == 0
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
