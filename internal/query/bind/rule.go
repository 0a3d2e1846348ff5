package bind

import (
	"fmt"
	"regexp"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/functions"
	"hyades/internal/query/tree"
)

// Setup holds the settings, and the others the functions, that
// every engine needs in order to plan or run translated SQL.
var (
	Setup      = []string{"SET GLOBAL ieee_floating_point_ops = false"}
	Functions  = functions.Functions
	Arithmetic = functions.Arithmetic
	Measures   = functions.Measures
)

// rule is one signature of a function or operator, and its translation. The rules
// are the allow-list: nothing else can be called.
type rule struct {
	name     string
	params   []dataType
	variadic bool // the last parameter may repeat
	kind     ruleKind
	// One of these translates a call: set for a set-returning function, else build.
	build func(*binder, *call) expr
	set   func(*binder, *call) *rowSet
}

type ruleKind int

const (
	scalarRule ruleKind = iota
	setRule
	aggregateRule
	orderedSetRule
	windowRule
)

// The kinds that only a parameter may have.
const (
	anyKind    schema.Kind = "any"    // any value, as it is
	scalarKind schema.Kind = "scalar" // any value but an array
	sameKind   schema.Kind = "T"      // all of a call's T and T[] take one common type
	elemKind   schema.Kind = "E"      // like T, but E itself is not an array
)

// rules lists the signatures of each name. Only init writes it.
var rules = map[string][]*rule{}

// families lets one signature stand for several: each use of the word takes the same member.
var families = []struct {
	word    string
	members []string
}{
	{"INT", []string{"int2", "int4", "int8"}},
	{"FLOAT", []string{"float4", "float8"}},
	{"MOMENT", []string{"timestamp", "timestamptz"}},
	{"JSON", []string{"json", "jsonb"}},
}

var signatureParts = regexp.MustCompile(`^([^(]+)\((.*?)(\.\.\.)?\) ?(.*)$`)

// define adds a rule under a signature such as "ceil ceiling(FLOAT) FLOAT": names,
// parameters and, for a template, the result.
func define(signature string, complete func(r *rule, result string)) {
	for _, family := range families {
		if strings.Contains(signature, family.word) {
			for _, member := range family.members {
				define(strings.ReplaceAll(signature, family.word, member), complete)
			}
			return
		}
	}
	parts := signatureParts.FindStringSubmatch(signature)
	params := lists.Map(strings.FieldsFunc(parts[2], func(c rune) bool { return c == ',' }), typeNamed)
	for _, name := range strings.Fields(parts[1]) {
		r := &rule{name: name, params: params, variadic: parts[3] != ""}
		complete(r, parts[4])
		rules[name] = append(rules[name], r)
	}
}

func typeNamed(name string) dataType {
	kind, isArray := strings.CutSuffix(name, "[]")
	return dataType{Type: schema.Type{Kind: schema.Kind(kind), Array: isArray}}
}

// function returns the definition that a rule's calls point at. In the template, $1 is the first argument and $0 the rule's name.
func (r *rule) function(template string) *tree.Function {
	return tree.Template(r.name, strings.ReplaceAll(template, "$0", r.name))
}

// plain defines a scalar function or operator by a template. A result of numeric is wide.
func plain(signature, template string) {
	define(signature, func(r *rule, result string) {
		f := r.function(template)
		r.build = func(b *binder, c *call) expr { return b.expandCall(c.resultType(result), f, c.args...) }
	})
}

// custom defines a scalar function or operator by code.
func custom(signature string, build func(*binder, *call) expr) {
	define(signature, func(r *rule, _ string) { r.build = build })
}

// refused defines a signature of PostgreSQL's that has no translation.
func refused(signature, what string) {
	custom(signature, func(b *binder, _ *call) expr {
		b.unsupported("%s", what)
		return expr{}
	})
}

// returning defines a set-returning function.
func returning(signature string, set func(*binder, *call) *rowSet) {
	define(signature, func(r *rule, _ string) { r.kind, r.set = setRule, set })
}

// resultType reads a signature's result, where $1 means the first argument's type.
func (c *call) resultType(result string) dataType {
	t := typeNamed(result)
	switch t.Kind {
	case "$1":
		return c.args[0].bare()
	case sameKind, elemKind:
		if t.Array {
			return c.common.array()
		}
		return c.common
	}
	return t
}

// guarded returns a template that fails where a condition holds. The engine's own
// error() counts as volatile, which would keep it out of windows and hinder the
// optimizer. Ours is given the condition, or it would be evaluated early as a constant.
func guarded(condition string, code sqlerr.Code, message, otherwise string) string {
	return failingIf(condition, code, quote.String(message), otherwise)
}

// failingIf is guarded with the message as a part of the template, such as an argument.
func failingIf(condition string, code sqlerr.Code, message, otherwise string) string {
	return fmt.Sprintf("CASE WHEN %s THEN CASE WHEN pg_fail_if(CAST(%[1]s AS VARCHAR), '%s', %s) = '' THEN NULL END ELSE %s END",
		condition, code, message, otherwise)
}

// engineAggregate defines an aggregate or a window function as the engine's own of the same name and arguments.
func engineAggregate(kind ruleKind, signature string) {
	define(signature, func(r *rule, result string) {
		r.kind = kind
		r.build = func(_ *binder, c *call) expr { return c.over(c.resultType(result), c.name, c.args...) }
	})
}

// fixed defines a function that always gives the same value.
func fixed(signature string, value tree.Scalar) {
	define(signature, func(r *rule, result string) {
		r.build = func(_ *binder, c *call) expr { return derived(c.resultType(result), value) }
	})
}

// customAggregate defines an aggregate or a window function by code.
func customAggregate(kind ruleKind, signature string, build func(*binder, *call) expr) {
	define(signature, func(r *rule, _ string) { r.kind, r.build = kind, build })
}
