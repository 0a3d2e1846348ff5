package datafile

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// label is what a cell's words say about its row.
type label uint8

const (
	unlabelled label = iota
	totalLabel       // a word for a total, and nothing else
	looseLabel       // one among others, as in "North Total" and "Total Recall"
)

var totalWords = []string{
	"total", "totals", "grand total", "subtotal", "sub-total", "sub total", "sum", "overall",
	"summe", "gesamt", "insgesamt", "gesamtsumme", "gesamtergebnis", "zwischensumme", "totaal", "eindtotaal", "totale", "totales", "totalt", "totaux",
	"total général", "total general", "total geral", "sous-total", "somme", "suma", "summa", "soma", "i alt", "yhteensä", "razem", "celkem", "összesen", "toplam",
	"итого", "всего", "合計", "合计", "総計", "总计", "小計", "小计", "합계",
}

// alsoNames are the words for a total that people and places are called too.
var alsoNames = []string{"Somme", "Suma", "Summa", "Soma"}

// totalLengths has, for each first byte, a bit for the length of each word for a total
// that starts with it. Every row's label is tested, and few get past this.
var totalLengths = func() (lengths [256]uint64) {
	for _, w := range totalWords {
		for _, spelled := range []string{w, strings.ToUpper(w)} {
			lengths[spelled[0]] |= 1 << len(spelled)
		}
	}
	return lengths
}()

func isTotalWord(text []byte) bool {
	for len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	for len(text) > 0 && (text[len(text)-1] == ' ' || text[len(text)-1] == ':') {
		text = text[:len(text)-1]
	}
	if len(text) == 0 || totalLengths[text[0]]&(1<<len(text)) == 0 {
		return false
	}
	return slices.ContainsFunc(totalWords, func(w string) bool { return equalFold(text, w) })
}

func labelOf(text []byte) label {
	if isTotalWord(text) {
		return totalLabel
	}
	text = bytes.TrimSpace(text)
	first, last := bytes.IndexByte(text, ' '), bytes.LastIndexByte(text, ' ')
	if first > 0 && (isTotalWord(text[:first]) || isTotalWord(text[last:])) {
		return looseLabel
	}
	return unlabelled
}

// firstValue returns a row's first cell that is not NULL.
func (g *grid) firstValue(row int) []byte {
	for _, c := range g.row(row) {
		if c.form != absent {
			return g.data[c.start:c.end]
		}
	}
	return nil
}

// summary is a last row that may be a total.
type summary struct {
	label   label
	numbers []int // the columns that hold them
	remarks bool  // it has other words than its label
	named   bool  // its label is one of alsoNames
}

// summaryOf returns false for a row that is no total, whatever the sums are.
func summaryOf(r, above record) (s summary, ok bool) {
	labelMissing := false
	for column, c := range r.kinds {
		switch text := []byte(r.cells[column]); {
		case c == blank:
			labelMissing = labelMissing || above.kind(column) == word || column == above.start()
		case isNumber(text):
			s.numbers = append(s.numbers, column)
		case s.label == unlabelled && !s.remarks && labelOf(text) != unlabelled:
			s.label, s.named = labelOf(text), slices.Contains(alsoNames, r.cells[column])
		case c != placeholder && string(text) != "-":
			s.remarks = true
		}
	}
	// Row 3 follows rows 1 and 2, whatever they add up to.
	previous, _ := strconv.Atoi(above.text(0))
	counts := r.text(0) == strconv.Itoa(previous+1)
	return s, len(s.numbers) > 0 && (s.label != unlabelled || labelMissing && !s.remarks && !counts)
}

// sum adds up a column with each decimal mark, since that is not settled until the total is out of the way.
type sum struct {
	value, size [len(marks)]float64 // size adds up the magnitudes
	count       int64
}

func (s *sum) add(other sum) {
	for m := range marks {
		s.value[m] += other.value[m]
		s.size[m] += other.size[m]
	}
	s.count += other.count
}

// term returns a cell as a sum of one, and its decimal places. It is NaN with a mark that cannot read it.
func term(text []byte, f form) (s sum, scales [len(marks)]int) {
	text = bytes.TrimSpace(text)
	for m, mark := range marks {
		var n number
		s.value[m] = math.NaN()
		if plain, _ := n.read(nil, text, f, mark); plain != nil {
			s.value[m], _ = strconv.ParseFloat(string(plain), 64) // one that is out of range equals no total
			s.size[m], s.count, scales[m] = math.Abs(s.value[m]), 1, n.scale
		}
	}
	if s.count == 0 {
		return sum{}, scales
	}
	return s, scales
}

// gives reports whether a cell holds the sum. If rounded, the terms may have lost decimal places that the total kept.
func (s sum) gives(text []byte, f form, rounded bool) bool {
	total, scales := term(text, f)
	for m := range marks {
		slack := s.size[m] * 1e-12
		if rounded && scales[m] > 0 {
			slack += math.Sqrt(float64(s.count)) * math.Pow10(-scales[m])
		}
		if s.count > 0 && math.Abs(s.value[m]-total.value[m]) <= slack {
			return true
		}
	}
	return false
}

// sums are those of every column over all the rows but the last.
type sums struct {
	all, details []sum // details leaves out the rows that are labelled as totals
	subtotal     int64 // the line of the first such row
}

// verdict is what a file's last row turned out to be.
type verdict struct {
	total bool
	// subtotal is the line of the first subtotal, if the last row adds up only without those.
	subtotal int64
}

// totalCheck keeps a file's verdict, which costs a pass over it. A file whose last row cannot be a total never pays that.
type totalCheck struct {
	mu      sync.Mutex
	verdict *verdict
}

