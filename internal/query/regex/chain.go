package regex

import (
	"slices"
	"unicode/utf8"
)

// chain matches the commonest kind of pattern, such as ^(\w+)-(\d{2,4}), with no automaton and no backtracking.
//
// Such a pattern is a row of links, each a set of characters and a count, and no link that has a choice of count
// shares a character with any that could come next. If one stopped while it could go on, the next character would
// suit none of the others, so the match would have to end there. So the longest match at a start has each link take
// all that it can, and there is no other way to divide it among the groups.
type chain struct {
	links            []link
	groups           []linkRange
	fromStart, toEnd bool
}

type link struct {
	set      *charSet
	min, max int
}

// linkRange is the links of a group, from first up to limit.
type linkRange struct{ first, limit int }

// cancelled stands for a group that is not in the tree, because its count is {0}.
var cancelled = linkRange{-1, -1}

// maxLinks keeps a match's offsets on the stack.
const maxLinks = 47

// chainOf returns nil if a pattern is not a chain.
func chainOf(tree *node, groups int) *chain {
	c := &chain{groups: slices.Repeat([]linkRange{cancelled}, groups)}
	if !c.add(tree) || len(c.links) > maxLinks || slices.Contains(c.groups, cancelled) {
		return nil
	}
	for i, l := range c.links {
		if l.min != l.max && mayStartWith(c.links[i+1:], l.set) {
			return nil
		}
	}
	return c
}

func (c *chain) add(n *node) bool {
	switch {
	case n.prefers == shortest:
		return false
	case n.op == opSequence || n.op == opGroup:
		first := len(c.links)
		for _, child := range n.children {
			if !c.add(child) {
				return false
			}
		}
		if n.op == opGroup {
			c.groups[n.group-1] = linkRange{first, len(c.links)}
		}
	case n.op == opAnchor && n.anchor == textStart && len(c.links) == 0:
		c.fromStart = true
	case n.op == opAnchor && n.anchor == textEnd:
		c.toEnd = true
	case c.toEnd:
		return false
	case n.op == opCharacter:
		c.links = append(c.links, link{n.set, 1, 1})
	case n.op == opRepeat && n.children[0].op == opCharacter:
		c.links = append(c.links, link{n.children[0].set, n.min, n.max})
	default:
		return false
	}
	return true
}

// mayStartWith reports whether a character of a set can be the first that some links take.
func mayStartWith(links []link, set *charSet) bool {
	for _, l := range links {
		if slices.ContainsFunc(l.set.spans, set.meets) {
			return true
		}
		if l.min > 0 {
			break
		}
	}
	return false
}

// first returns the first match from an offset on, or nil. It gives up, undecided, if it has to
// read the same characters many times over, as \d+x does in a long number.
func (c *chain) first(text string, from int, canStart *[256]bool) (match []int, decided bool) {
	const rereadings, allowance = 16, 1024
	var offsets [maxLinks + 1]int // where each link starts, and the last one ends
	read := 0
	for start := from; start <= len(text) && (start == 0 || !c.fromStart); start++ {
		if start < len(text) && (!canStart[text[start]] || !utf8.RuneStart(text[start])) {
			continue
		}
		end, matched := c.matchAt(text, start, &offsets)
		if matched {
			match = append(make([]int, 0, 2+2*len(c.groups)), start, end)
			for _, group := range c.groups {
				match = append(match, offsets[group.first], offsets[group.limit])
			}
			return match, true
		}
		read += end - start
		if read > allowance+rereadings*(start-from) {
			return nil, false
		}
	}
	return nil, true
}

// matchAt also returns how far it got if it fails.
func (c *chain) matchAt(text string, at int, offsets *[maxLinks + 1]int) (end int, matched bool) {
	for i, l := range c.links {
		offsets[i] = at
		count := 0
		for ; count != l.max && at < len(text); count++ {
			r, size := rune(text[at]), 1
			if r >= utf8.RuneSelf {
				r, size = utf8.DecodeRuneInString(text[at:])
			}
			if !l.set.contains(r) {
				break
			}
			at += size
		}
		if count < l.min {
			return at, false
		}
	}
	offsets[len(c.links)] = at
	return at, !c.toEnd || at == len(text)
}
