package syntax

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"hyades/internal/feature/rdf/term"
)

// Request is a query, or else an update.
type Request struct {
	Query  *Query
	Update []Operation
}

type sparql struct {
	parser
	// owners has the pattern that each label of a blank node belongs to, and pattern is the one being read.
	owners            map[string]int
	pattern, patterns int
	// aggregates is nil where there may be none. It is set by any.
	aggregates *bool
}

// Parse reads a SPARQL query or update.
func Parse(text, base string) (r Request, err error) {
	defer catch(&err)
	p := &sparql{owners: map[string]int{}}
	p.sparql = true
	p.buf = []byte(strings.TrimPrefix(text, "\ufeff"))
	p.start(nil, base)
	p.prologue()
	if p.is("SELECT") || p.is("ASK") || p.is("CONSTRUCT") || p.is("DESCRIBE") {
		r.Query = p.query(true)
	} else {
		r.Update = p.update()
	}
	if p.token.kind != end {
		p.want("the end")
	}
	return r, nil
}

func (p *sparql) variable() term.Term {
	if p.token.kind != variable {
		p.want("a variable")
	}
	return term.Term(p.take().text)
}

func (p *sparql) variableOrIRI() term.Term {
	if p.token.kind == variable {
		return p.variable()
	}
	return p.iri()
}

func (p *sparql) query(top bool) *Query {
	at := p.token
	q, outer := &Query{Form: Form(strings.ToUpper(p.take().text)), Limit: -1}, p.aggregates
	p.aggregates = &q.Grouped
	star, short := false, false
	switch q.Form {
	case Select:
		q.Distinct = p.accept("DISTINCT")
		if !q.Distinct {
			p.accept("REDUCED")
		}
		for star = p.accept("*"); !star && (q.Columns == nil || p.token.kind == variable || p.is("(")); {
			q.Columns = append(q.Columns, p.column())
		}
	case Describe:
		for star = p.accept("*"); !star && (q.Columns == nil && q.Described == nil || p.token.kind == variable || p.atIRI()); {
			if t := p.variableOrIRI(); t.IsVariable() {
				q.Columns = append(q.Columns, Bind{Var: t})
			} else {
				q.Described = append(q.Described, t)
			}
		}
	case Construct:
		short = !p.is("{")
		if !short {
			q.Template = p.template(rules{variables: true, blanks: true})
		}
	}
	if top {
		q.Dataset = p.dataset("FROM")
	}
	switch where := p.accept("WHERE"); {
	case short && !where:
		p.want(`a template, or "WHERE"`)
	case short:
		q.Template = p.template(rules{variables: true, blanks: true})
		q.Where = patternOf(q.Template)
	case q.Form == Describe && !where && !p.is("{"):
		q.Where = new(Group)
	default:
		q.Where = p.group()
	}
	p.modifiers(q)
	p.aggregates = outer
	if p.accept("VALUES") {
		q.Values = p.values()
	}
	here := p.token
	p.token = at
	p.checkColumns(q, star)
	p.token = here
	return q
}

func (p *sparql) column() (b Bind) {
	if !p.accept("(") {
		return Bind{Var: p.variable()}
	}
	b.Expr = p.expression()
	p.expect("AS")
	b.Var = p.variable()
	p.expect(")")
	return b
}

func (p *sparql) dataset(keyword string) (d *Dataset) {
	for p.accept(keyword) {
		if d == nil {
			d = new(Dataset)
		}
		if p.accept("NAMED") {
			d.Named = append(d.Named, p.iri())
		} else {
			d.Default = append(d.Default, p.iri())
		}
	}
	return d
}

