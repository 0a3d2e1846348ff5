package compile

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"hyades/internal/base/lists"
	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/rdf/function"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/query/tree"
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
				r = c.share(c.extended(r, column{binding{whole: true}, solutionVar, tree.Num(0), byChance["STRUUID"]}))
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
			c.exists[e] = tree.HasRow(inner.as("l"), conditions...)
			return outer
		}
	}
	outer = c.share(c.withKeys(outer, variablesOf(outer)))
	vars := slices.DeleteFunc(variablesOf(outer), func(v term.Term) bool { return syntax.Hidden(v) && v != c.graph })
	asked := c.distinct(outer, vars)
	// The pattern may bind what is unbound, so the answer is found by copies that it cannot touch.
	copies := lists.Map(vars, func(v term.Term) column {
		original := c.column(asked, "r", v)
		col := column{v: c.fresh(), id: tree.FirstNotNull(original.id, tree.Num(0))}
		if original.computed {
			col.text = tree.FirstNotNull(original.key(), tree.String(""))
		}
		return col
	})
	c.seed = new(c.share(c.extended(asked, slices.Clone(copies)...)))
	inner := c.group(e.Group)
	var conditions []tree.Scalar
	for _, col := range copies {
		found := c.column(inner, "l", col.v)
		conditions = append(conditions, equal(found.id, col.id))
		if col.text != nil {
			conditions = append(conditions, equal(found.text, col.text))
		}
	}
	c.exists[e] = tree.HasRow(inner.as("l"), conditions...)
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
			r = c.project(c.columns(r, "r"), tree.Where(r.as("r"), c.conditions(r, stage)...))
		}
	}
	return r
}

// truthOf gives the effective boolean value.
func truthOf(e *syntax.Expr) *syntax.Expr { return &syntax.Expr{Op: "&&", Args: []*syntax.Expr{e}} }

func (c *compiler) conditions(r relation, exprs []*syntax.Expr) []tree.Scalar {
	return lists.Map(exprs, func(e *syntax.Expr) tree.Scalar { return c.condition(r, e) })
}

// condition is NULL for an error, so SQL's logic is SPARQL's. It compares ids wherever that settles the matter.
func (c *compiler) condition(r relation, e *syntax.Expr) tree.Scalar {
	switch {
	case e.Op == "&&":
		return tree.All(c.conditions(r, e.Args)...)
	case e.Op == "||":
		return tree.Any(c.conditions(r, e.Args)...)
	case e.Op == "!":
		return &tree.Not{Arg: c.condition(r, e.Args[0])}
	case e.Op == "BOUND":
		return &tree.Is{Arg: c.column(r, "r", e.Args[0].Term).id, Test: tree.IsNotNull}
	case e.Group != nil:
		return c.exists[e]
	}
	exact := equal(c.value(r, truthOf(e)), textConstant(string(term.True)))
	if len(e.Args) < 2 || !isOne(e.Op, comparisons+" "+equalities) || slices.ContainsFunc(e.Args, func(arg *syntax.Expr) bool { return arg.Op != "" }) {
		return exact
	}
	ids := lists.Map(e.Args, func(arg *syntax.Expr) tree.Scalar {
		if arg.Term.IsVariable() {
			return c.column(r, "r", arg.Term).id
		}
		return c.id(arg.Term)
	})
	switch {
	case !comparesComputed(e, r):
		return byIDs(e, ids, exact)
	case e.Op == "SAMETERM": // in a form that the engine can join by
		return tree.All(byIDs(e, ids, exact), exact)
	}
	return tree.If(compareIDs("IN", ids), exact, byIDs(e, ids, exact))
}

var compareOps = map[string]tree.CompareOp{"=": tree.Eq, "SAMETERM": tree.Eq, "!=": tree.Ne, "<": tree.Lt, "<=": tree.Le, ">": tree.Gt, ">=": tree.Ge}

// compareIDs applies one of the comparisons or equalities to ids.
func compareIDs(op string, ids []tree.Scalar) tree.Scalar {
	if op == "IN" {
		return &tree.In{Arg: ids[0], List: ids[1:]}
	}
	return tree.Cmp(ids[0], compareOps[op], ids[1])
}

