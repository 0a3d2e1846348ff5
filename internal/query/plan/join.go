package plan

import (
	"math"
	"slices"

	"hyades/internal/base/lists"
)

// joinKeys holds expressions of two sides that are equal in every match.
type joinKeys struct{ left, right []expr }

func findKeys(kind joinKind, l, r rel, conds []expr) joinKeys {
	var keys joinKeys
	others := 0
	for _, cond := range conds {
		eq, ok := cond.asEquality()
		if ok && !eq.a.within(l.cols) {
			eq.a, eq.b = eq.b, eq.a
		}
		// IN is NULL, not false, when a NULL anywhere on the right might have
		// matched. Only its correlation, which matches NULLs, narrows that.
		if ok && eq.a.within(l.cols) && eq.b.within(r.cols) && usableKey(eq.a) && usableKey(eq.b) && (kind != markJoin || eq.nullsMatch) {
			keys.left = append(keys.left, eq.a)
			keys.right = append(keys.right, eq.b)
		} else {
			others++
		}
	}
	if kind == markJoin && others > 1 {
		return joinKeys{}
	}
	return keys
}

// colocated reports whether rows that match are already on the same node.
func (s *splitter) colocated(l, r rel, keys joinKeys) bool {
	for _, lp := range l.parts {
		for _, rp := range r.parts {
			same := lp.scheme == rp.scheme && len(lp.keys) == len(rp.keys)
			for i := 0; same && i < len(lp.keys); i++ {
				same = false
				for k := range keys.left {
					same = same || slices.Contains(lp.keys[i], s.keyText(lp.scheme, keys.left[k])) &&
						slices.Contains(rp.keys[i], s.keyText(rp.scheme, keys.right[k]))
				}
			}
			if same {
				return true
			}
		}
	}
	return false
}

// transfer is what happens to one side before a join. The zero transfer leaves it in place.
type transfer struct {
	move Move
	keys []expr
	by   scheme
}

func (s *splitter) apply(t transfer, r rel) rel {
	switch t.move {
	case Gather:
		return s.gather(r)
	case Broadcast:
		return s.broadcast(r)
	case Shuffle:
		return s.shuffle(r, t.keys, t.by)
	}
	return r
}

// strategy is a way to bring the two sides of a join together.
type strategy struct {
	left, right transfer
	cost        float64
}

// fragmentCost is the fixed cost of a movement, in values moved.
const fragmentCost = 2000

// rawGatherCost makes gathering a table's own rows the last resort, since one
// node then does all of the work, however wrong the estimates were.
const rawGatherCost = 1e30

func (s *splitter) cost(t transfer, r rel) float64 {
	switch {
	case t.move == Result || t.move == Gather && r.distribution != Partitioned:
		return 0
	case r.pinned:
		return math.Inf(1)
	case t.move == Gather && r.raw != nil:
		return rawGatherCost
	}
	return s.movement(t.move, r)
}

func (s *splitter) movement(move Move, r rel) float64 {
	if move == Broadcast {
		return fragmentCost + s.size(r)*float64(s.env.Nodes)
	}
	return fragmentCost + s.size(r)
}

// follow returns the shuffles that send rows to where their matches in r are.
func (s *splitter) follow(r rel, own, other []expr) []transfer {
	var list []transfer
	for _, p := range r.parts {
		if at, ok := s.positions(p, own); ok && p.zonedBy == 0 {
			t := transfer{move: Shuffle, by: p.scheme}
			for _, i := range at {
				t.keys = append(t.keys, other[i])
			}
			list = append(list, t)
		}
	}
	return list
}

// choose finds the cheapest strategy. A side that is on every node yields its
// unmatched rows on every node, so only a side whose unmatched rows are dropped may be.
func (s *splitter) choose(kind joinKind, l, r rel, keys joinKeys) strategy {
	copyRight, copyLeft := kind != fullJoin && l.distribution == Partitioned, kind == innerJoin && r.distribution == Partitioned
	if l.distribution != Partitioned && r.distribution != Partitioned || copyRight && r.distribution == Replicated || copyLeft && l.distribution == Replicated ||
		l.distribution == Partitioned && r.distribution == Partitioned && s.colocated(l, r, keys) {
		return strategy{}
	}
	best := strategy{cost: math.Inf(1)}
	consider := func(left, right transfer) {
		if cost := s.cost(left, l) + s.cost(right, r); cost < best.cost {
			best = strategy{left, right, cost}
		}
	}
	consider(transfer{move: Gather}, transfer{move: Gather})
	if copyRight {
		consider(transfer{}, transfer{move: Broadcast})
	}
	if copyLeft {
		consider(transfer{move: Broadcast}, transfer{})
	}
	for _, t := range s.follow(l, keys.left, keys.right) {
		consider(transfer{}, t)
	}
	for _, t := range s.follow(r, keys.right, keys.left) {
		consider(t, transfer{})
	}
	if len(keys.left) > 0 {
		consider(transfer{move: Shuffle, keys: keys.left}, transfer{move: Shuffle, keys: keys.right})
	}
	return best
}

