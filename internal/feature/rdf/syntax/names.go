package syntax

import (
	"strings"
	"unicode"
)

var nameLetters = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 'A', Hi: 'Z', Stride: 1}, {Lo: 'a', Hi: 'z', Stride: 1}, {Lo: 0xc0, Hi: 0xd6, Stride: 1}, {Lo: 0xd8, Hi: 0xf6, Stride: 1}, {Lo: 0xf8, Hi: 0x2ff, Stride: 1},
		{Lo: 0x370, Hi: 0x37d, Stride: 1}, {Lo: 0x37f, Hi: 0x1fff, Stride: 1}, {Lo: 0x200c, Hi: 0x200d, Stride: 1}, {Lo: 0x2070, Hi: 0x218f, Stride: 1},
		{Lo: 0x2c00, Hi: 0x2fef, Stride: 1}, {Lo: 0x3001, Hi: 0xd7ff, Stride: 1}, {Lo: 0xf900, Hi: 0xfdcf, Stride: 1}, {Lo: 0xfdf0, Hi: 0xfffd, Stride: 1},
	},
	R32: []unicode.Range32{{Lo: 0x10000, Hi: 0xeffff, Stride: 1}},
}

func prefixStart(r rune) bool { return r > 0 && unicode.Is(nameLetters, r) }
func labelStart(r rune) bool  { return prefixStart(r) || r == '_' || isDigit(int(r)) }

func inName(r rune) bool {
	return labelStart(r) || r == '-' || r == 0xb7 || 0x300 <= r && r <= 0x36f || r == 0x203f || r == 0x2040
}

func isHex(c int) bool { return isDigit(c) || isLetter(c) && c|0x20 <= 'f' }

// name reads a prefix, a label or a local name, none of which ends in a point. It returns where it ends.
func (l *lexer) name(start int, first func(rune) bool, local bool) int {
	last, kept := start, len(l.text)
	for i := start; ; {
		r, n := l.runeAt(i)
		switch {
		case local && r == '\\':
			if !strings.ContainsRune("_~.-!$&'()*+,;=/?#@%", rune(l.at(i+1))) {
				l.fail(i, "unknown escape in a name")
			}
			i++
		case local && r == '%':
			if !isHex(l.at(i+1)) || !isHex(l.at(i+2)) {
				l.fail(i, "%% in a name takes two hexadecimal digits")
			}
		case local && r == ':', i == start && first(r), i > start && (inName(r) || r == '.'):
		default:
			l.text = l.text[:kept]
			return last
		}
		l.text = append(l.text, l.buf[i:i+n]...)
		i += n
		if r != '.' {
			last = i
			kept = len(l.text)
		}
	}
}

func (l *lexer) wordOrName() (kind, int) {
	n := l.name(0, prefixStart, false)
	if l.at(n) == ':' {
		l.text = append(l.text, ':')
		return prefixed, l.name(n+1, labelStart, true)
	}
	if at := strings.IndexAny(string(l.text), ".-"); at > 0 { // which no keyword has
		l.text = l.text[:at]
		n = at
	}
	return word, n
}

// variable returns 0 for a ? alone.
func (l *lexer) variable() int {
	for i := 1; ; {
		r, n := l.runeAt(i)
		if i == 1 && !labelStart(r) {
			return 0
		} else if !inName(r) || r == '-' {
			l.text = append(append(l.text, '?'), l.buf[1:i]...)
			return i
		}
		i += n
	}
}
