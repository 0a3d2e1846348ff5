package cli

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/rivo/uniseg"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/format/pgvalue"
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
		names[i], right[i] = field.Name, pgvalue.IsNumber(typeOf(field))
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
		cells[i] = string(value)
		if value == nil {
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
		rules := lists.Map(p.widths, func(w int) string { return strings.Repeat("-", w) })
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
		p.line = append(p.line, cell...)
		if !p.right[i] && i < len(cells)-1 {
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

type csvPrinter struct {
	out         io.Writer
	types       []schema.Type
	spreadsheet bool
	line        []byte // starts with the header, until the first write
}

func newCSVPrinter(out io.Writer, fields []pgconn.FieldDescription, spreadsheet bool) *csvPrinter {
	p := &csvPrinter{out: out, spreadsheet: spreadsheet}
	var names [][]byte
	for _, field := range fields {
		names, p.types = append(names, []byte(field.Name)), append(p.types, typeOf(field))
	}
	p.line = pgvalue.AppendCSV(nil, nil, names, spreadsheet)
	return p
}

func (p *csvPrinter) row(values [][]byte) error {
	p.line = pgvalue.AppendCSV(p.line, p.types, values, p.spreadsheet)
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
	opener string
	line   []byte
}

func newJSONPrinter(out io.Writer, fields []pgconn.FieldDescription) *jsonPrinter {
	p := &jsonPrinter{out: out, opener: "[\n"}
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
		p.line = pgvalue.AppendJSON(append(p.line, p.keys[i]...), p.types[i], value)
	}
	_, err := p.out.Write(escapeJSON(append(p.line, "}"+after...)))
	return err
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
