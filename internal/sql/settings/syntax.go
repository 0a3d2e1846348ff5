package settings

import (
	"regexp"
	"strconv"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/quote"
	"hyades/internal/base/sqlerr"
)

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// Text returns the value that SET's arguments spell for a parameter.
func Text(name string, args []*pg_query.Node) (string, error) {
	key := strings.ToLower(name)
	if len(args) > 1 && key != "search_path" && key != "datestyle" {
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "SET %s takes only one argument", name)
	}
	words := make([]string, len(args))
	for i, arg := range args {
		switch value := arg.GetAConst().GetVal().(type) {
		case *pg_query.A_Const_Ival:
			words[i] = strconv.Itoa(int(value.Ival.Ival))
		case *pg_query.A_Const_Fval:
			words[i] = value.Fval.Fval
		case *pg_query.A_Const_Sval:
			words[i] = value.Sval.Sval
		default: // the grammar allows nothing else
			return intervalZone(arg)
		}
		if key == "search_path" && !plainName.MatchString(words[i]) {
			words[i] = quote.Ident(words[i])
		}
	}
	return strings.Join(words, ", "), nil
}

var wholeHours = regexp.MustCompile(`^([+-]?\d{1,2}):00$`)

// intervalZone turns SET TIME ZONE INTERVAL '-08:00' into the bare number that means the same.
func intervalZone(arg *pg_query.Node) (string, error) {
	m := wholeHours.FindStringSubmatch(arg.GetTypeCast().GetArg().GetAConst().GetSval().GetSval())
	if m == nil {
		return "", sqlerr.Unsupported("a time zone interval other than '±HH:00'").WithHint("Name the zone, such as 'Asia/Kolkata'.")
	}
	return m[1], nil
}

var listedName = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")*)"|([^\s,"][^\s,]*))\s*(,|$)`)

// SplitNames reads a list of names that may be quoted.
func SplitNames(list string) (names []string, ok bool) {
	for more := strings.TrimSpace(list) != ""; more; {
		m := listedName.FindStringSubmatch(list)
		if m == nil {
			return nil, false
		}
		names = append(names, strings.ReplaceAll(m[1], `""`, `"`)+strings.Map(lowerASCII, m[2]))
		list, more = list[len(m[0]):], m[3] == ","
	}
	return names, true
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

var (
	optionWord = regexp.MustCompile(`(?s)(?:\\.|[^\s\\])+`)
	escaped    = regexp.MustCompile(`(?s)\\(.)`)
)

// splitOptions reads the start-up parameter "options": -c name=value, or --name=value.
func splitOptions(options string) ([]Setting, error) {
	var pairs []Setting
	words := optionWord.FindAllString(options, -1)
	for i := 0; i < len(words); i++ {
		word := words[i]
		if word == "-c" && i+1 < len(words) {
			i++
			word += words[i]
		}
		name, value, ok := strings.Cut(escaped.ReplaceAllString(word, "$1"), "=")
		if !ok || !strings.HasPrefix(name, "-c") && !strings.HasPrefix(name, "--") {
			return nil, sqlerr.New(sqlerr.SyntaxError, "invalid start-up option %q", name).WithHint("Write options as -c name=value.")
		}
		pairs = append(pairs, Setting{Name: strings.ReplaceAll(name[2:], "-", "_"), Value: value})
	}
	return pairs, nil
}
