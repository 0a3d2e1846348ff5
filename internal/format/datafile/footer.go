package datafile

import (
	"regexp"
	"slices"
	"strings"
)

// The limits of a footer. A scanner keeps at least this much of a file's end for its last grid.
const (
	footerRows  = 50
	footerBytes = 16 << 10
)

// remark matches how a line below a table starts.
var remark = regexp.MustCompile("(?i)^(```|" + `# |// |[*†©]+ ?\pL|\(\d+ rows?\b|` +
	`(data )?(sources?|notes?|footnotes?|quellen?|hinweise?|anmerkung(en)?|fuentes?|notas?|fonte|bron|remarques?) ?:|` +
	`(report )?(generated|exported|printed|downloaded|last updated|copyright)(:| on | at | by | from | ©| \(c\)| \d)|end of (report|file|data)\b)`)

// dropFooter takes the remarks and the empty rows off the end of a file's last grid.
// Ragged lists the rows that had to be padded or cut to fit it.
func (f *file) dropFooter(g *grid, h *header, ragged []int) {
	g.dropEmptyEnd()
	if f.options.AllRows {
		return
	}
	margin := max(0, slices.IndexFunc(h.raw, func(name string) bool { return name != "" }))
	at := func(row int) record {
		if row < 0 {
			return record{}
		}
		r := g.record(row)
		r.ragged = slices.Contains(ragged, row)
		return r
	}
	start := len(g.lines)
	for row := len(g.lines) - 1; row >= max(0, len(g.lines)-footerRows); row-- {
		r := at(row)
		if r.filled == 0 {
			continue
		}
		if r.start() > margin || r.filled > 1 && !r.ragged && !isRemark(r) {
			break
		}
		above := at(row - 1)
		if !r.ragged && above.filled > 1 && above.gap && at(row-2).gap { // every row has a blank line above it
			r.gap = false
		}
		if opensFooter(r, above, len(g.names)) {
			start = row
		}
	}
	if start == len(g.lines) {
		return
	}
	g.notes = append(g.notes, f.noteAt(g.lines[start], "footer", "left out a footer of %s, from %s; %s keeps it",
		count(g.lines[len(g.lines)-1]-g.lines[start]+1, f.unit()), excerpt([]byte(g.record(start).label())), f.options.Spelling.set("all-rows", "")))
	g.truncate(start)
	g.dropEmptyEnd()
}

// isRemark reports whether a record is a remark by its own words. With a second cell, it needs a colon to be one.
func isRemark(r record) bool {
	switch label := r.label(); {
	case r.filled == 1 || r.ragged:
		return remark.MatchString(label)
	case r.filled == 2 && strings.HasSuffix(label, ":"):
		return remark.MatchString(label) || r.gap && labelOf([]byte(label)) == unlabelled
	}
	return false
}

// opensFooter reports whether a record, with only ones like it below, is no row of
// the table. A lone word is not enough: it may be a row with missing values, or
// all that is left of a file that was cut short.
func opensFooter(r, above record, width int) bool {
	words := len(strings.Fields(r.label()))
	switch {
	case r.kind(r.start()) != word:
		return false
	case width == 1:
		return r.gap && isRemark(r)
	case r.filled > 1 && !r.gap && above.filled > 1 && strings.HasSuffix(above.label(), ":"): // the rows' labels have colons
		return false
	case isRemark(r):
		return above.filled < 2 || !remark.MatchString(above.label()) // or else the column is one of remarks
	case r.gap:
		return words > 2 || r.ragged && (r.filled == 1 || r.isFact())
	case r.filled > 1:
		return false
	}
	return words > 1 && (above.kind(r.start()) == datum || labelOf([]byte(above.label())) == totalLabel)
}

// dropEmptyEnd drops the empty rows that spreadsheets and editors leave below
// the data. Those between other rows are rows of NULLs, as a database exports them.
func (g *grid) dropEmptyEnd() {
	for len(g.lines) > 0 && g.empty(g.row(len(g.lines)-1)) {
		g.truncate(len(g.lines) - 1)
		g.dropped++
	}
}
