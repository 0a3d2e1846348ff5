package tree

// RawItem is a FROM item that its producer has not yet made into nodes. It goes when the last use does.
type RawItem struct {
	cache
	SQL, Alias string
}

// Columns implements Relation.
func (n *RawItem) Columns() []*Column { return []*Column{{Table: n.Alias}} }

func (n *RawItem) attributes() any { return [2]string{n.SQL, n.Alias} }

func (n *RawItem) mapChildren(*mapper) Node { return n }

func (n *RawItem) print(p *printer) { mergeBlock(n).print(p) }
