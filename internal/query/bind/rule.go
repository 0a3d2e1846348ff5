package bind

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/functions"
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
	r := &rule{params: lists.Map(strings.FieldsFunc(parts[2], func(c rune) bool { return c == ',' }), typeNamed), variadic: parts[3] != ""}
	complete(r, parts[4])
	for _, name := range strings.Fields(parts[1]) {
		rules[name] = append(rules[name], r)
	}
}

func typeNamed(name string) dataType {
	kind, isArray := strings.CutSuffix(name, "[]")
	return dataType{Type: schema.Type{Kind: schema.Kind(kind), Array: isArray}}
}

// plain defines a scalar function or operator by a template, in which $1 is the
// first argument and $0 the function's name. A result of numeric is wide.
func plain(signature, template string) {
	define(signature, func(r *rule, result string) {
		r.build = func(b *binder, c *call) expr {
			return b.expand(c.resultType(result), strings.ReplaceAll(template, "$0", c.name), c.args...)
		}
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

var placeholder = regexp.MustCompile(`\$[1-9]`)

// fill puts arguments into a template, in one pass, so that no argument is read as a template.
func fill(template string, args []expr) string {
	return placeholder.ReplaceAllStringFunc(template, func(p string) string { return args[p[1]-'1'].sql() })
}

// expand fills a template, evaluating each argument once however often the template uses it.
func (b *binder) expand(t dataType, template string, args ...expr) expr {
	uses := placeholder.FindAllString(template, -1)
	slices.Sort(uses)
	build := func(args []expr) expr {
		return expr{node: raw(fill(template, args)), dataType: t, movable: allMovable(args)}
	}
	if len(slices.Compact(uses)) == len(uses) && !strings.Contains(template, "lambda") {
		return build(args)
	}
	return b.share(args, build)
}

// guarded returns a template that fails where a condition holds. The engine's own
// error() counts as volatile, which would keep it out of windows and hinder the
// optimizer. Ours is given the condition, or it would be evaluated early as a constant.
func guarded(condition string, code sqlerr.Code, message, otherwise string) string {
	return fmt.Sprintf("CASE WHEN %s THEN CASE WHEN pg_fail_if(CAST(%[1]s AS VARCHAR), '%s', %s) = '' THEN NULL END ELSE %s END",
		condition, code, quote.String(message), otherwise)
}

var aggregateInTemplate = regexp.MustCompile(`\{(\w+)\((.*?)\)\}`)

// aggregating defines an aggregate or a window function by a template, in which
// braces mark the engine's own, and hold all uses of the arguments.
func aggregating(kind ruleKind, signature, template string) {
	define(signature, func(r *rule, result string) {
		r.kind = kind
		r.build = func(_ *binder, c *call) expr {
			text := aggregateInTemplate.ReplaceAllStringFunc(strings.ReplaceAll(template, "$0", c.name), func(inner string) string {
				parts := aggregateInTemplate.FindStringSubmatch(inner)
				if parts[2] == "*" {
					return c.over(dataType{}, parts[1]).sql()
				}
				return c.over(dataType{}, parts[1], expr{node: raw(strings.TrimPrefix(fill(parts[2], c.args), "*"))}).sql()
			})
			return expr{node: raw(text), dataType: c.resultType(result)}
		}
	})
}

// customAggregate defines an aggregate or a window function by code.
func customAggregate(kind ruleKind, signature string, build func(*binder, *call) expr) {
	define(signature, func(r *rule, _ string) { r.kind, r.build = kind, build })
}
