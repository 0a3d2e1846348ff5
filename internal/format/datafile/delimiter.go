package datafile

import (
	"bytes"
	"errors"
	"slices"
)

// delimiters are those that are found without being named. Of two that do equally
// well the earlier wins: a comma is the likeliest to be part of a value.
var delimiters = []byte("\t;|,")

// line is a record at the top of a text file, as one delimiter splits it.
type line struct {
	number int64
	offset int // in the text
	fields []string
	gap    bool
}

func (l line) record() record { return newRecord(l.number, l.fields, l.gap) }

// firstLines splits the first records that hold anything. One whose quotes are
// wrong, as a title's may be, counts as a single field.
func (s syntax) firstLines(data []byte, number int64) (lines []line) {
	t := tokenizer{syntax: s, data: bytes.Clone(data[:afterLastLine(data)]), line: number}
	var cells []cell
	for gap := false; t.at < len(t.data) && len(lines) < topRecords; {
		l := line{number: t.line, offset: t.at, gap: gap}
		var err error
		cells, err = t.record(cells[:0])
		if errors.Is(err, errOpenQuote) && len(lines) > 0 {
			break // it may be closed in text that has not been read
		}
		if err != nil {
			end := l.offset + indexLineEnd(t.data[l.offset:])
			cells = append(cells[:0], cell{uint32(l.offset), uint32(end), bare})
			t.at, t.line = afterLineEnd(t.data, end), l.number+1
		}
		gap = true
		for _, c := range cells[:min(len(cells), 2*maxColumns)] {
			text := t.data[c.start:c.end]
			gap = gap && len(bytes.TrimSpace(text)) == 0
			l.fields = append(l.fields, string(text))
		}
		if !gap {
			lines = append(lines, l)
		}
	}
	return lines
}

// run is neighbouring lines with the same number of fields.
type run struct{ start, length, width int }

// runs returns those of more than one field.
func runs(lines []line) (all []run) {
	for i, l := range lines {
		switch {
		case len(l.fields) < 2:
		case i > 0 && len(lines[i-1].fields) == len(l.fields):
			all[len(all)-1].length++
		default:
			all = append(all, run{i, 1, len(l.fields)})
		}
	}
	return all
}

// tableWidth returns the fields of the widest run of several lines, or else those of the first line that has several fields.
func tableWidth(lines []line) int {
	width, all := 0, runs(lines)
	for _, r := range all {
		if r.length > 1 {
			width = max(width, r.width)
		}
	}
	if width == 0 && len(all) > 0 {
		return all[0].width
	}
	return max(width, 1)
}

// fit says how well a delimiter splits the first lines. Zero means not at all.
type fit struct {
	even  bool // every line has as many fields
	lines int  // in the longest run, and a few more if a header starts it
	width int
	// from and to are the numbers of that run's first and last lines.
	from, to int64
}

func fitOf(lines []line) (best fit) {
	for _, r := range runs(lines) {
		// Further down, a few lines with the same punctuation are no table.
		if r.start > 0 && (r.length < 2 || 3*r.length < len(lines)-r.start) {
			continue
		}
		candidate := fit{even: r.length == len(lines), lines: r.length, width: r.width, from: lines[r.start].number, to: lines[r.start+r.length-1].number}
		if !candidate.even && r.length > 1 && !lines[r.start].record().hasData() && lines[r.start+1].record().hasData() {
			candidate.lines += 3
		}
		if candidate.beats(best) {
			best = candidate
		}
	}
	return best
}

func (a fit) beats(b fit) bool {
	switch {
	case a.even != b.even:
		return a.even
	case a.lines != b.lines && !a.even:
		return a.lines > b.lines
	}
	return a.width > b.width
}

// findDelimiter returns the delimiter that best splits the start of a file, and another, or 0, that splits every line alike too.
// A file that is named as TSV has tabs, unless they split nothing and another splits every line.
func findDelimiter(data []byte, quotes, namedTSV bool) (chosen, rival byte) {
	chosen = ','
	var best fit
	if namedTSV {
		chosen = '\t'
	}
	for _, candidate := range delimiters {
		if !slices.Contains(data, candidate) {
			continue
		}
		f := fitOf(syntax{delimiter: candidate, quotes: quotes}.firstLines(data, 1))
		switch {
		case namedTSV && candidate == '\t' && f.width > 0:
			return candidate, 0
		case best.width > 0 && best.from < f.from && f.to <= best.to: // it splits only some of that table's rows, as decimal commas do
		case f.beats(best) && (!namedTSV || f.even):
			if best.even {
				rival = chosen
			}
			chosen, best = candidate, f
		case f.even:
			rival = candidate
		}
	}
	return chosen, rival
}
