package functions

import (
	"cmp"
	"strconv"
	"strings"
	"unicode/utf8"

	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/regex"
)

var escapeFunctions = map[string]Plain{
	"pg_like_escape": strict(likeEscape),
	"pg_similar":     strict(similar),
}

var patternFunctions = map[string]onText{
	"pg_regexp_like": func(account *scratch.Account, args []string) (string, bool, error) {
		p, err := compileOnce("regexp_like", args[1], args[2])
		if err != nil {
			return "", false, err
		}
		found, err := p.Matches(account, args[0])
		return strconv.FormatBool(found), true, err
	},
	"pg_regexp_substring": func(account *scratch.Account, args []string) (string, bool, error) {
		match, err := search{account, "substring", args[0], args[1], "", 1, 1}.nth()
		if match == nil {
			return "", false, err
		}
		return textOf(groupsOf(args[0], match)[0])
	},
	"pg_regexp_match": func(account *scratch.Account, args []string) (string, bool, error) {
		match, err := search{account, "regexp_match", args[0], args[1], optional(args, 2, ""), 1, 1}.nth()
		if match == nil {
			return "", false, err
		}
		out := &output{account: account}
		writeGroups(out, args[0], match)
		return out.text.String(), true, out.err
	},
	"pg_regexp_matches":        regexpMatches,
	"pg_regexp_replace":        regexpReplace,
	"pg_regexp_replace_from":   regexpReplaceFrom,
	"pg_regexp_split_to_array": regexpSplit,
	"pg_regexp_count": func(account *scratch.Account, args []string) (string, bool, error) {
		count := 0
		err := search{account, "regexp_count", args[0], args[1], optional(args, 3, ""), integer(optional(args, 2, "1")), 1}.each(func([]int) bool {
			count++
			return true
		})
		return strconv.Itoa(count), true, err
	},
	"pg_regexp_substr": func(account *scratch.Account, args []string) (string, bool, error) {
		start, end, err := positioned(account, "regexp_substr", args, 4).span(integer(optional(args, 5, "0")))
		if start < 0 {
			return "", false, err
		}
		return args[0][start:end], true, nil
	},
	"pg_regexp_instr": func(account *scratch.Account, args []string) (string, bool, error) {
		at, end, err := positioned(account, "regexp_instr", args, 5).span(integer(optional(args, 6, "0")))
		switch option := optional(args, 4, "0"); {
		case option != "0" && option != "1":
			return "", false, invalid(`invalid value for parameter "endoption": %s`, option)
		case at < 0:
			return "0", true, err
		case option == "1":
			at = end
		}
		return strconv.Itoa(utf8.RuneCountInString(args[0][:at]) + 1), true, nil
	},
}

func optional(args []string, i int, absent string) string {
	if i < len(args) {
		return args[i]
	}
	return absent
}

func textOf(s *string) (string, bool, error) {
	if s == nil {
		return "", false, nil
	}
	return *s, true, nil
}

// search looks for the nth match from a character on, both counted from 1.
type search struct {
	account                        *scratch.Account
	function, text, pattern, flags string
	start, n                       int
}

func positioned(account *scratch.Account, function string, args []string, flags int) search {
	return search{account, function, args[0], args[1], optional(args, flags, ""), integer(optional(args, 2, "1")), integer(optional(args, 3, "1"))}
}

// each visits the nth match and those after it, until visit returns false.
func (s search) each(visit func(match []int) bool) error {
	if s.start < 1 || s.n < 1 {
		return invalid(`parameters "start" and "n" must be greater than zero`)
	}
	p, err := compileOnce(s.function, s.pattern, s.flags)
	if err != nil {
		return err
	}
	from := 0
	for range s.start - 1 {
		if from == len(s.text) {
			return nil
		}
		_, size := utf8.DecodeRuneInString(s.text[from:])
		from += size
	}
	seen := 0
	return p.Find(s.account, s.text, from, func(match []int) bool {
		seen++
		return seen < s.n || visit(match)
	})
}

func (s search) nth() (found []int, err error) {
	err = s.each(func(match []int) bool {
		found = match
		return false
	})
	return found, err
}

