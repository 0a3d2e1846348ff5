package cli

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/rivo/uniseg"

	"hyades/internal/pgvalue"
	"hyades/internal/schema"
)

// printer writes one result as its rows arrive. It prints no ending for a
// result that fails, so that a part is not taken for the whole.
type printer interface {
	// row takes values in PostgreSQL's text form; nil is NULL.
	row(values [][]byte) error
	finish() error
}

func typeOf(field pgconn.FieldDescription) schema.Type {
	t, _ := pgvalue.TypeOf(field.DataTypeOID)
	return t
}

func isNumber(t schema.Type) bool {
	switch t.Kind {
	case schema.Int2, schema.Int4, schema.Int8, schema.Float4, schema.Float8, schema.Numeric:
		return !t.Array
	}
	return false
}

// A table takes its columns' widths from the rows that it holds back, at most these.
const (
	heldRows  = 1000
	heldBytes = 4 << 20
	// maxPadding keeps one long value from widening every row.
	maxPadding = 120
)

type tablePrinter struct {
	out     io.Writer
	names   []string
	right   []bool
	widths  []int
	held    [][]string
	size    int
	started bool
	count   int64
	line    []byte
}

func newTablePrinter(out io.Writer, fields []pgconn.FieldDescription) *tablePrinter {
	names, right := make([]string, len(fields)), make([]bool, len(fields))
	for i, field := range fields {
		names[i], right[i] = field.Name, isNumber(typeOf(field))
	}
	return newTable(out, names, right)
}

func newTable(out io.Writer, names []string, right []bool) *tablePrinter {
	p := &tablePrinter{out: out, right: right, widths: make([]int, len(names))}
	p.names = p.measure(names)
	return p
}

func (p *tablePrinter) measure(cells []string) []string {
	for i, cell := range cells {
		cells[i] = printable(cell)
		p.widths[i] = max(p.widths[i], min(width(cells[i]), maxPadding))
		p.size += len(cell)
	}
	return cells
}

func width(text string) int {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return uniseg.StringWidth(text)
		}
	}
	return len(text)
}

func (p *tablePrinter) row(values [][]byte) error {
	cells := make([]string, len(values))
	for i, value := range values {
		if cells[i] = string(value); value == nil {
			cells[i] = "NULL"
		}
	}
	return p.add(cells...)
}

func (p *tablePrinter) add(cells ...string) error {
	p.count++
	p.held = append(p.held, p.measure(cells))
	if p.started || len(p.held) == heldRows || p.size > heldBytes {
		return p.flush()
	}
	return nil
}

func (p *tablePrinter) flush() error {
	p.line = p.line[:0]
	if !p.started {
		p.started = true
		p.appendRow(p.names)
		rules := make([]string, len(p.widths))
		for i, w := range p.widths {
			rules[i] = strings.Repeat("-", w)
		}
		p.line = append(p.line, strings.Join(rules, "-+-")+"\n"...)
	}
	for _, cells := range p.held {
		p.appendRow(cells)
	}
	p.held = p.held[:0]
	_, err := p.out.Write(p.line)
	return err
}

func (p *tablePrinter) appendRow(cells []string) {
	for i, cell := range cells {
		if i > 0 {
			p.line = append(p.line, " | "...)
		}
		padding := strings.Repeat(" ", max(0, p.widths[i]-width(cell)))
		if p.right[i] {
			p.line = append(p.line, padding...)
		}
		if p.line = append(p.line, cell...); !p.right[i] && i < len(cells)-1 {
			p.line = append(p.line, padding...)
		}
	}
	p.line = append(p.line, '\n')
}

func (p *tablePrinter) finish() error {
	if err := p.flush(); err != nil {
		return err
	}
	_, err := fmt.Fprintf(p.out, "(%s)\n", plural(p.count, "row"))
	return err
}

// csvPrinter writes what COPY would: NULL is nothing and empty text is "",
// a difference that the standard library's writer cannot make.
type csvPrinter struct {
	out         io.Writer
	fields      []pgconn.FieldDescription
	spreadsheet bool
	line        []byte // starts with the header, until the first write
}

func newCSVPrinter(out io.Writer, fields []pgconn.FieldDescription, spreadsheet bool) *csvPrinter {
	p := &csvPrinter{out: out, fields: fields, spreadsheet: spreadsheet}
	names := make([][]byte, len(fields))
	for i, field := range fields {
		names[i] = []byte(field.Name)
	}
	p.appendRow(names, true)
	return p
}

