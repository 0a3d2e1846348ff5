// Package pgcopy reads and writes the data of COPY: PostgreSQL's text, csv and
// binary formats, and an Arrow stream on the way in. It knows nothing of
// connections, or of where rows are kept.
package pgcopy

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"golang.org/x/text/encoding/charmap"

	"hyades/internal/base/sqlerr"
)

type format int

const (
	textFormat format = iota
	csvFormat
	binaryFormat
	arrowFormat
)

var formats = map[string]format{"text": textFormat, "csv": csvFormat, "binary": binaryFormat, "arrow": arrowFormat}

// encodings are named without punctuation. UTF-8 needs no map.
var encodings = map[string]*charmap.Charmap{
	"utf8": nil, "unicode": nil,
	"latin1": charmap.ISO8859_1, "iso88591": charmap.ISO8859_1, "latin2": charmap.ISO8859_2, "iso88592": charmap.ISO8859_2,
	"latin9": charmap.ISO8859_15, "iso885915": charmap.ISO8859_15,
	"win1250": charmap.Windows1250, "win1251": charmap.Windows1251, "win1252": charmap.Windows1252,
	"windows1250": charmap.Windows1250, "windows1251": charmap.Windows1251, "windows1252": charmap.Windows1252,
}

// Options are a COPY statement's options. Make them with ParseOptions.
type Options struct {
	format                   format
	delimiter, quote, escape byte
	null                     string
	header, matchHeader      bool
	encoding                 *charmap.Charmap

	forceQuote, forceNotNull, forceNull columnSet
}

// Binary is the options of FORMAT binary.
var Binary = Options{format: binaryFormat}

// Arrow is the options of FORMAT arrow.
var Arrow = Options{format: arrowFormat}

// columnSet is the value of an option that lists columns.
type columnSet struct {
	all   bool
	names []string
}

func (s columnSet) given() bool          { return s.all || s.names != nil }
func (s columnSet) has(name string) bool { return s.all || slices.Contains(s.names, name) }

// Binary reports whether the data is not text.
func (o Options) Binary() bool { return o.format == binaryFormat || o.format == arrowFormat }

// ParseOptions checks a COPY statement's options.
func ParseOptions(list []*pg.Node) (Options, error) {
	var o Options
	given := map[string]string{}
	for _, node := range list {
		option := node.GetDefElem()
		if _, twice := given[option.GetDefname()]; twice {
			return o, sqlerr.New(sqlerr.SyntaxError, "conflicting or redundant options").At(option.GetLocation())
		}
		given[option.GetDefname()] = argument(option.GetArg())
		if err := o.set(option); err != nil {
			return o, err.At(option.GetLocation())
		}
	}
	err := o.setCharacters(given)
	return o, err
}

func argument(arg *pg.Node) string {
	switch value := arg.GetNode().(type) {
	case *pg.Node_Integer:
		return strconv.Itoa(int(value.Integer.GetIval()))
	case *pg.Node_Float:
		return value.Float.GetFval()
	case *pg.Node_Boolean:
		return strconv.FormatBool(value.Boolean.GetBoolval())
	case *pg.Node_AStar:
		return "*"
	}
	return arg.GetString_().GetSval()
}

func (o *Options) set(option *pg.DefElem) *sqlerr.Error {
	name, value := option.GetDefname(), argument(option.GetArg())
	if set := map[string]*columnSet{"force_quote": &o.forceQuote, "force_not_null": &o.forceNotNull, "force_null": &o.forceNull}[name]; set != nil {
		set.all = option.GetArg().GetAStar() != nil
		for _, item := range option.GetArg().GetList().GetItems() {
			set.names = append(set.names, item.GetString_().GetSval())
		}
		if !set.given() {
			return sqlerr.New(sqlerr.InvalidParameterValue, `argument to option "%s" must be a list of column names`, name)
		}
		return nil
	}
	word := strings.ToLower(value)
	on := option.GetArg() == nil || word == "true" || word == "on" || word == "1"
	isBool := on || word == "false" || word == "off" || word == "0"
	known := true
	switch name {
	case "header":
		o.header, o.matchHeader = on || word == "match", word == "match"
		if !isBool && !o.matchHeader {
			return sqlerr.New(sqlerr.SyntaxError, `header requires a Boolean value or "match"`)
		}
		return nil
	case "freeze": // it asks only for speed
		if !isBool {
			return sqlerr.New(sqlerr.SyntaxError, "freeze requires a Boolean value")
		}
		return nil
	case "format":
		o.format, known = formats[value]
	case "encoding":
		o.encoding, known = encodings[strings.NewReplacer("-", "", "_", "").Replace(word)]
		if !known {
			return sqlerr.Unsupported(`the COPY encoding "%s"`, value).WithHint("Use UTF8, LATIN1, LATIN2, LATIN9, WIN1250, WIN1251 or WIN1252.")
		}
	case "on_error":
		known = word == "stop"
		if word == "ignore" {
			return sqlerr.Unsupported("COPY with ON_ERROR ignore")
		}
	case "log_verbosity":
		known = word == "default" || word == "verbose" || word == "silent"
	case "default", "reject_limit":
		return sqlerr.Unsupported("the COPY option %s", strings.ToUpper(name))
	case "delimiter", "null", "quote", "escape":
	default:
		return sqlerr.New(sqlerr.SyntaxError, `option "%s" not recognized`, name)
	}
	switch {
	case option.GetArg() == nil || option.GetArg().GetList() != nil:
		return sqlerr.New(sqlerr.SyntaxError, "%s requires a parameter", name)
	case !known && name == "format":
		return sqlerr.New(sqlerr.InvalidParameterValue, `COPY format "%s" not recognized`, value)
	case !known:
		return sqlerr.New(sqlerr.InvalidParameterValue, `COPY %s "%s" not recognized`, strings.ToUpper(name), value)
	}
	return nil
}

