package regex

type operator uint8

const (
	opCharacter operator = iota // one character of a set
	opAnchor
	opLook
	opBackReference
	opSequence
	opAlternation
	opRepeat
	opGroup // one that captures
)

type anchor uint8

const (
	textStart anchor = iota
	textEnd
	lineStart
	lineEnd
	wordStart
	wordEnd
	wordEdge
	notWordEdge
)

// preference says which of its possible matches a node takes. One of a fixed length has none.
type preference uint8

const (
	indifferent preference = iota
	longest
	shortest
)

// features are what a node has anywhere inside it.
type features uint8

const (
	captures features = 1 << iota
	backReferences
	// mixedPreferences means both greedy and lazy parts.
	mixedPreferences
	lookArounds
	startAnchors
)

// unbounded is the most repeats of * and +.
const unbounded = -1

// node is a part of a pattern's syntax tree.
type node struct {
	op       operator
	children []*node
	prefers  preference
	has      features
	size     int // at most MaxSize+1

	set             *charSet // of opCharacter
	anchor          anchor   // of opAnchor
	behind, negated bool     // of opLook
	min, max        int      // of opRepeat and opBackReference
	group           int      // of opGroup and opBackReference, from 1
	target          *node    // of opBackReference: its group
}

func leaf(op operator) *node { return &node{op: op, size: 1} }

func character(set *charSet) *node {
	n := leaf(opCharacter)
	n.set = set
	return n
}

func anchored(a anchor) *node {
	n := leaf(opAnchor)
	n.anchor = a
	if a == textStart || a == lineStart {
		n.has = startAnchors
	}
	return n
}

// parent makes a node that has the given preference, or else that of its first child with one.
func parent(op operator, prefers preference, children ...*node) *node {
	n := leaf(op)
	n.prefers = prefers
	for _, child := range children {
		n.adopt(child)
	}
	return n
}

func (n *node) adopt(child *node) {
	if n.conflictsWith(child) {
		n.has |= mixedPreferences
	}
	if n.prefers == indifferent {
		n.prefers = child.prefers
	}
	n.has |= child.has
	n.size = min(n.size+child.size, MaxSize+1)
	n.children = append(n.children, child)
}

func (n *node) conflictsWith(other *node) bool {
	return n.prefers != indifferent && other.prefers != indifferent && n.prefers != other.prefers
}

func repeated(body *node, q quantifier) *node {
	n := parent(opRepeat, q.prefers, body)
	n.min, n.max = q.min, q.max
	copies := max(1, q.min, q.max)
	if q.min == 1 && !body.opaque() {
		copies = max(copies, 2) // the last round is built apart
	}
	n.size = min(1+body.size*copies, MaxSize+1)
	return n
}

// opaque reports whether only a node's extent matters, and not how it matches inside.
func (n *node) opaque() bool { return n.has&(captures|backReferences) == 0 }

// branch arranges the items between two bars into the parts among which a match is divided.
// Neighbours that capture nothing and agree in their preferences are one part.
func branch(items []*node) *node {
	var parts []*node
	var run *node
	for _, item := range items {
		switch {
		case !item.opaque() || item.has&mixedPreferences != 0 || run != nil && run.conflictsWith(item):
			parts, run = append(parts, item), nil
		case run == nil:
			run = parent(opSequence, indifferent, item)
			parts = append(parts, run)
		default:
			run.adopt(item)
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return parent(opSequence, indifferent, parts...)
}
