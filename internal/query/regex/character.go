package regex

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"hyades/internal/base/sqlerr"
)

var (
	errEscape   = malformed(`invalid escape \ sequence`)
	errBrackets = malformed("brackets [] not balanced")
	errRange    = malformed("invalid character range")
)

// letter makes the node of an ordinary character.
func (p *parser) letter(r rune) *node { return character(newCharSet(p.cases(r))) }

// cases returns the characters that one stands for.
func (p *parser) cases(r rune) []span {
	if !p.ignoreCase {
		return []span{{r, r}}
	}
	lower, upper := unicode.ToLower(r), unicode.ToUpper(r)
	return []span{{lower, lower}, {upper, upper}}
}

// complement returns the set of . or of [^...].
func (p *parser) complement(spans []span) *charSet {
	if p.lineStops {
		spans = append(spans, span{'\n', '\n'})
	}
	return newCharSet(spans).complement()
}

// escape reads what follows a backslash outside brackets.
func (p *parser) escape() (*node, error) {
	if set := p.classEscape(); set != nil {
		return character(set), nil
	}
	number := p.backReference()
	if number == 0 {
		r, err := p.characterEscape()
		return p.letter(r), err
	}
	if p.inLook || number > len(p.groups) || p.groups[number-1] == nil {
		return nil, malformed("invalid backreference number")
	}
	target := p.groups[number-1]
	return &node{op: opBackReference, group: number, target: target, min: 1, max: 1, has: backReferences, size: target.size}, nil
}

// classEscape reads the letter of \d and the like, or returns nil.
func (p *parser) classEscape() *charSet {
	if p.rest == "" || !strings.ContainsAny(p.rest[:1], "dswDSW") {
		return nil
	}
	return classes()[`\`+string(p.next())]
}

// backReference reads a group's number, or returns 0. Several digits are an octal code unless there are so many groups.
func (p *parser) backReference() int {
	after := strings.TrimLeft(p.rest, "0123456789")
	digits := strings.TrimSuffix(p.rest, after)
	number, err := strconv.Atoi(digits)
	if err != nil || digits[0] == '0' || len(digits) > 1 && number > len(p.groups) {
		return 0
	}
	p.rest = after
	return number
}

var (
	letterEscapes = map[rune]rune{'a': '\a', 'b': '\b', 'B': '\\', 'e': 0x1b, 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v'}
	codeEscape    = regexp.MustCompile(`^(?:u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|x[[:xdigit:]]+|[0-3][0-7]{0,2}|[4-7][0-7]?)`)
)

// characterEscape reads what follows a backslash that gives one character.
func (p *parser) characterEscape() (rune, error) {
	if code := codeEscape.FindString(p.rest); code != "" {
		digits, base := code[1:], 16
		if p.atDigit() {
			digits, base = code, 8
		}
		p.accept(code)
		n, err := strconv.ParseInt(digits, base, 32)
		if err != nil || !utf8.ValidRune(rune(n)) {
			return 0, sqlerr.Unsupported("a code that is no character in a regular expression")
		}
		return rune(n), nil
	}
	if p.rest == "" {
		return 0, errEscape
	}
	switch r := p.next(); {
	case letterEscapes[r] != 0:
		return letterEscapes[r], nil
	case r == 'c' && p.rest != "":
		return p.next() & 0x1f, nil
	case r >= utf8.RuneSelf || !unicode.IsLetter(r) && !unicode.IsDigit(r):
		return r, nil
	}
	return 0, errEscape
}

// bracket reads what follows an opening bracket.
func (p *parser) bracket() (*node, error) {
	const maxRanges = 10 * MaxSize
	negated := p.accept("^")
	var spans []span
	for first := true; first || !p.accept("]"); first = false {
		if !first && p.atRangeDash() {
			return nil, errRange
		}
		more, err := p.bracketItem()
		if err != nil {
			return nil, err
		}
		p.ranges += len(more)
		if p.ranges > maxRanges {
			return nil, errTooComplex
		}
		spans = append(spans, more...)
	}
	if negated {
		return character(p.complement(spans)), nil
	}
	return character(newCharSet(spans)), nil
}

func (p *parser) atRangeDash() bool {
	return strings.HasPrefix(p.rest, "-") && !strings.HasPrefix(p.rest, "-]")
}

// bracketItem reads a class, a character or a range.
func (p *parser) bracketItem() ([]span, error) {
	low, class, err := p.bracketElement()
	switch {
	case err != nil:
		return nil, err
	case class != nil:
		return class.spans, nil
	case !p.atRangeDash():
		return p.cases(low), nil
	}
	p.accept("-")
	high, class, err := p.bracketElement()
	if err != nil {
		return nil, err
	}
	if class != nil || high < low {
		return nil, errRange
	}
	spans := []span{{low, high}}
	if p.ignoreCase {
		for _, cased := range unicode.CaseRanges {
			for r := max(low, rune(cased.Lo)); r <= min(high, rune(cased.Hi)); r++ {
				spans = append(spans, p.cases(r)...)
			}
		}
	}
	return spans, nil
}

// bracketElement reads either a character or a class.
func (p *parser) bracketElement() (rune, *charSet, error) {
	switch {
	case p.rest == "":
		return 0, nil, errBrackets
	case p.accept("[.") || p.accept("[="):
		return 0, nil, sqlerr.Unsupported("a collating element in a regular expression")
	case p.accept("[:"):
		class, err := p.namedClass()
		return 0, class, err
	case !p.accept(`\`):
		return p.next(), nil, nil
	}
	if class := p.classEscape(); class != nil {
		return 0, class, nil
	}
	if p.backReference() != 0 {
		return 0, nil, errEscape
	}
	r, err := p.characterEscape()
	return r, nil, err
}

func (p *parser) namedClass() (*charSet, error) {
	name, rest, found := strings.Cut(p.rest, ":]")
	if !found {
		return nil, errBrackets
	}
	p.rest = rest
	if p.ignoreCase && (name == "upper" || name == "lower") {
		name = "alpha"
	}
	class := classes()[name]
	if class == nil || name[0] == '\\' {
		return nil, malformed("invalid character class")
	}
	return class, nil
}
