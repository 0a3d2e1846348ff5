package source

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"hyades/internal/schema"
)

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
