package regex

import (
	"time"
	"unicode/utf8"

	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
)

// matcher runs a pattern's automaton on one text, in all its possible states at once.
// After an error every scan finds nothing.
type matcher struct {
	*Pattern
	account *scratch.Account
	text    string
	err     error

	// reached has, for each state, the last step that reached it. Steps are numbered without
	// end, so it is never cleared. A look-around's scan runs inside another, on other states.
	reached []uint64
	steps   uint64
	spare   []*frontier

	work     int       // since the last look at the account
	deadline time.Time // zero until that first look
	charged  int       // bytes of offsets that the account has paid for
	held     int       // bytes of offsets in use

	match []int
}

// thread is a state that some match, which began at an offset, has got to.
type thread struct {
	state stateID
	began int
}

// frontier is the threads at one offset, those that began first coming first.
type frontier struct {
	threads []thread
	step    uint64
	pending []stateID
}

func (p *Pattern) newMatcher(account *scratch.Account, text string) *matcher {
	m, ok := p.matchers.Get().(*matcher)
	if !ok {
		m = &matcher{Pattern: p, reached: make([]uint64, len(p.states))}
	}
	m.account, m.text = account, text
	return m
}

func (m *matcher) release() {
	*m = matcher{Pattern: m.Pattern, reached: m.reached, steps: m.steps, spare: m.spare}
	m.matchers.Put(m)
}

var errSlow = sqlerr.New(sqlerr.StatementTooComplex, "a regular expression took more than %s to match one value", searchTimeout)

// spend counts work, and reports whether the search may go on.
func (m *matcher) spend(work int) bool {
	const betweenLooks = 1 << 16
	m.work += work
	if m.work >= betweenLooks && m.err == nil {
		m.work = 0
		m.err = m.interrupted()
	}
	return m.err == nil
}

func (m *matcher) interrupted() error {
	if m.deadline.IsZero() {
		m.deadline = time.Now().Add(searchTimeout)
	}
	if m.tree.has&(lookArounds|backReferences) != 0 && time.Now().After(m.deadline) {
		return errSlow
	}
	return m.account.Err()
}

func (m *matcher) newFrontier() *frontier {
	f := &frontier{}
	if last := len(m.spare) - 1; last >= 0 {
		f, m.spare = m.spare[last], m.spare[:last]
	}
	m.reset(f)
	return f
}

func (m *matcher) reset(f *frontier) {
	m.steps++
	f.threads, f.step = f.threads[:0], m.steps
}

// enter adds a thread at an offset, with all that follow from it without a character. It does not go on from stop.
func (m *matcher) enter(f *frontier, t thread, offset int, d direction, stop stateID) {
	pending := f.pending[:0]
	pending = append(pending, t.state)
	for len(pending) > 0 {
		id := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if m.reached[id] == f.step {
			continue
		}
		m.reached[id] = f.step
		m.work++
		if id == stop {
			continue
		}
		s := &m.states[id]
		if len(s.reading[d]) > 0 {
			f.threads = append(f.threads, thread{id, t.began})
		}
		for _, edge := range s.free[d] {
			if edge.constraint == nil || m.holds(edge.constraint, offset) {
				pending = append(pending, edge.to)
			}
		}
	}
	f.pending = pending
}

// advance moves a thread over a character, to an offset.
func (m *matcher) advance(next *frontier, t thread, r rune, offset int, d direction, stop stateID) {
	for _, edge := range m.states[t.state].reading[d] {
		if edge.set.contains(r) {
			m.enter(next, thread{edge.to, t.began}, offset, d, stop)
		}
	}
}

// read returns the character after or before an offset, and the offset on its other side.
func (m *matcher) read(offset int, d direction) (rune, int) {
	if d == backward {
		r, size := utf8.DecodeLastRuneInString(m.text[:offset])
		return r, offset - size
	}
	r, size := utf8.DecodeRuneInString(m.text[offset:])
	return r, offset + size
}

// scan runs a piece from one offset towards another: from its start, or backward from its end.
// It visits each offset at which it is in the watched state, until visit returns false.
func (m *matcher) scan(p *piece, d direction, watched stateID, offset, limit int, visit func(offset int) bool) {
	first, stop := p.start, p.end
	if d == backward {
		first, stop = stop, first
	}
	current, next := m.newFrontier(), m.newFrontier()
	m.enter(current, thread{state: first}, offset, d, stop)
	for m.spend(1) {
		if m.reached[watched] == current.step && !visit(offset) || offset == limit || len(current.threads) == 0 {
			break
		}
		var r rune
		r, offset = m.read(offset, d)
		m.reset(next)
		for _, t := range current.threads {
			m.advance(next, t, r, offset, d, stop)
		}
		current, next = next, current
	}
	m.spare = append(m.spare, current, next)
}

// leftmost returns the first offset, from one on, at which the automaton matches, or -1.
// It also returns the first offset at which any match ends.
func (m *matcher) leftmost(offset int) (found, firstEnd int) {
	end := m.root.end
	found, firstEnd = -1, len(m.text)
	current, next := m.newFrontier(), m.newFrontier()
	defer func() { m.spare = append(m.spare, current, next) }()
	for m.spend(1) {
		if found < 0 {
			if len(current.threads) == 0 {
				offset = m.possibleStart(offset)
				m.reset(current)
			}
			m.enter(current, thread{m.root.start, offset}, offset, forward, end)
			if m.reached[end] == current.step {
				found = offset
			}
		}
		if found >= 0 {
			firstEnd = min(firstEnd, offset)
		}
		// Only a thread that began sooner can do better.
		if offset == len(m.text) || found >= 0 && (len(current.threads) == 0 || current.threads[0].began >= found) {
			return found, firstEnd
		}
		var r rune
		r, offset = m.read(offset, forward)
		m.reset(next)
		for _, t := range current.threads {
			if found >= 0 && t.began >= found {
				break
			}
			m.advance(next, t, r, offset, forward, end)
			if m.reached[end] == next.step {
				found = t.began
			}
		}
		current, next = next, current
	}
	return -1, -1
}

func (m *matcher) possibleStart(offset int) int {
	for offset < len(m.text) && !m.canStart[m.text[offset]] {
		offset++
	}
	return offset
}

// holds tests an anchor or a look-around.
func (m *matcher) holds(constraint *piece, offset int) bool {
	if constraint.op == opAnchor {
		return m.atAnchor(constraint.anchor, offset)
	}
	body, found := constraint.parts[0], false
	visit := func(int) bool {
		found = true
		return false
	}
	if constraint.behind {
		m.scan(body, backward, body.start, offset, 0, visit)
	} else {
		m.scan(body, forward, body.end, offset, len(m.text), visit)
	}
	return found != constraint.negated
}

func (m *matcher) atAnchor(a anchor, offset int) bool {
	atStart, atEnd := offset == 0, offset == len(m.text)
	switch a {
	case textStart:
		return atStart
	case textEnd:
		return atEnd
	case lineStart:
		return atStart || m.text[offset-1] == '\n'
	case lineEnd:
		return atEnd || m.text[offset] == '\n'
	}
	previous, _ := m.read(offset, backward)
	following, _ := m.read(offset, forward)
	word := classes()["word"]
	before, after := !atStart && word.contains(previous), !atEnd && word.contains(following)
	switch a {
	case wordStart:
		return !before && after
	case wordEnd:
		return before && !after
	case wordEdge:
		return before != after
	}
	return before == after
}