// setCharacters settles the options that depend on the format and on each other.
func (o *Options) setCharacters(given map[string]string) error {
	has := func(name string) bool { _, ok := given[name]; return ok }
	or := func(name, fallback string) string {
		if has(name) {
			return given[name]
		}
		return fallback
	}
	csv := o.format == csvFormat
	delimiter, quote := or("delimiter", "\t"), or("quote", `"`)
	escape := or("escape", quote)
	o.null = or("null", `\N`)
	if csv {
		delimiter, o.null = or("delimiter", ","), or("null", "")
	}
	const syntax, unsupported, invalid = sqlerr.SyntaxError, sqlerr.FeatureNotSupported, sqlerr.InvalidParameterValue
	for _, rule := range []struct {
		broken  bool
		code    sqlerr.Code
		message string
	}{
		{o.Binary() && has("delimiter"), syntax, "cannot specify DELIMITER in BINARY mode"},
		{o.Binary() && has("null"), syntax, "cannot specify NULL in BINARY mode"},
		{o.Binary() && o.encoding != nil, unsupported, "cannot specify ENCODING in BINARY mode"},
		{len(delimiter) != 1, unsupported, "COPY delimiter must be a single one-byte character"},
		{strings.ContainsAny(delimiter, "\r\n"), invalid, "COPY delimiter cannot be newline or carriage return"},
		{strings.ContainsAny(o.null, "\r\n"), invalid, "COPY null representation cannot use newline or carriage return"},
		{!csv && strings.ContainsAny(delimiter, `\.abcdefghijklmnopqrstuvwxyz0123456789`), invalid, `COPY delimiter cannot be "` + delimiter + `"`},
		{o.Binary() && o.header, unsupported, "cannot specify HEADER in BINARY mode"},
		{!csv && has("quote"), unsupported, "COPY QUOTE requires CSV mode"},
		{len(quote) != 1, unsupported, "COPY quote must be a single one-byte character"},
		{csv && delimiter == quote, invalid, "COPY delimiter and quote must be different"},
		{!csv && has("escape"), unsupported, "COPY ESCAPE requires CSV mode"},
		{len(escape) != 1, unsupported, "COPY escape must be a single one-byte character"},
		{strings.ContainsAny(quote+escape, "\r\n"), invalid, "COPY quote and escape cannot be newline or carriage return"},
		{!csv && o.forceQuote.given(), unsupported, "COPY FORCE_QUOTE requires CSV mode"},
		{!csv && o.forceNotNull.given(), unsupported, "COPY FORCE_NOT_NULL requires CSV mode"},
		{!csv && o.forceNull.given(), unsupported, "COPY FORCE_NULL requires CSV mode"},
		{strings.Contains(o.null, delimiter), invalid, "COPY delimiter character must not appear in the NULL specification"},
		{csv && strings.Contains(o.null, quote), invalid, "CSV quote character must not appear in the NULL specification"},
	} {
		if rule.broken {
			return sqlerr.New(rule.code, "%s", rule.message)
		}
	}
	o.delimiter, o.quote, o.escape = delimiter[0], quote[0], escape[0]
	return nil
}

// Check refuses options that do not suit the direction or name a column that is not copied.
func (o Options) Check(from bool, columns []string) error {
	switch {
	case !from && o.matchHeader:
		return sqlerr.New(sqlerr.FeatureNotSupported, `cannot use "match" with HEADER in COPY TO`)
	case !from && o.format == arrowFormat:
		return sqlerr.Unsupported("COPY TO with FORMAT arrow")
	}
	return cmp.Or(
		o.forceQuote.check("FORCE_QUOTE", !from, "FROM", columns),
		o.forceNotNull.check("FORCE_NOT_NULL", from, "TO", columns),
		o.forceNull.check("FORCE_NULL", from, "TO", columns))
}

func (s columnSet) check(option string, allowed bool, wrongWay string, columns []string) error {
	if s.given() && !allowed {
		code := sqlerr.InvalidParameterValue
		if wrongWay == "FROM" {
			code = sqlerr.FeatureNotSupported
		}
		return sqlerr.New(code, "COPY %s cannot be used with COPY %s", option, wrongWay)
	}
	for _, name := range s.names {
		if !slices.Contains(columns, name) {
			return sqlerr.New(sqlerr.InvalidColumnReference, `%s column "%s" not referenced by COPY`, option, name)
		}
	}
	return nil
}
