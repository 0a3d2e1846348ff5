package plan

import (
	"fmt"
	"slices"
	"strings"

	"hyades/internal/query/parse"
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
	selects := make([]string, len(rels))
	out.parts = renamed(rels[0].parts, picked[0], cols)
	for i, r := range rels {
		selects[i] = "(" + r.output(texts(picked[i])) + ")"
		if i == 0 || union {
			out.rows += r.rows
			out.parts = commonParts(out.parts, renamed(r.parts, picked[i], cols))
			for j, c := range cols {
				s.distinct[c] = max(s.distinct[c], s.values(picked[i][j].expr(), r.rows))
			}
		}
	}
	out.from, out.cols = s.alias("("+strings.Join(selects, " "+n.operator+" ")+")", cols), cols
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

// finishAtHome reports whether the spread ones of rels should be gathered rather than shuffled.
func finishAtHome(rels []rel) bool {
	all, rows := merged(rels...), 0.0
	for _, r := range rels {
		if r.spot == Spread {
			rows += r.rows
		}
	}
	return all.pinned || all.raw == nil && rows <= gatherLimit
}

// alignUnion makes all of the branches spread, or none, so that no row appears twice.
func (s *splitter) alignUnion(rels []rel) {
	if !slices.ContainsFunc(rels, func(r rel) bool { return r.spot != Spread }) {
		return
	}
	home := finishAtHome(rels)
	for i, r := range rels {
		if home {
			rels[i] = s.gather(r)
		} else if r.spot != Spread {
			rels[i] = s.shuffle(r, nil, scheme{})
		}
	}
}

// alignByValue brings the equal rows of the two sides of INTERSECT or EXCEPT together.
func (s *splitter) alignByValue(operator string, rels []rel, cols [][]column) {
	keys := joinKeys{exprsOf(cols[0]), exprsOf(cols[1])}
	if rels[0].spot == Spread && rels[1].spot == Spread && s.colocated(rels[0], rels[1], keys) {
		return
	}
	for i, r := range rels {
		if r.spot == Spread && !strings.HasSuffix(operator, " ALL") {
			rels[i] = s.distinctOnEachNode(r)
		}
	}
	if finishAtHome(rels) {
		rels[0], rels[1] = s.gather(rels[0]), s.gather(rels[1])
		return
	}
	rels[0], rels[1] = s.shuffle(rels[0], keys.left, scheme{}), s.shuffle(rels[1], keys.right, scheme{})
}

func (n *cteRef) split(s *splitter) rel {
	body := n.cte.body
	p := s.ctes[n.cte]
	if p == nil {
		p = s.addPiece(s.input(body, exprsOf(body.cols)...), texts(body.cols), Keep)
		s.ctes[n.cte] = p
	}
	for i, c := range n.cols {
		s.distinct[c] = s.values(body.cols[i].expr(), p.rel.rows)
	}
	return rel{
		from: s.alias(parse.Hole(p.name), n.cols), cols: n.cols, spot: p.rel.spot,
		parts: renamed(p.rel.parts, body.cols, n.cols), rows: p.rel.rows, raw: p.rel.raw,
	}
}

// A recursion runs on the home node, to which whatever it joins is gathered once.
func (n *recursion) split(s *splitter) rel {
	defer s.want(exprsOf(slices.Concat(n.anchor.cols, n.step.cols))...)()
	if s.recursing {
		giveUp("a recursion in a recursive term")
	}
	anchor := s.gather(n.anchor.split(s))
	s.recursing = true
	step := s.gather(n.step.split(s))
	s.recursing = false
	out := merged(anchor, step).once().step("recursion")
	out.from = s.alias(fmt.Sprintf("(WITH RECURSIVE %s AS ((%s) %s (%s)) SELECT * FROM %[1]s)",
		n.name, anchor.output(texts(n.anchor.cols)), n.operator, step.output(texts(n.step.cols))), n.cols)
	out.cols, out.rows, out.pinned = n.cols, anchor.rows+step.rows*fanOut, false
	return out
}

func (n *roundRef) split(s *splitter) rel {
	return rel{from: s.alias(n.name, n.cols), cols: n.cols, spot: Home, rows: guessedRows, pinned: true}
}
