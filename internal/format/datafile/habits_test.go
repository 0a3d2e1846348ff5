package datafile

import (
	"bytes"
	"encoding/csv"
	"flag"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
)

var habitTrials = flag.Int("habits", 400, "how many random tables TestRandomHabits writes")

// typist writes a random table with a random set of habits.
type typist struct {
	*rand.Rand
	decimal, thousands string
	dateLayout         string
	// stored makes numbers a workbook's own, and not text.
	stored bool
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (p typist) sometimes() bool { return p.IntN(3) == 0 }

// typedColumn has each value as it is written, and as it must be read.
type typedColumn struct {
	name          string
	written, want []string
	total         string // "" if it has none
}

func (p typist) words(name string, rows int) typedColumn {
	c := typedColumn{name: name}
	for range rows {
		text := pick(p.Rand, "Leeds", "New York", "Zoë", "Smith, Ann", `5" nail`, "a;b", "two\nlines", "Stoke on Trent")
		c.written, c.want = append(c.written, text), append(c.want, text)
	}
	return c
}

func (p typist) dates(name string, rows int) typedColumn {
	c := typedColumn{name: name}
	for range rows {
		day := time.Date(2022+p.IntN(2), 1, 1+p.IntN(365), 0, 0, 0, 0, time.UTC)
		c.written, c.want = append(c.written, day.Format(p.dateLayout)), append(c.want, day.Format(time.DateOnly))
	}
	return c
}

func (p typist) amounts(name string, rows, scale int) typedColumn {
	unit, negative := pick(p.Rand, "%s", "%s", "$%s", "%s €", "%s%%"), pick(p.Rand, "-%s", "-%s", "(%s)", "−%s", "%s-")
	spell := func(units int64) (written, plain string) {
		plain = big.NewRat(units, powersOfTen[scale]).FloatString(scale)
		whole, fraction, _ := strings.Cut(strings.TrimPrefix(plain, "-"), ".")
		for i := len(whole) - 3; i > 0; i -= 3 {
			whole = whole[:i] + p.thousands + whole[i:]
		}
		written = fmt.Sprintf(unit, strings.TrimSuffix(whole+p.decimal+fraction, p.decimal))
		if units < 0 {
			written = fmt.Sprintf(negative, written)
		}
		if p.stored {
			return plain, plain
		}
		return written, plain
	}
	c, sum := typedColumn{name: name}, int64(0)
	for row := range rows {
		units := (1 + p.Int64N(powersOfTen[1+p.IntN(7)])) * pick[int64](p.Rand, 1, 1, 1, -1)
		written, plain := spell(units)
		if row > 1 && p.IntN(8) == 0 {
			written, plain, units = "", "∅", 0
		}
		c.written, c.want, sum = append(c.written, written), append(c.want, plain), sum+units
	}
	c.total, _ = spell(sum)
	return c
}

func (p typist) table() []typedColumn {
	rows, years := 2+p.IntN(12), p.sometimes()
	columns := []typedColumn{p.words("label", rows)}
	for i := range 2 + p.IntN(2) {
		name := fmt.Sprint("amount ", i)
		if years {
			name = strconv.Itoa(2020 + i)
		}
		columns = append(columns, p.amounts(name, rows, pick(p.Rand, 0, 0, 1, 2, 3)))
	}
	if p.sometimes() {
		columns = append(columns, p.dates("day", rows))
	}
	if p.sometimes() {
		columns = append(columns, p.words("remark", rows))
	}
	return columns
}

// layOut puts the table between titles and footers.
func (p typist) layOut(columns []typedColumn) (rows [][]string) {
	across := func(cell func(typedColumn) string) (row []string) {
		for _, c := range columns {
			row = append(row, cell(c))
		}
		return row
	}
	maybe := func(more ...[]string) {
		if p.sometimes() {
			rows = append(rows, more...)
		}
	}
	maybe([]string{"Sales report"})
	maybe(pick(p.Rand, []string{"# exported today"}, []string{"Period:", "2024"}, []string{"Author:", "Ann"}))
	maybe(nil)
	maybe(append([]string{"Place", "Figures"}, make([]string, len(columns)-2)...))
	header := across(func(c typedColumn) string { return c.name })
	rows = append(rows, header)
	maybe(append([]string{"", "(kg)"}, make([]string, len(columns)-2)...))
	for row := range columns[0].written {
		rows = append(rows, across(func(c typedColumn) string { return c.written[row] }))
		if p.IntN(20) == 0 {
			rows = append(rows, header)
		}
	}
	total := across(func(c typedColumn) string { return c.total })
	total[0] = pick(p.Rand, "Total", "", "Summe", "Grand total:")
	maybe(total)
	maybe(nil, []string{"All figures are provisional"})
	maybe([]string{"Source: the accounts"})
	return rows
}

func (p typist) saveText(t *testing.T, rows [][]string, width int, delimiter rune) string {
	var out bytes.Buffer
	w := csv.NewWriter(&out)
	w.Comma = delimiter
	padded := p.sometimes()
	for _, row := range rows {
		if padded {
			row = append(slices.Clone(row), make([]string, width-len(row))...)
		}
		must(t, w.Write(row))
	}
	w.Flush()
	return write(t, pick(p.Rand, "a.csv", "a.txt"), pick(p.Rand, "", "\ufeff")+out.String())
}

func (p typist) saveWorkbook(t *testing.T, rows [][]string) string {
	book := excelize.NewFile()
	defer book.Close()
	left := p.IntN(3)
	for i, row := range rows {
		for j, text := range row {
			name, err := excelize.CoordinatesToCellName(1+left+j, 1+i)
			must(t, err)
			var value any = text
			if number, err := strconv.ParseFloat(text, 64); err == nil && p.stored {
				value = number
			}
			must(t, book.SetCellValue("Sheet1", name, value))
		}
	}
	if p.sometimes() {
		_, err := book.NewSheet("Blatt2")
		must(t, err)
		must(t, book.SetCellValue("Blatt2", "A1", "Ask Ann about these figures"))
	}
	out, err := book.WriteToBuffer()
	must(t, err)
	return write(t, "a.xlsx", out.String())
}

// differs returns the first difference between what was read and the table, or "".
func differs(got table, columns []typedColumn) string {
	if len(got.fields) != len(columns) || len(got.rows) != len(columns[0].want) {
		return "the size"
	}
	for i, c := range columns {
		if got.fields[i].Name != c.name || converted(got.fields[i].Type) == (c.name == "label" || c.name == "remark") {
			return "column " + c.name
		}
		for row, want := range c.want {
			a, isNumber := new(big.Rat).SetString(want)
			b, _ := new(big.Rat).SetString(got.rows[row][i])
			if got.rows[row][i] != want && (!isNumber || b == nil || a.Cmp(b) != 0) {
				return fmt.Sprintf("row %d of %s", row+1, c.name)
			}
		}
	}
	return ""
}

// A table reads back equal, or is refused with a flag that then makes it read back equal.
func TestRandomHabits(t *testing.T) {
	t.Parallel()
	refused := 0
	for seed := range *habitTrials {
		p := typist{Rand: rand.New(rand.NewPCG(uint64(seed), 4))}
		mark, delimiter := Point, pick(p.Rand, ',', ',', ';', '\t', '|')
		p.decimal, p.thousands = ".", pick(p.Rand, "", "", ",", "'")
		if p.sometimes() {
			mark, delimiter = Comma, ';'
			p.decimal, p.thousands = ",", pick(p.Rand, "", ".", "\u00a0")
		}
		p.dateLayout = pick(p.Rand, time.DateOnly, "02/01/2006", "1/2/2006", "1/2/06", "02.01.06", "2-Jan-06", "Mon, 2 Jan 2006", "Monday, January 2, 2006")
		order := DayFirst
		if strings.HasPrefix(p.dateLayout, "1/") {
			order = MonthFirst
		}
		p.stored = p.IntN(8) == 0
		columns := p.table()
		rows := p.layOut(columns)
		var path string
		if p.stored {
			path = p.saveWorkbook(t, rows)
		} else {
			path = p.saveText(t, rows, len(columns), delimiter)
		}

		var options Options
		got, err := read(t, options, nil, path)
		if err != nil {
			refused++
		}
		if err != nil && strings.Contains(err.Error(), "--decimal") {
			options.Decimal = mark
			got, err = read(t, options, nil, path)
		}
		if err != nil && strings.Contains(err.Error(), "--date-order") {
			options.DateOrder = order
			got, err = read(t, options, nil, path)
		}
		switch {
		case err != nil:
			t.Errorf("seed %d: %v\n%q", seed, err, rows)
		case differs(got, columns) != "":
			t.Errorf("seed %d: %s differs\n%q\n%s", seed, differs(got, columns), rows, got)
		case len(got.notes) == 0 && len(slices.DeleteFunc(rows, func(row []string) bool { return row == nil })) > 1+len(got.rows):
			t.Errorf("seed %d: rows were left out with no note", seed)
		}
	}
	t.Logf("%d of %d needed a flag", refused, *habitTrials)
	if refused > *habitTrials/10 {
		t.Errorf("%d of %d were refused", refused, *habitTrials)
	}
}
