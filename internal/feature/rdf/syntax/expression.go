package syntax

import (
	"slices"
	"strings"

	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/rdf/term"
)

// arities gives the least and the most arguments of each built-in function.
var arities = func() map[string][2]int {
	all := map[string][2]int{}
	for names, arity := range map[string][2]int{
		"RAND NOW UUID STRUUID": {0, 0}, "BNODE": {0, 1}, "CONCAT COALESCE": {0, 1 << 30}, "SUBSTR REGEX": {2, 3}, "REPLACE": {3, 4}, "IF": {3, 3},
		"STR LANG DATATYPE BOUND IRI URI ABS CEIL FLOOR ROUND STRLEN UCASE LCASE ENCODE_FOR_URI YEAR MONTH DAY HOURS MINUTES SECONDS TIMEZONE TZ " +
			"MD5 SHA1 SHA256 SHA384 SHA512 ISIRI ISURI ISBLANK ISLITERAL ISNUMERIC": {1, 1},
		"LANGMATCHES CONTAINS STRSTARTS STRENDS STRBEFORE STRAFTER STRLANG STRDT SAMETERM": {2, 2},
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = arity
		}
	}
	return all
}()

func apply(op string, args ...*Expr) *Expr { return &Expr{Op: op, Args: args} }

func (p *sparql) atCall() bool {
	name := strings.ToUpper(p.token.text)
	_, known := arities[name]
	return p.token.kind == word && (known || name == "EXISTS" || name == "NOT" || apply(name).IsAggregate())
}

func (p *sparql) atConstraint() bool { return p.is("(") || p.atIRI() || p.atCall() }

func (p *sparql) constraint() *Expr {
	if !p.atConstraint() {
		p.want("a condition in brackets, or a call")
	}
	bare := p.atIRI()
	e := p.primary()
	if bare && e.Op == "" {
		p.want(`"("`)
	}
	return e
}

func (p *sparql) expression() *Expr {
	defer p.nest()()
	return p.logical("||", func() *Expr { return p.logical("&&", p.relation) })
}

func (p *sparql) logical(op string, operand func() *Expr) *Expr {
	all := apply(op, operand())
	for p.accept(op) {
		all.Args = append(all.Args, operand())
	}
	if len(all.Args) == 1 {
		return all.Args[0]
	}
	return all
}

func (p *sparql) relation() *Expr {
	left := p.sum()
	if slices.ContainsFunc([]string{"=", "!=", "<", ">", "<=", ">="}, p.is) {
		return apply(p.take().text, left, p.sum())
	}
	if not := p.accept("NOT"); not || p.is("IN") {
		p.expect("IN")
		left = apply("IN", append([]*Expr{left}, p.arguments()...)...)
		if not {
			return apply("!", left)
		}
	}
	return left
}

func (p *sparql) sum() *Expr {
	depth := p.depth
	defer func() { p.depth = depth }()
	for e := p.product(); ; p.nest() {
		switch {
		case p.is("+") || p.is("-"):
			e = apply(p.take().text, e, p.product())
		case p.token.kind == numeric && strings.ContainsAny(term.Term(p.token.text).Value()[:1], "+-"): // the sign is the operator
			e = apply("+", e, p.product())
		default:
			return e
		}
	}
}

func (p *sparql) product() *Expr {
	depth, e := p.depth, p.unary()
	for ; p.is("*") || p.is("/"); p.nest() {
		e = apply(p.take().text, e, p.unary())
	}
	p.depth = depth
	return e
}

func (p *sparql) unary() *Expr {
	if p.is("!") || p.is("+") || p.is("-") {
		return apply(p.take().text, p.primary())
	}
	return p.primary()
}

func (p *sparql) arguments() (args []*Expr) {
	p.expect("(")
	for more := !p.is(")"); more; more = p.accept(",") {
		args = append(args, p.expression())
	}
	p.expect(")")
	return args
}

func (p *sparql) primary() *Expr {
	switch {
	case p.accept("("):
		e := p.expression()
		p.expect(")")
		return e
	case p.token.kind == variable:
		return &Expr{Term: p.variable()}
	case p.atIRI():
		iri := p.iri()
		if p.is("(") {
			return apply(iri.Value(), p.arguments()...)
		}
		return &Expr{Term: iri}
	case p.atCall():
		return p.call()
	}
	t := p.literal()
	if t == "" {
		p.want("an expression")
	}
	return &Expr{Term: t}
}

func (p *sparql) call() *Expr {
	at := p.take()
	e := apply(strings.ToUpper(at.text))
	switch {
	case e.Op == "NOT":
		p.expect("EXISTS")
		return apply("!", &Expr{Op: "EXISTS", Group: p.group()})
	case e.Op == "EXISTS":
		e.Group = p.group()
	case e.IsAggregate():
		p.aggregate(e, at)
	default:
		e.Args = p.arguments()
		if arity := arities[e.Op]; len(e.Args) < arity[0] || len(e.Args) > arity[1] || e.Op == "BOUND" && !e.Args[0].Term.IsVariable() {
			failAt(sqlerr.SyntaxError, at.line, at.column, "%s does not take these arguments", e.Op)
		}
		if e.Op == "IRI" || e.Op == "URI" {
			return apply("IRI", e.Args[0], &Expr{Term: term.Text(p.base)})
		}
	}
	return e
}

func (p *sparql) aggregate(e *Expr, at token) {
	grouped := p.aggregates
	if grouped == nil {
		failAt(sqlerr.SyntaxError, at.line, at.column, "an aggregate cannot be used here")
	}
	*grouped, p.aggregates = true, nil
	p.expect("(")
	e.Distinct = p.accept("DISTINCT")
	if e.Op != "COUNT" || !p.accept("*") {
		e.Args = []*Expr{p.expression()}
	}
	e.Term = term.Text(" ")
	if e.Op == "GROUP_CONCAT" && p.accept(";") {
		p.expect("SEPARATOR")
		p.expect("=")
		if p.token.kind != stringToken {
			p.want("a string")
		}
		e.Term = term.Term(p.take().text)
	}
	p.expect(")")
	p.aggregates = grouped
}
