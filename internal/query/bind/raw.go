package bind

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/query/parse"
	"hyades/internal/query/sqltext"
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
	return tree.Print(n).WithParams(func(i int) string { return parse.Hole("$" + strconv.Itoa(i)) }).Encode()
}

var columnSQL = regexp.MustCompile(`^\w+(\.\w+)?$`)

func (e expr) firmSQL() string { return printed(e.firm()) }

func (e expr) castIfConstantSQL() string { return printed(e.castIfConstant()) }

// with returns another value computed from e alone.
func (e expr) with(t dataType, sql string) expr {
	return expr{node: raw(sql), dataType: t, movable: e.movable}
}

func sqlOf(list []expr) []string { return lists.Map(list, func(e expr) string { return e.sql() }) }

// joined puts a separator between expressions, and the whole between open and a closing bracket.
func joined(t dataType, open, separator string, list []expr) expr {
	return expr{node: raw(open + strings.Join(sqlOf(list), separator) + ")"), dataType: t, movable: allMovable(list)}
}

func formatted(t dataType, format string, args []expr) expr {
	texts := lists.Map(args, func(e expr) any { return e.sql() })
	return derived(t, raw(fmt.Sprintf(format, texts...)), args...)
}

var columnInSQL = regexp.MustCompile(`\b[tg]\d[\d_]*\.\w`)

// readsColumns becomes tree.HasColumns.
func (e expr) readsColumns() bool { return columnInSQL.MatchString(e.sql()) }

var placeholder = regexp.MustCompile(`\$[1-9]`)

func fill(template string, args []expr) string {
	return placeholder.ReplaceAllStringFunc(template, func(p string) string { return args[p[1]-'1'].sql() })
}

const trimmed = "rtrim(%s, ' ')"

func wideKey(value string) string { return "rtrim(" + value + ", ' ')" }

// finishedSQL becomes tree.Print(tree.ReplaceParams(root, b.args.pinnedValue)).
func (b *binder) finishedSQL(sql string) sqltext.Text {
	return sqltext.Decode(sql).Replace(func(name string) sqltext.Text {
		index, err := strconv.Atoi(strings.TrimPrefix(name, "$"))
		if err != nil {
			return sqltext.Relation(name)
		}
		return tree.Print(tree.ReplaceParams[tree.Scalar](&tree.Param{Index: index}, b.args.pinnedValue))
	})
}
