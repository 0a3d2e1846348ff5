package sandbox

import (
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"hyades/internal/base/schema"
	"hyades/internal/feature/script/wire"
	"hyades/internal/format/pgvalue"
)

// Each pattern matches what a kind of SQL quotes, and then the marks of arguments, alone or as all of an IN list.
const (
	marks   = `|\b(?P<not>not\s+)?in\s*\(\s*(?P<list>\?|\$\d+)\s*\)|(?P<mark>\?|\$\d+)|\w[\w$]*`
	quoting = `--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"`
)

var (
	postgresMarks = regexp.MustCompile(`(?is)e'(?:\\.|''|[^'\\])*'|(?P<tag>\$(?:[a-z_]\w*)?\$)|` + quoting + marks)
	mySQLMarks    = regexp.MustCompile(`(?is)'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|` + "`[^`]*`|#[^\\n]*|" + quoting + marks)
	otherMarks    = regexp.MustCompile("(?is)`[^`]*`|\\[[^\\]]*\\]|" + quoting + marks)
)

// piece is some text, and then the mark of an argument if there is one.
type piece struct {
	text, mark  string
	inList, not bool
}

func split(pattern *regexp.Regexp, text string) (pieces []piece) {
	start := 0
	for at := 0; ; {
		m := pattern.FindStringSubmatchIndex(text[at:])
		if m == nil {
			return append(pieces, piece{text: text[start:]})
		}
		group := func(name string) string {
			if i := 2 * pattern.SubexpIndex(name); i > 0 && m[i] >= 0 {
				return text[at+m[i] : at+m[i+1]]
			}
			return ""
		}
		end := at + m[1]
		if mark := group("list") + group("mark"); mark != "" {
			pieces = append(pieces, piece{text[start : at+m[0]], mark, group("list") != "", group("not") != ""})
			start = end
		} else if tag := group("tag"); tag != "" {
			body, _, _ := strings.Cut(text[end:], tag)
			end = min(len(text), end+len(body)+len(tag))
		}
		at = end
	}
}

// bind gives a statement the marks of its kind of database, numbered after some earlier arguments. No value enters the text.
func bind(scheme, text string, values starlark.Tuple, earlier []wire.Arg) (st wire.Statement, err error) {
	st = (wire.Statement{Text: text, Blank: text, Args: slices.Clone(earlier)})
	if len(values) == 0 {
		return st, nil
	}
	pattern, mark := otherMarks, "?%d"
	switch scheme {
	case "", "postgres", "postgresql":
		pattern, mark = postgresMarks, "$%d"
	case "mysql", "mariadb":
		pattern, mark = mySQLMarks, ""
	case "sqlserver":
		mark = "@p%d"
	}
	pieces := split(pattern, text)
	numbered := slices.ContainsFunc(pieces, func(p piece) bool { return len(p.mark) > 1 })
	var out, blank strings.Builder
	both, used := func(s string) { out.WriteString(s); blank.WriteString(s) }, 0
	for _, p := range pieces {
		both(p.text)
		n := used + 1
		if p.mark == "" || numbered && p.mark == "?" { // which is then an operator
			both(p.mark)
			continue
		} else if numbered {
			n, _ = strconv.Atoi(p.mark[1:])
		}
		used = max(used, n)
		if n < 1 || n > len(values) {
			continue
		}
		items, closing := starlark.Tuple{values[n-1]}, ""
		if list, ok := items[0].(starlark.Sequence); ok && p.inList {
			items = slices.Collect(starlark.Elements(list))
		}
		if p.inList {
			both(listOpening(p.not, len(items) == 0, pattern == postgresMarks))
			closing = ")"
		}
		for i, item := range items {
			arg, err := argOf(item)
			if err != nil {
				return st, fmt.Errorf("argument %d: %w", n, err)
			}
			st.Args = append(st.Args, arg)
			if i > 0 {
				both(", ")
			}
			blank.WriteString("NULL")
			if mark == "" {
				out.WriteString("?")
			} else {
				fmt.Fprintf(&out, mark+" ", len(st.Args))
			}
		}
		both(closing)
	}
	st.Text, st.Blank = out.String(), blank.String()
	if used != len(values) {
		err = fmt.Errorf("the statement takes %d arguments, and was given %d", used, len(values))
	}
	return st, err
}

// listOpening starts an IN list. SQL has no empty one, so that is spelled as something else.
func listOpening(not, empty, postgres bool) string {
	opening, ofNothing := "IN (", "= ANY('{}'"
	if not {
		opening, ofNothing = "NOT IN (", "<> ALL('{}'"
	}
	switch {
	case !empty:
		return opening
	case postgres:
		return ofNothing
	}
	return opening + "SELECT NULL FROM (SELECT 1 AS x) nothing_at_all WHERE 1 = 0"
}

func argOf(value starlark.Value) (wire.Arg, error) {
	typed := func(kind schema.Kind, text string) (wire.Arg, error) {
		return wire.Arg{Type: schema.Of(kind), Text: text}, nil
	}
	switch v := value.(type) {
	case starlark.NoneType:
		return wire.Arg{Null: true}, nil
	case starlark.String:
		return wire.Arg{Text: string(v)}, nil
	case starlark.Bool:
		if v {
			return typed(schema.Bool, "t")
		}
		return typed(schema.Bool, "f")
	case starlark.Int:
		if n, fits := v.Int64(); !fits {
			return typed(schema.Numeric, v.String())
		} else if n < math.MinInt32 || n > math.MaxInt32 {
			return typed(schema.Int8, v.String())
		}
		return typed(schema.Int4, v.String())
	case starlark.Float:
		return typed(schema.Float8, strings.Replace(strconv.FormatFloat(float64(v), 'g', -1, 64), "Inf", "Infinity", 1))
	case decimal:
		return typed(schema.Numeric, v.String())
	case starlark.Bytes:
		return typed(schema.Bytea, `\x`+hex.EncodeToString([]byte(v)))
	case startime.Time:
		return wire.Arg{Text: time.Time(v).Format("2006-01-02 15:04:05.999999-07:00")}, nil
	case startime.Duration:
		return typed(schema.Interval, fmt.Sprint(time.Duration(v).Microseconds(), " microseconds"))
	case *starlark.List, starlark.Tuple:
		return arrayOf(v.(starlark.Iterable))
	}
	return wire.Arg{}, fmt.Errorf("a %s is not a value of SQL's", value.Type())
}

func arrayOf(list starlark.Iterable) (wire.Arg, error) {
	var elements []string
	for item := range starlark.Elements(list) {
		if _, nested := item.(starlark.Sequence); nested {
			return wire.Arg{}, fmt.Errorf("an array cannot have a %s in it", item.Type())
		}
		arg, err := argOf(item)
		if err != nil {
			return arg, err
		}
		element := "NULL"
		if !arg.Null {
			element = pgvalue.QuoteElement(arg.Text)
		}
		elements = append(elements, element)
	}
	return wire.Arg{Text: "{" + strings.Join(elements, ",") + "}"}, nil
}
