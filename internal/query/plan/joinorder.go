package plan

import (
	"slices"

	"hyades/internal/base/lists"
)

// The exporter leaves inner joins in the order of the FROM clause, cross
// products and all. They are ordered here only so that few rows move: the
// engine orders them again inside each fragment, with real statistics.

// maxJoined bounds the relations of one run of inner joins, which take cubic time to order.
const maxJoined = 128

func (j *join) reorderable() bool {
	return j.kind == innerJoin && !slices.ContainsFunc(j.conds, expr.volatile)
}

// flatten lists the inputs and the conditions of a run of inner joins.
func flatten(n node) (inputs []node, conds []expr) {
	switch n := n.(type) {
	case *join:
		if n.reorderable() {
			left, leftConds := flatten(n.left)
			right, rightConds := flatten(n.right)
			return append(left, right...), slices.Concat(leftConds, rightConds, n.conds)
		}
	case *filter:
		if j, ok := n.in.(*join); ok && j.reorderable() && !slices.ContainsFunc(n.conds, expr.volatile) {
			inputs, conds = flatten(j)
			return inputs, append(conds, n.conds...)
		}
	}
	return []node{n}, nil
}

// pending is a condition that has not been applied yet.
type pending struct {
	cond expr
	cols []column
	// risky conditions could fail on a row that another join would have removed, so they wait.
	risky   bool
	release func()
}

// pairing is a join that could come next.
type pairing struct {
	left, right int
	conds       []*pending
	// rank orders the kinds of pairing, and cost those of one kind.
	rank int
	cost float64
}

// The ranks of pairings, best first.
const (
	freeRank  = iota // nothing moves, and the rows do not multiply
	keyedRank        // there is an equality
	riskyRank
	conditionRank
	productRank
)

func (s *splitter) innerJoins(top node) rel {
	inputs, conds := flatten(top)
	if len(inputs) > maxJoined {
		unsupported("a join of more than %d relations", maxJoined)
	}
	var waiting []*pending
	for _, cond := range conds {
		waiting = append(waiting, &pending{cond, cond.columns(), s.types.mayRaise(cond), s.want(cond)})
	}
	rels := make([]rel, len(inputs))
	for i, in := range inputs {
		rels[i] = in.split(s)
	}
	s.broadcastSmall(rels)
	for len(rels) > 1 {
		next := s.bestPairing(rels, waiting)
		j := &join{kind: innerJoin, conds: condsOf(next.conds)}
		rels[next.left] = s.join(j, rels[next.left], rels[next.right])
		rels = slices.Delete(rels, next.right, next.right+1)
		for _, p := range next.conds {
			p.release()
		}
		waiting = slices.DeleteFunc(waiting, func(p *pending) bool { return slices.Contains(next.conds, p) })
	}
	if len(waiting) == 0 {
		return rels[0]
	}
	for _, p := range waiting {
		p.release()
	}
	return s.where(rels[0], condsOf(waiting))
}

func condsOf(list []*pending) []expr {
	return lists.Map(list, func(p *pending) expr { return p.cond })
}

// broadcastSmall sends out at once what the home node would send anyway, before
// a join to a replicated table makes it larger.
func (s *splitter) broadcastSmall(rels []rel) {
	largest := 0.0
	for _, r := range rels {
		if r.pinned {
			return
		}
		if r.distribution == Partitioned && r.raw != nil {
			largest = max(largest, s.size(r))
		}
	}
	for i, r := range rels {
		if r.distribution == Singleton && s.size(r)*float64(s.env.Nodes) < largest {
			rels[i] = s.broadcast(r)
		}
	}
}

func (s *splitter) bestPairing(rels []rel, waiting []*pending) pairing {
	owner := map[column]int{}
	for i, r := range rels {
		for _, c := range r.cols {
			owner[c] = i
		}
	}
	between := map[[2]int][]*pending{}
	for _, p := range waiting {
		var sides []int
		for _, c := range p.cols {
			sides = append(sides, owner[c])
		}
		slices.Sort(sides)
		sides = slices.Compact(sides)
		if len(sides) == 2 {
			between[[2]int(sides)] = append(between[[2]int(sides)], p)
		}
	}
	best := pairing{rank: productRank + 1}
	for i := range rels {
		for j := i + 1; j < len(rels); j++ {
			conds := between[[2]int{i, j}]
			if conds == nil && best.rank < productRank {
				continue
			}
			p := s.weigh(rels[i], rels[j], conds, len(rels) == 2)
			if p.rank < best.rank || p.rank == best.rank && p.cost < best.cost {
				best = p
				best.left = i
				best.right = j
			}
		}
	}
	return best
}

func (s *splitter) weigh(l, r rel, conds []*pending, last bool) pairing {
	p := pairing{conds: conds, rank: keyedRank}
	safe := slices.DeleteFunc(slices.Clone(conds), func(p *pending) bool { return p.risky })
	keys := findKeys(innerJoin, l, r, condsOf(safe))
	if len(keys.left) > 0 && !last {
		p.conds = safe
	} else {
		keys = findKeys(innerJoin, l, r, condsOf(conds))
		if len(keys.left) > 0 {
			p.rank = riskyRank
		} else {
			p.rank = conditionRank
			if conds == nil {
				p.rank = productRank
			}
		}
	}
	moved := s.choose(innerJoin, l, r, keys).cost
	rows := s.joinRows(innerJoin, l, r, keys, len(p.conds))
	if p.rank == keyedRank && moved == 0 && rows <= 1.5*max(l.rows, r.rows) {
		p.rank = freeRank
	}
	p.cost = moved + rows
	return p
}
