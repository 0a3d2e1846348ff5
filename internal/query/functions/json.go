package functions

import (
	"cmp"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
)

// jsonWalkers read a document in place, or pass over it once for each level of its nesting.
var jsonWalkers = map[string]onText{
	"pg_json_strip_nulls": superlinear(func(account *scratch.Account, args []string) (string, error) {
		if err := checkEscapes(args[0]); err != nil {
			return "", err
		}
		return string(document(args[0]).appendWithoutNulls(account, make([]byte, 0, len(args[0])))), account.Err()
	}),
	"pg_jsonb_order":  superlinear(jsonbOrder),
	"pg_jsonb_pretty": superlinear(jsonbPretty),
}

// codeUnit returns the value of the escape \uXXXX that starts some valid JSON, or -1 if none does.
func codeUnit(s string) rune {
	if !strings.HasPrefix(s, `\u`) {
		return -1
	}
	n, _ := strconv.ParseUint(s[2:6], 16, 16)
	return rune(n)
}

// checkEscapes refuses the escapes that json may hold and text may not: NUL, and half of a surrogate pair.
func checkEscapes(document string) error {
	for {
		at := strings.IndexByte(document, '\\')
		if at < 0 {
			return nil
		}
		switch r := codeUnit(document[at:]); {
		case r == 0:
			return sqlerr.New(sqlerr.UntranslatableCharacter, "unsupported Unicode escape sequence")
		case !utf16.IsSurrogate(r):
			document = document[at+len(`\n`):]
		case utf16.DecodeRune(r, codeUnit(document[at+len(`\uD83D`):])) == unicode.ReplacementChar:
			return sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type json: a Unicode surrogate lacks its pair")
		default:
			document = document[at+len(`\uD83D\uDE04`):]
		}
	}
}

var jsonFunctions = map[string]Plain{
	"pg_json_members": strict(jsonMembers),
	"pg_json_float": total(func(s string) string {
		if strings.ContainsAny(s, "NI") { // NaN and Infinity are not JSON's numbers
			return JSONString(s)
		}
		return s
	}),
	"pg_json_timestamp": total(jsonTimestamp),
	"pg_json_join": strict(func(args []string) (string, error) {
		var out strings.Builder
		out.Grow(len(args[3]))
		out.WriteString(args[0])
		separator := ""
		for _, item := range value(args[3]).members() {
			out.WriteString(separator)
			out.WriteString(item.text())
			separator = args[1]
		}
		out.WriteString(args[2])
		return out.String(), nil
	}),

	"pg_jsonb_key": total(canonicalNumbers),
}

// value is valid JSON with no space around it, or empty for a missing value. It
// is cut out of its document rather than decoded, so that it keeps its spelling.
type value string

const jsonSpace = " \t\r\n"

func document(s string) value {
	if s != "" && s[0] > ' ' && s[len(s)-1] > ' ' {
		return value(s)
	}
	return value(strings.Trim(s, jsonSpace))
}

func (v value) isObject() bool    { return v != "" && v[0] == '{' }
func (v value) isArray() bool     { return v != "" && v[0] == '[' }
func (v value) isContainer() bool { return v.isObject() || v.isArray() }

