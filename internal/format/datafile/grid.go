package datafile

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// The limits of a file.
const (
	maxRecord  = 64 << 20 // bytes
	maxColumns = 1600
	maxName    = 63 // bytes, as in PostgreSQL
)

// form is what a file's syntax says about a cell.
type form uint8

const (
	absent   form = iota // NULL
	bare                 // typed by someone; it may be anything
	quoted               // the same, but never NULL in a text column
	machine              // a number, truth value or time in the format's own notation
	str                  // a JSON string: a time or text, never a number
	document             // a JSON object or array
)

// cell is a span of a grid's data.
type cell struct {
	start, end uint32
	form       form
}

// grid is a run of rows as text.
type grid struct {
	names []string
	data  []byte
	cells []cell  // row by row, len(names) to a row
	lines []int64 // where each row starts in the file
	// arrays holds, for a format with types, each column that needs no conversion. Its cells are absent.
	arrays []arrow.Array
	// dropped counts the rows of empty cells that were left off the end of the file.
	dropped int
	// last marks the end of a CSV, TSV or xlsx file. In that grid, gaps has the lines that have a blank one above.
	last  bool
	gaps  []int64
	notes []note
}

func (g *grid) cell(row, column int) ([]byte, form) {
	c := g.cells[row*len(g.names)+column]
	return g.data[c.start:c.end], c.form
}

// add returns a cell for text, which it copies into the grid's data.
func (g *grid) add(text string, f form) cell {
	g.data = append(g.data, text...)
	return cell{uint32(len(g.data) - len(text)), uint32(len(g.data)), f}
}

func (g *grid) holdsValues(column int) bool {
	for row := range g.lines {
		if _, form := g.cell(row, column); form != absent {
			return true
		}
	}
	return false
}

func (g *grid) row(row int) []cell { return g.cells[row*len(g.names) : (row+1)*len(g.names)] }

func (g *grid) record(row int) record {
	cells := make([]string, len(g.names))
	for column := range cells {
		text, _ := g.cell(row, column)
		cells[column] = string(text)
	}
	_, gap := slices.BinarySearch(g.gaps, g.lines[row])
	return newRecord(g.lines[row], cells, gap || row > 0 && g.empty(g.row(row-1)))
}

// empty reports whether the cells hold nothing but spaces, outside quotes.
func (g *grid) empty(cells []cell) bool {
	return !slices.ContainsFunc(cells, func(c cell) bool { return c.form == quoted || len(bytes.TrimSpace(g.data[c.start:c.end])) > 0 })
}

func (g *grid) truncate(rows int) {
	g.cells = g.cells[:rows*len(g.names)]
	g.lines = g.lines[:rows]
}

// dropRows calls drop for each row in turn, and takes out those for which it is true.
func (g *grid) dropRows(drop func(row int) bool) {
	kept := 0
	for row := range g.lines {
		if drop(row) {
			continue
		}
		if kept < row {
			copy(g.row(kept), g.row(row))
			g.lines[kept] = g.lines[row]
		}
		kept++
	}
	g.truncate(kept)
}

func (g *grid) release() {
	for _, a := range g.arrays {
		if a != nil {
			a.Release()
		}
	}
}
