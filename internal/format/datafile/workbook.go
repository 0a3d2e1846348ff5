package datafile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"hyades/internal/base/lists"
)

// workbook reads the table in a sheet of an xlsx file.
type workbook struct {
	ctx   context.Context
	file  *file
	book  *xlsx
	sheet *sheet
	head  header
	// ahead has the rows that have been read and not handed out: enough to find the header, and later the footer.
	ahead    []sheetRow
	previous int64 // the number of the row before them
	drained  bool
}

// chosenSheet is what needs finding only once for a workbook.
type chosenSheet struct {
	part   string
	merged []area
	notes  []note
}

func (w *workbook) header() header { return w.head }

func (w *workbook) close() {
	if w.sheet != nil {
		w.sheet.close()
	}
	w.book.close()
}

func (f *file) scanWorkbook(ctx context.Context) (scanner, error) {
	book, err := f.openXLSX(ctx)
	if err != nil {
		return nil, f.failure(err)
	}
	w := &workbook{ctx: ctx, file: f, book: book}
	err = w.openSheet()
	if err != nil {
		err = f.failure(err)
	} else {
		err = w.readHeader()
	}
	if err != nil {
		w.close()
		return nil, err
	}
	w.head.notes = slices.Concat(f.sheet.notes, w.head.notes)
	return w, nil
}

func (w *workbook) openSheet() (err error) {
	chosen := &w.file.sheet
	if chosen.part == "" {
		chosen.part, chosen.notes, err = w.chooseSheet()
		if err != nil {
			return err
		}
		chosen.merged, err = w.book.mergedAreas(w.ctx, chosen.part)
		if err != nil {
			return err
		}
	}
	w.sheet, err = w.book.openSheet(chosen.part, chosen.merged)
	return err
}

// notesSheet matches the names of sheets that describe the data.
var notesSheet = regexp.MustCompile(`(?i)^\W*(read[ _-]?me|(foot)?notes?|about|info(rmation)?|meta ?data|cover( sheet| page)?|(table of )?contents|legend|instructions|` +
	`documentation|description|definitions|(data )?dictionary|glossary|sources?|disclaimer|hinweise|erläuterungen|lisez[ -]?moi|notas)\W*$`)

func (w *workbook) chooseSheet() (part string, notes []note, err error) {
	spell := w.file.options.Spelling
	names := func(sheets []sheetEntry) []string {
		return lists.Map(sheets, func(s sheetEntry) string { return s.name })
	}
	if name := w.file.options.Sheet; name != "" {
		i := slices.IndexFunc(w.book.sheets, func(s sheetEntry) bool { return strings.EqualFold(s.name, name) })
		if i < 0 {
			return "", nil, fmt.Errorf("there is no sheet %q; the sheets are %q", name, names(w.book.sheets))
		}
		return w.book.sheets[i].part, nil, nil
	}
	var filled, notNotes, tables []sheetEntry
	for _, s := range w.book.sheets {
		holdsValues, isProse := w.skim(s)
		if !holdsValues {
			continue
		}
		if s.hidden {
			notes = append(notes, w.file.noteAt(0, "hidden", "passed over the hidden sheet %q; %s chooses it", s.name, spell.name("sheet")))
			continue
		}
		filled = append(filled, s)
		if notesSheet.MatchString(s.name) {
			continue
		}
		notNotes = append(notNotes, s)
		if !isProse {
			tables = append(tables, s)
		}
	}
	for _, candidates := range [][]sheetEntry{filled, notNotes, tables} {
		if len(candidates) != 1 {
			continue
		}
		chosen := candidates[0]
		if others := slices.DeleteFunc(filled, func(s sheetEntry) bool { return s == chosen }); len(others) > 0 {
			notes = append(notes, w.file.noteAt(0, "sheet", "read the sheet %q, and took %q for notes; %s chooses another", chosen.name, names(others), spell.name("sheet")))
		}
		return chosen.part, notes, nil
	}
	if len(filled) == 0 {
		return "", nil, errors.New("the workbook is empty: no visible sheet has a header")
	}
	return "", nil, fmt.Errorf("the sheets %q all hold data; choose one with %s", names(filled), spell.name("sheet"))
}

