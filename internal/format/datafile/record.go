package datafile

import (
	"regexp"
	"slices"
	"strings"
)

// cellKind sorts cells roughly, which is enough to tell names and remarks from data.
type cellKind uint8

const (
	blank       cellKind = iota
	placeholder          // NA, or the like
	datum                // a number, a time or a truth value
	word                 // any other text
)

func kindOf(text string) cellKind {
	cell := []byte(text)
	switch {
	case text == "":
		return blank
	case isMarker(cell):
		return placeholder
	case isNumber(cell), isSpecial(cell), isMoment(cell), equalFold(cell, "true"), equalFold(cell, "false"):
		return datum
	}
	return word
}

// record is a row near the top or the bottom of a file, where it may be something other than data.
type record struct {
	line   int64
	cells  []string // without the spaces around them
	kinds  []cellKind
	filled int  // cells that are not blank
	gap    bool // a blank line or an empty row is above it
	ragged bool // it has more or fewer fields than the table
}

func newRecord(line int64, cells []string, gap bool) record {
	r := record{line: line, cells: make([]string, len(cells)), kinds: make([]cellKind, len(cells)), gap: gap}
	for i, text := range cells {
		r.cells[i] = strings.TrimSpace(text)
		r.kinds[i] = kindOf(r.cells[i])
		if r.kinds[i] != blank {
			r.filled++
		}
	}
	return r
}

func (r record) text(column int) string {
	if column >= len(r.cells) {
		return ""
	}
	return r.cells[column]
}

func (r record) kind(column int) cellKind {
	if column >= len(r.kinds) {
		return blank
	}
	return r.kinds[column]
}

// start returns the first column that is not blank, or 0.
func (r record) start() int {
	return max(0, slices.IndexFunc(r.kinds, func(c cellKind) bool { return c != blank }))
}

func (r record) label() string { return r.text(r.start()) }

func (r record) hasData() bool { return slices.Contains(r.kinds, datum) }

// repeats reports whether two of the cells are the same.
func (r record) repeats() bool {
	seen := map[string]bool{}
	for _, text := range r.cells {
		if text != "" && seen[text] {
			return true
		}
		seen[text] = true
	}
	return false
}

// isMetadata reports whether the record starts as a comment does, or as "Report:" does.
func (r record) isMetadata() bool {
	label := r.label()
	return strings.HasPrefix(label, "#") || strings.HasPrefix(label, "//") || strings.HasSuffix(label, ":")
}

// isMarkedHeader reports whether a record that starts as metadata does is likelier a header, as #id,name,age and Name:,Age: are.
func (r record) isMarkedHeader() bool {
	if r.hasData() {
		return false
	}
	if strings.HasPrefix(r.label(), "#") {
		return r.filled > 2 && !strings.Contains(r.label(), " ")
	}
	return !slices.ContainsFunc(r.cells, func(text string) bool { return text != "" && !strings.HasSuffix(text, ":") })
}

// factName matches the labels of what a statement or a report says about itself.
var factName = regexp.MustCompile(`(?i)^(from|to|total .*|von|bis)$|\b(account|balance|date|period|created|generated|exported|printed|updated|saldo|kontostand|kontonummer|datum)\b`)

// isFact reports whether the record is one such as "Opening balance,100".
func (r record) isFact() bool { return r.filled == 2 && factName.MatchString(r.label()) }

// noValue matches what people write in place of a number or a date that they lack.
var noValue = regexp.MustCompile(`(?i)^\W*(not? [\pL ]+|n\W?[ad]|tb[acd]|dn[fsq]|[cdxz]|unknown|unavailable|missing|none|nil|pending|absent|closed|cancell?ed|withheld|suppressed|` +
	`on (leave|hold|request)|k\. ?a|unbekannt|inconnu|desconocido)\W*$`)

// unitName matches what stands in a row of units: anything in brackets, a
// symbol, a common abbreviation, or a ratio of them.
var unitName = regexp.MustCompile(`(?i)^(\(.*\)|\[.*\]|[-–%‰]|\pL{0,2}\p{Sc}|°\pL?|` + unitWord + `(/` + unitWord + `)?)$`)

const unitWord = `([kmcµnμ]?(m|g|s|l|v|w|wh|pa|hz|j|mol)[23²³]?|[kmgt]b|hpa|h|hrs?|min|sec|ppm|lbs?|oz|ft|mph|deg ?[cf]?|pcs|units|years|days|percent|usd|eur|gbp|jpy|chf)`

// isUnits reports whether the record holds nothing but units of measure.
func (r record) isUnits() bool {
	return !r.hasData() && !slices.ContainsFunc(r.cells, func(text string) bool { return text != "" && !unitName.MatchString(text) })
}
