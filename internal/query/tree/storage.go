package tree

import (
	"math"
	"strconv"
	"strings"
)

// This file has the nodes for SQL that runs where it is made, on the engine's own tables.

// EngineTable reads a table of a database that is attached to the engine.
type EngineTable struct {
	cache
	Database, Name, Alias string
}

// Columns implements Relation. Only the engine knows them.
func (n *EngineTable) Columns() []*Column { return nil }

func (n *EngineTable) attributes() any { return [3]string{n.Database, n.Name, n.Alias} }

func (n *EngineTable) mapChildren(*mapper) Node { return n }

func (n *EngineTable) print(p *printer) { mergeBlock(n).print(p) }

func (n *EngineTable) printItem(p *printer) {
	p.write(n.Database, ".", n.Name)
	p.alias(n.Alias)
}

// FromItem returns the SQL that fills a placeholder with r. It has no alias, since one follows the placeholder.
func FromItem(r Relation) string {
	var p printer
	if table, ok := r.(*EngineTable); ok {
		p.write(table.Database, ".", table.Name)
	} else {
		p.bracketed(r)
	}
	return p.out.Text().String()
}

// Star stands for the columns of an input that only the engine knows. It can only be an unnamed Output of a Project.
type Star struct {
	cache
	Except []string
	// Replace gives some of the columns other values.
	Replace []Output
}

// Type implements Scalar.
func (n *Star) Type() Type { return Type{} }

func (n *Star) attributes() any {
	return [2]string{strings.Join(n.Except, ","), outputNames(n.Replace)}
}

func (n *Star) mapChildren(m *mapper) Node {
	return &Star{Except: n.Except, Replace: mapOutputs(m, n.Replace)}
}

func (n *Star) print(p *printer) {
	p.write("*")
	if len(n.Except) > 0 {
		p.write(" EXCLUDE (", strings.Join(n.Except, ", "), ")")
	}
	if len(n.Replace) > 0 {
		words := " REPLACE ("
		for _, o := range n.Replace {
			p.clause(words, o.Value)
			p.alias(o.Name)
			words = ", "
		}
		p.write(")")
	}
}

// Printed is an expression that was printed before, in another process or on another node.
type Printed struct {
	cache
	SQL string
	Typ Type
}

// Type implements Scalar.
func (n *Printed) Type() Type { return n.Typ }

func (n *Printed) attributes() any { return n.SQL }

func (n *Printed) mapChildren(*mapper) Node { return n }

func (n *Printed) print(p *printer) { p.write(n.SQL) }

// Number is an integer of our own, such as a revision or a zone, which takes the type of what it meets.
// Unlike a Constant it is printed without a cast, which the engine would have to bind and fold.
type Number struct {
	cache
	Value int64
}

// Num returns a Number.
func Num[N ~int | ~int32 | ~int64](n N) Scalar { return &Number{Value: int64(n)} }

// Type implements Scalar.
func (n *Number) Type() Type {
	if n.Value < math.MinInt32 || n.Value > math.MaxInt32 {
		return Bigint
	}
	return Integer
}

func (n *Number) attributes() any { return n.Value }

func (n *Number) mapChildren(*mapper) Node { return n }

func (n *Number) print(p *printer) {
	if digits := strconv.FormatInt(n.Value, 10); n.Value < 0 {
		p.write("(", digits, ")")
	} else {
		p.write(digits)
	}
}