func (p *sparql) modifiers(q *Query) {
	p.aggregates = nil
	if p.accept("GROUP") {
		for p.expect("BY"); q.Keys == nil || p.atConstraint() || p.token.kind == variable; {
			q.Keys = append(q.Keys, p.key())
			q.Grouped = true
		}
	}
	p.aggregates = &q.Grouped
	if p.accept("HAVING") {
		for q.Having == nil || p.atConstraint() {
			q.Having = append(q.Having, p.constraint())
		}
	}
	if p.accept("ORDER") {
		for p.expect("BY"); q.Order == nil || p.atConstraint() || p.token.kind == variable || p.is("ASC") || p.is("DESC"); {
			o := Ordering{Descending: p.is("DESC")}
			if (p.accept("ASC") || p.accept("DESC")) && !p.is("(") {
				p.want(`"("`)
			}
			o.Expr = p.primary()
			q.Order = append(q.Order, o)
		}
	}
	for offset := false; ; {
		switch {
		case q.Limit < 0 && p.accept("LIMIT"):
			q.Limit = p.count()
		case !offset && p.accept("OFFSET"):
			q.Offset = p.count()
			offset = true
		default:
			return
		}
	}
}

func (p *sparql) count() int64 {
	t := term.Term(p.token.text)
	if p.token.kind != numeric || t.SchemaType() != "integer" || !isDigit(int(t.Value()[0])) {
		p.want("a count")
	}
	p.take()
	n, _ := strconv.ParseInt(t.Value(), 10, 64) // which is the greatest if there are too many digits
	return min(n, math.MaxInt64/4)
}

func (p *sparql) key() (b Bind) {
	if !p.accept("(") {
		b.Expr = p.primary()
	} else {
		b.Expr = p.expression()
		if p.accept("AS") {
			b.Var = p.variable()
		}
		p.expect(")")
	}
	if b.Var == "" && b.Expr.Term.IsVariable() {
		return Bind{Var: b.Expr.Term}
	}
	return b
}

// checkColumns expands a *, and holds a select list to the rules of scope and of grouping.
func (p *sparql) checkColumns(q *Query, star bool) {
	whole := &Group{Parts: slices.Clone(q.Where.Parts)}
	if q.Values != nil {
		whole.Parts = append(whole.Parts, q.Values)
	}
	visible := whole.Variables()
	if star && q.Grouped {
		p.refuse("* cannot be used with groups")
	} else if star {
		for _, v := range visible {
			q.Columns = append(q.Columns, Bind{Var: v})
		}
		return
	}
	known := map[term.Term]bool{}
	for _, key := range q.Keys {
		known[key.Var] = true
	}
	for _, c := range q.Columns {
		if c.Expr != nil && (known[c.Var] || !q.Grouped && slices.Contains(visible, c.Var)) {
			p.refuse("%s is already bound, so AS cannot name it", c.Var)
		}
		e := c.Expr
		if e == nil {
			e = &Expr{Term: c.Var}
		}
		e.Walk(func(e *Expr) bool {
			if q.Grouped && e.Term.IsVariable() && !known[e.Term] {
				p.refuse("%s must be in GROUP BY or within an aggregate", e.Term)
			}
			return !e.IsAggregate()
		})
		known[c.Var] = true
	}
}

func (p *sparql) values() *Values {
	v, many := new(Values), p.accept("(")
	for many && !p.accept(")") || !many && v.Vars == nil {
		if slices.Contains(v.Vars, term.Term(p.token.text)) {
			p.refuse("VALUES names %s twice", p.token.text)
		}
		v.Vars = append(v.Vars, p.variable())
	}
	for p.expect("{"); !p.accept("}"); {
		row := make([]term.Term, len(v.Vars))
		if many {
			p.expect("(")
		}
		for i := range row {
			if p.atIRI() {
				row[i] = p.iri()
			} else {
				row[i] = p.literal()
				if row[i] == "" && !p.accept("UNDEF") {
					p.want("a value for " + string(v.Vars[i]))
				}
			}
		}
		v.Rows = append(v.Rows, row)
		if many {
			p.expect(")")
		}
	}
	return v
}
