package datafile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
)

// syntax is RFC 4180 with any line end, spaces around a quoted field, and a quote
// as an ordinary character anywhere but at the start of a field.
type syntax struct {
	delimiter byte
	quotes    bool
	padded    bool // the header has a space after each delimiter, so spaces there are layout
}

// boundary keeps back enough of what is not blank that a footer, and the empty
// rows below it, are all in a file's last chunk.
func (s *syntax) boundary(data []byte) int {
	blanks := string([]byte{s.delimiter, ' ', '\t', '\r', '\n'})
	data = bytes.TrimRight(data, blanks)
	data = bytes.TrimRight(data[:max(0, len(data)-footerBytes)], blanks)
	var from, to int // the last stretch outside quotes that has a line end
	for at := 0; at < len(data); {
		quote := bytes.IndexByte(data[at:], '"')
		if quote < 0 || !s.quotes {
			quote = len(data) - at
		}
		if stretch := data[at : at+quote]; bytes.IndexByte(stretch, '\n') >= 0 || bytes.IndexByte(stretch, '\r') >= 0 {
			from, to = at, at+quote
		}
		at += quote
		if at == len(data) {
			break
		}
		before := at
		for before > 0 && data[before-1] == ' ' {
			before--
		}
		at++
		if before == 0 || data[before-1] == s.delimiter || isLineEnd(data[before-1]) {
			closing, _ := closingQuote(data, at)
			if closing < 0 {
				break
			}
			at = closing + 1
		}
	}
	return from + afterLastLine(data[from:to])
}

// closingQuote returns the offset of the quote that ends the field whose text starts at at, or -1.
func closingQuote(data []byte, at int) (offset int, escapes bool) {
	for {
		i := bytes.IndexByte(data[at:], '"')
		if i < 0 {
			return -1, false
		}
		at += i + 1
		if at == len(data) || data[at] != '"' {
			return at - 1, escapes
		}
		at++
		escapes = true
	}
}

// tokenizer splits records. Its data ends in a line end; it undoes escapes in place.
type tokenizer struct {
	syntax
	data []byte
	at   int
	line int64
}

var (
	errOpenQuote  = errors.New(`the quote that opens this value is never closed`)
	errAfterQuote = errors.New(`text follows the closing quote; a quote inside a quoted value is written twice ("")`)
)

// record appends the next record's cells.
func (t *tokenizer) record(cells []cell) ([]cell, error) {
	const ones = 0x0101010101010101
	data, at, delimiter := t.data, t.at, t.delimiter
	for {
		start := at
		for data[at] == ' ' {
			at++
		}
		var c cell
		if data[at] == '"' && t.quotes {
			var err error
			c, at, err = t.quotedField(at + 1)
			if err != nil {
				return cells, err
			}
		} else {
			if t.padded {
				start = at
			}
			// Pass over eight bytes at a time that hold no delimiter and no control character.
			for at+8 <= len(data) {
				word := binary.LittleEndian.Uint64(data[at:])
				other := word ^ ones*uint64(delimiter)
				if stops := ((other-ones)&^other | (word-ones*('\r'+1))&^word) & (ones << 7); stops != 0 {
					at += bits.TrailingZeros64(stops) / 8
					break
				}
				at += 8
			}
			for data[at] != delimiter && !isLineEnd(data[at]) {
				at++
			}
			if at > start {
				c = cell{uint32(start), uint32(at), bare}
			}
		}
		cells = append(cells, c)
		if data[at] != delimiter {
			t.at = afterLineEnd(data, at)
			t.line++
			return cells, nil
		}
		at++
	}
}

func (t *tokenizer) quotedField(start int) (c cell, next int, err error) {
	end, escapes := closingQuote(t.data, start)
	if end < 0 {
		return c, 0, errOpenQuote
	}
	for next = end + 1; t.data[next] == ' '; {
		next++
	}
	if t.data[next] != t.delimiter && !isLineEnd(t.data[next]) {
		return c, 0, errAfterQuote
	}
	text := t.data[start:end]
	if bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0 {
		t.line += countLines(text)
	}
	if escapes {
		end = start + copy(text, bytes.ReplaceAll(text, []byte(`""`), []byte(`"`)))
	}
	return cell{uint32(start), uint32(end), quoted}, next, nil
}
