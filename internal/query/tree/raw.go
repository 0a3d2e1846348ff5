package tree

import "hyades/internal/query/sqltext"

// Raw is SQL that the binder has not yet made into nodes. It goes when the last use does.
type Raw struct {
	cache
	SQL string
}

// Type implements Scalar.
func (n *Raw) Type() Type { return Type{} }

func (n *Raw) attributes() any { return n.SQL }

func (n *Raw) mapChildren(*mapper) Node { return n }

func (n *Raw) print(p *printer) {
	if p.measuring {
		p.size += len(n.SQL)
	} else {
		p.out.WriteText(sqltext.Decode(n.SQL))
	}
}
