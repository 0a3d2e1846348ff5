package functions

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
)

// jsonWalkers read a document in place, or pass over it once for each level of its nesting.
var jsonWalkers = map[string]Function{
	"pg_json_field": unescaping(1, inPlace(func(args []string) (string, bool, error) {
		return document(args[1]).field(args[2]).as(args[0])
	})),
	"pg_json_element": unescaping(1, inPlace(func(args []string) (string, bool, error) {
		return document(args[1]).element(integer(args[2])).as(args[0])
	})),
	"pg_jsonb_element": inPlace(func(args []string) (string, bool, error) {
		v := value(args[1])
		if !v.isContainer() { // PostgreSQL keeps a scalar as an array of one
			v = "[" + v + "]"
		}
		return v.element(integer(args[2])).as(args[0])
	}),
	"pg_json_path":   unescaping(1, jsonPath),
	"pg_json_typeof": inPlace(total(func(s string) string { return document(s).kind() })),
	"pg_json_length": inPlace(strict(jsonLength)),
	"pg_json_strip_nulls": unescaping(0, superlinear(func(account *scratch.Account, args []string) (string, error) {
		return string(document(args[0]).appendWithoutNulls(account, nil)), account.Err()
	})),

	"pg_jsonb_scalar":   inPlace(jsonbScalar),
	"pg_jsonb_has":      inPlace(strict(func(args []string) (string, error) { return strconv.FormatBool(document(args[0]).has(args[1])), nil })),
	"pg_jsonb_has_keys": superlinear(jsonbHasKeys),
	"pg_jsonb_contains": superlinear(jsonbContains),
	"pg_jsonb_remove":   superlinear(jsonbRemove),
	"pg_jsonb_set":      superlinear(jsonbSet),
	"pg_jsonb_order":    superlinear(jsonbOrder),
	"pg_jsonb_pretty":   superlinear(jsonbPretty),
}

// unescaping adapts a function for which PostgreSQL reads all the strings of an argument, wanted or not.
func unescaping(arg int, f Function) Function {
	return func(account *scratch.Account, args []string) (string, bool, error) {
		if err := checkEscapes(args[arg]); err != nil {
			return "", false, err
		}
		return f(account, args)
	}
}

// checkEscapes refuses the escapes that json may hold and text may not: NUL, and half of a surrogate pair.
func checkEscapes(document string) error {
	code := func(escape string) rune {
		if !strings.HasPrefix(escape, `\u`) {
			return -1
		}
		n, _ := strconv.ParseUint(escape[2:6], 16, 16) // the document is valid
		return rune(n)
	}
	for {
		at := strings.IndexByte(document, '\\')
		if at < 0 {
			return nil
		}
		switch r := code(document[at:]); {
		case r == 0:
			return sqlerr.New(sqlerr.UntranslatableCharacter, "unsupported Unicode escape sequence")
		case !utf16.IsSurrogate(r):
			document = document[at+len(`\n`):]
		case utf16.DecodeRune(r, code(document[at+len(`\uD83D`):])) == unicode.ReplacementChar:
			return sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type json: a Unicode surrogate lacks its pair")
		default:
			document = document[at+len(`\uD83D\uDE04`):]
		}
	}
}

func jsonPath(account *scratch.Account, args []string) (string, bool, error) {
	if err := chargeFor(account, args[2]); err != nil {
		return "", false, err
	}
	v := document(args[1])
	for _, step := range unpack(args[2]) {
		if err := account.Err(); err != nil {
			return "", false, err
		}
		v = v.step(step)
	}
	return v.as(args[0])
}

var jsonFunctions = map[string]Plain{
	"pg_json_members": strict(jsonMembers),
	"pg_json_string":  total(JSONString),
	"pg_json_float": total(func(s string) string {
		if strings.ContainsAny(s, "NI") { // NaN and Infinity are not JSON's numbers
			return JSONString(s)
		}
		return s
	}),
	"pg_json_timestamp": total(jsonTimestamp),
	"pg_json_join": strict(func(args []string) (string, error) {
		var items []string
		for _, item := range unpack(args[3]) {
			items = append(items, *item)
		}
		return args[0] + strings.Join(items, args[1]) + args[2], nil
	}),

	"pg_jsonb_key":    total(canonicalNumbers),
	"pg_jsonb_concat": strict(jsonbConcat),
}

// value is valid JSON with no space around it, or empty for a missing value. It
// is cut out of its document rather than decoded, so that it keeps its spelling.
type value string

const jsonSpace = " \t\r\n"

func document(s string) value { return value(strings.Trim(s, jsonSpace)) }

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

// cutValue takes the value at the start of s, after any punctuation.
func cutValue(s string) (v value, rest string) {
	s = strings.TrimLeft(s, jsonSpace+",:")
	depth := 0
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '"':
			for i++; s[i] != '"'; i++ {
				if s[i] == '\\' {
					i++
				}
			}
		case c == '{' || c == '[':
			depth++
		case depth == 0 && strings.IndexByte(jsonSpace+",:]}", c) >= 0:
			return value(s[:i]), s[i:]
		case c == '}' || c == ']':
			depth--
		}
	}
	return value(s), ""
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
func (v value) text() (s string) {
	switch {
	case v == "" || v[0] != '"':
		return string(v)
	case !strings.Contains(string(v), `\`):
		return string(v[1 : len(v)-1])
	}
	_ = json.Unmarshal([]byte(v), &s) // it is valid
	return s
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

func (v value) step(step *string) value {
	if step == nil {
		return ""
	}
	if i, err := pathIndex(*step); err == nil && v.isArray() {
		return v.element(i)
	}
	return v.field(*step)
}

// as returns the value in the form "json" or "text", as a function's results. It never fails.
func (v value) as(form string) (string, bool, error) {
	if form == "json" {
		return string(v), v != "", nil
	}
	return v.text(), v != "" && v != "null", nil
}

func jsonLength(args []string) (string, error) {
	v := document(args[0])
	if !v.isArray() {
		return "", invalid("cannot get array length of a JSON %s", v.kind())
	}
	return strconv.Itoa(v.length()), nil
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
	var list []*string
	for key, member := range v.members() {
		s, ok, _ := member.as(form)
		if what != "elements" {
			list = append(list, new(key.text()))
		}
		if what != "keys" {
			list = append(list, nil)
			if ok {
				list[len(list)-1] = &s
			}
		}
	}
	if what == "pairs" {
		return pack(slices.Collect(slices.Chunk(list, 2))), nil
	}
	return pack(list), nil
}

// appendWithoutNulls leaves members out once the statement has ended.
func (v value) appendWithoutNulls(account *scratch.Account, out []byte) []byte {
	if v[0] == '"' {
		return append(out, JSONString(v.text())...)
	} else if !v.isContainer() {
		return append(out, v...)
	}
	out = append(out, v[0])
	start := len(out)
	for key, member := range v.members() {
		if account.Err() != nil {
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
	out := []byte{'"'}
	for _, c := range []byte(s) {
		if i := strings.IndexByte("\"\\\b\f\n\r\t", c); i >= 0 {
			out = append(out, '\\', `"\bfnrt`[i])
		} else if c < ' ' {
			out = fmt.Appendf(out, `\u%04x`, c)
		} else {
			out = append(out, c)
		}
	}
	return string(append(out, '"'))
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
