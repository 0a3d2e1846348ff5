package source

import (
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"hyades/internal/lists"
)

// workbook reads a sheet of an xlsx file. The library streams a cell either as
// stored, which hides that a number is a date, or as displayed, which rounds it.
// So the sheet is read both ways in step, with every style reduced to one of a
// few formats that tell the kinds of cell apart.
type workbook struct {
	file          *file
	book          *excelize.File
	stored, shown *excelize.Rows
	epoch1904     bool
	head          header
	row           int64
}

// Built-in number formats.
const (
	generalFormat  = 0
	clockFormat    = 21 // h:mm:ss
	calendarFormat = 22 // m/d/yy h:mm
)

func (w *workbook) header() header { return w.head }

func (w *workbook) close() {
	for _, rows := range []*excelize.Rows{w.stored, w.shown} {
		if rows != nil {
			_ = rows.Close()
		}
	}
	_ = w.book.Close()
}

func (f *file) scanWorkbook() (scanner, error) {
	book, err := excelize.OpenFile(f.path)
	if err != nil {
		return nil, f.failure(fmt.Errorf("it is not a readable xlsx workbook: %s", err.Error()))
	}
	w := &workbook{file: f, book: book}
	if err = w.openSheet(); err != nil {
		err = f.failure(err)
	} else {
		err = w.readHeader()
	}
	if err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *workbook) openSheet() error {
	sheet, err := w.chooseSheet()
	if err != nil {
		return err
	}
	properties, err := w.book.GetWorkbookProps()
	if err != nil {
		return err
	}
	w.epoch1904 = properties.Date1904 != nil && *properties.Date1904
	w.reduceStyles()
	if !w.file.verified {
		if err := w.verify(sheet); err != nil {
			return err
		}
		w.file.verified = true
	}
	if w.stored, err = w.book.Rows(sheet); err != nil {
		return err
	}
	w.shown, err = w.book.Rows(sheet)
	return err
}

func (w *workbook) chooseSheet() (string, error) {
	sheets := w.book.GetSheetList()
	if name := w.file.options.Sheet; name != "" {
		if !slices.ContainsFunc(sheets, func(sheet string) bool { return strings.EqualFold(sheet, name) }) {
			return "", fmt.Errorf("there is no sheet %q; the sheets are %q", name, sheets)
		}
		return name, nil
	}
	sheets = slices.DeleteFunc(sheets, func(sheet string) bool {
		visible, _ := w.book.GetSheetVisible(sheet)
		return !visible || !w.holdsValues(sheet)
	})
	switch len(sheets) {
	case 0:
		return "", errors.New("the workbook is empty: no visible sheet has a header")
	case 1:
		return sheets[0], nil
	}
	return "", fmt.Errorf("the sheets %q all hold data; choose one with --sheet", sheets)
}

func (w *workbook) holdsValues(sheet string) bool {
	rows, err := w.book.Rows(sheet)
	if err != nil {
		return false // a chart
	}
	defer rows.Close()
	for rows.Next() {
		if cells, err := rows.Columns(excelize.Options{RawCellValue: true}); err != nil || len(cells) > 0 {
			return true
		}
	}
	return false
}

// literals matches the parts of a format code that are not placeholders, except elapsed time.
var literals = regexp.MustCompile(`(?i)"[^"]*"|[\\_*].|\[[^\]hms][^\]]*\]|\[magenta\]|general|am/pm`)

func (w *workbook) reduceStyles() {
	styles := w.book.Styles
	if styles == nil || styles.CellXfs == nil {
		return
	}
	codes := map[int]string{}
	if styles.NumFmts != nil {
		for _, format := range styles.NumFmts.NumFmt {
			codes[format.NumFmtID] = format.FormatCode
		}
		for _, format := range styles.NumFmts.NumFmt {
			if format.NumFmtID <= calendarFormat {
				format.NumFmtID = -1 // it would override one of ours
			}
		}
	}
	for i, style := range styles.CellXfs.Xf {
		if style.NumFmtID != nil {
			styles.CellXfs.Xf[i].NumFmtID = new(reducedFormat(*style.NumFmtID, codes[*style.NumFmtID]))
		}
	}
}