// span returns the offsets of a group of the nth match, or -1.
func (s search) span(group int) (start, end int, err error) {
	if group < 0 {
		return -1, -1, invalid(`invalid value for parameter "subexpr": %d`, group)
	}
	match, err := s.nth()
	if group == 1 && len(match) == 2 {
		group = 0
	}
	if 2*group >= len(match) {
		return -1, -1, err
	}
	return match[2*group], match[2*group+1], nil
}

// groupsOf returns a match's groups, or the whole if it has none.
func groupsOf(s string, match []int) (groups []*string) {
	if len(match) > 2 {
		match = match[2:]
	}
	for ; len(match) > 0; match = match[2:] {
		groups = append(groups, nil)
		if match[0] >= 0 {
			groups[len(groups)-1] = new(s[match[0]:match[1]])
		}
	}
	return groups
}

// writeGroups writes a match's groups as an array. Groups may nest, so together they can be far longer than the text.
func writeGroups(out *output, s string, match []int) {
	separator := "["
	for _, group := range groupsOf(s, match) {
		out.write(separator)
		writeElement(out, group)
		separator = ","
	}
	out.write("]")
}

// writeElement writes an element of a packed array.
func writeElement(out *output, element *string) {
	if element == nil {
		out.write("null")
	} else if out.reserve(len(*element)) {
		out.write(JSONString(*element))
	}
}

// firstOrAll visits the first match, or with the flag g all of them, until the output fails.
func firstOrAll(out *output, s, source, flags string, visit func(match []int)) error {
	p, err := compile(source, flags)
	if err != nil {
		return err
	}
	return p.Find(out.account, s, 0, func(match []int) bool {
		visit(match)
		return p.Global && out.err == nil
	})
}

func regexpMatches(account *scratch.Account, args []string) (string, bool, error) {
	out, separator := &output{account: account}, ""
	out.write("[")
	err := firstOrAll(out, args[0], args[1], optional(args, 2, ""), func(match []int) {
		out.write(separator)
		writeGroups(out, args[0], match)
		separator = ","
	})
	out.write("]")
	return out.text.String(), true, cmp.Or(err, out.err)
}

func regexpReplace(account *scratch.Account, args []string) (string, bool, error) {
	r := replacer{out: output{account: account}, text: args[0], replacement: args[2]}
	return r.finish(firstOrAll(&r.out, args[0], args[1], optional(args, 3, ""), r.replace))
}

// regexpReplaceFrom replaces the nth match after a start, or all of them if n is 0.
func regexpReplaceFrom(account *scratch.Account, args []string) (string, bool, error) {
	n, flags := integer(optional(args, 4, "1")), strings.ReplaceAll(optional(args, 5, ""), "g", "")
	r := replacer{out: output{account: account}, text: args[0], replacement: args[2]}
	return r.finish(search{account, "regexp_replace", args[0], args[1], flags, integer(args[3]), cmp.Or(n, 1)}.each(func(match []int) bool {
		r.replace(match)
		return n == 0 && r.out.err == nil
	}))
}

// replacer copies a text, with a replacement for each match that it is given.
type replacer struct {
	out               output
	text, replacement string
	copied            int // the text up to here has been dealt with
}

