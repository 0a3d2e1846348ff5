package compile

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"hyades/internal/base/lists"
	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/rdf/function"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
)

// solutionVar has a value of its own in each solution, for BNODE.
const solutionVar term.Term = "?#solution"

func isOne(op, ops string) bool { return slices.Contains(strings.Fields(ops), op) }

const (
	arithmetic  = "+ - * / ABS CEIL FLOOR ROUND YEAR MONTH DAY HOURS MINUTES SECONDS"
	comparisons = "< <= > >="
	equalities  = "= != IN SAMETERM"
)

// wantsTexts reports whether an operator needs more of a variable than its id and any text that is at hand.
func wantsTexts(e *syntax.Expr, r relation) bool {
	if isOne(e.Op, comparisons) { // then only if both may be strings
		return !slices.ContainsFunc(e.Args, func(arg *syntax.Expr) bool {
			return arg.Op == "" && !arg.Term.IsVariable() && !arg.Term.IsSimple() || r.vars[arg.Term].integer || isOne(arg.Op, arithmetic+" STRLEN")
		})
	}
	if isOne(e.Op, equalities) {
		return comparesComputed(e, r)
	}
	return !isOne(e.Op, arithmetic+" BOUND ISIRI ISURI ISBLANK ISLITERAL ISNUMERIC DATATYPE")
}

func textsFor(e *syntax.Expr, r relation) (vars []term.Term) {
	e.Walk(func(e *syntax.Expr) bool {
		for _, arg := range e.Args {
			if arg.Term.IsVariable() && wantsTexts(e, r) {
				vars = append(vars, arg.Term)
			}
		}
		return true
	})
	return vars
}

// prepare gives a relation all that some expressions need of it.
func (c *compiler) prepare(r relation, exprs ...*syntax.Expr) relation {
	var vars []term.Term
	for _, e := range exprs {
		vars = append(vars, textsFor(e, r)...)
		e.Walk(func(e *syntax.Expr) bool {
			if _, has := r.vars[solutionVar]; e.Op == "BNODE" && e.Args != nil && !has {
				c.Volatile, r = true, c.share(c.extended(r, column{binding{whole: true}, solutionVar, "0", `'"' || uuid()`}))
			} else if e.Group != nil {
				r = c.prepareExists(r, e)
			}
			return true
		})
	}
	return c.withTexts(r, vars)
}

// prepareExists compiles a pattern by itself if that means the same, and otherwise from the solutions that it is asked about.
func (c *compiler) prepareExists(outer relation, e *syntax.Expr) relation {
	seed := c.seed
	defer func() { c.seed = seed }()
	c.seed = nil
	if !slices.ContainsFunc(e.Group.Parts, func(p syntax.Part) bool { return !isPlain(p) }) {
		if inner := c.parts(e.Group); !slices.ContainsFunc(e.Group.Filters, func(f *syntax.Expr) bool { return !selfContained(f, inner, outer) }) {
			inner, outer, conditions := c.compatible(c.filter(inner, e.Group.Filters), outer)
			c.exists[e] = fmt.Sprintf("EXISTS (SELECT 1 FROM %s l WHERE %s)", inner.from, all(conditions))
			return outer
		}
	}
	outer = c.share(c.withKeys(outer, variablesOf(outer)))
	vars := slices.DeleteFunc(variablesOf(outer), func(v term.Term) bool { return syntax.Hidden(v) && v != c.graph })
	asked := c.distinct(outer, vars)
	// The pattern may bind what is unbound, so the answer is found by copies that it cannot touch.
	copies := lists.Map(vars, func(v term.Term) column {
		original := c.column(asked, "r", v)
		col := column{v: c.fresh(), id: "coalesce(" + original.id + ", 0)"}
		if original.computed {
			col.text = "coalesce(" + original.key() + ", '')"
		}
		return col
	})
	c.seed = new(c.share(c.extended(asked, slices.Clone(copies)...)))
	inner := c.group(e.Group)
	var conditions []string
	for _, col := range copies {
		found := c.column(inner, "l", col.v)
		conditions = append(conditions, found.id+" = "+col.id)
		if col.text != "" {
			conditions = append(conditions, found.text+" = "+col.text)
		}
	}
	c.exists[e] = fmt.Sprintf("EXISTS (SELECT 1 FROM %s l WHERE %s)", inner.from, all(conditions))
	return outer
}

