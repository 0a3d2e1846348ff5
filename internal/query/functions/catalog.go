package functions

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/format/pgvalue"
)

// Describe names the function that asks about the catalog. It is here only so that SQL which calls it
// can be planned: an engine that runs such SQL is given one that knows the definitions.
const Describe = "pg_describe"

var catalogFunctions = map[string]Plain{
	Describe:         strict(func([]string) (string, error) { return "", errors.New("this engine has no catalog") }),
	"pg_type_name":   strict(func(args []string) (string, error) { return typeName(args), nil }),
	"pg_size_pretty": total(sizePretty),
	"pg_keywords":    total(func(string) string { return keywords() }),
}

// PseudoType is a type that PostgreSQL's catalog lists, and that no result here has.
type PseudoType struct {
	OID  uint32
	Name string
}

// PseudoTypes are those that clients look for.
var PseudoTypes = []PseudoType{{705, "unknown"}, {2249, "record"}, {2278, "void"}, {2279, "trigger"}}

// typeName is format_type, whose modifier is empty for NULL, or with one argument the text of a regtype.
func typeName(args []string) string {
	oid := uint32(integer(args[0]))
	for _, p := range PseudoTypes {
		if p.OID == oid {
			return p.Name
		}
	}
	t, known := pgvalue.TypeOf(oid)
	switch {
	case oid == 0:
		return "-"
	case !known && len(args) == 1:
		return args[0]
	case !known:
		return "???"
	case len(args) == 1 || args[1] == "":
		return t.String()
	case t.Kind == schema.Char && integer(args[1]) < 0: // for "character" would mean character(1)
		return strings.Replace(t.String(), "character", "bpchar", 1)
	}
	return pgvalue.Modified(t, int32(integer(args[1]))).String()
}

// sizePretty keeps to a unit up to ten of the next.
func sizePretty(bytes string) string {
	size, _ := strconv.ParseFloat(bytes, 64)
	if math.Abs(size) < 10*1024 {
		return bytes + " bytes"
	}
	for _, unit := range []string{"kB", "MB", "GB", "TB"} {
		size /= 1024
		if math.Abs(size) < 10*1024-0.5 {
			return fmt.Sprintf("%.0f %s", math.Round(size), unit)
		}
	}
	return fmt.Sprintf("%.0f PB", math.Round(size/1024))
}

// keywords asks the scanner which of its tokens' names are keywords.
var keywords = sync.OnceValue(func() string {
	kinds := map[pg.KeywordKind][]string{
		pg.KeywordKind_UNRESERVED_KEYWORD: {"U", "unreserved"}, pg.KeywordKind_COL_NAME_KEYWORD: {"C", "unreserved (cannot be function or type name)"},
		pg.KeywordKind_TYPE_FUNC_NAME_KEYWORD: {"T", "reserved (can be function or type name)"}, pg.KeywordKind_RESERVED_KEYWORD: {"R", "reserved"},
	}
	var rows [][]string
	tokens := pg.Token(0).Descriptor().Values()
	for i := range tokens.Len() {
		word := strings.ToLower(strings.TrimSuffix(string(tokens.Get(i).Name()), "_P"))
		if scan, err := pg.Scan(word); err == nil && scan.Tokens[0].Token == pg.Token(tokens.Get(i).Number()) && kinds[scan.Tokens[0].KeywordKind] != nil {
			rows = append(rows, append([]string{word}, kinds[scan.Tokens[0].KeywordKind]...))
		}
	}
	return pack(rows)
})
