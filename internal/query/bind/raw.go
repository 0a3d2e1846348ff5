package bind

import (
	"regexp"

	"hyades/internal/query/tree"
)

// These bridge the code that still writes SQL as text. They go when the last use does.

func raw(sql string) tree.Scalar {
	if sql == "" {
		return nil
	}
	return &tree.Raw{SQL: sql}
}

func (e expr) sql() string { return printed(e.node) }

func printed(n tree.Node) string {
	switch n := n.(type) {
	case nil:
		return ""
	case *tree.Raw:
		return n.SQL
	}
	return tree.Print(n).Encode()
}

var columnSQL = regexp.MustCompile(`^\w+(\.\w+)?$`)

func (e expr) firmSQL() string { return printed(e.firm()) }

func (e expr) castIfConstantSQL() string { return printed(e.castIfConstant()) }
