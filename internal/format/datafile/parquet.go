package datafile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
)

// ParquetEngine runs DuckDB's SQL over the user's files. It is handed in, because the engine belongs to a higher layer.
type ParquetEngine interface {
	Query(ctx context.Context, sql string) (batch.Reader, error)
	// Undecodable reports whether the engine failed in a way that it cannot explain.
	Undecodable(err error) bool
	// Reason returns the engine's words for a failure; empty if the error is not the engine's.
	Reason(err error) string
	Close()
}

// parquet reads through the engine. A column that has its target's type passes
// through as it is; any other becomes text, and is checked like any file's.
type parquet struct {
	file   *file
	engine ParquetEngine
	head   header
	forms  []form // of each column's text; absent for one that passes through
	rows   batch.Reader
	row    int64
	total  int64
}

// parquetTypes gives the column type that holds every value of an engine type.
// Times in nanoseconds are absent: whether they fit depends on the values.
var parquetTypes = map[string]schema.Type{
	"BOOLEAN": {Kind: schema.Bool}, "TINYINT": {Kind: schema.Int2}, "UTINYINT": {Kind: schema.Int2},
	"SMALLINT": {Kind: schema.Int2}, "USMALLINT": {Kind: schema.Int4}, "INTEGER": {Kind: schema.Int4},
	"UINTEGER": {Kind: schema.Int8}, "BIGINT": {Kind: schema.Int8}, "UBIGINT": {Kind: schema.Numeric, Precision: 20},
	"FLOAT": {Kind: schema.Float4}, "DOUBLE": {Kind: schema.Float8}, "VARCHAR": {Kind: schema.Text},
	"BLOB": {Kind: schema.Bytea}, "UUID": {Kind: schema.UUID}, "JSON": {Kind: schema.JSON}, "INTERVAL": {Kind: schema.Interval},
	"DATE": {Kind: schema.Date}, "TIME": {Kind: schema.Time}, "TIMESTAMP": {Kind: schema.Timestamp},
	"TIMESTAMP_MS": {Kind: schema.Timestamp}, "TIMESTAMP_S": {Kind: schema.Timestamp},
	"TIMESTAMP WITH TIME ZONE": {Kind: schema.TimestampTZ},
}

func parquetType(engineType string) schema.Type {
	if element, isList := strings.CutSuffix(engineType, "[]"); isList {
		t := parquetType(element)
		if t.Kind == "" || t.Kind == schema.JSONB || t.Array {
			return schema.Of(schema.JSONB)
		}
		t.Array = true
		return t
	}
	t := schema.Of(schema.Numeric)
	if _, err := fmt.Sscanf(engineType, "DECIMAL(%d,%d)", &t.Precision, &t.Scale); err == nil {
		return t
	}
	if strings.HasSuffix(engineType, ")") || engineType == "VARIANT" { // a struct or a map
		return schema.Of(schema.JSONB)
	}
	return parquetTypes[engineType]
}

// globs makes a path match only itself.
var globs = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

func (f *file) scanParquet(ctx context.Context, targets map[string]schema.Type) (scanner, error) {
	if f.options.Parquet == nil {
		return nil, f.failure(errors.New("there is no engine to read Parquet"))
	}
	path, err := filepath.Abs(f.path) // so that it is never taken for a URL
	if err != nil {
		return nil, f.failure(err)
	}
	p := &parquet{file: f, engine: f.options.Parquet}
	if err := p.start(ctx, quote.String(globs.Replace(path)), targets); err != nil {
		return nil, p.explain(err)
	}
	return p, nil
}

func (p *parquet) start(ctx context.Context, path string, targets map[string]schema.Type) error {
	names, int96, err := p.readSchema(ctx, path)
	if err != nil {
		return err
	}
	if given := p.file.options.Columns; given != nil {
		if len(given) != len(names) {
			return p.file.failure(fmt.Errorf("it has %s, and %s names %d", count(int64(len(names)), "column"), p.file.options.Spelling.name("columns"), len(given)))
		}
		names = given
	}
	p.head, err = p.file.newHeader(names, 0)
	if err != nil {
		return err
	}
	aliases := make([]string, len(names))
	for i := range aliases {
		aliases[i] = fmt.Sprintf("c%d", i)
	}
	from := func(int96As string) string {
		return fmt.Sprintf(" FROM read_parquet(%s, hive_partitioning = false, int96_as = '%s') t(%s)", path, int96As, strings.Join(aliases, ", "))
	}
	// The old 96-bit timestamps may hold nanoseconds, or years that nanoseconds cannot reach.
	precision := "timestamp"
	for _, i := range int96 {
		if p.file.options.ignores(p.head.names[i]) {
			continue
		}
		finer, err := p.texts(ctx, fmt.Sprintf("SELECT 'yes'%s WHERE epoch_ns(c%d.time) %% 1000 <> 0 LIMIT 1", from("struct"), i))
		if p.engine.Undecodable(err) { // its day does not fit a date, as when Spark's arithmetic overflows
			return fmt.Errorf("%s, column %s: a 96-bit timestamp is out of range; leave the column out with %s",
				p.file.name, p.head.names[i], p.file.options.Spelling.set("ignore", p.head.names[i]))
		}
		if err != nil {
			return err
		}
		if len(finer) > 0 {
			precision = "timestamp_ns"
		}
	}
	described, err := p.texts(ctx, "SELECT column_type FROM (DESCRIBE SELECT *"+from(precision)+")")
	if err != nil {
		return err
	}
	list := make([]string, len(described))
	p.head.types, p.forms = make([]schema.Type, len(list)), make([]form, len(list))
	for i, row := range described {
		p.head.types[i] = parquetType(row[0])
		list[i], p.forms[i] = selectColumn(aliases[i], p.head.types[i], targets[p.head.names[i]])
		if p.file.options.ignores(p.head.names[i]) {
			list[i], p.forms[i] = "NULL::BOOLEAN", absent
		}
	}
	counted, err := p.texts(ctx, "SELECT num_rows::VARCHAR FROM parquet_file_metadata("+path+")")
	if err != nil {
		return err
	}
	_, _ = fmt.Sscan(counted[0][0], &p.total) // it serves only Progress
	p.rows, err = p.engine.Query(ctx, "SELECT "+strings.Join(list, ", ")+from(precision))
	return err
}

