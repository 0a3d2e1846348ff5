package source

import (
	"regexp"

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

var totalLabel = regexp.MustCompile(`(?i)^\s*((grand )?totals?|sum):?\s*$`)

// isTotal reports whether a row's first value labels it as a total.
func (g *grid) isTotal(row int) bool {
	for column := 0; column < len(g.names) && g.arrays == nil; column++ {
		if text, form := g.cell(row, column); form != absent {
			return form != str && totalLabel.Match(text)
		}
	}
	return false
}

// totalLine returns the line of the last row if that is a total, or 0.
func (g *grid) totalLine() int64 {
	if last := len(g.lines) - 1; last >= 0 && g.isTotal(last) {
		return g.lines[last]
	}
	return 0
}

func (g *grid) dropTotals() {
	kept, width := 0, len(g.names)
	for row := 0; row < len(g.lines) && g.arrays == nil; row++ {
		if !g.isTotal(row) {
			copy(g.cells[kept*width:], g.cells[row*width:(row+1)*width])
			g.lines[kept] = g.lines[row]
			kept++
		}
	}
	if g.arrays == nil {
		g.cells, g.lines = g.cells[:kept*width], g.lines[:kept]
	}
}

func (g *grid) release() {
	for _, a := range g.arrays {
		if a != nil {
			a.Release()
		}
	}
}
