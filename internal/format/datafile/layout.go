package datafile

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// topRecords is how many records, not counting blank ones, the search for a header looks at.
const topRecords = 100

// top is the first records of a file or a sheet. Its methods find the header among them.
//
// The first record is the header unless there is evidence against it, so a clean
// file is never second-guessed. The evidence is of two sorts: a record that does
// not name every column is no header, and words above a column of numbers or
// dates are one.
type top struct {
	records []record
	// columns are those that the table fills, in order.
	columns []int
	// padded says that every record of a text file has as many fields as the table.
	padded bool
}

// layout is where the header is, as indexes of records.
type layout struct {
	header int
	groups int // the record above it that names groups of columns, or -1
	data   int // the first record of data; any between the header and this hold units
}

func newTop(records []record) top {
	var rows []int // for each column, how many records fill it and another
	for _, r := range records {
		if r.ragged || r.filled < 2 {
			continue
		}
		for column, c := range r.kinds {
			if column == len(rows) {
				rows = append(rows, 0)
			}
			if c != blank {
				rows[column]++
			}
		}
	}
	t := top{records: records}
	// A blank line sets nothing apart in a file that has one after every line.
	if len(records) > 3 && !slices.ContainsFunc(records[1:], func(r record) bool { return !r.gap }) {
		for i := range records {
			records[i].gap = false
		}
	}
	for least := 2; least > 0 && len(t.columns) < 2; least-- { // a stray cell makes no column
		t.columns = nil
		for column, n := range rows {
			if n >= least {
				t.columns = append(t.columns, column)
			}
		}
	}
	return t
}

func (t top) layout(o *Options) layout {
	l := layout{groups: -1}
	if !o.Header && o.Skip == 0 {
		l.header = t.belowTitles()
		switch h := l.header; {
		case t.continuesHeader(h + 1):
			l.groups, l.header = h, h+1
		case h > 0 && t.namesGroups(h-1):
			l.groups = h - 1
		}
	}
	l.data = l.header + 1
	if !o.AllRows && t.holdsUnits(l.data) {
		l.data++
	}
	return l
}

// belowTitles returns the first header that has only titles and metadata above it, or 0.
func (t top) belowTitles() int {
	for h := 1; h < len(t.records); h++ {
		if t.startsTable(h) && !t.tableAbove(h) {
			return h
		}
	}
	return 0
}

// startsTable reports whether a record can be the header, and all those above it can be passed over.
func (t top) startsTable(h int) bool {
	r := t.records[h]
	if len(t.columns) < 2 {
		return t.startsList(h)
	}
	separated, titles := false, true
	for i := h - 1; i >= 0; i-- {
		above := t.records[i]
		separated = separated || t.records[i+1].gap
		full := t.names(above) && (!above.ragged || above.filled == len(t.columns))
		switch {
		case full && !separated && (above.isMarkedHeader() || r.kind(r.start()) == datum):
			return false
		case above.isMetadata():
			titles = titles && (separated || !full)
		case full && (!separated || above.filled > 2):
			return false
		case full:
			titles = false
		case separated:
		case above.filled == 1:
			// Two columns of text under one word may be one column of "Smith, Ann".
			titles = titles && (len(t.columns) > 2 || t.padded || strings.HasPrefix(above.label(), "```"))
		case t.isLabels(i), above.ragged, above.filled == 2 && len(t.columns) > 3:
			titles = false
		default:
			return false
		}
	}
	switch {
	case r.isMetadata() && !t.isData(h+1), r.isFact() && r.hasData() && len(t.columns) > 2, !t.isLabels(h):
		return false
	case t.names(r):
		return titles || t.standsOut(h)
	case titles && t.continuesHeader(h+1):
		return true
	}
	// It leaves columns without a name, or to the record above it.
	enough := r.filled > 1 && 2*r.filled > len(t.columns) || t.namesGroups(h-1) && t.names(t.records[h-1], r)
	return enough && t.isData(h+1) && t.contrast(h) > 0
}

// startsList is startsTable for a table of one column.
func (t top) startsList(h int) bool {
	above := t.records[:h]
	comments := !slices.ContainsFunc(above, func(r record) bool { return !strings.HasPrefix(r.label(), "# ") })
	if comments {
		return !t.records[h].isMetadata() && !t.records[h].hasData()
	}
	return t.records[h].gap && !slices.ContainsFunc(above, record.hasData) && !t.records[h].hasData() && t.isData(h+1) && t.contrast(h) > 0
}