// byIDs is a comparison of terms that have some ids. It falls back on the exact condition where those do not settle it.
func byIDs(e *syntax.Expr, ids []tree.Scalar, exact tree.Scalar) tree.Scalar {
	isIRI := func(arg *syntax.Expr) bool { return arg.Term.IsIRI() }
	switch {
	case e.Op == "SAMETERM" || isOne(e.Op, "= !=") && slices.ContainsFunc(e.Args, isIRI):
		return compareIDs(e.Op, ids)
	case isOne(e.Op, "= != IN") && !slices.ContainsFunc(e.Args, func(arg *syntax.Expr) bool { return !arg.Term.IsVariable() && term.Others.Has(arg.Term.ID()) }):
		// Outside that class, a value has one term.
		var others []tree.Scalar
		for i, arg := range e.Args {
			if arg.Term.IsVariable() {
				others = append(others, inClass(ids[i], term.Others))
			}
		}
		return tree.If(tree.Any(others...), exact, compareIDs(e.Op, ids))
	case !isOne(e.Op, comparisons):
		return exact
	}
	var ordered []tree.Scalar // both are in a class whose ids sort as its values do
	for _, class := range []term.Class{term.Integers, term.Dates, term.Times} {
		if !slices.ContainsFunc(e.Args, func(arg *syntax.Expr) bool { return !arg.Term.IsVariable() && !class.Has(arg.Term.ID()) }) {
			ordered = append(ordered, tree.All(inClass(ids[0], class), inClass(ids[1], class)))
		}
	}
	if ordered == nil {
		return exact
	}
	return tree.If(tree.Any(ordered...), compareIDs(e.Op, ids), exact)
}

// value gives an expression's term, over a prepared relation.
func (c *compiler) value(r relation, e *syntax.Expr) tree.Scalar {
	var args []tree.Scalar
	var numbers tree.Map[int]
	argument := func(token tree.Scalar) *syntax.Expr {
		number, passed := numbers.Get(token)
		if !passed || tree.VolatilityOf(token) != tree.Consistent {
			args = append(args, token)
			number = len(args)
			numbers.Set(token, number)
		}
		return &syntax.Expr{Term: term.Term("?" + strconv.Itoa(number))}
	}
	var rewrite func(e *syntax.Expr) *syntax.Expr
	rewrite = func(e *syntax.Expr) *syntax.Expr {
		switch {
		case e.Term.IsVariable():
			return argument(tree.FirstNotNull(c.column(r, "r", e.Term).token(), tree.String("")))
		case e.Group != nil:
			return argument(tree.If(c.exists[e], textConstant(string(term.True)), textConstant(string(term.False))))
		case e.Op == "NOW":
			return &syntax.Expr{Term: term.Schema(c.now.UTC().Format(time.RFC3339Nano), "dateTime")}
		case e.Op == "BNODE" && e.Args != nil:
			return &syntax.Expr{Op: e.Op, Args: []*syntax.Expr{rewrite(&syntax.Expr{Term: solutionVar}), rewrite(e.Args[0])}}
		case byChance[e.Op] != nil:
			return argument(byChance[e.Op])
		case strings.Contains(e.Op, ":") && !function.Known(e.Op, len(e.Args)):
			panic(failure{sqlerr.New(sqlerr.UndefinedFunction, "there is no function <%s> of %d arguments", e.Op, len(e.Args))})
		case e.Op == "REGEX" || e.Op == "REPLACE":
			checkPattern(e)
		case isOne(e.Op, equalities):
			c.recordConstants(e, r)
		}
		return &syntax.Expr{Term: e.Term, Op: e.Op, Args: lists.Map(e.Args, rewrite)}
	}
	program := rewrite(e)
	return call(program, args...)
}

// recordConstants has an equality's constants checked, if they may meet a variable that has only its id.
func (c *compiler) recordConstants(e *syntax.Expr, r relation) {
	if !slices.ContainsFunc(e.Args, func(arg *syntax.Expr) bool { return arg.Term.IsVariable() && !r.vars[arg.Term].whole }) {
		return
	}
	for _, arg := range e.Args {
		if arg.Op == "" && !arg.Term.IsVariable() {
			c.id(arg.Term)
		}
	}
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
