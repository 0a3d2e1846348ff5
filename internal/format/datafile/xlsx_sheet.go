package datafile

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// sheet streams the rows of a worksheet.
type sheet struct {
	book    *xlsx
	part    string
	in      io.ReadCloser
	decoder *xml.Decoder
	row     int64

	// pending has the merged areas that start below the current row, in order, and active those that reach it.
	pending, active []area

	// zero is the first formula whose saved result is 0, and calculated says that some formula has another.
	zero       string
	calculated bool
}

// sheetRow is a row that holds something.
type sheetRow struct {
	number int64
	cells  []sheetCell
	filled bool // from a merged cell above
}

type sheetCell struct {
	text string
	form form
}

func (c sheetCell) isBlank() bool { return strings.TrimSpace(c.text) == "" }

// area is the first column of a merged area that has several rows. The value is stored in its top cell only.
type area struct {
	column      int
	top, bottom int64
	value       sheetCell
}

func (x *xlsx) openSheet(part string, merged []area) (*sheet, error) {
	in, err := x.open(part)
	if err != nil {
		return nil, err
	}
	return &sheet{book: x, part: part, in: in, decoder: xml.NewDecoder(in), pending: merged}, nil
}

func (s *sheet) close() { _ = s.in.Close() }

// next returns io.EOF after the last row, once the rest of the part has proved whole.
func (s *sheet) next(ctx context.Context) (sheetRow, error) {
	for ctx.Err() == nil {
		token, err := s.decoder.Token()
		if errors.Is(err, io.EOF) {
			return sheetRow{}, io.EOF
		}
		if err != nil {
			return sheetRow{}, damaged(s.part, err)
		}
		start, ok := token.(xml.StartElement)
		if !ok || start.Name.Local != "row" {
			continue
		}
		s.row++
		if number, err := strconv.ParseInt(attribute(start, "r"), 10, 64); err == nil {
			s.row = number
		}
		cells, err := s.readCells()
		if err != nil {
			return sheetRow{}, err
		}
		if slices.ContainsFunc(cells, func(c sheetCell) bool { return !c.isBlank() }) {
			return s.fillMerged(sheetRow{number: s.row, cells: cells}), nil
		}
	}
	return sheetRow{}, context.Cause(ctx)
}

func (s *sheet) readCells() (cells []sheetCell, err error) {
	for column, size := -1, 0; ; {
		start, more, err := s.child()
		if err != nil || !more {
			return cells, err
		}
		column++
		if name := attribute(start, "r"); name != "" {
			number, _, err := excelize.CellNameToCoordinates(name)
			if err != nil {
				return nil, damaged(s.part, err)
			}
			column = number - 1
		}
		c, err := s.readCell(start, column)
		if err != nil {
			return nil, err
		}
		size += len(c.text)
		if size > maxRecord || column >= excelize.MaxColumns {
			return nil, fmt.Errorf("row %d has more than %d MB or %d cells", s.row, maxRecord>>20, excelize.MaxColumns)
		}
		if c.text != "" {
			cells = widen(cells, column+1)
			cells[column] = c
		}
	}
}

func widen(cells []sheetCell, width int) []sheetCell {
	return append(cells, make([]sheetCell, max(0, width-len(cells)))...)
}

// child returns the next element inside the current one, or false at its end.
func (s *sheet) child() (xml.StartElement, bool, error) {
	for {
		token, err := s.decoder.Token()
		if err != nil {
			return xml.StartElement{}, false, damaged(s.part, err)
		}
		switch t := token.(type) {
		case xml.StartElement:
			return t, true, nil
		case xml.EndElement:
			return xml.StartElement{}, false, nil
		}
	}
}

