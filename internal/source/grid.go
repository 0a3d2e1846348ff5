package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"hyades/internal/schema"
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

// header is what a file says about its columns ahead of its rows. It is empty
// for JSON Lines, where any row may bring a new column.
type header struct {
	names []string // "" where a cell of the header is empty
	raw   []string
	line  int64         // of the header; 0 if it is not a line of the file
	types []schema.Type // nil, or a zero type, where the values must show it
}

// newHeader turns a header's cells into column names.
func (f *file) newHeader(raw []string, line int64) (header, error) {
	place := f.name
	if line > 0 {
		place = f.at(line)
	}
	for line > 0 && len(raw) > 1 && columnName(raw[len(raw)-1]) == "" {
		raw = raw[:len(raw)-1] // separators after the last name
	}
	if len(raw) > maxColumns {
		return header{}, fmt.Errorf("%s: there are %d columns, and a table has at most %d", place, len(raw), maxColumns)
	}
	h := header{raw: raw, line: line}
	for i, text := range raw {
		if err := checkText([]byte(text)); err != nil {
			return header{}, fmt.Errorf("%s, column %d: %w", place, i+1, err)
		}
		name := columnName(text)
		if j := slices.Index(h.names, name); j >= 0 && name != "" {
			return header{}, fmt.Errorf("%s: columns %d (%s) and %d (%s) would both be named %q; rename one, or name them all with --columns (and --skip 1 to pass over a header)",
				place, j+1, excerpt([]byte(raw[j])), i+1, excerpt([]byte(text)), name)
		}
		h.names = append(h.names, name)
	}
	if h.names[0] == "" && !slices.Contains(h.names, indexColumn) {
		h.names[0] = indexColumn
	}
	return h, nil
}

// indexColumn names a first column without a name, as R and pandas write their row labels.
const indexColumn = "column1"

func columnName(text string) string {
	name := strings.ToLower(strings.TrimSpace(text))
	for len(name) > maxName {
		_, size := utf8.DecodeLastRuneInString(name[:min(len(name), maxName+utf8.UTFMax)])
		name = name[:min(len(name), maxName+utf8.UTFMax)-size]
	}
	return name
}

// scanner cuts a file into pieces, in order.
type scanner interface {
	header() header
	// next returns a function, safe on any goroutine, that parses the next
	// piece. It must be called. After the last piece next returns io.EOF.
	next() (func() (*grid, error), error)
	close()
}

// scan opens the file. Targets holds the columns' types, where they are settled.
func (f *file) scan(ctx context.Context, targets map[string]schema.Type) (scanner, error) {
	switch f.format {
	case Parquet:
		return f.scanParquet(ctx, targets)
	case JSONLines:
		return f.scanJSON()
	case XLSX:
		return f.scanWorkbook()
	}
	return f.scanDelimited()
}

// errEnough ends a pass early.
var errEnough = errors.New("enough rows")

// each runs work on the file's grids in parallel, and visits the results in the
// file's order, so that the error is always that of the first bad row's piece.
func each[T any](ctx context.Context, f *file, targets map[string]schema.Type, work func(*grid) (T, error), visit func(T) error) error {
	type outcome struct {
		value T
		err   error
	}
	group, ctx := errgroup.WithContext(ctx)
	rows, err := f.scan(ctx, targets)
	if err != nil {
		return err
	}
	defer rows.close()
	queue := make(chan chan outcome, min(runtime.GOMAXPROCS(0), 16))
	group.Go(func() error {
		defer close(queue)
		for {
			result := make(chan outcome, 1)
			select {
			case queue <- result:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			parse, err := rows.next()
			if err != nil {
				result <- outcome{err: err}
				return nil
			}
			group.Go(func() error {
				var o outcome
				var g *grid
				if g, o.err = parse(); o.err == nil {
					if f.options.Totals == DropTotals {
						g.dropTotals()
					}
					o.value, o.err = work(g)
					g.release()
				}
				result <- o
				return nil
			})
		}
	})
	group.Go(func() error {
		for result := range queue {
			o := <-result
			if o.err == io.EOF { //nolint:errorlint // a wrapped one is a failure
				return nil
			}
			if o.err == nil {
				o.err = visit(o.value)
			}
			if o.err != nil {
				return o.err
			}
		}
		return nil
	})
	return group.Wait()
}
