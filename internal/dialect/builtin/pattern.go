package builtin

import (
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2"

	"hyades/internal/sqlerr"
)

// Limits on a regular expression.
const (
	maxPatternBytes = 32 << 10
	// matchTimeout bounds one search by the backtracking matcher, which can take exponential time.
	matchTimeout = 2 * time.Second
)

// pattern is a compiled regular expression. Only one with look-around, a word
// boundary or a back reference needs the backtracking matcher.
type pattern struct {
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
	groups       int
	global       bool
	// ambiguous means that the backtracking matcher may not find PostgreSQL's, the longest, match.
	ambiguous bool
	// anchored means that a search cannot start in the middle of the text by dropping what is before.
	anchored bool
}

func badPattern(why string) error {
	return sqlerr.New(sqlerr.InvalidRegularExpression, "invalid regular expression: %s", why)
}

var patterns memo[[2]string, *pattern]

func compile(source, flags string) (*pattern, error) {
	return patterns.get([2]string{source, flags}, func() (*pattern, error) {
		t, err := translatePattern(source, flags)
		if err != nil {
			return nil, err
		}
		p := &pattern{groups: t.groups, global: t.global, anchored: t.anchored}
		if !t.backtracks {
			if p.linear, err = regexp.Compile(t.out.String()); err != nil {
				why, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "error parsing regexp: "), ":")
				return nil, badPattern(why)
			}
			if !t.lazy {
				p.linear.Longest()
			}
			return p, nil
		}
		if p.backtracking, err = regexp2.Compile(t.out.String(), regexp2.RE2); err != nil {
			return nil, badPattern("its brackets, quantifiers or back references do not fit together")
		}
		p.backtracking.MatchTimeout, p.ambiguous = matchTimeout, t.alternates
		return p, nil
	})
}

// NativePattern returns a regular expression in RE2's syntax, for testing whether
// it matches at all. It returns false if RE2 cannot say the same.
func NativePattern(source, flags string) (string, bool, error) {
	p, err := compileOnce("regexp_like", source, flags)
	if err != nil || p.linear == nil {
		return "", false, err
	}
	return p.linear.String(), true, nil
}

// compileOnce is compile for a function that has no use for the flag g.
func compileOnce(function, source, flags string) (*pattern, error) {
	p, err := compile(source, flags)
	if err == nil && p.global {
		return nil, invalid(`%s() does not support the "global" option`, function)
	}
	return p, err
}

var errSlowPattern = sqlerr.New(sqlerr.StatementTooComplex, "a regular expression took more than %s to match one value", matchTimeout)

func (p *pattern) matches(s string) (bool, error) {
	if p.linear != nil {
		return p.linear.MatchString(s), nil
	}
	found, err := p.backtracking.MatchString(s)
	if err != nil {
		return false, errSlowPattern
	}
	return found, nil
}

// find returns up to n matches (all, if n is negative) from a byte offset on, as
// the offsets of the whole and of each group; -1 marks a group that took no part.
func (p *pattern) find(s string, from, n int) ([][]int, error) {
	switch {
	case p.ambiguous:
		return nil, sqlerr.Unsupported("taking text out by a regular expression that has both | and look-around, a word boundary or a back reference")
	case p.linear == nil:
		return p.backtrack(s, from, n)
	case from > 0 && p.anchored:
		return nil, sqlerr.Unsupported("a start position with a regular expression that has ^")
	}
	found := p.linear.FindAllStringSubmatchIndex(s[from:], n)
	var all [][]int
	for _, match := range found {
		for i := range match {
			if match[i] >= 0 {
				match[i] += from
			}
		}
		all = append(all, match)
		// The library skips an empty match just after another, and PostgreSQL does not.
		if end := match[1]; n != 1 && end > match[0] && !p.anchored {
			if next := p.emptyMatchAt(s, end); next != nil {
				all = append(all, next)
			}
		}
	}
	if n >= 0 {
		all = all[:min(n, len(all))]
	}
	return all, nil
}

func (p *pattern) emptyMatchAt(s string, at int) []int {
	if !p.linear.MatchString("") {
		return nil
	}
	match := p.linear.FindStringSubmatchIndex(s[at:])
	if match[1] > 0 {
		return nil
	}
	for i := range match {
		if match[i] == 0 {
			match[i] = at
		}
	}
	return match
}

func (p *pattern) backtrack(s string, from, n int) (all [][]int, _ error) {
	var offsets []int // of each character, which is what the library counts
	for i := range s {
		offsets = append(offsets, i)
	}
	offsets = append(offsets, len(s))
	m, err := p.backtracking.FindRunesMatchStartingAt([]rune(s), utf8.RuneCountInString(s[:from]))
	for ; err == nil && m != nil; m, err = p.backtracking.FindNextMatch(m) {
		var match []int
		for _, g := range m.Groups() {
			if len(g.Captures) == 0 {
				match = append(match, -1, -1)
			} else {
				match = append(match, offsets[g.Index], offsets[g.Index+g.Length])
			}
		}
		if all = append(all, match); len(all) == n {
			break
		}
	}
	if err != nil {
		return nil, errSlowPattern
	}
	return all, nil
}