func (f *file) judgeLastRow(ctx context.Context) (verdict, error) {
	check := &f.totals
	check.mu.Lock()
	defer check.mu.Unlock()
	if check.verdict != nil {
		return *check.verdict, nil
	}
	var (
		v     verdict
		above sums
	)
	type piece struct {
		sums
		last *grid
	}
	err := eachRaw(ctx, f, nil, func(_ context.Context, g *grid) (piece, error) {
		if g.last && len(g.lines) > 0 {
			return piece{addUp(g, len(g.lines)-1), g}, nil
		}
		return piece{sums: addUp(g, len(g.lines))}, nil
	}, func(p piece) error {
		above.add(p.sums)
		if p.last != nil {
			v = above.judge(p.last)
		}
		return nil
	})
	if err == nil {
		check.verdict = &v
	}
	return v, err
}

func addUp(g *grid, rows int) sums {
	s := sums{all: make([]sum, len(g.names)), details: make([]sum, len(g.names))}
	for row := range rows {
		detail := labelOf(g.firstValue(row)) == unlabelled
		if !detail && s.subtotal == 0 {
			s.subtotal = g.lines[row]
		}
		for column := range g.names {
			value, _ := term(g.cell(row, column))
			s.all[column].add(value)
			if detail {
				s.details[column].add(value)
			}
		}
	}
	return s
}

func (s *sums) add(later sums) {
	if s.all == nil {
		*s = later
		return
	}
	for column := range s.all {
		s.all[column].add(later.all[column])
		s.details[column].add(later.details[column])
	}
	if s.subtotal == 0 {
		s.subtotal = later.subtotal
	}
}

// lastSummary is summaryOf for a grid's last row.
func (g *grid) lastSummary() (summary, bool) {
	last := len(g.lines) - 1
	if !g.last || last < 0 {
		return summary{}, false
	}
	var above record
	for row := last - 1; row >= 0 && above.filled == 0; row-- {
		above = g.record(row)
	}
	return summaryOf(g.record(last), above)
}

// judge compares the last row with the sums. Beside a word for a total one sum is
// enough, as other columns may hold averages. Without one, every number but a percentage must be a sum.
func (s *sums) judge(g *grid) verdict {
	last, ok := g.lastSummary()
	if !ok {
		return verdict{}
	}
	addsUp := func(sums []sum) bool {
		matches, rates, telling := 0, 0, false
		for _, column := range last.numbers {
			text, form := g.cell(len(g.lines)-1, column)
			if total := sums[column]; total.gives(text, form, last.label == totalLabel) {
				matches++
				// Zeros, or one row that is like the last, add up by chance.
				telling = telling || max(total.size[0], total.size[1]) != 0 && (total.count > 1 || last.label == totalLabel)
			} else if bytes.HasSuffix(bytes.TrimSpace(text), []byte("%")) {
				rates++
			}
		}
		return matches > 0 && matches+rates == len(last.numbers) && (telling || last.label == totalLabel) || telling && last.label == totalLabel
	}
	if addsUp(s.all) {
		return verdict{total: true}
	}
	if s.subtotal > 0 && addsUp(s.details) {
		return verdict{total: true, subtotal: s.subtotal}
	}
	return verdict{}
}

// dropTotals takes out the last row if it is the sum of those above, and the subtotals that it shows up.
func (f *file) dropTotals(ctx context.Context, g *grid) error {
	spell := f.options.Spelling
	if f.options.Totals == KeepTotals || f.options.Totals == "" && f.options.AllRows {
		return nil
	}
	told := f.options.Totals == DropTotals
	last, candidate := g.lastSummary()
	var v verdict
	if candidate && (!told || last.label != totalLabel) || told && g.hasLooseLabel() {
		var err error
		v, err = f.judgeLastRow(ctx)
		if err != nil {
			return err
		}
	}
	// Subtotals in earlier grids have been handed on already.
	unclear := candidate && (v.subtotal > 0 && v.subtotal < g.lines[0] || !v.total && last.label == totalLabel && !last.remarks && !last.named)
	if unclear && !told {
		why := "its numbers are not the sums of the rows above"
		if v.total {
			why = "there are subtotals far above it"
		}
		return fmt.Errorf("%s: this looks like a row of totals, but %s; leave such rows out with %s, or load them with %s",
			f.at(g.lines[len(g.lines)-1]), why, spell.set("totals", "drop"), spell.set("totals", "keep"))
	}
	rows := len(g.lines)
	if candidate && v.total {
		g.notes = append(g.notes, f.noteAt(g.lines[rows-1], "total", "left out a total of the rows above; %s keeps it", spell.set("totals", "keep")))
		g.truncate(rows - 1)
	}
	kept := false
	g.dropRows(func(row int) bool {
		text := g.firstValue(row)
		switch exact := isTotalWord(text); {
		case exact && told, v.subtotal > 0 && labelOf(text) != unlabelled:
			g.notes = append(g.notes, f.noteAt(g.lines[row], "subtotal", "left out the row labelled %s; %s keeps it", excerpt(text), spell.set("totals", "keep")))
			return true
		case exact && kept: // only the first note of a kind needs its text
			g.notes = append(g.notes, note{kind: "kept total"})
		case exact:
			kept = true
			g.notes = append(g.notes, f.noteAt(g.lines[row], "kept total", "kept the row labelled %s; %s leaves out all such rows", excerpt(text), spell.set("totals", "drop")))
		}
		return false
	})
	if g.last && len(g.lines) < rows {
		g.dropEmptyEnd()
	}
	return nil
}

func (g *grid) hasLooseLabel() bool {
	for row := range g.lines {
		if labelOf(g.firstValue(row)) == looseLabel {
			return true
		}
	}
	return false
}
