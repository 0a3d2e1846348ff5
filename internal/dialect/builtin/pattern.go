package builtin

import (
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2"

	"hyades/internal/scratch"
	"hyades/internal/sqlerr"
)

// Limits on a regular expression.
const (
	maxPatternBytes = 32 << 10
	// maxPatternSize bounds one with its counted repeats written out.
	maxPatternSize = 100_000
	// matchTimeout bounds one search by the backtracking matcher, which can take exponential time.
	matchTimeout = 2 * time.Second
	// quickSearch is the most that a text's length times a pattern's size may be in a search that cannot be cancelled.
	quickSearch = 1 << 24
)

// pattern is a compiled regular expression. Only one with look-around, a word
// boundary or a back reference needs the backtracking matcher.
type pattern struct {
	linear *regexp.Regexp
	// resumed is set for a linear pattern with ^, which must see the character before the place where a
	// search starts. It matches that character, and then the pattern as its first group.
	resumed      *regexp.Regexp
	backtracking *regexp2.Regexp
	size         int // about the instructions in its program
	global       bool
	// ambiguous means that the backtracking matcher may not find PostgreSQL's, the longest, match.
	ambiguous bool
}

func badPattern(why string) error {
	return sqlerr.New(sqlerr.InvalidRegularExpression, "invalid regular expression: %s", why)
}

var patterns = memo[[2]string, *pattern]{weigh: func(p *pattern) int { return 1 + p.size*memoSize/(2*maxPatternSize) }}

func compile(source, flags string) (*pattern, error) {
	return patterns.get([2]string{source, flags}, func() (*pattern, error) {
		t, err := translatePattern(source, flags)
		if err != nil {
			return nil, err
		}
		p := &pattern{global: t.global, size: t.out.Len()}
		if !t.backtracks {
			return p, p.compileLinear(t.out.String(), t.anchored, !t.lazy)
		}
		if p.backtracking, err = regexp2.Compile(t.out.String(), regexp2.RE2); err != nil {
			return nil, badPattern("its brackets, quantifiers or back references do not fit together")
		}
		p.backtracking.MatchTimeout, p.ambiguous = matchTimeout, t.alternates
		return p, nil
	})
}

func (p *pattern) compileLinear(source string, anchored, longest bool) error {
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return libraryRefused(err)
	}
	p.size = programSize(tree)
	if p.size > maxPatternSize {
		return badPattern("regular expression is too complex")
	}
	build := func(source string) (*regexp.Regexp, error) {
		re, err := regexp.Compile(source)
		if err != nil {
			return nil, libraryRefused(err)
		}
		if longest {
			re.Longest()
		}
		return re, nil
	}
	p.linear, err = build(source)
	if err == nil && anchored {
		p.resumed, err = build("(?s:.)(" + source + ")")
	}
	return err
}

func libraryRefused(err error) error {
	why, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "error parsing regexp: "), ":")
	return badPattern(why)
}

func programSize(tree *syntax.Regexp) int {
	size := 1
	for _, sub := range tree.Sub {
		size += programSize(sub)
	}
	if tree.Op == syntax.OpLiteral {
		return len(tree.Rune)
	}
	return size * max(1, tree.Min, tree.Max)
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

func (p *pattern) matches(account *scratch.Account, s string) (bool, error) {
	if p.linear == nil {
		found := false
		err := p.backtrack(account, s, 0, func([]int) bool {
			found = true
			return false
		})
		return found, err
	}
	if len(s)*p.size <= quickSearch {
		return p.linear.MatchString(s), nil
	}
	found := p.linear.MatchReader(&watchedText{account: account, rest: s})
	return found, account.Err()
}

// watchedText lets a long search be cancelled: it ends early if the statement has.
type watchedText struct {
	account *scratch.Account
	rest    string
}

func (w *watchedText) ReadRune() (r rune, size int, err error) {
	if w.rest == "" || w.account.Err() != nil {
		return 0, 0, io.EOF
	}
	r, size = utf8.DecodeRuneInString(w.rest)
	w.rest = w.rest[size:]
	return r, size, nil
}

// find visits the matches from a byte offset on, until visit returns false. A match is
// the offsets of the whole and of each group; -1 marks a group that took no part.
func (p *pattern) find(account *scratch.Account, s string, from int, visit func(match []int) bool) error {
	if p.ambiguous {
		return sqlerr.Unsupported("taking text out by a regular expression that has both | and look-around, a word boundary or a back reference")
	}
	if p.linear == nil {
		return p.backtrack(account, s, from, visit)
	}
	// The library's own loop cannot be stopped, and skips an empty match just after another, which PostgreSQL does not.
	for from <= len(s) {
		match := p.first(account, s, from)
		if err := account.Err(); err != nil || match == nil || !visit(match) {
			return err
		}
		from = match[1]
		if match[0] == match[1] {
			_, size := utf8.DecodeRuneInString(s[from:])
			from += max(size, 1)
		}
	}
	return nil
}

// first returns the linear matcher's first match from a byte offset on, or nil.
func (p *pattern) first(account *scratch.Account, s string, from int) (match []int) {
	re := p.linear
	if from > 0 && p.resumed != nil {
		_, size := utf8.DecodeLastRuneInString(s[:from])
		re, from = p.resumed, from-size
	}
	if (len(s)-from)*p.size <= quickSearch {
		match = re.FindStringSubmatchIndex(s[from:])
	} else {
		match = re.FindReaderSubmatchIndex(&watchedText{account: account, rest: s[from:]})
	}
	if match != nil && re == p.resumed {
		match = match[2:]
	}
	for i := range match {
		if match[i] >= 0 {
			match[i] += from
		}
	}
	return match
}

func (p *pattern) backtrack(account *scratch.Account, s string, from int, visit func(match []int) bool) error {
	const characterCost = 64 // its rune, its offset, and the places that the matcher may go back to
	if err := account.Charge(characterCost * len(s)); err != nil {
		return err
	}
	offsets := make([]int, 0, len(s)+1) // of each character, which is what the library counts
	for i := range s {
		offsets = append(offsets, i)
	}
	offsets = append(offsets, len(s))
	m, err := p.backtracking.FindRunesMatchStartingAt([]rune(s), utf8.RuneCountInString(s[:from]))
	for ; err == nil && m != nil && account.Err() == nil; m, err = p.backtracking.FindNextMatch(m) {
		var match []int
		for _, g := range m.Groups() {
			if len(g.Captures) == 0 {
				match = append(match, -1, -1)
			} else {
				match = append(match, offsets[g.Index], offsets[g.Index+g.Length])
			}
		}
		if !visit(match) {
			break
		}
	}
	if err != nil {
		return errSlowPattern
	}
	return account.Err()
}
