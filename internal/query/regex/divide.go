package regex

import (
	"math/bits"
	"slices"
	"strings"
	"unicode"
)

// search returns the first match from an offset on, or nil.
//
// The automaton says exactly which spans a piece can match, unless it has a back reference.
// So without one, the first choice at each step is right, and nothing here backtracks.
func (m *matcher) search(from int) []int {
	m.match = slices.Repeat([]int{-1}, 2*(m.groups+1))
	// PostgreSQL tries the starts in batches, each up to the first end of a candidate.
	// It begins no second batch at the end of the text, and so can miss an empty match there.
	batchEnd := -1
	for from <= len(m.text) {
		start, firstEnd := m.leftmost(from)
		if start < 0 {
			break
		}
		if start > batchEnd {
			if batchEnd >= 0 && afterCharacter(m.text, batchEnd) >= len(m.text) {
				break
			}
			batchEnd = firstEnd
		}
		matched := m.tryEnds(m.root, m.root.prefers, start, len(m.text), nil, func(end int) bool {
			m.match[0], m.match[1] = start, end
			return m.divide(m.root, start, end)
		})
		if matched && m.err == nil {
			return m.match
		}
		from = afterCharacter(m.text, start)
	}
	return nil
}

// divide records the groups of a piece whose automaton matches a span. It returns false,
// with those groups unset, if a back reference does not match.
func (m *matcher) divide(p *piece, start, end int) bool {
	if p.opaque() {
		return true
	}
	matched := false
	switch p.op {
	case opBackReference:
		matched = m.repeatsGroup(p.node, m.text[start:end])
	case opGroup:
		m.match[2*p.group], m.match[2*p.group+1] = start, end
		matched = m.divide(p.parts[0], start, end)
	case opSequence:
		matched = m.divideSequence(p, p.parts, start, end)
	case opAlternation:
		matched = slices.ContainsFunc(p.parts, func(part *piece) bool { return m.spans(part, start, end) && m.divide(part, start, end) })
	case opRepeat:
		matched = m.divideRepeat(p, start, end)
	}
	if !matched {
		m.unset(p.node)
	}
	return matched
}

// unset forgets the groups inside a node.
func (m *matcher) unset(n *node) {
	if n.has&captures == 0 {
		return
	}
	if n.op == opGroup {
		m.match[2*n.group], m.match[2*n.group+1] = -1, -1
	}
	for _, child := range n.children {
		m.unset(child)
	}
}

// spans reports whether a piece's automaton matches exactly a span.
func (m *matcher) spans(p *piece, start, end int) (found bool) {
	m.scan(p, forward, p.end, start, end, func(offset int) bool {
		found = offset == end
		return true
	})
	return found
}

// divideSequence gives the first of some parts what it prefers, of the spans that leave the others a match.
func (m *matcher) divideSequence(whole *piece, parts []*piece, start, end int) bool {
	first, rest := parts[0], parts[1:]
	if len(rest) == 0 {
		return m.divide(first, start, end)
	}
	if !slices.ContainsFunc(parts, func(p *piece) bool { return !p.opaque() }) {
		return true
	}
	try := func(middle int) bool {
		if m.divide(first, start, middle) && m.divideSequence(whole, rest, middle, end) {
			return true
		}
		m.unset(first.node)
		return false
	}
	if first.prefers == indifferent && whole.has&backReferences == 0 { // it has only one length
		return m.tryEnds(first, shortest, start, end, nil, try)
	}
	middles := m.finishingOffsets(&piece{start: first.end, end: whole.end}, first.end, start, end)
	defer m.free(middles)
	return m.tryEnds(first, first.prefers, start, end, middles, try)
}

func (m *matcher) divideRepeat(p *piece, start, end int) bool {
	round := p.parts[0]
	if p.earlier != nil {
		middles := m.finishingOffsets(round, round.start, start, end)
		defer m.free(middles)
		return m.tryEnds(p.earlier, p.prefers, start, end, middles, func(middle int) bool { return m.divide(round, middle, end) })
	}
	// An empty span is one empty round if a round is greedy and can be empty, and otherwise none.
	if start == end && p.min == 0 {
		if round.prefers != shortest && m.spans(round, start, end) {
			m.divide(round, start, end)
		}
		return true
	}
	if round.has&backReferences != 0 {
		return m.divideRounds(p, 1, start, end)
	}
	start = m.lastRound(p, start, end)
	return m.err == nil && m.divide(round, start, end)
}

