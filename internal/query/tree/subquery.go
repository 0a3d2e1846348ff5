package tree

// Subquery is the value of a query of one column: NULL if it has no row, and an error if it has several.
type Subquery struct {
	cache
	Query Relation
	Typ   Type
}

// Type implements Scalar.
func (n *Subquery) Type() Type { return n.Typ }

func (n *Subquery) attributes() any { return nil }

func (n *Subquery) mapChildren(m *mapper) Node {
	return &Subquery{Query: mapChild(m, n.Query), Typ: n.Typ}
}

func (n *Subquery) print(p *printer) { p.bracketed(n.Query) }

// ArraySubquery lists the values of a query of one column, in the order of its rows.
type ArraySubquery struct {
	cache
	Query Relation
	Typ   Type
}

// Type implements Scalar.
func (n *ArraySubquery) Type() Type { return n.Typ }

func (n *ArraySubquery) attributes() any { return nil }

func (n *ArraySubquery) mapChildren(m *mapper) Node {
	return &ArraySubquery{Query: mapChild(m, n.Query), Typ: n.Typ}
}

func (n *ArraySubquery) print(p *printer) {
	p.write("ARRAY")
	p.bracketed(n.Query)
}

// Exists is true if a query has a row.
type Exists struct {
	cache
	Query Relation
}

// Type implements Scalar.
func (n *Exists) Type() Type { return Boolean }

func (n *Exists) attributes() any { return nil }

func (n *Exists) mapChildren(m *mapper) Node { return &Exists{Query: mapChild(m, n.Query)} }

func (n *Exists) print(p *printer) {
	p.write("(EXISTS ")
	p.bracketed(n.Query)
	p.write(")")
}

// Quantified compares a row with any row of a query, or with all. IN is Eq with any,
// and only that may have more than one value in Row.
type Quantified struct {
	cache
	Row   []Scalar
	Op    CompareOp
	All   bool
	Query Relation
}

// Type implements Scalar.
func (n *Quantified) Type() Type { return Boolean }

func (n *Quantified) attributes() any { return [2]any{n.Op, n.All} }

func (n *Quantified) mapChildren(m *mapper) Node {
	return &Quantified{Row: mapList(m, n.Row), Op: n.Op, All: n.All, Query: mapChild(m, n.Query)}
}

func (n *Quantified) print(p *printer) {
	p.list("((", n.Row, ", ", ") ")
	switch {
	case n.All:
		p.write(string(n.Op), " ALL ")
	case n.Op == Eq:
		p.write("IN ")
	default:
		p.write(string(n.Op), " ANY ")
	}
	p.bracketed(n.Query)
	p.write(")")
}

// HasSubquery reports whether there is a query in s.
func HasSubquery(s Scalar) (found bool) {
	Walk(s, func(n Node) bool {
		_, isQuery := n.(Relation)
		found = found || isQuery
		return !found
	})
	return found
}
