package sandbox

import (
	"fmt"
	"slices"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/feature/script/wire"
)

// plan is a cursor that has not been opened: a table, and the steps that become one query over it.
type plan struct {
	Table *table
	Steps []step
	Args  []wire.Arg
}

// step is SELECT Values FROM what came before, and then Rest. The first Keys values of one that groups are the order from then on.
type step struct {
	Kind         stepKind
	Values, Rest string
	Keys         int
}

type stepKind int

const (
	picking stepKind = iota
	filtering
	joining
	grouping
)

func (p plan) has(kind stepKind) bool {
	return slices.ContainsFunc(p.Steps, func(s step) bool { return s.Kind == kind })
}

func (p plan) with(s step) plan {
	p.Steps = append(slices.Clone(p.Steps), s)
	return p
}

// enclosed keeps a user's condition, and any comment in it, to itself.
func enclosed(condition string) string { return "(" + condition + "\n)" }

// byZone reports whether the rows can be read one zone after another.
func (p plan) byZone() bool {
	return p.Table.Stored && !p.Table.Memory && !p.has(grouping)
}

// ordered returns the query, for one zone or for all, and its ORDER BY. Within a zone, rows are in the order of their key if they have one.
func (p plan) ordered(oneZone bool) (query, order string) {
	t, sorts := p.Table, lists.Map(p.Table.Key, func(name string) string { return "t." + quote.Ident(name) })
	if t.Memory {
		sorts = []string{"t." + position}
	} else if len(sorts) == 0 && oneZone && p.has(joining) {
		sorts = []string{"row_number() OVER ()"}
	}
	if p.has(grouping) {
		sorts = nil
	}
	var carried []string
	for i := range sorts {
		carried = append(carried, fmt.Sprint(hiddenPrefix, i))
		sorts[i] += " AS " + carried[i]
	}
	from := t.whole(sorts...)
	if oneZone {
		from = t.from(wire.ZoneMark, sorts...)
	}
	query = "SELECT * FROM " + from
	for _, s := range p.Steps {
		if s.Kind == picking {
			s.Values = strings.Join(append([]string{s.Values}, carried...), "\n, ")
		}
		query = fmt.Sprintf("SELECT %s\n FROM %s%s", s.Values, from, s.Rest)
		from = "(" + query + ") " + quote.Ident(t.Name.Name)
		if s.Kind == grouping {
			carried = positions(s.Keys)
		}
	}
	if carried != nil {
		order = "ORDER BY " + strings.Join(carried, ", ")
	}
	return query, order
}

func positions(n int) (list []string) {
	for i := range n {
		list = append(list, fmt.Sprint(i+1))
	}
	return list
}
