package datafile

import (
	"bytes"
	"cmp"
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
	rival  byte // a delimiter that would have done as well as the one found
}

// textBody is where a text file's rows start, and how they are split.
type textBody struct {
	syntax syntax // zero until the header has been found
	offset int64
}

func (d *delimited) header() header { return d.head }
func (d *delimited) close()         { d.in.Close() }

func (f *file) scanDelimited() (scanner, error) {
	c, err := f.newChunker()
	if err != nil {
		return nil, err
	}
	d := &delimited{chunker: c, syntax: syntax{delimiter: f.options.Delimiter, quotes: !f.options.NoQuotes}}
	c.boundary = func(data []byte) int {
		if c.drained {
			return 0 // all the rest is the last chunk
		}
		return d.syntax.boundary(data)
	}
	if f.body.syntax.delimiter == 0 {
		err = d.findBody()
	} else {
		d.syntax, d.head = f.body.syntax, f.header
		err = d.advanceTo(f.body.offset)
	}
	if err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *delimited) findBody() error {
	if err := d.findSyntax(); err != nil {
		return err
	}
	if err := d.readHeader(); err != nil {
		return err
	}
	f := d.file
	d.head.delimiter = d.syntax.delimiter
	if f.format == TSV && f.options.Delimiter == 0 && d.head.delimiter != '\t' {
		d.head.notes = append(d.head.notes, f.noteAt(0, "delimiter", "its fields are split by %q, not by tabs; %s overrides that", d.head.delimiter, f.options.Spelling.set("delimiter", "tab")))
	}
	if d.rival != 0 {
		d.head.notes = append(d.head.notes, f.noteAt(0, "rival delimiter", "its fields are split by %q, though every line has %q too; %s overrides that", d.head.delimiter, d.rival, f.options.Spelling.name("delimiter")))
	}
	f.body = textBody{d.syntax, d.offset}
	return nil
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
			d.syntax.delimiter = cmp.Or(d.file.options.Delimiter, named[0])
		} else if len(bytes.TrimSpace(line)) > 0 {
			break
		}
		d.advance(len(line))
	}
	if d.syntax.delimiter == 0 && d.file.options.Format == TSV {
		d.syntax.delimiter = '\t'
	}
	if d.syntax.delimiter == 0 {
		d.syntax.delimiter, d.rival = findDelimiter(d.rest, d.syntax.quotes, d.file.format == TSV)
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
	lines := d.syntax.firstLines(d.rest, d.line)
	if len(lines) == 0 {
		return fmt.Errorf("%s: the file is empty: it has no header", d.file.name)
	}
	records, width := make([]record, len(lines)), tableWidth(lines)
	for i, l := range lines {
		records[i] = l.record()
		records[i].ragged = len(l.fields) != width
	}
	t := newTop(records)
	t.padded = !slices.ContainsFunc(records, func(r record) bool { return r.ragged })
	head, where, err := d.file.findHeader(t)
	// The header's own syntax is checked first, since a fault in it explains any in its names.
	if err := d.passHeader(lines[where.header:where.data]); err != nil {
		return err
	}
	d.head = head
	return err
}

// passHeader moves past the header and any row of units, and learns from the header whether fields are padded.
func (d *delimited) passHeader(lines []line) error {
	t := tokenizer{syntax: d.syntax, data: d.rest}
	for i, l := range lines {
		t.at, t.line = l.offset, l.number
		cells, err := t.record(nil)
		if err != nil {
			return d.badQuote(t.line, strconv.Itoa(len(cells)+1), err)
		}
		if i == 0 {
			d.syntax.padded = isPadded(t.data, cells)
		}
	}
	d.rest = d.rest[t.at:]
	d.line = t.line
	d.offset += int64(t.at)
	return nil
}

// isPadded reports whether there is a space after each delimiter.
func isPadded(data []byte, cells []cell) bool {
	spaced, tight := false, false
	for _, c := range cells[1:] {
		if c.form != absent {
			space := c.form == bare && data[c.start] == ' ' || c.form == quoted && data[c.start-2] == ' '
			spaced = spaced || space
			tight = tight || !space
		}
	}
	return spaced && !tight
}

func (d *delimited) badQuote(line int64, column string, err error) error {
	return fmt.Errorf("%s, column %s: %w; if quotes are ordinary characters here, use %s", d.file.at(line), column, err, d.file.options.Spelling.set("no-quotes", ""))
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
	// In the last chunk a row of the wrong width may be part of a footer, so its error waits.
	var ragged []int
	var raggedErr error
	for t.at < len(t.data) {
		line, first := t.line, len(g.cells)
		var err error
		g.cells, err = t.record(g.cells)
		if err != nil {
			return nil, cmp.Or(raggedErr, d.badQuote(t.line, d.label(len(g.cells)-first), err))
		}
		if row := g.cells[first:]; len(row) != width {
			switch {
			case len(row) == 1 && g.empty(row): // a blank line
				g.cells = g.cells[:first]
				g.gaps = append(g.gaps, t.line)
				continue
			case len(row) > width && g.empty(row[width:]):
			default:
				raggedErr = cmp.Or(raggedErr, d.wrongWidth(line, len(row)))
				if !piece.last || len(ragged) == footerRows {
					return nil, raggedErr
				}
				ragged = append(ragged, len(g.lines))
			}
			g.cells = append(g.cells, make([]cell, max(0, width-len(row)))...)[:first+width]
		}
		g.lines = append(g.lines, line)
	}
	if piece.last {
		g.last = true
		d.file.dropFooter(g, &d.head, ragged)
	}
	if len(ragged) > 0 && ragged[0] < len(g.lines) {
		return nil, raggedErr
	}
	return g, nil
}

func (d *delimited) wrongWidth(line int64, fields int) error {
	width, hint, spell := len(d.head.names), "", d.file.options.Spelling
	if d.head.line > 0 && line <= d.head.line+10 {
		hint = fmt.Sprintf("; if line %d is not the header, use %s", d.head.line, spell.set("skip", "N"))
	}
	if width == 1 {
		hint += fmt.Sprintf("; if %q is part of the values, use %s", d.syntax.delimiter, spell.name("delimiter"))
	}
	return fmt.Errorf("%s, column %s: the row has %s, not %d%s", d.file.at(line), d.label(min(fields, width)), count(int64(fields), "field"), width, hint)
}

func (d *delimited) label(column int) string {
	if column < len(d.head.names) && d.head.names[column] != "" {
		return d.head.names[column]
	}
	return strconv.Itoa(column + 1)
}
