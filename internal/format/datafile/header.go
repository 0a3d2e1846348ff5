package datafile

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"hyades/internal/base/schema"
)

// header is what a file says about its columns ahead of its rows. It has no
// names for JSON, where any row may bring a new column.
type header struct {
	names []string // "" where a cell of the header is empty
	raw   []string
	line  int64         // of the header; 0 if it is not a line of the file
	types []schema.Type // nil, or a zero type, where the values must show it
	// series says that the numbers or dates among the names are known to be names.
	series bool
	// delimiter is that of a CSV or TSV file.
	delimiter byte
	notes     []note
}

// findHeader returns the header that the first records hold, and where it is.
func (f *file) findHeader(t top) (header, layout, error) {
	l, spell := t.layout(&f.options), f.options.Spelling
	line, names := t.records[l.header].line, t.columnNames(l)
	var notes []note
	titles := l.header
	if l.groups >= 0 {
		titles = l.groups
	}
	if titles > 0 {
		notes = append(notes, f.noteAt(line, "title", "took this for the header, and passed over %s above it, from %s; %s or %s says where the header is",
			count(int64(titles), f.unit()), excerpt([]byte(t.records[0].label())), spell.set("skip", "N"), spell.set("header", "")))
	}
	if l.groups >= 0 {
		notes = append(notes, f.noteAt(line, "groups", "took this and the %s above it for a header of two rows; %s or %s says where the header is",
			f.unit(), spell.set("skip", "N"), spell.set("header", "")))
	}
	if l.data > l.header+1 {
		notes = append(notes, f.noteAt(t.records[l.header+1].line, "units", "left out a row of units or descriptions; %s keeps it", spell.set("all-rows", "")))
	}
	series := !f.options.Header && t.isSeries(l.header)
	if series {
		notes = append(notes, f.noteAt(line, "series", "took the numbers or dates here for column names; %s names the columns of a file without a header", spell.name("columns")))
	}
	if l.data < len(t.records) && t.records[l.data].hasData() {
		notes = append(notes, f.nameBlanks(names, t.records[l.data:], line)...)
	}
	h, err := f.newHeader(names, line)
	h.raw = t.records[l.header].cells
	h.series = series
	h.notes = append(notes, h.notes...)
	if err == nil && !f.options.Header && l.data < len(t.records) && !t.isData(l.data) && t.contrast(l.data) > 0 && len(t.columns) > 1 {
		h.notes = append(h.notes, f.noteAt(t.records[l.data].line, "words", "took this for data, although it has words above numbers or dates; if it is the header, use %s",
			spell.set("skip", strconv.FormatInt(t.records[l.data].line-1, 10))))
	}
	return h, l, err
}

// nameBlanks names the columns of data that have no name, but have a named one to their right.
func (f *file) nameBlanks(names []string, rows []record, line int64) (notes []note) {
	for i := 1; i < len(names); i++ {
		named := func(name string) bool { return name != "" }
		filled := func(r record) bool { return r.kind(i) != blank }
		if names[i] == "" && slices.ContainsFunc(names[i:], named) && slices.ContainsFunc(rows, filled) {
			names[i] = "column" + strconv.Itoa(i+1)
			notes = append(notes, f.noteAt(line, "blank", "column %d has no name, and is called %s", i+1, names[i]))
		}
	}
	return notes
}

// newHeader turns a header's cells into column names.
func (f *file) newHeader(raw []string, line int64) (header, error) {
	for line > 0 && len(raw) > 1 && columnName(raw[len(raw)-1]) == "" {
		raw = raw[:len(raw)-1] // separators after the last name
	}
	if len(raw) > maxColumns {
		return header{}, fmt.Errorf("%s: there are %d columns, and a table has at most %d", f.at(line), len(raw), maxColumns)
	}
	h := header{raw: raw, line: line, names: make([]string, len(raw))}
	first := map[string]int{}
	for i, text := range slices.Backward(raw) {
		h.names[i] = columnName(text)
		first[h.names[i]] = i
	}
	for i, name := range h.names {
		if err := f.options.checkText([]byte(raw[i])); err != nil {
			return header{}, fmt.Errorf("%s, column %d: %w", f.at(line), i+1, err)
		}
		if name == "" || first[name] == i {
			continue
		}
		if f.options.Columns != nil {
			return header{}, fmt.Errorf("%s names %q twice", f.options.Spelling.name("columns"), name)
		}
		h.names[i] = unusedName(name, first)
		first[h.names[i]] = i
		h.notes = append(h.notes, f.noteAt(line, "name", "columns %d and %d are both named %q, so the second is called %s", first[name]+1, i+1, name, h.names[i]))
	}
	if _, taken := first[indexColumn]; h.names[0] == "" && !taken {
		h.names[0] = indexColumn
	}
	return h, nil
}

// unusedName returns name_2, or the first such name that is not taken.
func unusedName(name string, taken map[string]int) string {
	for n := 2; ; n++ {
		suffix := "_" + strconv.Itoa(n)
		other := shorten(name, maxName-len(suffix)) + suffix
		if _, used := taken[other]; !used {
			return other
		}
	}
}

// indexColumn names a first column without a name, as R and pandas write their row labels.
const indexColumn = "column1"

func columnName(text string) string {
	return shorten(strings.ToLower(strings.TrimSpace(text)), maxName)
}

// shorten cuts a name to at most size bytes, between characters.
func shorten(name string, size int) string {
	if len(name) <= size {
		return name
	}
	for size > 0 && !utf8.RuneStart(name[size]) {
		size--
	}
	return name[:size]
}

// dropRepeatedHeaders takes out the rows that repeat the header, as those of joined files and of printed pages do.
func (f *file) dropRepeatedHeaders(g *grid) {
	raw := f.header.raw
	if f.header.line == 0 || len(g.names) < 2 || len(raw) < len(g.names) || f.options.AllRows {
		return
	}
	last := len(g.names) - 1
	g.dropRows(func(row int) bool {
		// Nearly every row fails on the length of one cell, which may have spaces around it.
		if text, _ := g.cell(row, last); len(text) < len(raw[last]) || len(text) > len(raw[last])+2 || !bytes.Contains(text, []byte(raw[last])) {
			return false
		}
		for column := range g.names {
			text, _ := g.cell(row, column)
			if string(bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))) != raw[column] {
				return false
			}
		}
		g.notes = append(g.notes, f.noteAt(g.lines[row], "repeated header", "left out a repeat of the header; %s keeps it", f.options.Spelling.set("all-rows", "")))
		return true
	})
}
