package tree

import (
	"strings"
	"sync"
	"sync/atomic"

	"hyades/internal/query/sqltext"
)

// Print returns the engine's SQL for a node, with a placeholder for each table and parameter.
func Print(n Node) sqltext.Text {
	var p printer
	p.node(n)
	return p.out.Text()
}

// SQL is Print for a node that has no table or parameter.
func SQL(n Node) string { return Print(n).String() }

// Size returns about how many bytes of SQL a node is printed as, which counts a shared node at each of its uses.
func Size(n Node) int {
	if n == nil {
		return 0
	}
	p := measurers.Get().(*printer)
	defer measurers.Put(p)
	p.size = 0
	p.node(n)
	return p.size
}

// measurers spares an allocation for each node that is bound.
var measurers = sync.Pool{New: func() any { return &printer{measuring: true} }}

// printer writes SQL from left to right. What it writes for a scalar needs no brackets around it.
type printer struct {
	out sqltext.Builder
	// measuring says that nothing is written, and that size counts what would be.
	measuring bool
	size      int
}

// placeholderSize is what a table or a parameter counts for in a node's size.
const placeholderSize = 16

// write adds SQL.
func (p *printer) write(texts ...string) {
	for _, text := range texts {
		if p.measuring {
			p.size += len(text)
		} else {
			p.out.WriteString(text)
		}
	}
}

// node adds a child.
func (p *printer) node(n Node) {
	if !p.measuring {
		n.print(p)
		return
	}
	c := n.cached()
	if size := atomic.LoadInt64(&c.size); size != 0 {
		p.size += int(size)
		return
	}
	before := p.size
	n.print(p)
	atomic.StoreInt64(&c.size, int64(p.size-before))
}

// clause adds a child after some words, unless it is nil.
func (p *printer) clause(words string, n Node) {
	if n != nil {
		p.write(words)
		p.node(n)
	}
}

// list adds scalars with a separator between them.
func (p *printer) list(open string, items []Scalar, separator, end string) {
	p.write(open)
	for i, item := range items {
		if i > 0 {
			p.write(separator)
		}
		p.node(item)
	}
	p.write(end)
}

// endCast adds what follows the argument of a cast.
func (p *printer) endCast(t Type) { p.write(" AS ", t.String(), ")") }

// quoted adds a string literal.
func (p *printer) quoted(text string) { p.write("'", strings.ReplaceAll(text, "'", "''"), "'") }

func (n *Column) print(p *printer) {
	if n.Table != "" {
		p.write(n.Table, ".")
	}
	p.write(n.Name)
}

func (n *Constant) print(p *printer) {
	switch {
	case n.Null && n.Typ == Type{}:
		p.write("NULL")
	case n.Null:
		p.write("CAST(NULL")
		p.endCast(n.Typ)
	case n.Typ == Varchar:
		p.quoted(n.Text)
	case n.Typ == Boolean, n.Typ == Integer && !strings.HasPrefix(n.Text, "-"):
		p.write(n.Text)
	case n.Typ.IsInteger():
		p.write("CAST(", n.Text)
		p.endCast(n.Typ)
	default:
		p.write("CAST(")
		p.quoted(n.Text)
		p.endCast(n.Typ)
	}
}

func (n *Param) print(p *printer) {
	if p.measuring {
		p.size += placeholderSize
	} else {
		p.out.WriteParam(n.Index)
	}
}

func (n *Cast) print(p *printer) {
	p.clause("CAST(", n.Arg)
	p.endCast(n.To)
}

func (n *Compare) print(p *printer) {
	p.clause("(", n.Left)
	p.write(" ", string(n.Op))
	p.clause(" ", n.Right)
	p.write(")")
}

func (n *Between) print(p *printer) {
	p.clause("(", n.Arg)
	p.clause(" BETWEEN ", n.Low)
	p.clause(" AND ", n.High)
	p.write(")")
}

func (n *In) print(p *printer) {
	p.clause("(", n.Arg)
	p.list(" IN (", n.List, ", ", "))")
}

func (n *Is) print(p *printer) {
	p.clause("(", n.Arg)
	p.write(" ", string(n.Test), ")")
}

func (n *And) print(p *printer) { p.list("(", n.Args, " AND ", ")") }

func (n *Or) print(p *printer) { p.list("(", n.Args, " OR ", ")") }

func (n *Not) print(p *printer) {
	p.clause("(NOT ", n.Arg)
	p.write(")")
}

func (n *Case) print(p *printer) {
	p.write("CASE")
	p.clause(" ", n.Subject)
	for _, arm := range n.Arms {
		p.clause(" WHEN ", arm.When)
		p.clause(" THEN ", arm.Then)
	}
	p.clause(" ELSE ", n.Else)
	p.write(" END")
}

func (n *List) print(p *printer) { p.list("[", n.Elements, ", ", "]") }

func (n *Call) print(p *printer) {
	f := n.Function
	if f.template == "" {
		p.write(f.Name)
		p.list("(", n.Args, ", ", ")")
		return
	}
	for i, arg := range f.uses {
		p.clause(f.text[i], n.Args[arg])
	}
	p.write(f.text[len(f.uses)])
}

func (n *Lambda) print(p *printer) {
	separator := "lambda "
	for _, v := range n.Variables {
		p.clause(separator, v)
		separator = ", "
	}
	p.clause(": ", n.Body)
}

func (n *Variable) print(p *printer) { p.write(n.Name) }