// lastRound returns where the last round of a repeat starts. Each in turn takes what it prefers, but never nothing.
func (m *matcher) lastRound(p *piece, start, end int) int {
	round := p.parts[0]
	var ends *offsets
	for count := 0; m.err == nil; count++ {
		if count < len(p.afterRound) {
			m.free(ends)
			ends = m.finishingOffsets(p, p.afterRound[count], start, end)
		}
		ends.remove(start)
		next := m.bestEnd(round, round.prefers, start, end, ends)
		if next == end {
			break
		}
		start = next
	}
	m.free(ends)
	return start
}

// divideRounds is lastRound for rounds that may fail, from the nth on.
func (m *matcher) divideRounds(p *piece, n, start, end int) bool {
	const frameBytes = 1 << 10
	round := p.parts[0]
	m.hold(frameBytes)
	defer m.hold(-frameBytes)
	if n > MaxSize && m.err == nil { // which bounds the stack
		m.err = errTooComplex
	}
	return m.tryEnds(round, round.prefers, start, end, nil, func(next int) bool {
		last := next == end
		// A round is empty only if there are too few characters left for the rounds that must follow.
		needless := next == start && p.min-n < end-next
		if last && n < p.min || !last && (n == p.max || needless) {
			return false
		}
		m.unset(round.node)
		return m.divide(round, start, next) && (last || m.divideRounds(p, n+1, next, end))
	})
}

// repeatsGroup reports whether a text is a back reference's group, as often as it allows.
func (m *matcher) repeatsGroup(n *node, text string) bool {
	start, end := m.match[2*n.group], m.match[2*n.group+1]
	if start < 0 || !m.spend(len(text)) {
		return false
	}
	group := m.text[start:end]
	if group == "" {
		return text == ""
	}
	if m.ignoreCase {
		group, text = strings.Map(unicode.ToLower, group), strings.Map(unicode.ToLower, text)
	}
	count := len(text) / len(group)
	return len(text)%len(group) == 0 && strings.Count(text, group) == count && count >= n.min && (count <= n.max || n.max == unbounded)
}

// bestEnd returns the end that a piece prefers of those that are allowed, or -1. Nil allows all.
func (m *matcher) bestEnd(p *piece, prefers preference, start, limit int, allowed *offsets) int {
	best := -1
	m.scan(p, forward, p.end, start, limit, func(end int) bool {
		if allowed != nil && !allowed.has(end) {
			return true
		}
		best = end
		return prefers != shortest
	})
	return best
}

// tryEnds offers the allowed ends of a piece, in its order of preference, until one is accepted.
func (m *matcher) tryEnds(p *piece, prefers preference, start, limit int, allowed *offsets, accept func(end int) bool) bool {
	best := m.bestEnd(p, prefers, start, limit, allowed)
	if best < 0 {
		return false
	}
	if accept(best) {
		return true
	}
	var others []int
	m.scan(p, forward, p.end, start, limit, func(end int) bool {
		if end != best && (allowed == nil || allowed.has(end)) {
			m.hold(2 * offsetBytes) // a slice doubles
			others = append(others, end)
		}
		return true
	})
	defer m.hold(-2 * offsetBytes * len(others))
	if prefers != shortest {
		slices.Reverse(others)
	}
	return slices.ContainsFunc(others, func(end int) bool { return m.spend(1) && accept(end) })
}

const offsetBytes = bits.UintSize / 8

// offsets is a set of the offsets in a span.
type offsets struct {
	start int
	bits  []uint8
}

func (o *offsets) add(offset int)    { o.bits[(offset-o.start)/8] |= 1 << ((offset - o.start) % 8) }
func (o *offsets) remove(offset int) { o.bits[(offset-o.start)/8] &^= 1 << ((offset - o.start) % 8) }
func (o *offsets) has(offset int) bool {
	return o.bits[(offset-o.start)/8]&(1<<((offset-o.start)%8)) != 0
}

// finishingOffsets returns the offsets in a span from which a piece, in one of its states, can match up to the span's end.
func (m *matcher) finishingOffsets(p *piece, in stateID, start, end int) *offsets {
	size := (end-start)/8 + 1
	m.hold(size)
	found := &offsets{start: start, bits: make([]uint8, size)}
	m.scan(p, backward, in, end, start, func(offset int) bool {
		found.add(offset)
		return true
	})
	return found
}

func (m *matcher) free(o *offsets) {
	if o != nil {
		m.hold(-len(o.bits))
	}
}

// hold counts memory that is taken or given back, and charges the account for the most at any time.
func (m *matcher) hold(bytes int) {
	m.held += bytes
	if m.held > m.charged && m.err == nil {
		m.err = m.account.Charge(m.held - m.charged)
		m.charged = m.held
	}
}
