package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/mattn/go-sqlite3"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
)

type sqlite struct{ standard }

func init() {
	sql.Register("hyades-sqlite", &sqlite3.SQLiteDriver{ConnectHook: func(conn *sqlite3.SQLiteConn) error {
		// ATTACH would reach files outside the source directory.
		conn.SetLimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
		hash := func(text string) int64 { return int64(xxhash.Sum64String(text)) }
		return errors.Join(conn.RegisterFunc("hyades_hash", hash, true), conn.RegisterFunc("hyades_signbit", math.Signbit, true))
	}})
}

func openSQLite(ctx context.Context, cfg Config, s *Session) (driver, error) {
	path, err := cfg.File(cfg.URL.Path)
	if err != nil {
		return nil, err
	}
	pool, err := sql.Open("hyades-sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: "mode=ro&_query_only=true&_busy_timeout=10000"}).String())
	if err != nil {
		return nil, err
	}
	d := new(sqlite)
	return d, d.start(ctx, pool, s, "BEGIN", "SELECT count(*) FROM sqlite_schema")
}

// sqliteKinds reads a declared type. The first match counts, much as in SQLite's own rules.
var sqliteKinds = []struct {
	words *regexp.Regexp
	kind  schema.Kind
}{
	{regexp.MustCompile("INT"), schema.Int8}, {regexp.MustCompile("CHAR|CLOB|TEXT"), schema.Text}, {regexp.MustCompile("BLOB"), schema.Bytea},
	{regexp.MustCompile("REAL|FLOAT|DOUBLE"), schema.Float8}, {regexp.MustCompile("NUMERIC|DECIMAL"), schema.Numeric}, {regexp.MustCompile("BOOL"), schema.Bool},
	{regexp.MustCompile("DATETIME|TIMESTAMP"), schema.Timestamp}, {regexp.MustCompile("DATE"), schema.Date},
}

// Any column can hold any value, and PostgreSQL's input would drop an offset or a time of day.
var sqliteChecks = map[schema.Kind]func([]byte) ([]byte, error){
	schema.Date:      matching(`^\d{4}-\d\d-\d\d([ T]00:00(:00(\.0+)?)?(Z|\+00:00)?)?$`, "is not a date"),
	schema.Timestamp: matching(`^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:[0-5]\d(\.\d{1,6}0*)?)?(Z|\+00:00)?)?$`, "is not a timestamp of whole microseconds without an offset"),
	schema.Float8: func(text []byte) ([]byte, error) {
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil && (n > 1<<53 || n < -1<<53) {
			return nil, misfit(text, "would be rounded as a float")
		}
		return text, nil
	},
}

func matching(pattern, otherwise string) func([]byte) ([]byte, error) {
	form := regexp.MustCompile(pattern)
	return func(text []byte) ([]byte, error) {
		if !form.Match(text) {
			return nil, misfit(text, otherwise)
		}
		return text, nil
	}
}

func (d *sqlite) describe(ctx context.Context, query string) (relation, error) {
	if err := d.checkAlone(ctx, query); err != nil {
		return relation{}, err
	}
	quote := func(name string) string { return quoted(name, `"`, `"`) }
	columns, err := d.columns(ctx, "SELECT * FROM "+nested(query)+" LIMIT 0", quote, func(c *Column, t *sql.ColumnType) {
		c.read = "+" + c.ref // hides the declared type, by which the driver would convert values, and zero those that it cannot
		for _, rule := range sqliteKinds {
			if c.Type.Kind == "" && rule.words.MatchString(strings.ToUpper(t.DatabaseTypeName())) {
				c.Type.Kind = rule.kind
			}
		}
	})
	if err == nil {
		err = d.survey(ctx, query, columns)
	}
	for i, c := range columns {
		columns[i].check = sqliteChecks[c.Type.Kind]
	}
	return subquery(query, columns), err
}

// survey types the columns that have no declared type by their values.
func (d *sqlite) survey(ctx context.Context, query string, columns []Column) error {
	var open []*Column
	for i := range columns {
		if columns[i].Type.Kind == "" {
			open = append(open, &columns[i])
		}
	}
	if len(open) == 0 {
		return nil
	}
	list := lists.Map(open, func(c *Column) string { return "ifnull(group_concat(DISTINCT typeof(" + c.ref + ")), '')" })
	seen, err := d.session.texts(ctx, "SELECT "+strings.Join(list, ", ")+" FROM "+nested(query), len(open))
	for i := 0; err == nil && i < len(open); i++ {
		for _, class := range [][2]string{{"blob", string(schema.Bytea)}, {"text", string(schema.Text)}, {"real", string(schema.Float8)}, {"integer", string(schema.Int8)}} {
			if strings.Contains(seen[0][i], class[0]) {
				open[i].Type.Kind = cmp.Or(open[i].Type.Kind, schema.Kind(class[1]))
			}
		}
	}
	return err
}

// hash works around quote, which stops at a NUL in text and drops the sign of a zero.
func (*sqlite) hash(columns []Column) string {
	values := lists.Map(columns, func(c Column) string {
		switch c.Type.Kind {
		case schema.Text:
			return "quote(" + c.ref + ") || ifnull(octet_length(" + c.ref + "), '')"
		case schema.Bytea:
			return "iif(typeof(" + c.ref + ") = 'text', quote(CAST(" + c.ref + " AS BLOB)), quote(" + c.ref + "))"
		case schema.Float8:
			return "iif(" + c.ref + " = 0, hyades_signbit(" + c.ref + " * 1.0), quote(" + c.ref + "))"
		}
		return "quote(" + c.ref + ")"
	})
	const maxArguments = 500 // a function takes fewer than a table has columns
	var parts []string
	for some := range slices.Chunk(values, maxArguments) {
		parts = append(parts, "concat_ws(',', "+strings.Join(some, ", ")+")")
	}
	return "hyades_hash(" + strings.Join(parts, " || ',' || ") + ")"
}

// sums adds the checksums' halves apart, because an integer that overflows is an error.
// OFFSET keeps the subquery from being flattened, which would hash each row again for each half.
func (*sqlite) sums(verb, rows string) string {
	const high, low = "sum(h >> 32)", "sum(h & 0xffffffff)"
	return verb + " b, count(*), ((" + high + " + (" + low + " >> 32)) << 32) | (" + low + " & 0xffffffff) FROM (" + rows + " LIMIT -1 OFFSET 0) GROUP BY b"
}

// atLeast compares times by their value, since they are text in any of several spellings.
func (*sqlite) atLeast(c Column, literal string) string {
	if c.Type.Kind == schema.Timestamp {
		return "julianday(" + c.ref + ") >= julianday(" + literal + ")"
	}
	return c.ref + " >= " + literal
}

func (*sqlite) literal(t schema.Type, text string) string {
	if isExactNumber(t) {
		return text
	}
	return quoted(strings.TrimSuffix(text, "+00"), "'", "'")
}

func (*sqlite) tables(string) string {
	return `SELECT lower(name), format('"%w"', name) FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite\_%' ESCAPE '\'`
}