func (r *replacer) replace(match []int) {
	r.out.write(r.text[r.copied:match[0]])
	r.copied = match[1]
	for rest := r.replacement; rest != ""; {
		literal, escaped, found := strings.Cut(rest, `\`)
		r.out.write(literal)
		if !found {
			return
		}
		switch group := strings.Index("&123456789", escaped[:min(1, len(escaped))]); {
		case escaped == "" || group < 0:
			r.out.write(`\`)
			rest = strings.TrimPrefix(escaped, `\`)
		case 2*group < len(match) && match[2*group] >= 0:
			r.out.write(r.text[match[2*group]:match[2*group+1]])
			rest = escaped[1:]
		default:
			rest = escaped[1:]
		}
	}
}

func (r *replacer) finish(searchErr error) (string, bool, error) {
	r.out.write(r.text[r.copied:])
	return r.out.text.String(), true, cmp.Or(searchErr, r.out.err)
}

// regexpSplit ignores an empty match at either end, or just after another match.
func regexpSplit(account *scratch.Account, args []string) (string, bool, error) {
	s, out := args[0], &output{account: account}
	out.write("[")
	copied := 0
	err := search{account, "regexp_split_to_array", s, args[1], optional(args, 2, ""), 1, 1}.each(func(match []int) bool {
		if match[0] < len(s) && match[1] > copied {
			writeElement(out, new(s[copied:match[0]]))
			out.write(",")
			copied = match[1]
		}
		return out.err == nil
	})
	writeElement(out, new(s[copied:]))
	out.write("]")
	return out.text.String(), true, cmp.Or(err, out.err)
}

// escapeOf reads the argument of ESCAPE; -1 means none.
func escapeOf(arg string) (rune, error) {
	switch runes := []rune(arg); len(runes) {
	case 0:
		return -1, nil
	case 1:
		return runes[0], nil
	}
	return 0, sqlerr.New(sqlerr.InvalidEscapeSequence, "invalid escape string")
}

// likeEscape respells a LIKE pattern so that its escape is the backslash.
func likeEscape(args []string) (string, error) {
	escape, err := escapeOf(args[1])
	var out strings.Builder
	escaped := false
	for _, r := range args[0] {
		switch {
		case r == escape && !escaped:
			out.WriteByte('\\')
		case r == '\\' && !escaped:
			out.WriteString(`\\`)
		default:
			out.WriteRune(r)
		}
		escaped = r == escape && !escaped
	}
	if escaped {
		err = sqlerr.New(sqlerr.InvalidEscapeSequence, "LIKE pattern must not end with escape character")
	}
	return out.String(), err
}

var similarSymbols = map[rune]string{'%': ".*", '_': ".", '(': "(?:", '\\': `\\`, '.': `\.`, '^': `\^`, '$': `\$`}

// similarBrackets follows the brackets of a pattern of SIMILAR TO, in which classes such as [:alpha:] nest.
type similarBrackets struct {
	depth int
	// place is 1 just after the opening bracket, 2 after its ^, and more once a ] would close it.
	place int
}

const pastFirstMember = 3

func (b *similarBrackets) pass(r rune) {
	switch {
	case r == '[' && b.depth == 0:
		b.depth, b.place = 1, 1
	case r == '[':
		b.depth++
		b.place = pastFirstMember
	case r == ']' && b.place >= pastFirstMember:
		b.depth--
	case r == '^':
		b.place++
	default:
		b.place = pastFirstMember
	}
}

// similarSeparators end the part before the group, which takes as little as it can, and the group, which takes as much.
var similarSeparators = []string{"){1,1}?(", "){1,1}(?:"}

// similar turns a pattern of SIMILAR TO into a regular expression. Escaped double quotes mark its one group.
func similar(args []string) (string, error) {
	escape, err := escapeOf(args[1])
	if err != nil {
		return "", err
	}
	var out strings.Builder
	var brackets similarBrackets
	escaped, separators := false, similarSeparators
	for _, r := range args[0] {
		piece := string(r)
		switch {
		case escaped && r == '"' && brackets.depth == 0:
			if len(separators) == 0 {
				return "", sqlerr.New(sqlerr.InvalidUseOfEscapeCharacter, "SQL regular expression may not contain more than two escape-double-quote separators")
			}
			piece, separators = separators[0], separators[1:]
		case escaped:
			piece, brackets.place = `\`+piece, pastFirstMember
		case r == escape:
			piece = ""
		case brackets.depth > 0 && r != '\\' || r == '[':
			brackets.pass(r)
		case similarSymbols[r] != "":
			piece, brackets.place = similarSymbols[r], pastFirstMember
		}
		escaped = r == escape && !escaped
		out.WriteString(piece)
		if out.Len() > regex.MaxBytes {
			break // and fails to compile
		}
	}
	return "^(?:" + out.String() + ")$", nil
}
