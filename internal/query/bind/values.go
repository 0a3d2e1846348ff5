package bind

import (
	"fmt"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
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
	r.node = b.valuesOf(len(lists), len(columns), func(row, i int) tree.Scalar { return columns[i][row].firm() })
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

// valuesOf returns a query for some rows. A long list has the values of its parameters, so that they can be packed.
func (b *binder) valuesOf(rows, width int, cell func(row, i int) tree.Scalar) tree.Relation {
	if rows <= shortValues {
		return valuesOf(rows, width, cell)
	}
	return valuesOf(rows, width, func(row, i int) tree.Scalar { return b.inlineParams(cell(row, i)) })
}

// valuesOf returns a query for some rows. It asks for each cell once, row by row.
func valuesOf(rows, width int, cell func(row, i int) tree.Scalar) tree.Relation {
	if rows > shortValues {
		return valuesByColumns(rows, width, cell)
	}
	node := &tree.Values{Alias: "v", Rows: make([][]tree.Scalar, rows)}
	for row := range rows {
		for i := range width {
			node.Rows[row] = append(node.Rows[row], cell(row, i))
		}
	}
	for i, value := range node.Rows[0] {
		node.Fields = append(node.Fields, tree.Field{Name: outputName(i), Type: value.Type()})
	}
	return node
}

// valuesByColumns makes a long VALUES list of one list for each column. The engine parses and binds an
// expression about a hundred times more slowly than it reads an element of a string.
func valuesByColumns(rows, width int, cell func(row, i int) tree.Scalar) tree.Relation {
	columns := make([][]tree.Scalar, width)
	for row := range rows {
		for i := range columns {
			columns[i] = append(columns[i], cell(row, i))
		}
	}
	var z zippedLists
	shaped := false
	items := make([]tree.Output, width)
	for i, cells := range columns {
		value, ok := z.addConstants(cells)
		if !ok {
			value, ok = z.addShapes(cells)
			shaped = shaped || ok
		}
		if !ok {
			value = z.addExpressions(cells)
		}
		items[i] = tree.Output{Name: outputName(i), Value: value}
	}
	if !shaped {
		return z.query()
	}
	return tree.Select(tree.As(z.query(), zippedAlias), items...)
}

// zippedLists is a query whose columns are each made from one list. The methods that add a column return it as seen through zippedAlias.
type zippedLists struct {
	columns []tree.Output
	// The packed strings are a row of FROM, so that the planner does not fold them into lists, which take far more memory.
	packed []tree.Scalar
	fields []tree.Field
}

const zippedAlias, packedAlias = "u", "v"

var unnest = tree.Named("unnest")

func (z *zippedLists) add(value tree.Scalar) tree.Scalar {
	name := outputName(len(z.columns))
	z.columns = append(z.columns, tree.Output{Name: name, Value: value})
	return &tree.Column{Table: zippedAlias, Name: name, Typ: value.Type()}
}

func (z *zippedLists) addExpressions(cells []tree.Scalar) tree.Scalar {
	t := cells[0].Type()
	return z.add(unnest.Call(t, &tree.List{Elements: cells, Typ: tree.ListOf(t)}))
}

// addConstants packs the cells in one string. It returns false unless they are constants of one type.
func (z *zippedLists) addConstants(cells []tree.Scalar) (tree.Scalar, bool) {
	packed, t, ok := packConstants(cells)
	if !ok {
		return nil, false
	}
	name := "p" + strconv.Itoa(len(z.packed))
	z.packed = append(z.packed, packed)
	z.fields = append(z.fields, tree.Field{Name: name, Type: tree.Varchar})
	texts := unpackConstants(&tree.Column{Table: packedAlias, Name: name, Typ: tree.Varchar})
	return z.add(&tree.Cast{Arg: unnest.Call(tree.Varchar, texts), To: t}), true
}

func (z *zippedLists) query() tree.Relation {
	if len(z.packed) == 0 {
		return tree.Select(&tree.OneRow{}, z.columns...)
	}
	return tree.Select(&tree.Values{Alias: packedAlias, Fields: z.fields, Rows: [][]tree.Scalar{z.packed}}, z.columns...)
}
