package pgcopy

import (
	"bytes"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
)

// The control characters that have an escape in the text format, and the letters for them.
const (
	controls       = "\b\f\n\r\t\v"
	controlLetters = "bfnrtv"
)

// textSource splits the records of text or csv into fields.
type textSource struct {
	lines
	headerDue           bool
	neverNull, alsoNull []bool // by column: FORCE_NOT_NULL and FORCE_NULL
	fields              [][]byte
	unescaped           []byte // has room for a whole record, so that fields never move
}

func newTextSource(in io.Reader, t *target, o Options) *textSource {
	if o.encoding != nil {
		in = transform.NewReader(in, o.encoding.NewDecoder())
	}
	s := &textSource{lines: lines{target: t, Options: o, in: in}, headerDue: o.header}
	for _, c := range t.columns {
		s.neverNull, s.alsoNull = append(s.neverNull, o.forceNotNull.has(c.Name)), append(s.alsoNull, o.forceNull.has(c.Name))
	}
	return s
}

func (s *textSource) next() ([][]byte, error) {
	if s.headerDue {
		s.headerDue = false
		if err := s.readHeader(); err != nil {
			return nil, err
		}
	}
	s.row++
	record, err := s.lines.next()
	if err != nil {
		return nil, err
	}
	s.split(record)
	switch {
	case s.encoding != nil && bytes.ContainsRune(record, utf8.RuneError):
		return nil, s.atLine(sqlerr.New(sqlerr.UntranslatableCharacter, `a byte is no character in encoding "%s"`, s.encoding), record)
	case len(s.fields) > len(s.columns):
		return nil, s.misshapen(badFormat("extra data after last expected column"), record)
	case len(s.fields) < len(s.columns):
		name := s.columns[len(s.fields)].Name
		err := s.misshapen(badFormat(`missing data for column "%s"`, name), record)
		err.Column = name
		return nil, err
	}
	for i, field := range s.fields {
		if field == nil && s.neverNull[i] {
			s.fields[i] = []byte(s.null)
		} else if s.alsoNull[i] && string(field) == s.null {
			s.fields[i] = nil
		}
	}
	return s.fields, nil
}

// misshapen places an error in a record's shape, and looks for its likely cause.
func (s *textSource) misshapen(err *sqlerr.Error, record []byte) *sqlerr.Error {
	if notText := pgvalue.CheckText(record); notText != nil {
		return s.atLine(withEncodingHint(notText), nil)
	}
	if len(bytes.TrimSpace(record)) == 0 {
		err = err.WithHint("The line is blank, and COPY reads every line as a row.")
	} else if len(s.fields) == 1 && len(s.columns) > 1 {
		err = err.WithHint("The line has no delimiter %q. Name the file's own with the DELIMITER option.", s.delimiter)
	}
	return s.atLine(err, record)
}

func (s *textSource) readHeader() error {
	record, err := s.lines.next()
	if err != nil {
		return err
	}
	if err := pgvalue.CheckText(record); err != nil {
		return s.atLine(withEncodingHint(err), nil)
	}
	if !s.matchHeader {
		return nil
	}
	s.split(record)
	if len(s.fields) != len(s.columns) {
		return s.misshapen(badFormat("wrong number of fields in header line: expected %d", len(s.columns)), record)
	}
	for i, field := range s.fields {
		if want := s.columns[i].Name; string(field) != want {
			return s.atLine(badFormat(`column name mismatch in header line field %d: got "%s", expected "%s"`, i+1, pgvalue.Excerpt(field), want), record)
		}
	}
	return nil
}

// split fills fields, and stops at the first that is one too many.
func (s *textSource) split(record []byte) {
	s.fields, s.unescaped = s.fields[:0], slices.Grow(s.unescaped[:0], len(record)+1)
	delimiter, special := s.delimiter, byte('\\')
	if s.format == csvFormat {
		special = s.quote
	}
	for len(s.fields) <= len(s.columns) {
		end := 0
		for end < len(record) && record[end] != delimiter && record[end] != special {
			end++
		}
		field := record[:end]
		switch {
		case end == len(record) || record[end] == delimiter:
		case s.format == csvFormat:
			field, end = s.unquote(record)
		default:
			field, end = s.unescape(record)
		}
		// NULL is known by its raw text, so a quoted or escaped look-alike is data.
		if string(record[:end]) == s.null {
			field = nil
		}
		s.fields = append(s.fields, field)
		if end == len(record) {
			return
		}
		record = record[end+1:]
	}
}

// keep records that the field in out, which extends s.unescaped, is in use.
func (s *textSource) keep(out []byte) []byte {
	field := out[len(s.unescaped):]
	s.unescaped = out
	return field
}

func (s *textSource) unquote(record []byte) (field []byte, end int) {
	out, quoted := s.unescaped, false
	delimiter, quote, escape := s.delimiter, s.quote, s.escape
	for ; end < len(record) && (quoted || record[end] != delimiter); end++ {
		switch c := record[end]; {
		case c == escape && quoted && end+1 < len(record) && (record[end+1] == escape || record[end+1] == quote):
			end++
			out = append(out, record[end])
		case c == quote:
			quoted = !quoted
		default:
			out = append(out, c)
		}
	}
	return s.keep(out), end
}

func (s *textSource) unescape(record []byte) (field []byte, end int) {
	out := s.unescaped
	for end < len(record) && record[end] != s.delimiter {
		c := record[end]
		end++
		if c == '\\' {
			if end == len(record) {
				break
			}
			var size int
			c, size = readEscape(record[end:])
			end += size
		}
		out = append(out, c)
	}
	return s.keep(out), end
}

// readEscape reads what follows a backslash.
func readEscape(s []byte) (c byte, size int) {
	if i := strings.IndexByte(controlLetters, s[0]); i >= 0 {
		return controls[i], 1
	}
	start, base, digits := 0, 8, "01234567"
	if s[0] == 'x' {
		start, base, digits = 1, 16, "0123456789abcdefABCDEF"
	}
	size = start
	for size < min(3, len(s)) && strings.IndexByte(digits, s[size]) >= 0 {
		size++
	}
	if size == start {
		return s[0], 1
	}
	n, _ := strconv.ParseUint(string(s[start:size]), base, 16)
	return byte(n), size
}
