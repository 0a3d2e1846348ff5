package plan

import (
	"slices"
	"strconv"

	"hyades/internal/base/lists"
	"hyades/internal/query/sqltext"
)

// gatherLimit is the most aggregated rows that one node finishes alone. Below
// it, a second movement of the rows costs more than sharing the work saves.
const gatherLimit = 1 << 20

// stage is a fragment, or a CTE that may yet become one.
type stage struct {
	*Fragment
	rel  rel
	name string
	// inline is set on a CTE that is written into each fragment that reads it.
	inline bool
}

func (s *splitter) addStage(r rel, items []expr, move Move) *stage {
	if r.pinned {
		unsupported("a WITH or a subquery that reads a recursive term")
	}
	p := &stage{rel: r, name: "stage" + strconv.Itoa(len(s.stages)), Fragment: &Fragment{
		SQL: r.output(items).text(), AtHome: r.distribution != Partitioned, Move: move, Steps: r.steps, Raw: r.raw, Rows: r.rows,
	}}
	s.stages = append(s.stages, p)
	return p
}

// sending identifies a fragment's work, which a query that repeats a subquery needs only once.
type sending struct {
	fingerprint  string
	distribution Distribution
	move         Move
	keys         int
	by           scheme
}

// send ends a fragment at r, and returns the columns as the receivers see them.
func (s *splitter) send(r rel, cols []column, move Move, keys []expr, by scheme) rel {
	routing := keys
	if move == Shuffle && by == (scheme{}) {
		routing = []expr{format("hash(%s)", selectList(routing))}
	}
	items := exprsOf(cols)
	if len(items) == 0 {
		items = []expr{word("true").sql()}
	}
	items = append(items, routing...)
	shape := sending{r.output(items).fingerprint(), r.distribution, move, len(routing), by}
	p := s.sent[shape]
	if p == nil || s.volatile {
		p = s.addStage(r, items, move)
		p.Keys = len(routing)
		s.sent[shape] = p
		s.moved += s.movement(move, r)
	}

	// A column that is sent twice can have its name only once.
	names := slices.Clone(cols)
	for i, c := range cols {
		if slices.Index(cols, c) < i {
			names[i] = s.newColumn()
		}
	}
	out := rel{from: s.alias(placeholder(p.name), names), cols: names, rows: r.rows}
	switch move {
	case Gather:
		out.distribution = Singleton
	case Shuffle:
		out.distribution = Partitioned
		out.raw = r.raw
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
	if r.distribution != Partitioned {
		return r
	}
	return s.send(r, s.live(r), Gather, nil, scheme{})
}

func (s *splitter) broadcast(r rel) rel {
	if r.distribution == Replicated {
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

// assemble settles each CTE and returns the fragments. A CTE with one reader,
// or one that any node can compute alike, is written into its readers. Any
// other is stored where it is computed, so that all see the same rows.
func (s *splitter) assemble() []*Fragment {
	readers := map[string][]*stage{}
	for _, p := range slices.Backward(s.stages) {
		owners := []*stage{p}
		if p.Move == Materialize {
			readers[p.name] = lists.Unique(readers[p.name])
			p.inline = p.rel.distribution == Replicated || len(readers[p.name]) <= 1
			if p.inline {
				owners = readers[p.name]
			}
		}
		for _, name := range p.SQL.Relations() {
			readers[name] = append(readers[name], owners...)
		}
	}
	var fragments []*Fragment
	for _, p := range s.stages {
		if !p.inline {
			p.ID = len(fragments) + 1
			s.finish(p, readers)
			fragments = append(fragments, p.Fragment)
		}
	}
	return fragments
}

// finish writes a fragment's CTEs into it, and lists what it reads.
func (s *splitter) finish(p *stage, readers map[string][]*stage) {
	var with sqltext.Builder
	var steps []string
	fills := map[string]sqltext.Text{}
	keyword := "WITH "
	for _, other := range s.stages {
		switch {
		case !slices.Contains(readers[other.name], p):
		case other.inline:
			with.WriteString(keyword + other.name + " AS MATERIALIZED (")
			with.WriteText(other.SQL)
			with.WriteString(") ")
			keyword = ", "
			steps = append(steps, other.Steps...)
			fills[other.name] = sqltext.Plain(other.name)
		default:
			p.Inputs = append(p.Inputs, other.Fragment)
			fills[other.name] = sqltext.Relation(other.Placeholder())
		}
	}
	for _, t := range s.tables {
		if slices.Contains(readers[t.ID.Placeholder()], p) {
			p.Tables = append(p.Tables, s.narrowed(t))
		}
	}
	p.SQL = replaced(sqltext.Concat(with.Text(), p.SQL), fills)
	p.Steps = append(steps, p.Steps...)
}

// replaced fills some of a text's placeholders, and keeps the others.
func replaced(text sqltext.Text, fills map[string]sqltext.Text) sqltext.Text {
	return text.Replace(func(name string) sqltext.Text {
		if fill, ok := fills[name]; ok {
			return fill
		}
		return sqltext.Relation(name)
	})
}
