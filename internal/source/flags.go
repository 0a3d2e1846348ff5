package cli

import (
	"errors"
	"fmt"
	"strings"

	"hyades/internal/schema"
	"hyades/internal/source"
)

// FileFlags settle what files leave open.
type FileFlags struct {
	Format    string   `enum:",csv,tsv,parquet,jsonl,xlsx" default:"" placeholder:"FORMAT" help:"csv, tsv, parquet, jsonl or xlsx. Default: by name and content."`
	Encoding  string   `placeholder:"NAME" help:"The text encoding, such as windows-1252 or shift_jis. Default: UTF-8, or as the byte-order mark says."`
	Sheet     string   `placeholder:"NAME" help:"The sheet of a workbook that has several."`
	Skip      uint16   `placeholder:"N" help:"Pass over N lines at the top of each file."`
	Delimiter string   `placeholder:"CHAR" help:"The character between fields, or \"tab\". Default: found among , ; | and tab."`
	NoQuotes  bool     `help:"Take quotes as ordinary characters."`
	Columns   []string `xor:"header" placeholder:"NAME" help:"Name the columns of files that have no header."`
	Header    bool     `xor:"header" help:"Take the first line as the header although it looks like data."`
	Ignore    []string `placeholder:"NAME" help:"Leave these columns out."`
	Type      []string `sep:"none" placeholder:"NAME=TYPE" help:"Give a new table's column this type. May be repeated."`
	Null      []string `sep:"none" placeholder:"TEXT" help:"Read this text as NULL, in text columns too. May be repeated."`
	DateOrder string   `enum:",dmy,mdy" default:"" placeholder:"dmy|mdy" help:"How to read 01/02/2024 where the other dates do not show it."`
	Decimal   string   `enum:",point,comma" default:"" placeholder:"point|comma" help:"The decimal mark, for numbers such as 1,234.5 or 1.234,5."`
	Round     bool     `help:"Round numbers and times that have more digits than their column keeps."`
}

func (f *FileFlags) options() (source.Options, error) {
	o := source.Options{
		Format: source.Format(f.Format), Encoding: f.Encoding, Sheet: f.Sheet, Skip: int(f.Skip), NoQuotes: f.NoQuotes,
		Header: f.Header, Ignore: f.Ignore, Nulls: f.Null, Types: map[string]schema.Type{},
		DateOrder: source.DateOrder(f.DateOrder), Decimal: source.DecimalMark(f.Decimal), Round: f.Round,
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
		return o, errors.New(`--delimiter takes "tab", or one ASCII character other than a space or a quote`)
	}
	for _, pair := range f.Type {
		i := strings.LastIndexByte(pair, '=')
		if i < 1 {
			return o, fmt.Errorf("--type takes NAME=TYPE, not %q", pair)
		}
		t, err := parseType(pair[i+1:])
		if err != nil {
			return o, fmt.Errorf("--type %s: %w", pair, err)
		}
		o.Types[pair[:i]] = t
	}
	return o, nil
}
