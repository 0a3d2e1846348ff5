package bind

import (
	"maps"
	"slices"
	"strings"

	"hyades/internal/base/lists"
)

// Signature is an entry of the allow-list.
type Signature struct {
	Name string
	// Params are spelled as in the rules: int4, text[], any, or T and E for a common type.
	Params                        []string
	Aggregate, OrderedSet, Window bool
}

func (s Signature) String() string { return s.Name + "(" + strings.Join(s.Params, ",") + ")" }

// Signatures lists every function and operator that can be called, by name. A last parameter that may repeat is there twice.
func Signatures() (all []Signature) {
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		for _, r := range rules[name] {
			params := lists.Map(r.params, func(t dataType) string {
				if t.Array {
					return string(t.Kind) + "[]"
				}
				return string(t.Kind)
			})
			if r.variadic {
				params = append(params, params[len(params)-1])
			}
			all = append(all, Signature{name, params, r.kind == aggregateRule, r.kind == orderedSetRule, r.kind == windowRule})
		}
	}
	return all
}
