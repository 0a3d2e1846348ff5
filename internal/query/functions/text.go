package functions

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
	"hyades/internal/base/udf"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/regex"
)

var textFunctions = map[string]Plain{
	"pg_upper":   total(strings.ToUpper),
	"pg_initcap": total(initcap),
	"pg_reverse": total(func(s string) string {
		runes := []rune(s)
		slices.Reverse(runes)
		return string(runes)
	}),
	"pg_quote_ident":   total(QuoteIdent),
	"pg_quote_literal": total(quoteLiteral),
	"pg_split_part":    strict(splitPart),
}

var textKernels = map[string]udf.Function{"pg_chr": udf.Of(chr, udf.Text, udf.Int4)}

var joinFunctions = map[string]onText{
	"pg_format":          superlinear(format),
	"pg_array_to_string": superlinear(arrayToString),
}

func initcap(s string) string {
	inWord := false
	return strings.Map(func(r rune) rune {
		if inWord {
			r = unicode.ToLower(r)
		} else {
			r = unicode.ToUpper(r)
		}
		inWord = regex.IsAlphanumeric(r)
		return r
	}, s)
}

func chr(in []udf.Value, out *udf.Result) error {
	switch n := in[0].Int; {
	case n < 0:
		return invalid("character number must be positive")
	case n == 0:
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "null character not permitted")
	case !utf8.ValidRune(rune(n)):
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "requested character not valid for encoding: %d", n)
	}
	out.SetBytes(utf8.AppendRune(out.Buffer(), rune(in[0].Int)))
	return nil
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// QuoteIdent quotes a name if PostgreSQL would.
func QuoteIdent(name string) string {
	const longestKeyword = 63
	if plainName.MatchString(name) {
		if len(name) > longestKeyword {
			return name
		}
		if scan, err := pg.Scan(name); err == nil && scan.Tokens[0].KeywordKind <= pg.KeywordKind_UNRESERVED_KEYWORD {
			return name
		}
	}
	return quote.Ident(name)
}

func quoteLiteral(s string) string {
	if strings.Contains(s, `\`) {
		return "E" + quote.String(strings.ReplaceAll(s, `\`, `\\`))
	}
	return quote.String(s)
}

// specifier matches position, flags, a width or where to find it, and the type.
var specifier = regexp.MustCompile(`(?s)%(?:(\d+)\$)?(-*)(?:(\*)(?:(\d+)\$)?|(\d+))?(.?)`)

func format(account *scratch.Account, args []string) (string, error) {
	values, next := unpack(args[1]), 0
	nextArg := func(position string) (*string, error) {
		if position != "" {
			next = integer(position) - 1
		}
		next++
		if next < 1 || next > len(values) {
			return nil, invalid("too few arguments for format()")
		}
		return values[next-1], nil
	}
	out := &output{account: account}
	for rest := args[0]; out.err == nil; {
		at := strings.IndexByte(rest, '%')
		if at < 0 {
			out.write(rest)
			break
		}
		out.write(rest[:at])
		spec := specifierAt(rest[at:])
		if err := cmp.Or(formatItem(out, &spec, nextArg), account.Err()); err != nil {
			return "", err
		}
		rest = rest[at+len(spec[0]):]
	}
	return out.result()
}

// specifierAt returns the match of specifier at the start of a text.
func specifierAt(text string) [7]string {
	if len(text) > 1 && strings.IndexByte("sIL%", text[1]) >= 0 {
		return [7]string{0: text[:2], 6: text[1:2]}
	}
	return [7]string(specifier.FindStringSubmatch(text))
}

func formatItem(out *output, spec *[7]string, nextArg func(position string) (*string, error)) error {
	if spec[0] == "%%" {
		out.write("%")
		return nil
	}
	if !slices.Contains([]string{"s", "I", "L"}, spec[6]) {
		return invalid(`unrecognized format() type specifier "%s"`, spec[6])
	}
	width := int64(integer(spec[5]))
	if spec[3] != "" {
		given, err := nextArg(spec[4])
		if err == nil && given != nil {
			width, err = ParseInteger(*given, schema.Int4)
		}
		if err != nil {
			return err
		}
	}
	value, err := nextArg(spec[1])
	var item string
	switch {
	case err != nil:
		return err
	case max(width, -width) > pgvalue.MaxValueSize:
		return errTooLong
	case value == nil && spec[6] == "I":
		return sqlerr.New(sqlerr.NullValueNotAllowed, "null values cannot be formatted as an SQL identifier")
	case value == nil && spec[6] == "L":
		item = "NULL"
	case value == nil:
	case spec[6] == "I":
		item = QuoteIdent(*value)
	case spec[6] == "L":
		item = quoteLiteral(*value)
	default:
		item = *value
	}
	padding := max(0, int(max(width, -width))-utf8.RuneCountInString(item))
	if width < 0 || spec[2] != "" {
		out.write(item)
		out.pad(padding)
	} else {
		out.pad(padding)
		out.write(item)
	}
	return nil
}

func splitPart(args []string) (string, error) {
	text, separator, n := args[0], args[1], integer(args[2])
	switch {
	case n == 0:
		return "", invalid("field position must not be zero")
	case separator == "" && (n == 1 || n == -1):
		return text, nil
	case separator == "":
		return "", nil
	case n < 0:
		n += strings.Count(text, separator) + 2
	}
	for part := range strings.SplitSeq(text, separator) {
		n--
		if n == 0 {
			return part, nil
		}
	}
	return "", nil
}

// arrayToString takes the text for NULL elements as an array of one, because it may itself be NULL.
func arrayToString(account *scratch.Account, args []string) (string, error) {
	out := &output{account: account}
	nullText, separator := unpack(args[2])[0], ""
	for _, element := range unpack(args[0]) {
		if text := cmp.Or(element, nullText); text != nil {
			out.write(separator, *text)
			separator = args[1]
		}
	}
	return out.result()
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
