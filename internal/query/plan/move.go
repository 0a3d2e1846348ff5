package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/query/parse"
)

// gatherLimit is the most aggregated rows that one node finishes alone. Below
// it, a second movement of the rows costs more than sharing the work saves.
const gatherLimit = 1 << 20

// piece is a fragment, or a CTE that may yet become one.
type piece struct {
	*Fragment
	rel  rel
	name string
	// inline is set on a CTE that is written into each fragment that reads it.
	inline bool
}

func (s *splitter) addPiece(r rel, items []string, move Move) *piece {
	if r.pinned {
		giveUp("a WITH or a subquery that reads a recursive term")
	}
	p := &piece{rel: r, name: "piece" + strconv.Itoa(len(s.pieces)), Fragment: &Fragment{
		SQL: parse.Template(r.output(items)), AtHome: r.spot != Spread, Move: move, Steps: r.steps, Raw: r.raw, Rows: r.rows,
	}}
	s.pieces = append(s.pieces, p)
	return p
}

// sending identifies a fragment's work, which a query that repeats a subquery needs only once.
type sending struct {
	sql  string
	spot Spot
	move Move
	keys int
	by   scheme
}

// withoutNumbers numbers the splitter's columns and aliases in the order in which they appear.
func withoutNumbers(text string) string {
	var out strings.Builder
	numbers := map[string]int{}
	for len(text) > 0 {
		_, n := nextToken(text)
		word := text[:max(n, 1)]
		text = text[len(word):]
		if strings.HasPrefix(word, ownPrefix) {
			if numbers[word] == 0 {
				numbers[word] = len(numbers) + 1
			}
			word = ownPrefix + strconv.Itoa(numbers[word])
		}
		out.WriteString(word)
	}
	return out.String()
}

// send ends a fragment at r, and returns the columns as the receivers see them.
func (s *splitter) send(r rel, cols []column, move Move, keys []expr, by scheme) rel {
	routing := texts(keys)
	if move == Shuffle && by == (scheme{}) {
		routing = []string{"hash(" + selectList(routing) + ")"}
	}
	items := texts(cols)
	if len(items) == 0 {
		items = []string{"true"}
	}
	items = append(items, routing...)
	shape := sending{withoutNumbers(r.output(items)), r.spot, move, len(routing), by}
	p := s.sent[shape]
	if p == nil || s.volatile {
		p = s.addPiece(r, items, move)
		p.Keys, s.sent[shape] = len(routing), p
		s.moved += s.movement(move, r)
	}

	// A column that is sent twice can have its name only once.
	names := slices.Clone(cols)
	for i, c := range cols {
		if slices.Index(cols, c) < i {
			names[i] = s.newColumn()
		}
	}
	out := rel{from: s.alias(parse.Hole(p.name), names), cols: names, rows: r.rows}
	switch move {
	case Gather:
		out.spot = Home
	case Shuffle:
		out.spot, out.raw = Spread, r.raw
		if by != (scheme{}) {
			p.Layout = &by.layout
		}
		if len(keys) > 0 {
			out.parts = []partitioning{{scheme: by}}
		}
		for _, key := range keys {
			out.parts[0].keys = append(out.parts[0].keys, []string{s.keyText(by, key)})
		}
	}
	return out
}

func (s *splitter) gather(r rel) rel {
	if r.spot != Spread {
		return r
	}
	return s.send(r, s.live(r), Gather, nil, scheme{})
}

func (s *splitter) broadcast(r rel) rel {
	if r.spot == Everywhere {
		return r
	}
	return s.send(r, s.live(r), Broadcast, nil, scheme{})
}

func (s *splitter) shuffle(r rel, keys []expr, by scheme) rel {
	return s.send(r, s.live(r), Shuffle, keys, by)
}

// usableKey reports whether e may be evaluated once more, to route a row.
func usableKey(e expr) bool {
	return !e.volatile() && !e.within(nil) && !e.has(func(t token) bool { return t.is("COLLATE") })
}

// bringTogether moves r, if it must, so that rows that agree on keys are on one node.
func (s *splitter) bringTogether(r rel, keys []expr) rel {
	keys = slices.DeleteFunc(slices.Clone(keys), func(e expr) bool { return !usableKey(e) })
	switch {
	case s.together(r, keys):
		return r
	case len(keys) == 0 || r.raw == nil && r.rows <= gatherLimit:
		return s.gather(r)
	}
	return s.shuffle(r, keys, scheme{})
}

// holes lists the names of a template's holes, with repeats.
func holes(t parse.Template) []string {
	var names []string
	t.Fill(func(name string) string {
		names = append(names, name)
		return ""
	})
	return names
}

// assemble settles each CTE and returns the fragments. A CTE with one reader,
// or one that any node can compute alike, is written into its readers. Any
// other is stored where it is computed, so that all see the same rows.
func (s *splitter) assemble() []*Fragment {
	readers := map[string][]*piece{}
	for _, p := range slices.Backward(s.pieces) {
		owners := []*piece{p}
		if p.Move == Keep {
			readers[p.name] = lists.Unique(readers[p.name])
			p.inline = p.rel.spot == Everywhere || len(readers[p.name]) <= 1
			if p.inline {
				owners = readers[p.name]
			}
		}
		for _, name := range holes(p.SQL) {
			readers[name] = append(readers[name], owners...)
		}
	}
	var fragments []*Fragment
	for _, p := range s.pieces {
		if !p.inline {
			p.ID = len(fragments) + 1
			s.finish(p, readers)
			fragments = append(fragments, p.Fragment)
		}
	}
	return fragments
}

// finish writes a fragment's CTEs into it, and lists what it reads.
func (s *splitter) finish(p *piece, readers map[string][]*piece) {
	var with, steps []string
	fills := map[string]string{}
	for _, other := range s.pieces {
		switch {
		case !slices.Contains(readers[other.name], p):
		case other.inline:
			with = append(with, fmt.Sprintf("%s AS MATERIALIZED (%s)", other.name, other.SQL))
			steps = append(steps, other.Steps...)
			fills[other.name] = other.name
		default:
			p.Inputs = append(p.Inputs, other.Fragment)
			fills[other.name] = parse.Hole(other.Hole())
		}
	}
	p.Tables = slices.DeleteFunc(slices.Clone(s.tables), func(t *schema.Table) bool {
		fills[t.ID.Hole()] = parse.Hole(t.ID.Hole())
		return !slices.Contains(readers[t.ID.Hole()], p)
	})
	for i, t := range p.Tables {
		p.Tables[i] = s.narrowed(t)
	}
	if with != nil {
		p.SQL = parse.Template("WITH "+strings.Join(with, ", ")+" ") + p.SQL
	}
	p.SQL = parse.Template(p.SQL.Fill(func(name string) string { return fills[name] }))
	p.Steps = append(steps, p.Steps...)
}