// filter applies first the conditions that need no look-up.
func (c *compiler) filter(r relation, filters []*syntax.Expr) relation {
	var stages [2][]*syntax.Expr
	for filters = slices.Clone(filters); len(filters) > 0; filters = filters[1:] {
		if e := filters[0]; e.Op == "&&" {
			filters = append(filters, e.Args...)
		} else {
			e = truthOf(e)
			if textsFor(e, r) == nil {
				stages[0] = append(stages[0], e)
			} else {
				stages[1] = append(stages[1], e)
			}
		}
	}
	for _, stage := range stages {
		if stage != nil {
			r = c.prepare(r, stage...)
			r = c.selecting(c.columns(r, "r"), "%s r WHERE %s", r.from, all(lists.Map(stage, func(e *syntax.Expr) string { return c.condition(r, e) })))
		}
	}
	return r
}

// truthOf gives the effective boolean value.
func truthOf(e *syntax.Expr) *syntax.Expr { return &syntax.Expr{Op: "&&", Args: []*syntax.Expr{e}} }

// condition is NULL for an error, so SQL's logic is SPARQL's. It compares ids wherever that settles the matter.
func (c *compiler) condition(r relation, e *syntax.Expr) string {
	operands := func() []string {
		return lists.Map(e.Args, func(arg *syntax.Expr) string { return c.condition(r, arg) })
	}
	switch {
	case e.Op == "&&" || e.Op == "||":
		return "(" + strings.Join(operands(), map[string]string{"&&": " AND ", "||": " OR "}[e.Op]) + ")"
	case e.Op == "!":
		return "(NOT " + operands()[0] + ")"
	case e.Op == "BOUND":
		return "(" + c.column(r, "r", e.Args[0].Term).id + " IS NOT NULL)"
	case e.Group != nil:
		return c.exists[e]
	}
	exact := "(" + c.value(r, truthOf(e)) + " = " + textLiteral(string(term.True)) + ")"
	if len(e.Args) < 2 || !isOne(e.Op, comparisons+" "+equalities) || slices.ContainsFunc(e.Args, func(arg *syntax.Expr) bool { return arg.Op != "" }) {
		return exact
	}
	list := lists.Map(e.Args, func(arg *syntax.Expr) string {
		if arg.Term.IsVariable() {
			return c.column(r, "r", arg.Term).id
		}
		return c.id(arg.Term)
	})
	switch {
	case !comparesComputed(e, r):
		return byIDs(e, list, exact)
	case e.Op == "SAMETERM": // in a form that the engine can join by
		return "(" + byIDs(e, list, exact) + " AND " + exact + ")"
	}
	return fmt.Sprintf("CASE WHEN %s IN (%s) THEN %s ELSE %s END", list[0], strings.Join(list[1:], ", "), exact, byIDs(e, list, exact))
}

// byIDs is a comparison of terms that have the ids in a list. It falls back on the exact condition where those do not settle it.
func byIDs(e *syntax.Expr, list []string, exact string) string {
	isIRI := func(arg *syntax.Expr) bool { return arg.Term.IsIRI() }
	switch {
	case e.Op == "SAMETERM" || isOne(e.Op, "= !=") && slices.ContainsFunc(e.Args, isIRI):
		return "(" + strings.Join(list, " "+strings.Replace(e.Op, "SAMETERM", "=", 1)+" ") + ")"
	case isOne(e.Op, "= != IN") && !slices.ContainsFunc(e.Args, func(arg *syntax.Expr) bool { return !arg.Term.IsVariable() && term.Others.Has(arg.Term.ID()) }):
		// Outside that class, a value has one term.
		others := []string{"false"}
		for i, arg := range e.Args {
			if arg.Term.IsVariable() {
				others = append(others, fmt.Sprintf("%s BETWEEN %d AND %d", list[i], term.Others.First, term.Others.Last))
			}
		}
		return fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s %s (%s) END", strings.Join(others, " OR "), exact, list[0], e.Op, strings.Join(list[1:], ", "))
	case !isOne(e.Op, comparisons):
		return exact
	}
	var settled []string
	for _, class := range []term.Class{term.Integers, term.Dates, term.Times} {
		if !slices.ContainsFunc(e.Args, func(arg *syntax.Expr) bool { return !arg.Term.IsVariable() && !class.Has(arg.Term.ID()) }) {
			settled = append(settled, fmt.Sprintf("%s BETWEEN %d AND %d AND %s BETWEEN %[2]d AND %[3]d", list[0], class.First, class.Last, list[1]))
		}
	}
	if settled == nil {
		return exact
	}
	return fmt.Sprintf("CASE WHEN %s THEN %s %s %s ELSE %s END", strings.Join(settled, " OR "), list[0], e.Op, list[1], exact)
}

