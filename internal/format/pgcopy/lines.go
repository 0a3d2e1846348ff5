package pgcopy

import (
	"bytes"
	"io"
	"slices"
)

const (
	readSize      = 128 << 10
	endMarker     = `\.`
	byteOrderMark = "\uFEFF"
)

// lines splits text or csv into records. As in PostgreSQL, the first line's
// ending is the only one allowed, so that a stray CR or LF cannot split a row.
type lines struct {
	*target
	Options
	in     io.Reader
	buf    []byte
	rest   []byte // the unread end of buf
	err    error  // from in
	ending string // "" until the first line has ended
}

// have reads until n bytes are unread, and reports whether it got that far.
func (l *lines) have(n int) bool {
	for len(l.rest) < n && l.err == nil {
		if cap(l.rest)-len(l.rest) < readSize/4 {
			l.buf = slices.Grow(l.buf[:0], readSize+min(2*len(l.rest), maxRow))
			l.rest = append(l.buf, l.rest...)
		}
		var got int
		got, l.err = l.in.Read(l.rest[len(l.rest):cap(l.rest)])
		l.rest = l.rest[:len(l.rest)+got]
	}
	return len(l.rest) >= n
}

// next returns a record without its ending, valid until the next call; or io.EOF.
func (l *lines) next() ([]byte, error) {
	// A spreadsheet's byte order mark is no part of the first value.
	if l.line == 0 && l.have(len(byteOrderMark)) {
		l.rest = bytes.TrimPrefix(l.rest, []byte(byteOrderMark))
	}
	l.line++
	record, ok := l.plain()
	if !ok {
		var err error
		record, err = l.scan()
		if err != nil {
			return nil, err
		}
	}
	if string(record) != endMarker {
		return record, nil
	}
	// In csv the marker is data, except as the last line, where psql before version 18 sends it.
	if l.format == csvFormat && l.have(1) {
		return []byte(endMarker), nil
	}
	for l.have(1) {
		l.rest = l.rest[len(l.rest):]
	}
	return nil, l.err
}

// plain is the fast path, for a buffered line that is surely one whole record.
func (l *lines) plain() (record []byte, ok bool) {
	if l.ending == "" || l.ending == "\r" {
		return nil, false
	}
	end := bytes.IndexByte(l.rest, '\n')
	switch {
	case end < 0:
		return nil, false
	case l.ending == "\n":
		record = l.rest[:end]
	case end == 0 || l.rest[end-1] != '\r':
		return nil, false
	default:
		record = l.rest[:end-1]
	}
	if l.format == csvFormat {
		ok = bytes.Count(record, []byte{l.quote})%2 == 0 && (l.escape == l.quote || bytes.IndexByte(record, l.escape) < 0)
	} else {
		ok = !bytes.Contains(record, []byte(endMarker)) && !bytes.HasSuffix(record, []byte(`\`))
	}
	ok = ok && bytes.IndexByte(record, '\r') < 0
	if ok {
		l.rest = l.rest[end+1:]
	}
	return record, ok
}

func (l *lines) scan() ([]byte, error) {
	csv, quoted, first := l.format == csvFormat, false, l.line
	for i := 0; i < len(l.rest) || l.have(i+1); i++ {
		if i > maxRow {
			l.line = first
			return nil, l.atLine(rowTooLong().WithHint("Check for a quote that is not closed."), l.rest)
		}
		switch c := l.rest[i]; {
		case !csv && c == '\\' && l.have(i+2):
			i++
			if l.rest[i] == '.' && (i > 1 || l.have(3) && l.rest[2] != '\r' && l.rest[2] != '\n') {
				return nil, l.atLine(badFormat("end-of-copy marker is not alone on its line"), nil)
			}
		case quoted && c == l.escape && c != l.quote:
			if l.have(i+2) && (l.rest[i+1] == l.escape || l.rest[i+1] == l.quote) {
				i++
			}
		case csv && c == l.quote:
			quoted = !quoted
		case c != '\n' && c != '\r':
		case !quoted:
			return l.cut(i)
		case (c == '\r') == (l.ending == "\r"):
			l.line++
		}
	}
	record := l.rest
	l.rest = l.rest[len(l.rest):]
	switch {
	case !isEnd(l.err) || len(record) == 0:
		return nil, l.err
	case quoted:
		l.line = first // where the user must look
		return nil, l.atLine(badFormat("unterminated CSV quoted field"), record)
	}
	return record, nil
}

// cut takes the record that ends at the CR or LF at i.
func (l *lines) cut(i int) ([]byte, error) {
	ending := "\n"
	if l.rest[i] == '\r' {
		ending = "\r"
		if l.ending != "\r" && l.have(i+2) && l.rest[i+1] == '\n' {
			ending = "\r\n"
		}
	}
	if l.ending != "" && ending != l.ending {
		if l.err != nil && !isEnd(l.err) {
			return nil, l.err
		}
		return nil, l.atLine(l.strayEnding(l.rest[i]), nil)
	}
	record := l.rest[:i]
	l.ending = ending
	l.rest = l.rest[i+len(ending):]
	return record, nil
}

func (l *lines) strayEnding(c byte) error {
	name, escaped := "newline", `\n`
	if c == '\r' {
		name, escaped = "carriage return", `\r`
	}
	err := badFormat("literal %s found in data", name).WithHint(`Use "%s" to represent %s.`, escaped, name)
	if l.format == csvFormat {
		err = badFormat("unquoted %s found in data", name).WithHint("Use quoted CSV field to represent %s.", name)
	}
	return err.WithDetail("Every line must end as the first one does.")
}