// tableAbove reports whether the records above h hold a header with data of its own, which must not be passed over.
func (t top) tableAbove(h int) bool {
	for i, r := range t.records[:h] {
		if r.filled < 2 || r.isMetadata() || r.hasData() {
			continue
		}
		rows := 0
		for j := i + 1; j < h && t.isData(j) && !t.records[j].isMetadata(); j++ {
			if !t.records[j].isFact() {
				rows++
			}
		}
		if rows > 1 || rows == 1 && t.names(r) {
			return true
		}
	}
	return false
}

// names reports whether the records, between them, have a cell for every column.
// The first column may go without, as it does when it holds row labels.
func (t top) names(records ...record) bool {
	for _, column := range t.columns[min(1, len(t.columns)):] {
		if !slices.ContainsFunc(records, func(r record) bool { return r.kind(column) != blank }) {
			return false
		}
	}
	return true
}

func (t top) isData(i int) bool { return i < len(t.records) && !t.isLabels(i) }

// isLabels reports whether every cell of a record could be a column's name.
func (t top) isLabels(i int) bool { return !t.records[i].hasData() || t.isSeries(i) }

// below returns the records of data that a header at h would have.
func (t top) below(h int) []record {
	return slices.DeleteFunc(slices.Clone(t.records[h+1:]), func(r record) bool {
		return r.ragged || !r.hasData() || r.isMetadata() && r.kind(r.start()) == word || slices.Equal(r.cells, t.records[h].cells)
	})
}

// contrast counts the columns of numbers or dates for which a record has a name.
func (t top) contrast(h int) int { return len(t.namesOfData(h)) }

// standsOut reports whether a record below another that may be the header is unlike the data. One year or date is not enough for that.
func (t top) standsOut(h int) bool {
	if r := t.records[h]; r.hasData() && !r.gap {
		return t.contrast(h) > 1
	}
	return t.contrast(h) > 0
}

// namesOfData returns the cells of a record that could name a column of numbers or dates.
func (t top) namesOfData(h int) (names []string) {
	rows, series := t.below(h), t.isSeries(h)
	for column, c := range t.records[h].kinds {
		var counts [word + 1]int
		for _, r := range rows {
			counts[r.kind(column)]++
		}
		if (c == word || c == datum && series) && counts[datum] > counts[word] {
			names = append(names, t.records[h].cells[column])
		}
	}
	return names
}

// continuesHeader reports whether a record is the lower row of a header of two.
func (t top) continuesHeader(i int) bool {
	if i >= len(t.records) || t.records[i].gap || t.records[i].ragged || !t.isLabels(i) || t.records[i].isUnits() || !t.isLabels(i-1) {
		return false
	}
	upper, lower := t.records[i-1], t.records[i]
	if slices.Equal(upper.cells, lower.cells) || !t.names(upper, lower) {
		return false
	}
	return (upper.repeats() || !t.names(upper)) && (t.standsOut(i) || t.dividesGroups(i))
}

// dividesGroups is the evidence for a header of two rows above text, where no number sets names
// apart from data. Each name in the upper row spans either several columns or both rows.
func (t top) dividesGroups(i int) bool {
	upper, lower, rows := t.records[i-1], t.records[i], t.records[i+1:]
	wide, tall := 0, 0
	for n, column := range t.columns {
		name := lower.text(column)
		switch {
		case slices.ContainsFunc(rows, func(r record) bool { return r.filled > 1 && r.text(column) == name }):
			return false // the record is like those below it
		case upper.kind(column) == blank:
		case name == "" || name == upper.text(column):
			tall++
		case n+1 < len(t.columns) && upper.kind(t.columns[n+1]) == blank:
			wide++
		default:
			return false
		}
	}
	return len(rows) > 0 && !lower.hasData() && (wide > 1 || wide == 1 && tall > 0)
}

// namesGroups reports whether a record above the header belongs to it.
func (t top) namesGroups(i int) bool {
	r := t.records[i]
	return r.filled > 1 && !t.records[i+1].gap && !r.isMetadata() && (t.isLabels(i) || t.records[i+1].repeats())
}