// value gives an expression's term, over a prepared relation.
func (c *compiler) value(r relation, e *syntax.Expr) string {
	var args []string
	argument := func(token string) *syntax.Expr {
		c.Volatile = c.Volatile || strings.HasSuffix(token, "()")
		if !slices.Contains(args, token) || strings.HasSuffix(token, "()") {
			args = append(args, token)
			return &syntax.Expr{Term: term.Term(fmt.Sprint("?", len(args)))}
		}
		return &syntax.Expr{Term: term.Term(fmt.Sprint("?", slices.Index(args, token)+1))}
	}
	var rewrite func(e *syntax.Expr) *syntax.Expr
	rewrite = func(e *syntax.Expr) *syntax.Expr {
		switch {
		case e.Term.IsVariable():
			return argument("coalesce(" + c.column(r, "r", e.Term).token() + ", '')")
		case e.Group != nil:
			return argument(fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", c.exists[e], textLiteral(string(term.True)), textLiteral(string(term.False))))
		case e.Op == "NOW":
			return &syntax.Expr{Term: term.Schema(c.now.UTC().Format(time.RFC3339Nano), "dateTime")}
		case e.Op == "BNODE" && e.Args != nil:
			return &syntax.Expr{Op: e.Op, Args: []*syntax.Expr{rewrite(&syntax.Expr{Term: solutionVar}), rewrite(e.Args[0])}}
		case byChance[e.Op] != "":
			return argument(byChance[e.Op])
		case strings.Contains(e.Op, ":") && !function.Known(e.Op, len(e.Args)):
			panic(failure{sqlerr.New(sqlerr.UndefinedFunction, "there is no function <%s> of %d arguments", e.Op, len(e.Args))})
		case e.Op == "REGEX" || e.Op == "REPLACE":
			checkPattern(e)
		case isOne(e.Op, equalities):
			c.compareByID(e, r)
		}
		return &syntax.Expr{Term: e.Term, Op: e.Op, Args: lists.Map(e.Args, rewrite)}
	}
	program := rewrite(e)
	return call(program, args...)
}

// compareByID has an equality's constants checked, if they may meet a variable that has only its id.
func (c *compiler) compareByID(e *syntax.Expr, r relation) {
	if !slices.ContainsFunc(e.Args, func(arg *syntax.Expr) bool { return arg.Term.IsVariable() && !r.vars[arg.Term].whole }) {
		return
	}
	for _, arg := range e.Args {
		if arg.Op == "" && !arg.Term.IsVariable() {
			c.id(arg.Term)
		}
	}
}

var byChance = map[string]string{"RAND": `'^#double"' || random()`, "UUID": `'<urn:uuid:' || uuid()`, "STRUUID": `'"' || uuid()`, "BNODE": `'_b' || uuid()`}

func call(program *syntax.Expr, args ...string) string {
	text, _ := json.Marshal(program) // it is plain data
	return function.Evaluate + "(" + strings.Join(append([]string{textLiteral(string(text))}, args...), ", ") + ")"
}

// checkPattern refuses a constant that would otherwise just match nothing.
func checkPattern(e *syntax.Expr) {
	flags := term.Text("")
	if len(e.Args) == map[string]int{"REGEX": 3, "REPLACE": 4}[e.Op] {
		flags = e.Args[len(e.Args)-1].Term
	}
	if pattern := e.Args[1].Term; pattern.IsSimple() && flags.IsSimple() {
		if _, err := function.Pattern(pattern.Value(), flags.Value()); err != nil {
			panic(failure{sqlerr.New(sqlerr.InvalidRegularExpression, "the pattern %.100s with the flags %s is wrong, or has a back-reference or a subtraction", pattern, flags)})
		}
	}
}

func (c *compiler) bind(r relation, binds ...syntax.Bind) relation {
	if len(binds) == 0 {
		return r
	}
	r = c.prepare(r, lists.Map(binds, func(b syntax.Bind) *syntax.Expr { return b.Expr })...)
	var computed []term.Term
	r = c.extended(r, lists.Map(binds, func(b syntax.Bind) column {
		switch t := b.Expr.Term; {
		case t.IsVariable():
			col := c.column(r, "r", t)
			col.v = b.Var
			return col
		case b.Expr.Op == "":
			return c.constant(b.Var, t)
		}
		computed = append(computed, b.Var)
		return column{binding{maybe: true, whole: true, computed: true}, b.Var, noID, c.value(r, b.Expr)}
	})...)
	return c.identified(r, computed)
}
