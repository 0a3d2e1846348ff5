package regex

import (
	"unicode"
	"unicode/utf8"
)

// stateID is an index into a pattern's states.
type stateID int32

type direction uint8

const (
	forward direction = iota
	backward
)

// state is a state of a nondeterministic automaton, with its edges in both directions.
type state struct {
	// reading are the edges that take a character, and free those that do not.
	reading [2][]readingEdge
	free    [2][]freeEdge
}

type readingEdge struct {
	to  stateID
	set *charSet
}

type freeEdge struct {
	to stateID
	// constraint is an anchor or a look-around that must hold, or nil.
	constraint *piece
}

// piece is the part of the automaton that matches a node. No edge of its own enters start or
// leaves end, so it can be run by itself in either direction.
type piece struct {
	*node
	start, end stateID
	// parts are the pieces of its children. A repeat has that of its last round or of any round.
	parts []*piece
	// earlier is the rounds before the last, of a repeat that is divided as x{m-1,n-1} and x.
	earlier *piece
	// afterRound has the state that a repeat is in after each round. The last is also for any later round.
	afterRound []stateID
}

// maxStates leaves room for the states around each item, and for the copies that captures and back references need.
const maxStates = 4 * MaxSize

type builder struct {
	states []state
	// inCopy is set inside a back reference, which is approximated by its group without any constraints.
	inCopy bool
	// opaque is set where no match will be divided.
	opaque bool
}

func (p *Pattern) buildAutomaton() error {
	b := &builder{states: make([]state, 0, p.Size+2)}
	p.root = b.apart(p.tree)
	if len(b.states) > maxStates {
		return errTooComplex
	}
	p.states = b.states
	p.findFirstBytes()
	return nil
}

func (b *builder) newState() stateID {
	b.states = append(b.states, state{})
	return stateID(len(b.states) - 1)
}

func (b *builder) link(from, to stateID, constraint *piece) {
	b.states[from].free[forward] = append(b.states[from].free[forward], freeEdge{to, constraint})
	b.states[to].free[backward] = append(b.states[to].free[backward], freeEdge{from, constraint})
}

// apart builds a node between states of its own.
func (b *builder) apart(n *node) *piece { return b.build(n, b.newState(), b.newState()) }

func (b *builder) build(n *node, start, end stateID) *piece {
	p := &piece{node: n, start: start, end: end}
	if len(b.states) > maxStates {
		return p
	}
	switch n.op {
	case opCharacter:
		b.states[start].reading[forward] = append(b.states[start].reading[forward], readingEdge{end, n.set})
		b.states[end].reading[backward] = append(b.states[end].reading[backward], readingEdge{start, n.set})
	case opAnchor, opLook:
		b.constraint(p)
	case opBackReference:
		inCopy := b.inCopy
		b.inCopy = true
		b.unrolled(n.target, n.min, n.max, start, end)
		b.inCopy = inCopy
	case opSequence, opGroup:
		b.sequence(p)
	case opAlternation:
		for _, child := range n.children {
			part := b.apart(child)
			b.link(start, part.start, nil)
			b.link(part.end, end, nil)
			p.parts = append(p.parts, part)
		}
	case opRepeat:
		b.repeat(p)
	}
	if b.opaque || n.opaque() {
		p.parts = nil
	}
	return p
}

func (b *builder) constraint(p *piece) {
	if b.inCopy {
		b.link(p.start, p.end, nil)
		return
	}
	constraint := &piece{node: p.node}
	if p.op == opLook {
		constraint.parts = []*piece{b.apart(p.children[0])}
	}
	b.link(p.start, p.end, constraint)
}

func (b *builder) sequence(p *piece) {
	if len(p.children) == 0 {
		b.link(p.start, p.end, nil)
	}
	at := p.start
	for i, child := range p.children {
		next := p.end
		if i < len(p.children)-1 {
			next = b.newState()
		}
		p.parts = append(p.parts, b.build(child, at, next))
		at = next
	}
}

func (b *builder) repeat(p *piece) {
	body := p.children[0]
	if b.opaque || body.opaque() || p.min == 0 || body.has&backReferences != 0 {
		var round *piece
		round, p.afterRound = b.rounds(body, p.min, p.max, p.start, p.end)
		p.parts = []*piece{round}
		return
	}
	// Only the last round captures, and the others together are one part.
	p.earlier = &piece{node: p.node, start: p.start, end: b.newState()}
	b.unrolled(body, p.min-1, max(p.max-1, unbounded), p.start, p.earlier.end)
	p.parts = []*piece{b.build(body, p.earlier.end, p.end)}
}

// unrolled builds rounds that will not be divided.
func (b *builder) unrolled(body *node, least, most int, start, end stateID) {
	opaque := b.opaque
	b.opaque = true
	b.rounds(body, least, most, start, end)
	b.opaque = opaque
}

// rounds builds a copy of the body for each round that must be counted. With no upper bound, the last copy loops.
func (b *builder) rounds(body *node, least, most int, start, end stateID) (round *piece, afterRound []stateID) {
	copies := most
	if most == unbounded {
		copies = max(least, 1)
	}
	at := start
	for i := range copies {
		if i >= least {
			b.link(at, end, nil)
		}
		round = b.apart(body)
		b.link(at, round.start, nil)
		at = b.newState()
		b.link(round.end, at, nil)
		afterRound = append(afterRound, at)
	}
	if most == unbounded {
		b.link(at, round.start, nil)
	}
	b.link(at, end, nil)
	return round, afterRound
}

// findFirstBytes fills canStart, as if every constraint held.
func (p *Pattern) findFirstBytes() {
	seen := make([]bool, len(p.states))
	for pending := []stateID{p.root.start}; len(pending) > 0; pending = pending[1:] {
		s := &p.states[pending[0]]
		for _, edge := range s.free[forward] {
			if !seen[edge.to] {
				seen[edge.to] = true
				pending = append(pending, edge.to)
			}
		}
		for _, edge := range s.reading[forward] {
			wide := edge.set.meets(span{utf8.RuneSelf, unicode.MaxRune})
			for c := range p.canStart {
				if c < utf8.RuneSelf && edge.set.contains(rune(c)) || c >= utf8.RuneSelf && wide {
					p.canStart[c] = true
				}
			}
		}
	}
	if seen[p.root.end] { // a match may be empty
		for c := range p.canStart {
			p.canStart[c] = true
		}
	}
}
