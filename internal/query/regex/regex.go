// Package regex matches PostgreSQL's advanced regular expressions. It knows nothing of SQL.
//
// Which texts match is the same as in other dialects, but which part of them is not. The whole
// match is the longest at the first possible start, or the shortest if the first quantifier is
// lazy. That span is then divided among the pattern's parts, from left to right, each taking as
// much or as little as it prefers. No Go library does this, so the standard one is used where
// it provably agrees (library.go), and an automaton of our own does the rest. The simplest patterns
// need neither (chain.go).
package regex

import (
	"regexp"
	"strconv"
	"sync"
	"time"
	"unicode/utf8"

	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
)

// Limits on a regular expression.
const (
	MaxBytes = 32 << 10
	// MaxSize bounds its items, with its counted repeats written out.
	MaxSize = 100_000
	// maxDepth bounds the nesting of its groups.
	maxDepth = 1000
	// searchTimeout bounds one search with look-around or a back reference, which is not linear in the text.
	searchTimeout = 2 * time.Second
	// quickSearch is the most that a text's length times a pattern's size may be in a search
	// by the library, which cannot be cancelled. Nor can a chain, for which it bounds the length.
	quickSearch = 1 << 24
)

// Pattern is a compiled regular expression. It is safe for concurrent use.
type Pattern struct {
	// Global is set by the flag g.
	Global bool
	// Size is about the number of its items, with its counted repeats written out.
	Size int

	tree       *node
	groups     int
	ignoreCase bool
	states     []state
	root       *piece
	// canStart has the bytes with which a match may begin.
	canStart [256]bool
	matchers sync.Pool

	// chain is nil unless the pattern is one.
	chain *chain
	// library is nil if RE2's syntax cannot say the same.
	library *regexp.Regexp
	// libraryExtracts says that the library's match and groups are PostgreSQL's.
	libraryExtracts bool
}

func malformed(why string) error {
	return sqlerr.New(sqlerr.InvalidRegularExpression, "invalid regular expression: %s", why)
}

var errTooComplex = malformed("regular expression is too complex")

// Compile reads a pattern, with the flags that PostgreSQL's functions take.
func Compile(source, flags string) (*Pattern, error) {
	if len(source) > MaxBytes {
		return nil, malformed("it is longer than " + strconv.Itoa(MaxBytes) + " bytes")
	}
	parser := &parser{rest: source}
	tree, err := parser.parse(flags)
	if err != nil {
		return nil, err
	}
	p := &Pattern{Global: parser.global, Size: tree.size, tree: tree, groups: len(parser.groups), ignoreCase: parser.ignoreCase}
	if err := p.buildAutomaton(); err != nil {
		return nil, err
	}
	p.chain = chainOf(tree, p.groups)
	p.library = forLibrary(tree)
	p.libraryExtracts = p.library != nil && libraryAgrees(tree, p.groups)
	return p, nil
}

// RE2 returns the pattern in RE2's syntax, for testing whether it matches at all.
// It returns false if RE2 cannot say the same, or might find it too large.
func (p *Pattern) RE2() (string, bool) {
	if p.library == nil || re2Instructions(p.tree) > maxRE2Instructions {
		return "", false
	}
	return p.library.String(), true
}

// RE2Extracting is RE2 for finding the first match and its groups, all of which take part in any match. It returns
// how many there are. It returns false where RE2 might find others, or would be slower than a search here.
//
// RE2 cannot be asked for the longest match. That is no loss if the pattern prefers none, or must match to the end.
func (p *Pattern) RE2Extracting() (pattern string, groups int, ok bool) {
	const quickInstructions = 1000 // which leaves out classes such as \w
	if p.chain != nil || !p.libraryExtracts || re2Instructions(p.tree) > quickInstructions {
		return "", 0, false
	}
	items := flatten(nil, p.tree)
	last := len(items) - 1
	toEnd := last >= 0 && items[last].op == opAnchor && items[last].anchor == textEnd
	return p.library.String(), p.groups, toEnd || p.tree.prefers == shortest
}

func (p *Pattern) suitsLibrary(text string) bool {
	return p.library != nil && len(text)*p.Size <= quickSearch
}

// Matches reports whether any part of a text matches.
func (p *Pattern) Matches(account *scratch.Account, text string) (bool, error) {
	if p.suitsLibrary(text) {
		return p.library.MatchString(text), nil
	}
	m := p.newMatcher(account, text)
	defer m.release()
	if p.tree.has&backReferences != 0 {
		match := m.search(0)
		return match != nil, m.err
	}
	start, _ := m.leftmost(0)
	return start >= 0, m.err
}

// Find visits the matches from a byte offset on, until visit returns false. A match is
// the offsets of the whole and of each group; -1 marks a group that took no part.
func (p *Pattern) Find(account *scratch.Account, text string, from int, visit func(match []int) bool) error {
	for from <= len(text) {
		match, err := p.first(account, text, from)
		if err != nil || match == nil || !visit(match) {
			return err
		}
		from = match[1]
		if match[0] == match[1] {
			from = afterCharacter(text, from)
		}
		if err := account.Err(); err != nil {
			return err
		}
	}
	return nil
}

// afterCharacter returns the offset of the next character, or one past the end of the text.
func afterCharacter(text string, offset int) int {
	_, size := utf8.DecodeRuneInString(text[offset:])
	return offset + max(size, 1)
}

// first returns the first match from an offset on, or nil.
func (p *Pattern) first(account *scratch.Account, text string, from int) ([]int, error) {
	if p.chain != nil && len(text)-from <= quickSearch {
		if match, decided := p.chain.first(text, from, &p.canStart); decided {
			return match, nil
		}
	}
	// The library would take the offset for the start of the text.
	blind := from > 0 && p.tree.has&startAnchors != 0
	if p.libraryExtracts && !blind && p.suitsLibrary(text[from:]) {
		match := p.library.FindStringSubmatchIndex(text[from:])
		for i := range match {
			if match[i] >= 0 {
				match[i] += from
			}
		}
		return match, nil
	}
	m := p.newMatcher(account, text)
	defer m.release()
	match := m.search(from)
	return match, m.err
}
