package bind

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/base/sqlerr"
)

// shortValues is the most rows that are written as the engine's own VALUES.
const shortValues = 16

func (b *binder) values(lists []*pg.Node) *relation {
	b.level.clause = "VALUES"
	columns := make([][]expr, b.valuesWidth(lists))
	for _, list := range lists {
		for i, item := range list.GetList().Items {
			columns[i] = append(columns[i], b.expr(item))
		}
	}
	r := &relation{}
	for i := range columns {
		var t dataType
		columns[i], t = b.unify("VALUES", columns[i])
		r.columns = append(r.columns, column{fmt.Sprintf("column%d", i+1), expr{dataType: t}})
	}
	r.sql = valuesSQL(len(lists), len(columns), func(row, i int) string { return columns[i][row].firmSQL() })
	return r
}

func (b *binder) valuesWidth(lists []*pg.Node) int {
	width := len(lists[0].GetList().Items)
	for _, list := range lists {
		if len(list.GetList().Items) != width {
			b.fail(sqlerr.SyntaxError, "VALUES lists must all be the same length")
		}
	}
	b.checkWidth(width)
	return width
}

func (b *binder) checkWidth(columns int) {
	if columns > maxColumns {
		b.fail(sqlerr.TooManyColumns, "target lists can have at most %d entries", maxColumns)
	}
}

func valuesSQL(rows, width int, cell func(row, i int) string) string {
	if rows > shortValues {
		return columnsSQL(rows, width, cell)
	}
	var s strings.Builder
	s.WriteString("SELECT * FROM (VALUES ")
	for row := range rows {
		separator := "), ("
		if row == 0 {
			separator = "("
		}
		for i := range width {
			s.WriteString(separator)
			s.WriteString(cell(row, i))
			separator = ", "
		}
	}
	columns := make([]string, width)
	for i := range columns {
		columns[i] = outputName(i)
	}
	return s.String() + ")) AS v(" + commas(columns) + ")"
}

// columnsSQL writes a long VALUES list by columns. The engine parses and binds an
// expression about a hundred times more slowly than it reads an element of a string.
func columnsSQL(rows, width int, cell func(row, i int) string) string {
	columns := make([][]string, width)
	for row := range rows {
		for i := range columns {
			columns[i] = append(columns[i], cell(row, i))
		}
	}
	var u unnested
	shaped := false
	outputs := lists.Map(columns, func(cells []string) expr {
		if texts, engineType := packedConstants(cells); engineType != "" {
			return expr{node: raw(u.addPacked(texts, engineType))}
		}
		if shapes := shapesOf(cells); shapes != nil {
			shaped = true
			return expr{node: raw(shapesSQL(shapes, rows, func(cells []string) string { return u.addPacked(packedConstants(cells)) }))}
		}
		return expr{node: raw(u.add("unnest([" + commas(cells) + "])"))}
	})
	if !shaped {
		return u.sql()
	}
	return "SELECT " + selectSQL(outputs) + " FROM (" + u.sql() + ") AS u"
}

// unnested is a query whose columns are each made from one list.
type unnested struct {
	columns []expr
	// The packed strings are in FROM so that the planner does not fold them into lists, which take far more memory.
	packed, names []string
}

// add returns the new column, as seen through the alias u.
func (u *unnested) add(column string) string {
	u.columns = append(u.columns, expr{node: raw(column)})
	return "u." + outputName(len(u.columns)-1)
}

func (u *unnested) addPacked(texts, engineType string) string {
	name := fmt.Sprint("p", len(u.packed))
	u.packed, u.names = append(u.packed, texts), append(u.names, name)
	return u.add(fmt.Sprintf("CAST(unnest(%s) AS %s)", unpacked("v."+name), engineType))
}

func (u *unnested) sql() string {
	if len(u.packed) == 0 {
		return "SELECT " + selectSQL(u.columns)
	}
	return fmt.Sprintf("SELECT %s FROM (VALUES (%s)) AS v(%s)", selectSQL(u.columns), commas(u.packed), commas(u.names))
}

// packedConstants returns a string constant with the texts of some constants, and their type. That is empty unless they have just one.
func packedConstants(cells []string) (texts, engineType string) {
	values := make([]*string, len(cells))
	for i, cell := range cells {
		value, t := splitConstant(cell)
		if t == "" || i > 0 && t != engineType {
			return "", ""
		}
		values[i], engineType = value, t
	}
	list, _ := json.Marshal(values) // strings cannot fail
	return quote.String(string(list)), engineType
}

// unpacked returns the list of the texts in a packed string.
func unpacked(texts string) string { return "from_json(" + texts + `, '["VARCHAR"]')` }

// splitConstant takes apart the SQL of a scalar constant: a number, a word or a
// string, alone or in one cast. For any other SQL the type is empty.
func splitConstant(cell string) (value *string, engineType string) {
	if inner, ok := strings.CutPrefix(cell, "CAST("); ok {
		const as = " AS "
		i := strings.LastIndex(inner, as)
		if i < 0 || !strings.HasSuffix(inner, ")") {
			return nil, ""
		}
		cell, engineType = inner[:i], inner[i+len(as):len(inner)-1]
		if !scalarTypeName.MatchString(engineType) {
			return nil, ""
		}
	}
	switch last := len(cell) - 1; {
	case cell == "NULL":
		return nil, engineType
	case cell == "true" || cell == "false":
		return &cell, cmp.Or(engineType, "BOOLEAN")
	case strings.Trim(strings.TrimPrefix(cell, "-"), "0123456789") == "":
		return &cell, cmp.Or(engineType, "INTEGER")
	case last > 0 && cell[0] == '\'' && cell[last] == '\'' && !strings.Contains(strings.ReplaceAll(cell[1:last], "''", ""), "'"):
		return new(strings.ReplaceAll(cell[1:last], "''", "'")), cmp.Or(engineType, "VARCHAR")
	}
	return nil, ""
}

var scalarTypeName = regexp.MustCompile(`^[A-Z]+(\(\d+,\d+\))?$`)
