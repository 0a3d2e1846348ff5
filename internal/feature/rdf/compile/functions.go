package compile

import (
	"encoding/json"
	"strings"

	"hyades/internal/feature/rdf/function"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/query/tree"
)

// The functions that a compiled query calls. The first four are package function's, and the rest the engine's.
var (
	evaluate = tree.Named(function.Evaluate)
	identify = tree.Named(function.Identify)
	rank     = tree.Named(function.Rank)
	addend   = tree.Named(function.Addend)

	concat     = tree.Template("||", "($1 || $2)")
	firstCode  = tree.Named("ascii")
	firstChar  = tree.Template("left", "left($1, 1)")
	afterFirst = tree.Template("substr", "substr($1, 2)")

	randomUUID = tree.Named("uuid").WithVolatility(tree.Volatile).Call(tree.Type{Name: "UUID"})
)

// noID and noText are the values of a variable that is unbound. They are recognized by identity.
var (
	noID   tree.Scalar = tree.Null(tree.Bigint)
	noText tree.Scalar = tree.Null(tree.Varchar)
)

// byChance gives the token of each function whose result is new at every call.
var byChance = map[string]tree.Scalar{
	"RAND":    prefixed(`^#double"`, tree.Random()),
	"UUID":    prefixed("<urn:uuid:", randomUUID),
	"STRUUID": prefixed(`"`, randomUUID),
	"BNODE":   prefixed("_b", randomUUID),
}

// prefixed returns the text of a value of any type, after a prefix.
func prefixed(prefix string, value tree.Scalar) tree.Scalar {
	return concat.Call(tree.Varchar, tree.String(prefix), value)
}

// call evaluates a program in Go. Its variables ?1, ?2 and so on are the arguments.
func call(program *syntax.Expr, args ...tree.Scalar) tree.Scalar {
	text, _ := json.Marshal(program) // it is plain data
	return evaluate.Call(tree.Varchar, append([]tree.Scalar{textConstant(string(text))}, args...)...)
}

func idConstant(id term.ID) tree.Scalar { return tree.Int(int64(id), tree.Bigint) }

// textConstant is for any text. Unlike PostgreSQL's, a term's may have a NUL.
func textConstant(text string) tree.Scalar {
	if strings.Contains(text, "\x00") {
		return tree.Bytes(text)
	}
	return tree.String(text)
}

func equal(a, b tree.Scalar) tree.Scalar { return tree.Cmp(a, tree.Eq, b) }

// unlessFalse makes a condition true where it would be NULL, as it is for an unbound variable.
func unlessFalse(condition tree.Scalar) tree.Scalar {
	return tree.FirstNotNull(condition, tree.Bool(true))
}

func inClass(id tree.Scalar, class term.Class) tree.Scalar {
	return tree.InRange(id, class.First, class.Last)
}