func (v value) kind() string {
	switch v[0] {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}

// The classes of the bytes outside a string. The others are of numbers and words.
const (
	punctuation = 1 + iota // and space
	quotation
	opening
	closing
)

var byteClasses = [256]uint8{
	' ': punctuation, '\t': punctuation, '\r': punctuation, '\n': punctuation, ',': punctuation, ':': punctuation,
	'"': quotation, '{': opening, '[': opening, '}': closing, ']': closing,
}

// cutValue takes the value at the start of s, after any punctuation. s ends with the bracket that closes its container.
func cutValue(s string) (v value, rest string) {
	start := 0
	for byteClasses[s[start]] == punctuation {
		start++
	}
	end := start
	switch byteClasses[s[start]] {
	case quotation:
		end = closingQuote(s, start) + 1
	case opening:
		end = closingBracket(s, start) + 1
	default:
		for byteClasses[s[end]] == 0 {
			end++
		}
	}
	return value(s[start:end]), s[end:]
}

func closingQuote(s string, i int) int {
	for i++; s[i] != '"'; i++ {
		if s[i] == '\\' {
			i++
		}
	}
	return i
}

func closingBracket(s string, i int) int {
	for depth := 0; ; i++ {
		switch byteClasses[s[i]] {
		case quotation:
			i = closingQuote(s, i)
		case opening:
			depth++
		case closing:
			depth--
			if depth == 0 {
				return i
			}
		}
	}
}

// members yields an object's keys, still quoted, with their values, or an array's elements with empty keys.
func (v value) members() iter.Seq2[value, value] {
	return func(yield func(key, member value) bool) {
		if !v.isContainer() {
			return
		}
		for rest := string(v[1:]); ; {
			var key, member value
			if v.isObject() {
				key, rest = cutValue(rest)
			}
			member, rest = cutValue(rest)
			if member == "" || !yield(key, member) {
				return
			}
		}
	}
}

func (v value) length() (n int) {
	for range v.members() {
		n++
	}
	return n
}

// text unquotes a string, and leaves any other value as it is.
func (v value) text() string {
	switch {
	case v == "" || v[0] != '"':
		return string(v)
	case !strings.Contains(string(v), `\`):
		return string(v[1 : len(v)-1])
	}
	return unescape(string(v[1 : len(v)-1]))
}

// The characters with a short escape, and the letters that stand for them.
const (
	shortlyEscaped = "\"\\\b\f\n\r\t/"
	escapeLetters  = `"\bfnrt/`
)

// unescape reads the inside of a valid string. Half of a surrogate pair gives the replacement character.
func unescape(s string) string {
	var out strings.Builder
	out.Grow(len(s))
	for {
		at := strings.IndexByte(s, '\\')
		if at < 0 {
			out.WriteString(s)
			return out.String()
		}
		out.WriteString(s[:at])
		r, size := codeUnit(s[at:]), len(`\uD83D`)
		if r < 0 {
			r, size = rune(shortlyEscaped[strings.IndexByte(escapeLetters, s[at+1])]), len(`\n`)
		} else if pair := utf16.DecodeRune(r, codeUnit(s[at+size:])); pair != utf8.RuneError {
			r, size = pair, 2*size
		}
		out.WriteRune(r)
		s = s[at+size:]
	}
}

// member returns the first member whose key is spelled so, or the first element that is.
func (v value) member(spelling value) value {
	for key, member := range v.members() {
		if cmp.Or(key, member) == spelling {
			return member
		}
	}
	return ""
}

// field returns the last member with a key.
func (v value) field(name string) (found value) {
	for key, member := range v.members() {
		if key != "" && key.text() == name {
			found = member
		}
	}
	return found
}

func (v value) element(i int) value {
	if !v.isArray() {
		return ""
	}
	if i < 0 {
		i += v.length()
	}
	for _, member := range v.members() {
		if i == 0 {
			return member
		}
		i--
	}
	return ""
}

// pathIndex reads a step of a path as an array's index.
func pathIndex(step string) (int, error) {
	i, err := strconv.ParseInt(strings.TrimLeft(step, " \t\n\v\f\r"), 10, 32)
	return int(i), err
}

// jsonMembers lists the "elements" of an array, or the "keys" or "pairs" of an object.
func jsonMembers(args []string) (string, error) {
	what, form, v := args[0], args[1], document(args[2])
	if !v.isContainer() || v.isArray() != (what == "elements") {
		return "", invalid("cannot extract %s from a JSON %s", what, v.kind())
	}
	if what != "elements" || form == "text" {
		if err := checkEscapes(args[2]); err != nil {
			return "", err
		}
	}
	list := append(make([]byte, 0, 2*len(v)), '[')
	for key, member := range v.members() {
		if len(list) > 1 {
			list = append(list, ',')
		}
		switch what {
		case "keys":
			list = append(list, key...)
		case "elements":
			list = member.appendAs(list, form)
		default:
			list = append(append(append(list, '['), key...), ',')
			list = append(member.appendAs(list, form), ']')
		}
	}
	return string(append(list, ']')), nil
}

// appendAs appends a value, in the form "json" or "text", as an element of a packed array.
func (v value) appendAs(list []byte, form string) []byte {
	if form == "text" && (v[0] == '"' || v == "null") {
		return append(list, v...)
	}
	return appendJSONString(list, string(v))
}

// appendWithoutNulls leaves members out once the statement has ended.
func (v value) appendWithoutNulls(account *scratch.Account, out []byte) []byte {
	if v[0] == '"' && strings.IndexByte(string(v), '\\') >= 0 {
		return appendJSONString(out, v.text())
	}
	if !v.isContainer() {
		return append(out, v...)
	}
	out = append(out, v[0])
	start := len(out)
	for key, member := range v.members() {
		if len(v) > shortText && account.Err() != nil {
			break
		}
		if key != "" && member == "null" {
			continue
		}
		if len(out) > start {
			out = append(out, ',')
		}
		if key != "" {
			out = append(key.appendWithoutNulls(account, out), ':')
		}
		out = member.appendWithoutNulls(account, out)
	}
	return append(out, v[len(v)-1])
}

// JSONString quotes text as PostgreSQL's to_json does.
func JSONString(s string) string {
	var short [64]byte
	return string(appendJSONString(short[:0], s))
}

func appendJSONString(out []byte, s string) []byte {
	out = append(out, '"')
	copied := 0
	for at, c := range []byte(s) {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		out = append(out, s[copied:at]...)
		copied = at + 1
		if i := strings.IndexByte(shortlyEscaped, c); i >= 0 {
			out = append(out, '\\', escapeLetters[i])
		} else {
			out = append(out, fmt.Sprintf(`\u%04x`, c)...)
		}
	}
	return append(append(out, s[copied:]...), '"')
}

// jsonTimestamp respells a printed timestamp in the form of XML Schema.
func jsonTimestamp(printed string) string {
	s, bc := strings.CutSuffix(strings.Replace(printed, " ", "T", 1), " BC")
	if sign := s[len(s)-3]; sign == '+' || sign == '-' {
		s += ":00"
	}
	if bc {
		s += " BC"
	}
	return `"` + s + `"`
}