// holdsUnits reports whether the record below a header gives its columns' units, or describes them.
func (t top) holdsUnits(i int) bool {
	if i >= len(t.records) || len(t.columns) < 2 || t.records[i].hasData() {
		return false
	}
	r := t.records[i]
	names := t.namesOfData(i)
	if r.isUnits() {
		// USD,-,- is a row without values.
		isUnit := func(text string) bool { return strings.Trim(text, "-–") != "" }
		return len(names) > 0 && (slices.ContainsFunc(names, isUnit) || !slices.ContainsFunc(r.cells, isUnit))
	}
	// One word among numbers is more often a bad value than a description, as are <0.5 and a word that comes again.
	rows := t.below(i)
	for column, text := range r.cells {
		first, _ := utf8.DecodeRuneInString(text)
		if text != "" && (!unicode.IsLetter(first) && !unitName.MatchString(text) || slices.ContainsFunc(rows, func(row record) bool { return row.text(column) == text })) {
			return false
		}
	}
	if len(names) < 2 || r.repeats() || slices.Equal(r.cells, t.records[i-1].cells) || slices.ContainsFunc(names, noValue.MatchString) {
		return false
	}
	// Basic,Free,Unlimited is a row too: it has a label like the others, and only two single words.
	isPhrase := func(text string) bool { return strings.Contains(text, " ") || unitName.MatchString(text) }
	return len(names) > 2 || r.kind(t.columns[0]) == blank || names[0] == r.label() || slices.ContainsFunc(names, isPhrase)
}

// isSeries reports whether the numbers or dates in a record are names: years, dates
// or 1, 2, 3, in order, above values of another sort.
func (t top) isSeries(i int) bool {
	r := t.records[i]
	var columns, numbers []int
	for column, c := range r.kinds {
		if c == datum {
			columns = append(columns, column)
			number, _ := strconv.Atoi(r.cells[column])
			numbers = append(numbers, number)
		}
	}
	if len(columns) == 0 {
		return false
	}
	rows := t.below(i)
	// share counts the cells of these columns that pass a test, and all that hold data.
	share := func(rows []record, test func(string) bool) (pass, all int) {
		for _, row := range rows {
			for _, column := range columns {
				if row.kind(column) != datum {
					continue
				}
				all++
				if test(row.cells[column]) {
					pass++
				}
			}
		}
		return pass, all
	}
	every := func(test func(string) bool) bool {
		pass, all := share([]record{r}, test)
		return pass == all
	}
	noneBelow := func(test func(string) bool) bool {
		pass, all := share(rows, test)
		return pass == 0 && all > 0
	}
	isDate := func(text string) bool { return isMoment([]byte(text)) }
	switch {
	case every(isDate):
		return noneBelow(isDate)
	case every(isYear) && len(columns) == 1:
		return noneBelow(func(text string) bool { return isWhole(text) && len(text) >= 3 && len(text) <= 5 })
	case every(isYear):
		years, all := share(rows, isYear)
		return inOrder(numbers) && (2*years < all || all == 0 && r.filled > len(columns))
	}
	return every(isWhole) && len(columns) > 1 && inOrder(numbers) && numbers[len(numbers)-1]-numbers[0] == len(numbers)-1 && noneBelow(isWhole)
}

func isWhole(text string) bool { return strings.Trim(text, "0123456789") == "" }

func isYear(text string) bool {
	return len(text) == 4 && isWhole(text) && "1800" <= text && text <= "2100"
}

// inOrder reports whether numbers rise or fall throughout, or do so in each of several equal runs.
func inOrder(numbers []int) bool {
	if again := slices.Index(numbers[1:], numbers[0]) + 1; again > 1 {
		return slices.Equal(numbers[again:], numbers[:len(numbers)-again]) && inOrder(numbers[:again])
	}
	reversed := slices.Clone(numbers)
	slices.Reverse(reversed)
	return (slices.IsSorted(numbers) || slices.IsSorted(reversed)) && len(slices.Compact(reversed)) == len(numbers)
}

// columnNames returns the header's cells. A header of two rows gives its lower
// names, and puts a group's name before those that need it to be told apart.
func (t top) columnNames(l layout) []string {
	names := slices.Clone(t.records[l.header].cells)
	if l.groups < 0 {
		return names
	}
	upper := t.records[l.groups]
	names = append(names, make([]string, max(0, len(upper.cells)-len(names)))...)
	uses := map[string]int{}
	for _, name := range names {
		uses[columnName(name)]++
	}
	groups, needed := make([]string, len(names)), map[string]bool{}
	for i, name := range names {
		groups[i] = upper.text(i)
		if groups[i] == "" && i > 0 && name != "" {
			groups[i] = groups[i-1]
		}
		if name != "" && uses[columnName(name)] > 1 {
			needed[groups[i]] = true
		}
	}
	for i, name := range names {
		if name == "" || needed[groups[i]] && name != groups[i] {
			names[i] = strings.TrimSpace(groups[i] + " " + name)
		}
	}
	return names
}