func reducedFormat(id int, code string) int {
	within := func(low, high int) bool { return code == "" && low <= id && id <= high }
	placeholders := strings.ToLower(literals.ReplaceAllString(code, ""))
	switch {
	case len(code) > 1 && strings.Trim(code, "0") == "":
		return id // it restores the leading zeros of a postal code or the like
	case strings.ContainsAny(placeholders, "yd"):
		return calendarFormat
	case strings.ContainsAny(placeholders, "hs"), within(18, 21), within(32, 33), within(45, 47):
		return clockFormat
	case strings.Contains(placeholders, "m"), within(14, 22), within(27, 36), within(50, 58):
		return calendarFormat
	}
	return generalFormat
}

// nextRow appends the next row that holds anything to g's data, and returns its cells.
func (w *workbook) nextRow(g *grid) ([]cell, error) {
	for w.stored.Next() && w.shown.Next() {
		w.row++
		stored, err := w.stored.Columns(excelize.Options{RawCellValue: true})
		shown, shownErr := w.shown.Columns()
		if err := errors.Join(err, shownErr); err != nil {
			return nil, fmt.Errorf("%s: %w", w.file.at(w.row), err)
		}
		if w.row <= int64(w.file.options.Skip) {
			continue
		}
		cells := make([]cell, len(stored))
		for i, text := range stored {
			if text != "" {
				display := text
				if i < len(shown) {
					display = shown[i]
				}
				cells[i] = g.add(w.value(text, display))
			}
		}
		if !g.empty(cells) {
			return cells, nil
		}
	}
	if err := w.stored.Error(); err != nil {
		return nil, w.file.failure(err)
	}
	return nil, io.EOF
}

func (w *workbook) value(stored, shown string) (string, form) {
	number, err := strconv.ParseFloat(stored, 64)
	switch {
	case err != nil:
		return stored, bare
	case stored == shown && strings.Contains(stored, ".") && strconv.FormatFloat(number, 'f', -1, 64) == stored:
		return stored, machine
	case stored == shown:
		return stored, bare
	case shown == "TRUE" || shown == "FALSE":
		return strings.ToLower(shown), machine
	case strings.Contains(shown, ":"):
		return w.moment(number, strings.Contains(shown, " ")), machine
	case len(shown) > 1 && shown[0] == '0' && strings.TrimLeft(shown, "0") == strings.TrimLeft(stored, "0"):
		return shown, bare
	case !strings.ContainsAny(stored, ".eE"):
		return stored, machine
	}
	return strconv.FormatFloat(number, 'f', -1, 64), machine
}

// moment spells a serial number of days. A workbook keeps time to the millisecond.
func (w *workbook) moment(serial float64, calendar bool) string {
	const day = 24 * 60 * 60 * 1000
	ms := int64(math.Round(serial * day))
	if !calendar {
		return fmt.Sprintf("%02d:%s", ms/3_600_000, time.UnixMilli(ms).UTC().Format("04:05.999"))
	}
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if w.epoch1904 {
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if serial < 60 { // the format counts a 29 February 1900
		ms += day
	}
	layout := "2006-01-02 15:04:05.999"
	if ms%day == 0 {
		layout = time.DateOnly
	}
	return time.UnixMilli(epoch.UnixMilli() + ms).UTC().Format(layout)
}

func (w *workbook) readHeader() (err error) {
	if names := w.file.options.Columns; names != nil {
		w.head, err = w.file.newHeader(names, 0)
		return err
	}
	var g grid
	cells, err := w.nextRow(&g)
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: the sheet is empty: it has no header", w.file.name)
	}
	if err != nil {
		return err
	}
	raw := lists.Map(cells, func(c cell) string { return string(g.data[c.start:c.end]) })
	w.head, err = w.file.newHeader(raw, w.row)
	return err
}

func (w *workbook) next() (func() (*grid, error), error) {
	g := &grid{names: w.head.names}
	width := len(g.names)
	for len(g.data)+len(g.cells) < chunkSize {
		cells, err := w.nextRow(g)
		if errors.Is(err, io.EOF) && len(g.lines) > 0 {
			w.file.read.Add(w.file.size)
			break
		}
		if err != nil {
			return nil, err
		}
		for i := width; i < len(cells); i++ {
			if !g.empty(cells[i : i+1]) {
				return nil, w.file.unnamed(w.row, i, g.data[cells[i].start:cells[i].end])
			}
		}
		g.cells = append(append(g.cells, cells[:min(width, len(cells))]...), make([]cell, max(0, width-len(cells)))...)
		g.lines = append(g.lines, w.row)
	}
	return func() (*grid, error) { return g, nil }, nil
}
