package source

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
)

// delimited reads CSV and TSV. The standard library's reader will not do: it
// rewrites line ends inside a value, cannot tell "" from NULL and uses one core.
type delimited struct {
	*chunker
	syntax syntax
	head   header
}

func (d *delimited) header() header { return d.head }
func (d *delimited) close()         { d.in.Close() }

func (f *file) scanDelimited() (scanner, error) {
	c, err := f.newChunker()
	if err != nil {
		return nil, err
	}
	d := &delimited{chunker: c, syntax: syntax{delimiter: f.options.Delimiter, quotes: !f.options.NoQuotes}}
	c.boundary = d.syntax.boundary
	if err = d.findSyntax(); err == nil {
		err = d.readHeader()
	}
	if err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *delimited) findSyntax() error {
	for {
		line, err := d.peekLine()
		if err != nil {
			return err
		}
		if len(line) == 0 {
			if d.file.options.Columns != nil {
				return nil
			}
			return fmt.Errorf("%s: the file is empty: it has no header", d.file.name)
		}
		// Excel's way to name the delimiter.
		if named, ok := bytes.CutPrefix(bytes.TrimRight(line, "\r\n"), []byte("sep=")); ok && len(named) == 1 {
			d.syntax.delimiter = named[0]
		} else if len(bytes.TrimSpace(line)) > 0 {
			break
		}
		d.advance(len(line))
	}
	if bytes.HasPrefix(d.rest, []byte("```")) {
		return fmt.Errorf("%s: this is a Markdown code fence; remove it, here and at the end", d.file.at(d.line))
	}
	if d.syntax.delimiter != 0 {
		return nil
	}
	if d.file.format == TSV {
		d.syntax.delimiter = '\t'
		return nil
	}
	// The best delimiter splits the first lines evenly, and the first into the most fields.
	best, hidden := 0, byte(0)
	for _, candidate := range []byte(",;\t|") {
		widths := syntax{delimiter: candidate, quotes: d.syntax.quotes}.firstWidths(d.rest)
		score := 1
		if len(widths) > 0 && widths[0] > 1 {
			if score = widths[0]; slices.Min(widths) == slices.Max(widths) {
				score += maxColumns
			}
		} else if len(widths) > 2 && widths[len(widths)-1] > 1 && widths[len(widths)-1] == widths[len(widths)-2] {
			hidden = candidate
		}
		if score > best {
			best, d.syntax.delimiter = score, candidate
		}
	}
	if best == 1 && hidden != 0 {
		return fmt.Errorf("%s: this line has one field, but lines below it are split by %q; pass over a title with --skip N, or quote the values, or choose another --delimiter",
			d.file.at(d.line), hidden)
	}
	return nil
}

func (d *delimited) readHeader() (err error) {
	if names := d.file.options.Columns; names != nil {
		d.head, err = d.file.newHeader(names, 0)
		return err
	}
	for !d.drained && d.boundary(d.rest) == 0 {
		if err := d.fill(); err != nil {
			return err
		}
	}
	t := tokenizer{syntax: d.syntax, data: d.rest, line: d.line}
	cells, err := t.record(nil)
	if err != nil {
		return fmt.Errorf("%s, column %d: %w", d.file.at(t.line), len(cells)+1, err)
	}
	raw := make([]string, len(cells))
	spaced, tight := false, false
	for i, c := range cells {
		if raw[i] = string(t.data[c.start:c.end]); i > 0 && c.form != absent {
			space := c.form == bare && t.data[c.start] == ' ' || c.form == quoted && t.data[c.start-2] == ' '
			spaced, tight = spaced || space, tight || !space
		}
	}
	d.syntax.padded = spaced && !tight
	d.head, err = d.file.newHeader(raw, d.line)
	d.rest, d.line = d.rest[t.at:], t.line
	return err
}

func (d *delimited) next() (func() (*grid, error), error) {
	piece, err := d.chunker.next()
	return func() (*grid, error) { return d.parse(piece) }, err
}

func (d *delimited) parse(piece chunk) (*grid, error) {
	width := len(d.head.names)
	rows := bytes.Count(piece.data, []byte("\n")) + 1
	g := &grid{names: d.head.names, data: piece.data, cells: make([]cell, 0, min(rows*width, len(piece.data))+1), lines: make([]int64, 0, rows)}
	t := tokenizer{syntax: d.syntax, data: piece.data, line: piece.line}
	for t.at < len(t.data) {
		line, first := t.line, len(g.cells)
		var err error
		if g.cells, err = t.record(g.cells); err != nil {
			return nil, fmt.Errorf("%s, column %s: %w", d.file.at(t.line), d.label(len(g.cells)-first), err)
		}
		if row := g.cells[first:]; len(row) != width {
			switch {
			case len(row) == 1 && g.empty(row): // a blank line
				g.cells = g.cells[:first]
				continue
			case len(row) > width && g.empty(row[width:]):
				g.cells = g.cells[:first+width]
			default:
				return nil, d.wrongWidth(line, len(row))
			}
		}
		g.lines = append(g.lines, line)
	}
	if piece.last {
		g.dropEmptyEnd()
	}
	return g, nil
}

func (d *delimited) wrongWidth(line int64, fields int) error {
	width, hint := len(d.head.names), ""
	if d.head.line > 0 && line <= d.head.line+10 {
		hint = fmt.Sprintf("; if line %d is not the header, use --skip N", d.head.line)
	}
	return fmt.Errorf("%s, column %s: the row has %s, not %d%s", d.file.at(line), d.label(min(fields, width)), count(int64(fields), "field"), width, hint)
}

func (d *delimited) label(column int) string {
	if column < len(d.head.names) && d.head.names[column] != "" {
		return d.head.names[column]
	}
	return strconv.Itoa(column + 1)
}

// empty reports whether the cells hold nothing but spaces, outside quotes.
func (g *grid) empty(cells []cell) bool {
	return !slices.ContainsFunc(cells, func(c cell) bool { return c.form == quoted || len(bytes.TrimSpace(g.data[c.start:c.end])) > 0 })
}

// dropEmptyEnd drops the empty rows that spreadsheets and editors leave below
// the data. Those between other rows are rows of NULLs, as a database exports them.
func (g *grid) dropEmptyEnd() {
	for width := len(g.names); len(g.lines) > 0 && g.empty(g.cells[len(g.cells)-width:]); g.dropped++ {
		g.cells, g.lines = g.cells[:len(g.cells)-width], g.lines[:len(g.lines)-1]
	}
}
