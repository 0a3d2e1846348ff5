package plan

import (
	"fmt"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/query/sqltext"
)

// The planner's own SQL is made of tokens too, and printed last. So its columns and
// its placeholders can be found without reading any text.

// term is a piece of SQL: an expression, a column or a definition.
type term interface{ sql() expr }

func (e expr) sql() expr { return e }

// word is SQL that has no column and no placeholder.
type word string

func (w word) sql() expr { return expr{{kind: wordToken, text: string(w)}} }

// placeholder stands for the relation of that name.
type placeholder string

func (p placeholder) sql() expr { return expr{{kind: relationToken, text: string(p)}} }

// format puts a term in place of each %s of a pattern.
func format(pattern string, terms ...term) expr {
	parts := make(expr, 0, 2*len(terms)+1)
	for _, t := range terms {
		before, after, _ := strings.Cut(pattern, "%s")
		parts = append(parts, token{kind: wordToken, text: before}, token{kind: sequenceToken, kids: t.sql()})
		pattern = after
	}
	parts = append(parts, token{kind: wordToken, text: pattern})
	return expr{{kind: sequenceToken, kids: parts}}
}

// number is an integer in SQL.
func number[T ~int | ~int32 | ~int64](n T) word { return word(fmt.Sprint(n)) }

// separated puts a separator between terms.
func separated[T term](terms []T, separator string) expr {
	parts := make(expr, 0, 2*len(terms))
	for i, t := range terms {
		if i > 0 {
			parts = append(parts, token{kind: wordToken, text: separator})
		}
		parts = append(parts, token{kind: sequenceToken, kids: t.sql()})
	}
	return expr{{kind: sequenceToken, kids: parts}}
}

func commas[T term](terms []T) expr { return separated(terms, ", ") }

// selectList is commas, but SQL wants at least one item.
func selectList[T term](items []T) expr {
	if len(items) == 0 {
		return word("true").sql()
	}
	return commas(items)
}

// and is true for no conditions.
func and(conds []expr) expr {
	if len(conds) == 0 {
		return word("true").sql()
	}
	return format("(%s)", separated(conds, ") AND ("))
}

// anyOf is true if all the conditions of any one list are. It is false for no lists.
func anyOf(conds [][]expr) expr {
	if len(conds) == 0 {
		return word("false").sql()
	}
	return format("(%s)", separated(lists.Map(conds, and), ") OR ("))
}

func exprsOf[T term](terms []T) []expr { return lists.Map(terms, T.sql) }

// text prints e.
func (e expr) text() sqltext.Text {
	var p printer
	p.write(e)
	return p.Text()
}

// String prints e for comparison with another expression, or for an engine if it has no placeholder.
func (e expr) String() string { return e.text().String() }

// fingerprint is the same for SQL that differs only in the numbers of its columns.
func (e expr) fingerprint() string {
	p := printer{renumbered: map[column]column{}}
	p.write(e)
	return p.Text().Encode()
}

type printer struct {
	sqltext.Builder
	// renumbered, unless it is nil, numbers the columns in the order in which they are written.
	renumbered map[column]column
}

func (p *printer) write(e expr) {
	for i, t := range e {
		if t.spaced && i > 0 {
			p.WriteString(" ")
		}
		switch t.kind {
		case groupToken:
			p.enclose(t.text, t.kids, closing[t.text])
		case sequenceToken:
			p.write(t.kids)
		case relationToken:
			p.WriteRelation(t.text)
		case paramToken:
			p.WriteParam(int(t.param))
		case columnToken:
			p.writeColumn(t.column)
		case callToken:
			p.writeCall(t)
		default:
			p.WriteString(t.text)
		}
	}
}

func (p *printer) enclose(open string, inside expr, end string) {
	p.WriteString(open)
	p.write(inside)
	p.WriteString(end)
}

func (p *printer) writeColumn(c column) {
	if p.renumbered != nil {
		if p.renumbered[c] == 0 {
			p.renumbered[c] = column(len(p.renumbered) + 1)
		}
		c = p.renumbered[c]
	}
	p.WriteString(c.String())
}

func (p *printer) writeCall(t token) {
	p.WriteString(t.text)
	p.enclose("(", t.kids, ")")
	if t.call.filter != nil {
		p.enclose(" FILTER (", t.call.filter, ")")
	}
	if t.call.window {
		p.enclose(" OVER (", t.call.over, ")")
	}
}
