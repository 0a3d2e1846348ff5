package builtin

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"hyades/internal/sqlerr"
)

// patternWriter turns PostgreSQL's advanced regular expressions into the syntax that both libraries read.
type patternWriter struct {
	rest string
	out  strings.Builder

	ignoreCase, expanded, literal, global bool
	lineStops, lineAnchors                bool // a newline stops . and [^x]; and is seen by ^ and $

	groups                           int
	backtracks, alternates, anchored bool
	quantified, lazy                 bool // the first quantifier decides whether the whole prefers short matches
}

var embeddedOptions = regexp.MustCompile(`^\(\?([a-z]+)\)`)

func translatePattern(source, flags string) (*patternWriter, error) {
	if len(source) > maxPatternBytes {
		return nil, badPattern("it is longer than " + strconv.Itoa(maxPatternBytes) + " bytes")
	}
	w := &patternWriter{rest: source}
	if err := w.setFlags(flags); err != nil {
		return nil, err
	}
	if !w.literal {
		w.literal = w.accept("***=")
		w.accept("***:")
	}
	if options := embeddedOptions.FindStringSubmatch(w.rest); options != nil && !w.literal {
		if w.rest = w.rest[len(options[0]):]; strings.Contains(options[1], "g") || w.setFlags(options[1]) != nil {
			return nil, badPattern("invalid embedded option")
		}
	}
	for flag, set := range []bool{'i': w.ignoreCase, 'm': w.lineAnchors, 's': !w.lineStops} {
		if set {
			fmt.Fprintf(&w.out, "(?%c)", flag)
		}
	}
	for w.rest != "" {
		if err := w.element(); err != nil {
			return nil, err
		}
	}
	return w, nil
}

func (w *patternWriter) setFlags(flags string) error {
	for _, flag := range flags {
		switch flag {
		case 'i', 'c':
			w.ignoreCase = flag == 'i'
		case 'x', 't':
			w.expanded = flag == 'x'
		case 'n', 'm', 'p', 'w', 's':
			w.lineStops, w.lineAnchors = flag != 'w' && flag != 's', flag != 'p' && flag != 's'
		case 'q':
			w.literal = true
		case 'g':
			w.global = true
		case 'b', 'e':
			return sqlerr.Unsupported(`the regular expression option "%c"`, flag)
		default:
			return invalid(`invalid regular expression option: "%c"`, flag)
		}
	}
	return nil
}

func (w *patternWriter) accept(prefix string) (found bool) {
	w.rest, found = strings.CutPrefix(w.rest, prefix)
	return found
}

func (w *patternWriter) next() rune {
	r, size := utf8.DecodeRuneInString(w.rest)
	w.rest = w.rest[size:]
	return r
}

func quoteRune(r rune) string {
	if r < utf8.RuneSelf && !unicode.IsLetter(r) && !unicode.IsDigit(r) {
		return fmt.Sprintf(`\x%02x`, r)
	}
	return string(r)
}

const wordClass = `\p{L}\p{Nd}_`

var (
	quantifier = regexp.MustCompile(`^(?:[*+?]|\{(\d+)(,\d*)?\})(\?)?`)
	// classes have the members that they have in the locale C.UTF-8.
	classes = map[string]string{
		"alpha": `\p{L}`, "alnum": `\p{L}\p{Nd}`, "digit": `0-9`, "xdigit": `0-9A-Fa-f`, "upper": `\p{Lu}`, "lower": `\p{Ll}`,
		"space": `\t-\r \x{1680}\x{2000}-\x{2006}\x{2008}-\x{200a}\x{2028}\x{2029}\x{205f}\x{3000}`, "blank": `\t `,
		"punct": `\p{P}\p{S}`, "cntrl": `\x00-\x1f\x7f-\x9f`, "ascii": `\x00-\x7f`, "word": wordClass,
		"graph": `\p{L}\p{M}\p{N}\p{P}\p{S}`, "print": `\p{L}\p{M}\p{N}\p{P}\p{S}\p{Zs}`,
	}
	classEscapes = map[rune]string{'d': "digit", 's': "space", 'w': "word"}
	boundaries   = map[string]string{
		`\m`: `(?<!W)(?=W)`, `[[:<:]]`: `(?<!W)(?=W)`, `\M`: `(?<=W)(?!W)`, `[[:>:]]`: `(?<=W)(?!W)`,
		`\y`: `(?:(?<!W)(?=W)|(?<=W)(?!W))`, `\Y`: `(?:(?<=W)(?=W)|(?<!W)(?!W))`,
	}
	boundary = regexp.MustCompile(`^(\\[mMyY]|\[\[:[<>]:\]\])`)
)

