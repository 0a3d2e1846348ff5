package regex

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// maxLibraryBytes bounds a pattern in RE2's syntax, in which a class such as \w is several kilobytes.
const maxLibraryBytes = 1 << 20

// forLibrary returns a matcher of the same texts, or nil if there is none.
func forLibrary(tree *node) *regexp.Regexp {
	var out strings.Builder
	if !writeRE2(&out, tree, false) {
		return nil
	}
	re, err := regexp.Compile(out.String())
	if err != nil { // its limits on nesting and on repeats are lower than ours
		return nil
	}
	if tree.prefers != shortest {
		re.Longest()
	}
	return re
}

// maxRE2Instructions is under half of what RE2 compiles in the memory that it allows itself by default.
const maxRE2Instructions = 300_000

// re2Instructions estimates the size of RE2's program. Unlike Go's library, RE2 spells out each
// class in bytes of UTF-8, again for each counted repeat: \w{255} takes 400,000 instructions.
func re2Instructions(n *node) int {
	const perSpan, perClass = 2, 10
	if n.op == opCharacter {
		return perClass + perSpan*len(n.set.spans)
	}
	total := 1
	for _, child := range n.children {
		total += re2Instructions(child)
	}
	if n.op == opRepeat {
		total *= max(n.min, n.max, 1)
	}
	return min(total, maxRE2Instructions+1)
}

var re2Anchors = map[anchor]string{textStart: `\A`, textEnd: `\z`, lineStart: `(?m:^)`, lineEnd: `(?m:$)`}

func writeRE2(out *strings.Builder, n *node, inAlternation bool) bool {
	opening, separator, closing := "", "", ""
	switch n.op {
	case opCharacter:
		set := n.set
		if inAlternation && len(set.spans) == 2 {
			// RE2 takes [Kk] for a folded letter, and merges such branches wrongly. No text has a NUL.
			set = set.plus(span{0, 0})
		}
		writeSet(out, set)
		return out.Len() <= maxLibraryBytes
	case opAnchor:
		out.WriteString(re2Anchors[n.anchor])
		return re2Anchors[n.anchor] != ""
	case opLook, opBackReference:
		return false
	case opAlternation:
		opening, separator, closing = "(?:", "|", ")"
	case opGroup:
		opening, closing = "(", ")"
	case opRepeat:
		opening, closing = "(?:", fmt.Sprintf("){%d,%d}", n.min, n.max)
		if n.max == unbounded {
			closing = fmt.Sprintf("){%d,}", n.min)
		}
		if n.prefers == shortest {
			closing += "?"
		}
	}
	out.WriteString(opening)
	for i, child := range n.children {
		if i > 0 {
			out.WriteString(separator)
		}
		if !writeRE2(out, child, inAlternation || n.op == opAlternation) {
			return false
		}
	}
	out.WriteString(closing)
	return true
}

func writeSet(out *strings.Builder, set *charSet) {
	write := func(r rune) {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(out, `\x{%x}`, r)
		}
	}
	switch {
	case len(set.spans) == 0:
		out.WriteString(`[^\x00-\x{10ffff}]`)
	case len(set.spans) == 1 && set.spans[0].low == set.spans[0].high:
		write(set.spans[0].low)
	default:
		out.WriteByte('[')
		for _, s := range set.spans {
			write(s.low)
			if s.high > s.low {
				out.WriteByte('-')
				write(s.high)
			}
		}
		out.WriteByte(']')
	}
}

// libraryAgrees reports whether the library finds the same match and groups as PostgreSQL.
//
// It can find the longest match. Otherwise, and to divide a match, it lets each repeat in turn take
// what it prefers. PostgreSQL lets each part in turn do so, and a part may have several repeats. The two
// agree if all repeats have one preference, and each part has at most one with a choice. The shortest
// match is such a part too. No group may be repeated, cancelled or one of alternatives.
func libraryAgrees(tree *node, groups int) bool {
	switch {
	case groups == 0 && tree.prefers != shortest:
		return true
	case tree.has&mixedPreferences != 0 || tree.prefers == shortest && hasSeveralChoices(tree):
		return false
	}
	var agrees func(n *node) bool
	agrees = func(n *node) bool {
		if n.opaque() {
			return true
		}
		switch n.op {
		case opGroup:
			groups--
		case opSequence:
			// The last part takes what is left.
			if slices.ContainsFunc(n.children[:len(n.children)-1], hasSeveralChoices) {
				return false
			}
		default:
			return false
		}
		return !slices.ContainsFunc(n.children, func(child *node) bool { return !agrees(child) })
	}
	return agrees(tree) && groups == 0
}

// hasSeveralChoices reports whether a part's length may depend on more than the count of one repeat.
func hasSeveralChoices(part *node) bool {
	items := flatten(nil, part)
	choices := 0
	for i, item := range items {
		switch {
		case item.prefers == indifferent: // of a fixed length
		case item.op != opRepeat || item.children[0].prefers != indifferent:
			return true
		case i+1 == len(items) || !mustStopAt(item.children[0], items[i+1]):
			choices++
		}
	}
	return choices > 1
}

// mustStopAt reports whether a repeated character can never be the first of the item after it.
func mustStopAt(body, next *node) bool {
	if next.op == opRepeat && next.min > 0 {
		next = next.children[0]
	}
	return body.op == opCharacter && next.op == opCharacter && !slices.ContainsFunc(next.set.spans, body.set.meets)
}

func flatten(items []*node, n *node) []*node {
	if n.op != opSequence && n.op != opGroup {
		return append(items, n)
	}
	for _, child := range n.children {
		items = flatten(items, child)
	}
	return items
}