// skim looks at the top of a sheet. One that cannot be read counts as a table, so that choosing it shows why.
func (w *workbook) skim(entry sheetEntry) (holdsValues, isProse bool) {
	s, err := w.book.openSheet(entry.part, nil)
	if err != nil {
		return true, false
	}
	defer s.close()
	for rows := range topRecords {
		row, err := s.next(w.ctx)
		if errors.Is(err, io.EOF) {
			return rows > 0, true
		}
		if r := row.record(0); err != nil || !r.isMetadata() && (r.filled > 1 || r.hasData() && rows > 2) {
			return true, false
		}
	}
	return true, false
}

func (r sheetRow) record(previous int64) record {
	return newRecord(r.number, lists.Map(r.cells, func(c sheetCell) string { return c.text }), r.number > previous+1)
}

// readAhead fills ahead with more rows than a header's search or a footer takes.
func (w *workbook) readAhead() error {
	for !w.drained && len(w.ahead) <= max(topRecords, footerRows) {
		row, err := w.sheet.next(w.ctx)
		switch {
		case errors.Is(err, io.EOF):
			w.drained = true
			// A library that cannot calculate saves 0 for every formula.
			if w.book.recalculates && w.sheet.zero != "" && !w.sheet.calculated {
				return w.file.failure(errUncalculated(w.sheet.zero))
			}
		case err != nil:
			return w.file.failure(err)
		case row.number > int64(w.file.options.Skip):
			w.ahead = append(w.ahead, row)
		}
	}
	return nil
}

func (w *workbook) readHeader() (err error) {
	if names := w.file.options.Columns; names != nil {
		w.head, err = w.file.newHeader(names, 0)
		return err
	}
	if err := w.readAhead(); err != nil {
		return err
	}
	if len(w.ahead) == 0 {
		return fmt.Errorf("%s: the sheet is empty: it has no header", w.file.name)
	}
	var records []record
	var previous int64
	for _, row := range w.ahead {
		records = append(records, row.record(previous))
		previous = row.number
	}
	head, l, err := w.file.findHeader(newTop(records))
	w.head = head
	w.previous = w.ahead[l.data-1].number
	w.ahead = w.ahead[l.data:]
	return err
}

func (w *workbook) next() (func() (*grid, error), error) {
	g := &grid{names: w.head.names}
	merged := false
	for {
		if err := w.readAhead(); err != nil {
			return nil, err
		}
		if len(w.ahead) == 0 || !w.drained && len(g.data)+len(g.cells) >= chunkSize {
			break
		}
		row := w.ahead[0]
		if err := w.addRow(g, row); err != nil {
			return nil, err
		}
		if row.filled && !merged {
			merged = true
			g.notes = append(g.notes, w.file.noteAt(row.number, "merged", "a cell that is merged over several rows gives each of them its value"))
		}
		w.previous = row.number
		w.ahead = w.ahead[1:]
	}
	if len(g.lines) == 0 {
		return nil, io.EOF
	}
	if w.drained {
		g.last = true
		w.file.read.Add(w.file.size)
		w.file.dropFooter(g, &w.head, nil)
		if w.book.recalculates && w.sheet.zero != "" {
			g.notes = append(g.notes, w.file.noteAt(0, "formula", "the workbook asks to be recalculated, so the 0 in cell %s may not be its formula's result", w.sheet.zero))
		}
	}
	return func() (*grid, error) { return g, nil }, nil
}

func (w *workbook) addRow(g *grid, row sheetRow) error {
	for i, c := range widen(row.cells, len(g.names)) {
		switch {
		case i < len(g.names) && c.text == "":
			g.cells = append(g.cells, cell{})
		case i < len(g.names):
			g.cells = append(g.cells, g.add(c.text, c.form))
		case !c.isBlank():
			return w.file.unnamed(row.number, i, []byte(c.text))
		}
	}
	if row.number > w.previous+1 {
		g.gaps = append(g.gaps, row.number)
	}
	g.lines = append(g.lines, row.number)
	return nil
}