func (s *sheet) readCell(start xml.StartElement, column int) (sheetCell, error) {
	var stored string
	var formula, hasValue bool
	for {
		element, more, err := s.child()
		if err != nil {
			return sheetCell{}, err
		}
		if !more {
			break
		}
		text, err := readText(s.decoder)
		if err != nil {
			return sheetCell{}, damaged(s.part, err)
		}
		switch element.Name.Local {
		case "f":
			formula = true
		case "v", "is":
			stored = cmp.Or(text, stored)
			hasValue = true
		}
	}
	kind := attribute(start, "t")
	if formula {
		name, _ := excelize.CoordinatesToCellName(column+1, int(s.row)) // it serves only a message
		switch {
		case !hasValue || stored == "" && kind != "str": // text may be empty
			return sheetCell{}, errUncalculated(name)
		case stored == "0":
			s.zero = cmp.Or(s.zero, name)
		default:
			s.calculated = true
		}
	}
	if stored == "" {
		return sheetCell{}, nil
	}
	return s.value(stored, kind, attribute(start, "s"))
}

func errUncalculated(cell string) error {
	return fmt.Errorf("the formula in cell %s has no saved result; recalculate and save the workbook in a spreadsheet program", cell)
}

func (s *sheet) value(stored, kind, style string) (sheetCell, error) {
	switch kind {
	case "s":
		text, err := s.book.strings.get(stored)
		if err != nil {
			return sheetCell{}, damaged(s.part, err)
		}
		return sheetCell{text, bare}, nil
	case "b":
		return sheetCell{strconv.FormatBool(isTrue(stored)), machine}, nil
	case "d":
		return sheetCell{stored, machine}, nil
	case "str", "inlineStr", "e":
		return sheetCell{stored, bare}, nil
	}
	// As in a spreadsheet program, a style that is empty or unknown is the default one.
	index, _ := strconv.Atoi(style)
	var format cellFormat
	if index >= 0 && index < len(s.book.formats) {
		format = s.book.formats[index]
	}
	text, form := s.book.number(stored, format)
	return sheetCell{text, form}, nil
}

// fillMerged repeats a merged cell's value in each of its rows. It is not repeated across columns, where it would count twice.
func (s *sheet) fillMerged(row sheetRow) sheetRow {
	for ; len(s.pending) > 0 && s.pending[0].top <= row.number; s.pending = s.pending[1:] {
		a := s.pending[0]
		if a.top == row.number && a.column < len(row.cells) && !row.cells[a.column].isBlank() {
			a.value = row.cells[a.column]
			s.active = append(s.active, a)
		}
	}
	s.active = slices.DeleteFunc(s.active, func(a area) bool { return a.bottom < row.number })
	for _, a := range s.active {
		if a.top < row.number {
			row.cells = widen(row.cells, a.column+1)
			row.cells[a.column], row.filled = a.value, true
		}
	}
	return row
}

// mergedAreas returns a sheet's areas, in order. They are listed after its rows,
// so this takes a pass of its own, which parses no other tag.
func (x *xlsx) mergedAreas(ctx context.Context, part string) (areas []area, err error) {
	in, err := x.open(part)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	for tags := bufio.NewReaderSize(cancellable{ctx, in}, 64<<10); ; {
		tag, err := tags.ReadSlice('<')
		switch {
		case errors.Is(err, io.EOF):
			slices.SortFunc(areas, func(a, b area) int { return cmp.Compare(a.top, b.top) })
			return areas, nil
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case err != nil:
			return nil, cmp.Or(context.Cause(ctx), damaged(part, err))
		case !bytes.Contains(tag, []byte("mergeCell")):
			continue
		}
		token, _ := xml.NewDecoder(strings.NewReader("<" + string(tag))).RawToken() // the rows' pass reports bad XML
		start, _ := token.(xml.StartElement)
		from, to, isRange := strings.Cut(attribute(start, "ref"), ":")
		if start.Name.Local != "mergeCell" || !isRange {
			continue
		}
		column, top, err := excelize.CellNameToCoordinates(from)
		_, bottom, otherErr := excelize.CellNameToCoordinates(to)
		if err := cmp.Or(err, otherErr); err != nil {
			return nil, damaged(part, err)
		}
		if bottom > top {
			areas = append(areas, area{column: column - 1, top: int64(top), bottom: int64(bottom)})
		}
	}
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}
