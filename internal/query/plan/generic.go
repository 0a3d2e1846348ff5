package plan

import (
	"slices"
	"strconv"
	"strings"

	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/query/sqltext"
	"hyades/internal/query/tree"
)

// A generic plan keeps a statement's parameters, so one export and one split serve all
// of their values. A custom plan is made for one set of values, which are constants in it.
//
// The engine exports no statement that has parameters. So each is replaced by a stand-in of
// its type that cannot be evaluated. The optimizer moves that as it would a constant, but
// has to leave it whole, and the reader turns it back into the parameter. What is lost is
// what the optimizer would have deduced from the value, and Serves says when that matters.

// standInPrefix starts the string in a stand-in, and the parameter's index follows it.
const standInPrefix = "parameter #"

// GenericSQL returns a statement's SQL with a stand-in for each parameter, if it can have a generic plan.
func GenericSQL(st Statement) (_ sqltext.Text, ok bool) {
	if st.Tree == nil || !st.SQL.HasParams() || catchesParamErrors(st.Tree) {
		return sqltext.Text{}, false
	}
	return st.SQL.WithParams(func(param int) string {
		// No SQL of a user's has a UHUGEINT.
		return "CAST(CAST(CAST(" + quote.String(standInPrefix+strconv.Itoa(param)) + " AS UHUGEINT) AS VARCHAR) AS " + st.Args[param].Typ.String() + ")"
	}), true
}

// catchesParamErrors reports whether the failure of a stand-in would be folded into a NULL.
func catchesParamErrors(root tree.Node) (found bool) {
	tree.Walk(root, func(n tree.Node) bool {
		call, isCall := n.(*tree.Call)
		found = found || isCall && call.Function.CatchesErrors() && tree.HasParams(n)
		return !found && tree.HasParams(n)
	})
	return found
}

// ReadGeneric is Read for the export of GenericSQL. It returns nil if the query cannot be split that way.
func ReadGeneric(st Statement, exported string, functions Functions) *Query {
	r := &reader{Query: newQuery(st), functions: functions, params: len(st.Args)}
	if r.read(exported) != nil || r.unsupported != nil || r.unmatchedStandIns != 0 {
		return nil
	}
	for _, s := range r.scans {
		u := r.uses[s.table.ID]
		for _, cond := range s.conds {
			if !cond.hasParam() {
				continue
			}
			// A constant would have been copied to the other side of the join, and have filtered or pruned that too.
			if overlap(cond.columns(), r.joinColumns) {
				return nil
			}
			u.parameterized = append(u.parameterized, cond.renamed(s.cols, u.cols).columns()...)
		}
	}
	return r.Query
}

// Serves reports whether a generic plan reads as little of t as a custom one would. It does
// unless a parameter restricts the key that places the rows of by, which is t or one of its indexes.
func (q *Query) Serves(t, by *schema.Table) bool {
	u := q.uses[t.ID]
	return !slices.ContainsFunc(keyPositions(t, by), func(i int) bool { return slices.Contains(u.parameterized, u.cols[i]) })
}

func (e expr) hasParam() bool { return e.has(func(t token) bool { return t.kind == paramToken }) }

// standInFor returns the parameter that a token is the string of.
func (r *reader) standInFor(t token) (param int, ok bool) {
	digits, found := strings.CutPrefix(t.text, "'"+standInPrefix)
	if !found || r.params == 0 {
		return 0, false
	}
	param, err := strconv.Atoi(strings.TrimSuffix(digits, "'"))
	return param, err == nil && 0 <= param && param < r.params
}

// asParam returns a call as a parameter, if it is a stand-in without its last cast.
func (r *reader) asParam(call token) (_ token, ok bool) {
	number, outer, _ := expr{call}.asCast()
	text, inner, _ := number.asCast()
	if outer != "VARCHAR" || inner != "UHUGEINT" {
		return call, false
	}
	if operand, _, isCast := text.asCast(); isCast {
		text = operand
	}
	if len(text) != 1 {
		return call, false
	}
	param, ok := r.standInFor(text[0])
	return token{kind: paramToken, param: int32(param), spaced: call.spaced}, ok
}
