package datafile

import (
	"fmt"
	"slices"
	"strings"

	"hyades/internal/base/schema"
)

// Flags are Options as a user writes them: to `hyades load`, or in an extract's WITH clause.
type Flags struct {
	Format       string   `placeholder:"FORMAT" help:"csv, tsv, parquet, json, jsonl or xlsx. Default: by name and content."`
	Encoding     string   `placeholder:"NAME" help:"The text encoding, such as windows-1252 or shift_jis. Default: UTF-8, or as the byte-order mark says."`
	Sheet        string   `placeholder:"NAME" help:"The sheet of a workbook that has several with data."`
	Skip         uint16   `placeholder:"N" help:"Pass over N lines at the top of each file. Default: those above the header."`
	Delimiter    string   `placeholder:"CHAR" help:"The character between fields, or \"tab\". Default: found among , ; | and tab."`
	NoQuotes     bool     `help:"Take quotes as ordinary characters."`
	Columns      []string `xor:"header" placeholder:"NAME" help:"Name the columns of files that have no header."`
	Header       bool     `xor:"header" help:"Take the first line as the header although it looks like data or a title."`
	AllRows      bool     `help:"Load every row below the header: footers, units, totals and repeated headers too."`
	Ignore       []string `placeholder:"NAME" help:"Leave these columns out."`
	Type         []string `sep:"none" placeholder:"NAME=TYPE" help:"Give a new table's column this type. May be repeated."`
	Null         []string `sep:"none" placeholder:"TEXT" help:"Read this text as NULL, in text columns too. May be repeated."`
	DateOrder    string   `placeholder:"dmy|mdy|ymd" help:"How to read 01/02/2024 where the other dates do not show it."`
	EarliestYear uint16   `placeholder:"YEAR" help:"The earliest year that two digits can mean. Default: 1970, but 40 to 69 are refused."`
	Decimal      string   `placeholder:"point|comma" help:"The decimal mark, where the file does not show how to read 1,234 or 1.234."`
	Totals       string   `placeholder:"keep|drop" help:"Load or leave out all rows labelled Total. Default: leave out a last row that is the sum of the others."`
	Round        bool     `help:"Round numbers and times that have more digits than their column keeps."`
}

// Options checks the flags. parseType reads the name of a type in SQL.
func (f *Flags) Options(spell Spelling, parseType func(string) (schema.Type, error)) (Options, error) {
	o := Options{
		Spelling: spell, AllRows: f.AllRows, EarliestYear: int(f.EarliestYear),
		Format: Format(f.Format), Encoding: f.Encoding, Sheet: f.Sheet, Skip: int(f.Skip), NoQuotes: f.NoQuotes,
		Header: f.Header, Ignore: f.Ignore, Nulls: f.Null, Types: map[string]schema.Type{},
		DateOrder: DateOrder(f.DateOrder), Decimal: DecimalMark(f.Decimal), Totals: Totals(f.Totals), Round: f.Round,
	}
	for _, choice := range []struct{ flag, value, values string }{
		{"format", f.Format, "csv tsv parquet json jsonl xlsx"}, {"date-order", f.DateOrder, "dmy mdy ymd"}, {"decimal", f.Decimal, "point comma"}, {"totals", f.Totals, "keep drop"},
	} {
		if values := strings.Fields(choice.values); choice.value != "" && !slices.Contains(values, choice.value) {
			return o, fmt.Errorf("%s takes one of %s, not %q", spell.name(choice.flag), strings.Join(values, ", "), choice.value)
		}
	}
	if year := f.EarliestYear; year != 0 && (year < 1000 || year > 9900) {
		return o, fmt.Errorf("%s takes a year from 1000 to 9900, not %d", spell.name("earliest-year"), year)
	}
	if len(f.Columns) > 0 {
		o.Columns = f.Columns
	}
	switch d := f.Delimiter; {
	case d == "tab" || d == `\t`:
		o.Delimiter = '\t'
	case len(d) == 1 && d[0] < 0x80 && !strings.ContainsAny(d, "\" \r\n"):
		o.Delimiter = d[0]
	case d != "":
		return o, fmt.Errorf(`%s takes "tab", or one ASCII character other than a space or a quote`, spell.name("delimiter"))
	}
	for _, pair := range f.Type {
		i := strings.LastIndexByte(pair, '=')
		if i < 1 {
			return o, fmt.Errorf("%s takes NAME=TYPE, not %q", spell.name("type"), pair)
		}
		t, err := parseType(pair[i+1:])
		if err != nil {
			return o, fmt.Errorf("%s: %w", spell.set("type", pair), err)
		}
		o.Types[pair[:i]] = t
	}
	return o, nil
}