func (j *join) split(s *splitter) rel {
	if j.reorderable() {
		return s.innerJoins(j)
	}
	defer s.want(j.conds...)()
	return s.join(j, j.left.split(s), j.right.split(s))
}

// join moves l and r together and joins them. The conditions' columns must be wanted.
func (s *splitter) join(j *join, l, r rel) rel {
	keys := findKeys(j.kind, l, r, j.conds)
	how := s.choose(j.kind, l, r, keys)
	volatile := slices.ContainsFunc(j.conds, expr.volatile)
	if testsOnly := j.kind == semiJoin || j.kind == antiJoin || j.kind == markJoin; testsOnly && !volatile && how.cost > 0 && r.distribution == Partitioned {
		// Only the distinct rows of the right side matter, should it have to move.
		fewer := s.distinctOnEachNode(r)
		if other := s.choose(j.kind, l, fewer, keys); other.right.move != Result {
			how, r = other, fewer
		}
	}
	out := s.joinInPlace(j, s.apply(how.left, l), s.apply(how.right, r), keys)
	if volatile {
		out = out.once()
	}
	return out
}

func (s *splitter) distinctOnEachNode(r rel) rel {
	cols := s.live(r)
	if len(cols) == 0 {
		r = r.wrap(nil, nil, word(" LIMIT 1"))
	}
	return s.groupInPart(r, cols, nil).step("partial distinct")
}

var joinSteps = map[joinKind]string{
	innerJoin: "join", leftJoin: "left join", fullJoin: "full join", semiJoin: "semi join",
	antiJoin: "anti join", markJoin: "mark join", singleJoin: "scalar subquery",
}

func (s *splitter) joinInPlace(j *join, l, r rel, keys joinKeys) rel {
	if (j.kind == semiJoin || j.kind == antiJoin) && r.raw != nil && l.rows*8 < r.rows {
		// The filter on zones makes the engine take r for a fifth of its size, and then build its
		// hash table on it. A filter that is always true, but opaque, discounts l as much.
		l = l.wrap(s.live(l), nil, word(" WHERE random() < 2 OFFSET 0"))
	}
	out := merged(l, r).step("%s", joinSteps[j.kind])
	out.from = format("(%s %s %s ON %s)", l.from, word(j.kind), r.from, and(j.conds))
	out.cols = slices.Concat(l.cols, r.cols)
	out.parts = l.parts
	out.rows = s.joinRows(j.kind, l, r, keys, len(j.conds))
	if j.kind == innerJoin || j.kind == semiJoin {
		s.narrow(l, r, keys)
	}
	switch j.kind {
	case innerJoin:
		out.parts = slices.Concat(l.parts, r.parts)
		for i := range keys.left {
			out.parts = s.equate(s.equate(out.parts, keys.left[i], keys.right[i]), keys.right[i], keys.left[i])
		}
		out.parts = fewestParts(out.parts)
	case fullJoin:
		out.parts = nil // either key may have become NULL
	case semiJoin, antiJoin:
		out.cols = l.cols
		out.raw = l.raw
	case markJoin:
		out.raw = l.raw
		out = out.wrap(s.live(l), []def{{j.marker, word(markerName).sql()}})
	}
	return out
}

// fewestParts merges the partitionings that have turned out to be the same.
func fewestParts(parts []partitioning) []partitioning {
	var out []partitioning
	for _, p := range parts {
		i := slices.IndexFunc(out, func(o partitioning) bool {
			return o.scheme == p.scheme && slices.EqualFunc(o.keys, p.keys, overlap)
		})
		if i < 0 {
			out = append(out, partitioning{p.scheme, slices.Clone(p.keys)})
			continue
		}
		for k := range p.keys {
			out[i].keys[k] = lists.Unique(slices.Concat(out[i].keys[k], p.keys[k]))
		}
	}
	return out
}

func overlap[T comparable](a, b []T) bool {
	return slices.ContainsFunc(a, func(item T) bool { return slices.Contains(b, item) })
}

// withoutMarker rewrites a filter on a mark join's answer as a semi or anti
// join, which can be partitioned by any key. It returns nil if it cannot.
func (s *splitter) withoutMarker(f *filter, j *join) node {
	if j.kind != markJoin || s.wanted[j.marker] > 0 {
		return nil
	}
	var tests, others []expr
	for _, cond := range f.conds {
		if slices.Contains(cond.columns(), j.marker) {
			tests = append(tests, cond.bare())
		} else {
			others = append(others, cond)
		}
	}
	if len(tests) != 1 {
		return nil
	}
	simpler := &join{kind: semiJoin, left: j.left, right: j.right, conds: j.conds}
	test := tests[0]
	if test.startsWith("NOT") {
		test = test[1:]
		simpler.kind = antiJoin
		for _, cond := range j.conds {
			if eq, _ := cond.asEquality(); !eq.nullsMatch {
				return nil // the answer can be NULL
			}
		}
	}
	if _, ok := test.asColumn(); !ok {
		return nil
	}
	switch {
	case others == nil:
	case slices.ContainsFunc(others, s.types.mayRaise):
		return &filter{simpler, others}
	default:
		simpler.left = &filter{j.left, others}
	}
	return simpler
}