// readSchema returns the columns' names as written, since the engine renames
// those that collide, and which of them are 96-bit timestamps.
func (p *parquet) readSchema(ctx context.Context, path string) (names []string, int96 []int, err error) {
	nodes, err := p.texts(ctx, "SELECT name, type, coalesce(num_children, 0)::VARCHAR, coalesce(precision, 0)::VARCHAR FROM parquet_schema("+path+")")
	if err != nil {
		return nil, nil, err
	}
	nested := 0 // nodes still to come inside the current column
	for _, node := range nodes[1:] {
		var children, precision int
		_, _ = fmt.Sscan(node[2]+" "+node[3], &children, &precision)
		if nested > 0 {
			nested--
		} else {
			names = append(names, node[0])
			if node[1] == "INT96" {
				int96 = append(int96, len(names)-1)
			}
		}
		nested += children
		if name := columnName(names[len(names)-1]); precision > schema.MaxPrecision && !p.file.options.ignores(name) {
			return nil, nil, fmt.Errorf("%s, column %s: its decimals have %d digits, and a numeric holds %d; leave it out with %s",
				p.file.name, name, precision, schema.MaxPrecision, p.file.options.Spelling.set("ignore", name))
		}
	}
	if len(names) == 0 {
		return nil, nil, p.file.failure(errors.New("the file has no columns"))
	}
	return names, int96, nil
}

// selectColumn returns the engine expression that reads a column for its target, and the form of its text.
func selectColumn(column string, have, want schema.Type) (string, form) {
	text := func(value string) string {
		if have.Kind == schema.Bytea {
			return `'\x' || hex(` + value + ")"
		}
		return value + "::VARCHAR"
	}
	switch {
	case have.Array:
		if want.Array {
			column = "list_transform(" + column + ", lambda e: " + text("e") + ")"
		}
		fallthrough
	case have.Kind == schema.JSONB:
		return "to_json(" + column + ")::VARCHAR", document
	case have.Kind == schema.Text && isText(want):
		return column, absent
	case converted(want) && (have == want || integerBits[have.Kind] > 0 && integerBits[have.Kind] <= integerBits[want.Kind]):
		return column + "::" + want.Physical(), absent
	case have.Kind == schema.Text:
		return column, quoted
	}
	return text(column), machine
}

func (p *parquet) texts(ctx context.Context, query string) (rows [][]string, err error) {
	reader, err := p.engine.Query(ctx, query)
	if err != nil {
		return nil, err
	}
	err = batch.Each(reader, func(rec arrow.RecordBatch) error {
		for i := range int(rec.NumRows()) {
			rows = append(rows, lists.Map(rec.Columns(), func(a arrow.Array) string { return strings.Clone(a.ValueStr(i)) }))
		}
		return nil
	})
	return rows, err
}

// explain prefers the engine's own words, since the file is the user's.
func (p *parquet) explain(err error) error {
	if p.engine.Undecodable(err) {
		return p.file.failure(errors.New("it is not readable as Parquet: it is damaged, or has an encoding or a value that the engine cannot decode"))
	}
	if reason := p.engine.Reason(err); reason != "" {
		return p.file.failure(fmt.Errorf("it is not readable as Parquet: %s", reason))
	}
	return err
}

func (p *parquet) header() header { return p.head }
func (p *parquet) close()         { p.rows.Close() }

func (p *parquet) next() (func() (*grid, error), error) {
	rec, err := p.rows.Next()
	if errors.Is(err, io.EOF) {
		return nil, io.EOF
	}
	if err != nil {
		return nil, p.explain(err)
	}
	rec.Retain()
	first := p.row + 1
	p.row += rec.NumRows()
	p.file.read.Add(int64(float64(p.file.size) * float64(rec.NumRows()) / float64(max(p.total, 1))))
	return func() (*grid, error) {
		defer rec.Release()
		return p.grid(rec, first), nil
	}, nil
}

func (p *parquet) grid(rec arrow.RecordBatch, first int64) *grid {
	rows, width := int(rec.NumRows()), int(rec.NumCols())
	g := &grid{names: p.head.names, lines: make([]int64, rows), arrays: make([]arrow.Array, width)}
	for row := range g.lines {
		g.lines[row] = first + int64(row)
	}
	for i, column := range rec.Columns() {
		if p.forms[i] == absent {
			column.Retain()
			g.arrays[i] = column
			continue
		}
		if g.cells == nil {
			g.cells = make([]cell, rows*width)
		}
		for row := range rows {
			if column.IsValid(row) {
				g.cells[row*width+i] = g.add(column.(*array.String).Value(row), p.forms[i])
			}
		}
	}
	return g
}
