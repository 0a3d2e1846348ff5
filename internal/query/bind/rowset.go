package bind

import (
	"strconv"

	"hyades/internal/query/tree"
)

// rowSet is the result of a set-returning function.
type rowSet struct {
	// list holds one element for each row.
	list expr
	// table, if set, is an engine table function that streams the same elements.
	table tree.Scalar
	// columns makes a row of an element. A column without a name takes the function's.
	columns func(element tree.Scalar) []column
}

func setOf(list expr, name string) *rowSet {
	list.node = list.firm()
	return &rowSet{list: list, columns: func(element tree.Scalar) []column {
		return []column{{name, expr{node: element, dataType: list.element(), movable: true}}}
	}}
}

// nestedList reads a built-in function's list of lists of text.
func nestedList(packed expr) expr {
	return typed(dataType{}, `CAST(from_json($1, '[["VARCHAR"]]') AS VARCHAR[][])`, packed)
}

// elementAt returns one of a list of texts, counting from 1.
func elementAt(list tree.Scalar, position int, t dataType) expr {
	return typed(t, "$1["+strconv.Itoa(position)+"]", expr{node: list})
}