func (w *patternWriter) element() error {
	if w.literal {
		w.out.WriteString(quoteRune(w.next()))
		return nil
	}
	if q := quantifier.FindStringSubmatch(w.rest); q != nil {
		if integer(q[1]) > 255 || integer(strings.TrimPrefix(q[2], ",")) > 255 {
			return badPattern("invalid repetition count(s)")
		}
		if !w.quantified && (q[1] == "" || q[2] != "") {
			w.quantified, w.lazy = true, q[3] != ""
		}
		w.accept(q[0])
		w.out.WriteString(q[0])
		return nil
	}
	if b := boundary.FindString(w.rest); b != "" {
		w.backtracks = w.accept(b)
		w.out.WriteString(strings.ReplaceAll(boundaries[b], "W", "["+wordClass+"]"))
		return nil
	}
	switch r := w.next(); {
	case r == '\\':
		return w.escape()
	case r == '[':
		return w.bracket()
	case r == '(':
		return w.group()
	case r == '$' && !w.lineAnchors:
		w.out.WriteString(`\z`)
	case strings.ContainsRune("^$.|)", r):
		w.alternates, w.anchored = w.alternates || r == '|', w.anchored || r == '^'
		w.out.WriteRune(r)
	case r == '{' && w.rest != "" && isDigit(w.rest[0]):
		return badPattern("braces {} not balanced")
	case w.expanded && r == '#':
		_, w.rest, _ = strings.Cut(w.rest, "\n")
	case !w.expanded || !unicode.IsSpace(r):
		w.out.WriteString(quoteRune(r))
	}
	return nil
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func (w *patternWriter) group() error {
	if w.accept("?#") {
		_, w.rest, _ = strings.Cut(w.rest, ")")
		return nil
	}
	for _, kind := range []string{"?:", "?=", "?!", "?<=", "?<!"} {
		if w.accept(kind) {
			w.backtracks = w.backtracks || kind != "?:"
			w.out.WriteString("(" + kind)
			return nil
		}
	}
	if w.accept("?") {
		return badPattern("quantifier operand invalid")
	}
	w.groups++
	w.out.WriteByte('(')
	return nil
}

func (w *patternWriter) escape() error {
	if w.rest == "" {
		return badPattern(`invalid escape \ sequence`)
	}
	switch c := w.rest[0]; {
	case classEscapes[unicode.ToLower(rune(c))] != "":
		negation := ""
		if unicode.IsUpper(w.next()) {
			negation = "^"
		}
		w.out.WriteString("[" + negation + classes[classEscapes[unicode.ToLower(rune(c))]] + "]")
	case w.accept("A"):
		w.anchored = true
		w.out.WriteString(`\A`)
	case w.accept("Z"):
		w.out.WriteString(`\z`)
	case isDigit(c) && c != '0':
		if len(w.rest) > 1 && isDigit(w.rest[1]) {
			return sqlerr.Unsupported("a back reference or an octal code of several digits in a regular expression")
		}
		if w.backtracks = true; int(c-'0') > w.groups {
			return badPattern("invalid backreference number")
		}
		w.out.WriteString(`(?:\` + string(w.next()) + ")")
	default:
		r, err := w.escapedRune()
		w.out.WriteString(quoteRune(r))
		return err
	}
	return nil
}

var (
	runeEscapes = map[rune]rune{'a': '\a', 'b': '\b', 'B': '\\', 'e': 0x1b, 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v'}
	codeEscape  = regexp.MustCompile(`^(?:u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|x[[:xdigit:]]+|0[0-7]{0,2})`)
)

func (w *patternWriter) escapedRune() (rune, error) {
	if code := codeEscape.FindString(w.rest); code != "" {
		w.accept(code)
		base := 16
		if code[0] == '0' {
			base = 8
		}
		if n, err := strconv.ParseInt("0"+code[1:], base, 32); err == nil && utf8.ValidRune(rune(n)) {
			return rune(n), nil
		}
		return 0, sqlerr.Unsupported("a code that is no character in a regular expression")
	} else if r := w.next(); runeEscapes[r] != 0 {
		return runeEscapes[r], nil
	} else if r >= utf8.RuneSelf || !unicode.IsLetter(r) && !unicode.IsDigit(r) {
		return r, nil
	}
	return 0, badPattern(`invalid escape \ sequence`)
}

var namedClass = regexp.MustCompile(`^\[:(\w*):\]`)

func (w *patternWriter) bracket() error {
	w.out.WriteByte('[')
	if w.accept("^") {
		if w.out.WriteString("^"); w.lineStops {
			w.out.WriteString(`\n`)
		}
	}
	for first := true; first || !w.accept("]"); first = false {
		named := namedClass.FindStringSubmatch(w.rest)
		switch {
		case w.rest == "":
			return badPattern("brackets [] not balanced")
		case named != nil:
			if w.accept(named[0]); classes[named[1]] == "" {
				return badPattern("invalid character class")
			}
			w.out.WriteString(classes[named[1]])
		case w.accept("[.") || w.accept("[="):
			return sqlerr.Unsupported("a collating element in a regular expression")
		case w.accept(`\D`) || w.accept(`\S`) || w.accept(`\W`):
			return sqlerr.Unsupported(`\D, \S or \W inside the brackets of a regular expression`)
		case len(w.rest) > 1 && w.rest[0] == '\\' && classEscapes[rune(w.rest[1])] != "":
			w.next()
			w.out.WriteString(classes[classEscapes[w.next()]])
		case w.accept(`\`):
			r, err := w.escapedRune()
			if err != nil {
				return err
			}
			w.out.WriteString(quoteRune(r))
		case !first && !strings.HasPrefix(w.rest, "-]") && w.accept("-"):
			w.out.WriteByte('-')
		default:
			w.out.WriteString(quoteRune(w.next()))
		}
	}
	w.out.WriteByte(']')
	return nil
}
