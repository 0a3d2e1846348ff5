package plan

import (
	"slices"
	"strings"
)

func (n *setOp) split(s *splitter) rel {
	union := n.operator == "UNION ALL"
	var cols []column
	picked := make([][]column, len(n.branches))
	for i, c := range n.cols {
		if !union || s.wanted[c] > 0 {
			cols = append(cols, c)
			for j, b := range n.branches {
				picked[j] = append(picked[j], b.cols[i])
			}
		}
	}
	rels := make([]rel, len(n.branches))
	for i, b := range n.branches {
		defer s.want(exprsOf(picked[i])...)()
		rels[i] = b.split(s)
	}
	if union {
		s.alignUnion(rels)
	} else {
		s.alignByValue(n.operator, rels, picked)
	}

	out := merged(rels...).step("%s", strings.ToLower(n.operator))
	selects := make([]expr, len(rels))
	out.parts = renamed(rels[0].parts, picked[0], cols)
	for i, r := range rels {
		selects[i] = format("(%s)", r.output(exprsOf(picked[i])))
		if i == 0 || union {
			out.rows += r.rows
			out.parts = commonParts(out.parts, renamed(r.parts, picked[i], cols))
			for j, c := range cols {
				s.distinct[c] = max(s.distinct[c], s.values(picked[i][j].sql(), r.rows))
			}
		}
	}
	out.from = s.alias(format("(%s)", separated(selects, " "+n.operator+" ")), cols)
	out.cols = cols
	return out
}

// commonParts returns what is true of the rows of two relations together.
func commonParts(a, b []partitioning) []partitioning {
	var out []partitioning
	for _, p := range a {
		for _, q := range b {
			if p.scheme == q.scheme && slices.EqualFunc(p.keys, q.keys, overlap) {
				both := partitioning{scheme: p.scheme}
				for i, equal := range p.keys {
					both.keys = append(both.keys, slices.DeleteFunc(slices.Clone(equal), func(key string) bool { return !slices.Contains(q.keys[i], key) }))
				}
				out = append(out, both)
				break
			}
		}
	}
	return out
}

// finishAtHome reports whether the partitioned ones of rels should be gathered rather than shuffled.
func finishAtHome(rels []rel) bool {
	all, rows := merged(rels...), 0.0
	for _, r := range rels {
		if r.distribution == Partitioned {
			rows += r.rows
		}
	}
	return all.pinned || all.raw == nil && rows <= gatherLimit
}

// alignUnion makes all of the branches partitioned, or none, so that no row appears twice.
func (s *splitter) alignUnion(rels []rel) {
	if !slices.ContainsFunc(rels, func(r rel) bool { return r.distribution != Partitioned }) {
		return
	}
	home := finishAtHome(rels)
	for i, r := range rels {
		if home {
			rels[i] = s.gather(r)
		} else if r.distribution != Partitioned {
			rels[i] = s.shuffle(r, nil, scheme{})
		}
	}
}

// alignByValue brings the equal rows of the two sides of INTERSECT or EXCEPT together.
func (s *splitter) alignByValue(operator string, rels []rel, cols [][]column) {
	keys := joinKeys{exprsOf(cols[0]), exprsOf(cols[1])}
	if rels[0].distribution == Partitioned && rels[1].distribution == Partitioned && s.colocated(rels[0], rels[1], keys) {
		return
	}
	for i, r := range rels {
		if r.distribution == Partitioned && !strings.HasSuffix(operator, " ALL") {
			rels[i] = s.distinctOnEachNode(r)
		}
	}
	if finishAtHome(rels) {
		rels[0] = s.gather(rels[0])
		rels[1] = s.gather(rels[1])
		return
	}
	rels[0] = s.shuffle(rels[0], keys.left, scheme{})
	rels[1] = s.shuffle(rels[1], keys.right, scheme{})
}

func (n *cteRef) split(s *splitter) rel {
	body := n.cte.body
	p := s.ctes[n.cte]
	if p == nil {
		p = s.addStage(s.input(body, exprsOf(body.cols)...), exprsOf(body.cols), Materialize)
		s.ctes[n.cte] = p
	}
	for i, c := range n.cols {
		s.distinct[c] = s.values(body.cols[i].sql(), p.rel.rows)
	}
	return rel{
		from: s.alias(placeholder(p.name), n.cols), cols: n.cols, distribution: p.rel.distribution,
		parts: renamed(p.rel.parts, body.cols, n.cols), rows: p.rel.rows, raw: p.rel.raw,
	}
}

// A recursion runs on the home node, to which whatever it joins is gathered once.
func (n *recursion) split(s *splitter) rel {
	defer s.want(exprsOf(slices.Concat(n.anchor.cols, n.step.cols))...)()
	if s.recursing {
		unsupported("a recursion in a recursive term")
	}
	anchor := s.gather(n.anchor.split(s))
	s.recursing = true
	step := s.gather(n.step.split(s))
	s.recursing = false
	out := merged(anchor, step).once().step("recursion")
	out.from = s.alias(format("(WITH RECURSIVE %s AS ((%s) %s (%s)) SELECT * FROM %s)",
		word(n.name), anchor.output(exprsOf(n.anchor.cols)), word(n.operator), step.output(exprsOf(n.step.cols)), word(n.name)), n.cols)
	out.cols = n.cols
	out.rows = anchor.rows + step.rows*fanOut
	out.pinned = false
	return out
}

func (n *roundRef) split(s *splitter) rel {
	return rel{from: s.alias(word(n.name), n.cols), cols: n.cols, distribution: Singleton, rows: guessedRows, pinned: true}
}