func (p *csvPrinter) appendRow(values [][]byte, header bool) {
	for i, value := range values {
		if i > 0 {
			p.line = append(p.line, ',')
		}
		if p.spreadsheet && len(value) > 0 && strings.IndexByte("=+-@\t\r", value[0]) >= 0 && (header || !isNumber(typeOf(p.fields[i]))) {
			value = append([]byte("'"), value...)
		}
		if value != nil && (len(value) == 0 || bytes.ContainsAny(value, ",\"\r\n") || string(value) == `\.`) {
			p.line = append(append(append(p.line, '"'), bytes.ReplaceAll(value, []byte(`"`), []byte(`""`))...), '"')
		} else {
			p.line = append(p.line, value...)
		}
	}
	p.line = append(p.line, '\n')
}

func (p *csvPrinter) row(values [][]byte) error {
	p.appendRow(values, false)
	return p.finish()
}

func (p *csvPrinter) finish() error {
	_, err := p.out.Write(p.line)
	p.line = p.line[:0]
	return err
}

// jsonPrinter writes an array of objects, one to a line.
type jsonPrinter struct {
	out    io.Writer
	keys   [][]byte
	types  []schema.Type
	arrays *pgtype.Map
	opener string
	line   []byte
}

func newJSONPrinter(out io.Writer, fields []pgconn.FieldDescription) *jsonPrinter {
	p := &jsonPrinter{out: out, arrays: pgtype.NewMap(), opener: "[\n"}
	taken := map[string]bool{}
	for _, field := range fields {
		name := field.Name
		for n := 2; taken[name]; n++ {
			name = fmt.Sprintf("%s_%d", field.Name, n)
		}
		taken[name] = true
		key, _ := jsontext.AppendQuote(nil, name)
		p.keys, p.types = append(p.keys, append(key, ':')), append(p.types, typeOf(field))
	}
	return p
}

func (p *jsonPrinter) row(values [][]byte) error {
	opener := p.opener
	p.opener = ",\n"
	return p.object(opener, values, "")
}

// jsonLines writes objects alone, for rows that have no end.
type jsonLines struct{ *jsonPrinter }

func (p jsonLines) row(values [][]byte) error { return p.object("", values, "\n") }
func (jsonLines) finish() error               { return nil }

func (p *jsonPrinter) object(before string, values [][]byte, after string) error {
	p.line = append(p.line[:0], before+"{"...)
	for i, value := range values {
		if i > 0 {
			p.line = append(p.line, ',')
		}
		p.line = p.appendValue(append(p.line, p.keys[i]...), p.types[i], value)
	}
	_, err := p.out.Write(escapeJSON(append(p.line, "}"+after...)))
	return err
}

func (p *jsonPrinter) appendValue(out []byte, t schema.Type, text []byte) []byte {
	var elements pgtype.Array[*string]
	switch {
	case text == nil:
		return append(out, "null"...)
	case t.Array && p.arrays.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, text, &elements) == nil && len(elements.Dims) < 2:
		out = append(out, '[')
		for i, element := range elements.Elements {
			if i > 0 {
				out = append(out, ',')
			}
			var value []byte
			if element != nil {
				value = append([]byte{}, *element...)
			}
			out = p.appendValue(out, t.Element(), value)
		}
		return append(out, ']')
	case t.Array:
	case t.Kind == schema.Bool:
		return fmt.Append(out, string(text) == "t")
	case isNumber(t) && text[len(text)-1] <= '9': // not NaN or Infinity
		return append(out, text...)
	case t.Kind == schema.JSON || t.Kind == schema.JSONB:
		if value := jsontext.Value(bytes.Clone(text)); value.Compact() == nil {
			return append(out, value...)
		}
	}
	out, _ = jsontext.AppendQuote(out, text) // the server sends only UTF-8
	return out
}

// escapeJSON escapes the characters that JSON allows in a string, but that a terminal acts on.
func escapeJSON(text []byte) []byte {
	needed := func(r rune) bool { return r > '~' && acts(r) }
	if !bytes.ContainsFunc(text, needed) {
		return text
	}
	var out []byte
	for _, r := range string(text) {
		if needed(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}

func (p *jsonPrinter) finish() error {
	ending := "\n]\n"
	if p.line == nil {
		ending = "[]\n"
	}
	_, err := io.WriteString(p.out, ending)
	return err
}
