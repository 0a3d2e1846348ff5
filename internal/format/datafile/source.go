// Package datafile reads files as typed row batches. It never changes a value
// silently: one that does not fit its column is an error that names the file,
// line and column. It knows nothing of where the rows go.
//
// Every format is first cut into grids of text cells, without the titles, footers
// and totals that people put around a table. A survey of the cells gives a Plan, and
// the plan's reader converts them, on all cores and in order. Whatever is decided on
// the way becomes a note, and a file that can be read in two ways is refused.
package datafile

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
)

// Format is a kind of file.
type Format string

// The formats. The zero Format is found from a file's name and first bytes.
const (
	CSV       Format = "csv"
	TSV       Format = "tsv"
	Parquet   Format = "parquet"
	JSONLines Format = "jsonl"
	JSON      Format = "json" // the same, but one object around an array of them stands for that array
	XLSX      Format = "xlsx"

	zipArchive Format = "zip"
)

// DateOrder says how to read a date such as 01/02/2024.
type DateOrder string

// The orders. With the zero DateOrder, the file's own values must settle it.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
	YearFirst  DateOrder = "ymd" // which matters only where it has two digits
)

// DecimalMark is what a number has before its fraction.
type DecimalMark string

// The marks. With the zero DecimalMark, the file's own values must settle it.
const (
	Point DecimalMark = "point"
	Comma DecimalMark = "comma"
)

// Totals says what becomes of rows that are labelled as totals.
type Totals string

// The choices. With the zero Totals, a last row is left out if it is the sum of the others.
const (
	KeepTotals Totals = "keep"
	DropTotals Totals = "drop"
)

// Options settle what the files themselves leave open.
type Options struct {
	Format   Format
	Encoding string // a WHATWG label; "" is UTF-8, or what a byte-order mark says
	Sheet    string
	// Skip is the number of lines above the header. With 0, the header is searched for.
	Skip      int
	Delimiter byte // 0 finds it from the first lines
	NoQuotes  bool
	// Columns names the columns of files that have no header.
	Columns []string
	// Header insists that the first line is a header, although it looks like data or a title.
	Header bool
	// AllRows loads footers, rows of units and repeated headers as data.
	AllRows bool
	Ignore  []string
	// Types replaces the types that a new table's columns would get.
	Types map[string]schema.Type
	// Nulls are further spellings of NULL, in text columns too.
	Nulls     []string
	DateOrder DateOrder
	// EarliestYear is the first of the hundred that two digits can mean, or 0.
	EarliestYear int
	Decimal      DecimalMark
	Totals       Totals
	// Round admits values with more fractional digits than their column keeps.
	Round bool
	// Zone is that of a time without an offset in a TIMESTAMPTZ column; nil is UTC.
	Zone *time.Location

	Spelling Spelling

	// Former has the types that an earlier plan chose. A column keeps its own for as long as that holds the values.
	Former []schema.Field
	// TempDir takes copies of files. It has a default.
	TempDir string
	// Parquet decodes files of that format, which are refused without it. Files.Close closes it.
	Parquet ParquetEngine
	// CheckRoom, if set, is asked before a zip is unpacked into TempDir.
	CheckRoom func(size int64) error
}

// Files is a list of files that hold rows of one table.
type Files struct {
	options Options
	files   []*file
	notes   []note // about folders and zips
	spool   string // a temporary directory, made when first needed
	// read counts the bytes that the current pass has taken from the files.
	read atomic.Int64
}

// Open reads the files' headers. The path "-" is standard input,
// and a folder or a zip stands for the files in it.
func Open(ctx context.Context, names []string, options Options) (*Files, error) {
	return OpenPaths(ctx, lists.Map(names, func(name string) Path { return Path{name, name} }), options)
}

// Path is a file's name for messages and for its extension, and where it really is.
type Path struct{ Name, Real string }

// OpenPaths is Open for files that go by other names.
func OpenPaths(ctx context.Context, paths []Path, options Options) (*Files, error) {
	if options.Zone == nil {
		options.Zone = time.UTC
	}
	s := &Files{options: options}
	for _, path := range paths {
		if err := s.add(ctx, path, true); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// Close removes the temporary copies. Close any reader first.
func (s *Files) Close() {
	if s.options.Parquet != nil {
		s.options.Parquet.Close()
	}
	if s.spool != "" {
		_ = os.RemoveAll(s.spool)
	}
}

// Progress returns how many of the files' bytes the current pass has read. It
// may be called from any goroutine.
func (s *Files) Progress() (done, total int64) {
	for _, f := range s.files {
		total += f.size
	}
	return min(s.read.Load(), total), total
}

// Locate names the file and line of a row, counted from 1 over all the files.
// It reads them again, so it is for reporting a failure.
func (s *Files) Locate(ctx context.Context, row int64) (place string, err error) {
	for _, f := range s.files {
		err := each(ctx, f, nil, func(g *grid) ([]int64, error) { return g.lines, nil }, func(lines []int64) error {
			if row > int64(len(lines)) {
				row -= int64(len(lines))
				return nil
			}
			place = f.at(lines[row-1])
			return errEnough
		})
		if errors.Is(err, errEnough) {
			return place, nil
		}
		if err != nil {
			return "", err
		}
	}
	return "", errors.New("the files have changed")
}

func (o *Options) ignores(name string) bool {
	return slices.ContainsFunc(o.Ignore, func(ignored string) bool { return columnName(ignored) == name })
}
