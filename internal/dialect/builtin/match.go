package builtin

import (
	"cmp"
	"strconv"
	"strings"
	"unicode/utf8"

	"hyades/internal/pgvalue"
	"hyades/internal/sqlerr"
)

var patternFunctions = map[string]Function{
	"pg_like_escape": strict(likeEscape),
	"pg_similar":     strict(similar),
	"pg_regexp_like": strict(func(args []string) (string, error) {
		p, err := compileOnce("regexp_like", args[1], args[2])
		if err != nil {
			return "", err
		}
		found, err := p.matches(args[0])
		return strconv.FormatBool(found), err
	}),
	"pg_regexp_substring": func(args []string) (string, bool, error) {
		match, err := search{"substring", args[0], args[1], "", 1, 1}.nth()
		if match == nil {
			return "", false, err
		}
		return textOf(groupsOf(args[0], match)[0])
	},
	"pg_regexp_match": func(args []string) (string, bool, error) {
		match, err := search{"regexp_match", args[0], args[1], optional(args, 2, ""), 1, 1}.nth()
		return pack(groupsOf(args[0], match)), match != nil, err
	},
	"pg_regexp_matches":        strict(regexpMatches),
	"pg_regexp_replace":        strict(regexpReplace),
	"pg_regexp_replace_from":   strict(regexpReplaceFrom),
	"pg_regexp_split_to_array": strict(regexpSplit),
	"pg_regexp_count": strict(func(args []string) (string, error) {
		all, err := search{"regexp_count", args[0], args[1], optional(args, 3, ""), integer(optional(args, 2, "1")), 1}.upTo(-1)
		return strconv.Itoa(len(all)), err
	}),
	"pg_regexp_substr": func(args []string) (string, bool, error) {
		start, end, err := positioned("regexp_substr", args, 4).span(integer(optional(args, 5, "0")))
		if start < 0 {
			return "", false, err
		}
		return args[0][start:end], true, nil
	},
	"pg_regexp_instr": strict(func(args []string) (string, error) {
		at, end, err := positioned("regexp_instr", args, 5).span(integer(optional(args, 6, "0")))
		switch option := optional(args, 4, "0"); {
		case option != "0" && option != "1":
			return "", invalid(`invalid value for parameter "endoption": %s`, option)
		case at < 0:
			return "0", err
		case option == "1":
			at = end
		}
		return strconv.Itoa(utf8.RuneCountInString(args[0][:at]) + 1), nil
	}),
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
	function, text, pattern, flags string
	start, n                       int
}

func positioned(function string, args []string, flags int) search {
	return search{function, args[0], args[1], optional(args, flags, ""), integer(optional(args, 2, "1")), integer(optional(args, 3, "1"))}
}

func (s search) upTo(count int) ([][]int, error) {
	if s.start < 1 || s.n < 1 {
		return nil, invalid(`parameters "start" and "n" must be greater than zero`)
	}
	p, err := compileOnce(s.function, s.pattern, s.flags)
	if err != nil {
		return nil, err
	}
	from := 0
	for range s.start - 1 {
		if from == len(s.text) {
			return nil, nil
		}
		_, size := utf8.DecodeRuneInString(s.text[from:])
		from += size
	}
	return p.find(s.text, from, count)
}

func (s search) nth() ([]int, error) {
	all, err := s.upTo(s.n)
	if err != nil || len(all) < s.n {
		return nil, err
	}
	return all[s.n-1], nil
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
		if groups = append(groups, nil); match[0] >= 0 {
			groups[len(groups)-1] = new(s[match[0]:match[1]])
		}
	}
	return groups
}

// firstOrAll returns the first match, or all of them with the flag g.
func firstOrAll(s, source, flags string) ([][]int, error) {
	p, err := compile(source, flags)
	switch {
	case err != nil:
		return nil, err
	case p.global:
		return p.find(s, 0, -1)
	}
	return p.find(s, 0, 1)
}

func regexpMatches(args []string) (string, error) {
	all, err := firstOrAll(args[0], args[1], optional(args, 2, ""))
	rows := make([][]*string, len(all))
	for i, match := range all {
		rows[i] = groupsOf(args[0], match)
	}
	return pack(rows), err
}

func regexpReplace(args []string) (string, error) {
	all, err := firstOrAll(args[0], args[1], optional(args, 3, ""))
	return substitute(args[0], all, args[2]), err
}

// regexpReplaceFrom replaces the nth match after a start, or all of them if n is 0.
func regexpReplaceFrom(args []string) (string, error) {
	n, flags := integer(optional(args, 4, "1")), strings.ReplaceAll(optional(args, 5, ""), "g", "")
	s := search{"regexp_replace", args[0], args[1], flags, integer(args[3]), cmp.Or(n, 1)}
	all, err := s.upTo(cmp.Or(n, -1))
	return substitute(args[0], all[min(max(s.n-1, 0), len(all)):], args[2]), err
}

func substitute(s string, all [][]int, replacement string) string {
	var out strings.Builder
	copied := 0
	for _, match := range all {
		out.WriteString(s[copied:match[0]])
		copied = match[1]
		for i := 0; i < len(replacement) && out.Len() <= pgvalue.MaxValueSize; i++ {
			group := -1
			if replacement[i] == '\\' && i+1 < len(replacement) {
				if group = strings.IndexByte("&123456789", replacement[i+1]); group >= 0 || replacement[i+1] == '\\' {
					i++
				}
			}
			if group < 0 {
				out.WriteByte(replacement[i])
			} else if 2*group < len(match) && match[2*group] >= 0 {
				out.WriteString(s[match[2*group]:match[2*group+1]])
			}
		}
	}
	return out.String() + s[copied:]
}

// regexpSplit ignores an empty match at either end, or just after another match.
func regexpSplit(args []string) (string, error) {
	s := args[0]
	all, err := search{"regexp_split_to_array", s, args[1], optional(args, 2, ""), 1, 1}.upTo(-1)
	var parts []string
	copied := 0
	for _, match := range all {
		if match[0] < len(s) && match[1] > copied {
			parts, copied = append(parts, s[copied:match[0]]), match[1]
		}
	}
	return pack(append(parts, s[copied:])), err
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

// similar turns a pattern of SIMILAR TO into a regular expression. Escaped double quotes mark its one group.
func similar(args []string) (string, error) {
	escape, err := escapeOf(args[1])
	parts := []string{""}
	escaped, inClass := false, false
	for _, r := range args[0] {
		piece := string(r)
		switch {
		case escaped && r == '"' && !inClass:
			parts, piece = append(parts, ""), ""
		case escaped:
			piece = `\` + piece
		case r == escape:
			piece = ""
		case inClass && r != '\\' || r == '[':
			inClass = r != ']' || strings.HasSuffix(parts[len(parts)-1], ":") && strings.Contains(parts[len(parts)-1], "[:")
		case similarSymbols[r] != "":
			piece = similarSymbols[r]
		}
		escaped = r == escape && !escaped
		if parts[len(parts)-1] += piece; len(parts[len(parts)-1]) > maxPatternBytes {
			break // and fails to compile
		}
	}
	switch len(parts) {
	case 1:
		return "^(?:" + parts[0] + ")$", err
	case 2, 3:
		// The part before the group takes as little as it can.
		return "^(?:" + strings.ReplaceAll(parts[0], ".*", ".*?") + ")(" + parts[1] + ")(?:" + optional(parts, 2, "") + ")$", err
	}
	return "", sqlerr.New(sqlerr.InvalidUseOfEscapeCharacter, "SQL regular expression may not contain more than two escape-double-quote separators")
}
