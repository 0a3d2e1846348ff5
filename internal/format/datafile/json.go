package datafile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"hyades/internal/format/pgvalue"
)

// jsonFile reads objects, whose keys are the columns. They stand one to a line,
// or follow one another over any number of lines, or are the elements of an array.
type jsonFile struct {
	*chunker
	head           header
	byLine, inList bool
	ended          bool // the last chunk has been handed out
}

func (j *jsonFile) header() header { return j.head }
func (j *jsonFile) close()         { j.in.Close() }

func (f *file) scanJSON() (scanner, error) {
	if f.options.Columns != nil {
		return nil, f.failure(fmt.Errorf("%s does not apply to JSON, whose keys name the columns", f.options.Spelling.name("columns")))
	}
	c, err := f.newChunker()
	if err != nil {
		return nil, err
	}
	j := &jsonFile{chunker: c}
	err = j.enterEnvelope()
	if err == nil {
		err = j.findArrangement()
	}
	if err != nil {
		j.close()
		return nil, err
	}
	return j, nil
}

// enterEnvelope narrows the text to the array of rows, if the file is an object around one.
func (j *jsonFile) enterEnvelope() error {
	e := j.file.envelope
	if e.end == 0 {
		return nil
	}
	j.in.Reader = bufio.NewReader(io.LimitReader(j.in.Reader, e.end))
	if err := j.advanceTo(e.start); err != nil {
		return err
	}
	j.head.notes = append(j.head.notes, j.file.noteAt(0, "envelope", "took the objects under %q for the rows, and passed over %s; %s makes the whole object one row",
		e.key, count(int64(e.otherKeys), "other key"), j.file.options.Spelling.set("format", "jsonl")))
	return nil
}

// findArrangement goes by the first value.
func (j *jsonFile) findArrangement() error {
	for {
		gap, comment := filler(j.rest)
		first, length := j.rest[gap:], -1
		if len(first) > 0 && first[0] == '{' {
			length = objectEnd(first)
		}
		undecided := len(first) == 0 || first[0] == '{' && (length < 0 || length == len(first))
		if undecided && !j.drained {
			if err := j.fill(); err != nil {
				return err
			}
			continue
		}
		j.inList = len(first) > 0 && first[0] == '['
		if j.inList {
			j.head.notes = append(j.head.notes, j.commentNote(j.line, j.rest, comment)...)
			j.advance(gap + 1)
		}
		if length > 0 && indexLineEnd(first[:length]) < 0 {
			after := bytes.TrimLeft(first[length:], " \t,")
			j.byLine = len(after) == 0 || isLineEnd(after[0])
		}
		j.boundary = objectsBoundary
		if j.byLine {
			j.boundary = linesBoundary
		}
		return nil
	}
}

// commentNote returns a note of the comment at an offset in text that starts on a line, or none for -1.
func (j *jsonFile) commentNote(line int64, text []byte, offset int) []note {
	if offset < 0 {
		return nil
	}
	comment := text[offset : offset+indexLineEnd(text[offset:])]
	return []note{j.file.noteAt(line+countLines(text[:offset]), "comment", "passed over %s, which is not JSON", excerpt(comment))}
}

func (j *jsonFile) next() (func() (*grid, error), error) {
	piece, err := j.chunker.next()
	if j.inList && errors.Is(err, io.EOF) && !j.ended {
		return nil, fmt.Errorf("%s: %w", j.file.at(j.line), errOpenList)
	}
	j.ended = piece.last || j.ended
	return func() (*grid, error) { return j.parse(piece) }, err
}

// objects gathers the members of a chunk's rows, whose width is known only at the end.
type objects struct {
	grid
	options *Options
	keys    map[string]int // as written, to column
	columns map[string]int
	filled  []int // for each column, the last row that has it, from 1
	members []member
}

type member struct {
	row, column int
	cell        cell
}

func (j *jsonFile) parse(piece chunk) (*grid, error) {
	o := &objects{options: &j.file.options, keys: map[string]int{}, columns: map[string]int{}}
	o.data = make([]byte, 0, len(piece.data))
	var decoder jsontext.Decoder
	closed := false
	for data, line := piece.data, piece.line; ; {
		gap, comment := filler(data)
		o.notes = append(o.notes, j.commentNote(line, data, comment)...)
		line += countLines(data[:gap])
		data = data[gap:]
		if len(data) == 0 {
			break
		}
		if closed {
			return nil, fmt.Errorf("%s: text follows the array", j.file.at(line))
		}
		if j.inList && data[0] == ']' {
			closed = true
			data = data[1:]
			continue
		}
		text := j.firstObject(data)
		o.lines = append(o.lines, line)
		if err := j.parseObject(o, &decoder, text, line); err != nil {
			return nil, err
		}
		data = data[len(text):]
		if !j.byLine {
			line += countLines(text)
		} else if len(data) > 1 && data[0] == '\n' { // the usual case, without counting
			data = data[1:]
			line++
		}
	}
	if j.inList && piece.last && !closed {
		return nil, fmt.Errorf("%s: %w", j.file.name, errOpenList)
	}
	o.cells = make([]cell, len(o.lines)*len(o.names))
	for _, m := range o.members {
		o.cells[m.row*len(o.names)+m.column] = m.cell
	}
	return &o.grid, nil
}

// firstObject returns the text at the start of data that should be an object.
func (j *jsonFile) firstObject(data []byte) []byte {
	var end int
	if j.byLine || data[0] != '{' {
		end = indexLineEnd(data)
	} else {
		end = objectEnd(data)
	}
	if end < 0 {
		end = len(data)
	}
	return slices.Clip(bytes.TrimRight(data[:end], " \t,"))
}

// parseObject adds a row. Only an object that is not strict JSON pays for being mended.
func (j *jsonFile) parseObject(o *objects, decoder *jsontext.Decoder, text []byte, line int64) error {
	members := len(o.members)
	decoder.Reset(bytes.NewBuffer(text))
	column, err := o.read(decoder, nil)
	if _, isSyntax := errors.AsType[*jsontext.SyntacticError](err); isSyntax {
		m := mend(text)
		o.members = o.members[:members]
		clear(o.filled)
		text = m.text
		decoder.Reset(bytes.NewBuffer(text))
		column, err = o.read(decoder, m.floats)
		for _, change := range m.changes {
			o.notes = append(o.notes, j.file.noteAt(line, change, "%s", change))
		}
	}
	if err == nil {
		return nil
	}
	if column != "" {
		column = ", column " + column
	}
	if syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err); isSyntax {
		before := text[:min(syntax.ByteOffset, int64(len(text)))]
		line += countLines(before)
		err = fmt.Errorf("not JSON at byte %d: %w", len(before)-afterLastLine(before)+1, syntax.Err)
	}
	switch {
	case errors.Is(err, errNotObject):
		err = fmt.Errorf("%w, not %s", err, excerpt(text))
	case errors.Is(err, io.ErrUnexpectedEOF) && j.byLine:
		err = errors.New("the object does not end on this line, as the first one does")
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the file ends inside an object")
	}
	return fmt.Errorf("%s%s: %w", j.file.at(line), column, err)
}

var (
	errNotObject = errors.New("each row must be a JSON object")
	errOpenList  = errors.New("the file ends inside its array")
)

// read adds the members of an object. The strings that end at the offsets in floats are numbers.
func (o *objects) read(d *jsontext.Decoder, floats []int64) (column string, err error) {
	if token, err := d.ReadToken(); err != nil || token.Kind() != '{' {
		return "", errNotObject
	}
	for d.PeekKind() != '}' {
		key, err := d.ReadValue()
		if err != nil {
			return "", err
		}
		i, known := o.keys[string(key)]
		if !known {
			i, err = o.addKey(key)
			if err != nil {
				return "", err
			}
		}
		if o.filled[i] == len(o.lines) {
			return o.names[i], errors.New("two keys of the object give this column name")
		}
		o.filled[i] = len(o.lines)
		value, err := d.ReadValue()
		if err != nil {
			return o.names[i], err
		}
		c := cell{start: uint32(len(o.data)), form: machine}
		switch value.Kind() {
		case 'n':
			continue
		case '"':
			if !slices.Contains(floats, d.InputOffset()) {
				c.form = str
			}
			o.data, _ = jsontext.AppendUnquote(o.data, value) // the decoder has checked it
		case '{', '[':
			c.form = document
			fallthrough
		default:
			o.data = append(o.data, value...)
		}
		c.end = uint32(len(o.data))
		o.members = append(o.members, member{len(o.lines) - 1, i, c})
	}
	if _, err := d.ReadToken(); err != nil {
		return "", err
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return "", errors.New("text follows the object on its line")
	}
	return "", nil
}

func (o *objects) addKey(key jsontext.Value) (int, error) {
	text, _ := jsontext.AppendUnquote(nil, key)
	name := columnName(string(text))
	if name == "" || o.options.checkText(text) != nil {
		return 0, fmt.Errorf("the key %s cannot name a column", excerpt(text))
	}
	i, known := o.columns[name]
	if !known {
		i = len(o.names)
		if i == maxColumns {
			return 0, fmt.Errorf("there are more than %d keys, which is the most columns that a table has", maxColumns)
		}
		o.columns[name] = i
		o.names = append(o.names, name)
		o.filled = append(o.filled, 0)
	}
	o.keys[string(key)] = i
	return i, nil
}

// arrayLiteral appends a JSON array of scalars as PostgreSQL's text for an array.
func arrayLiteral(out, text []byte) ([]byte, error) {
	errShape := errors.New("is not a flat list")
	d := jsontext.NewDecoder(bytes.NewReader(text))
	if token, err := d.ReadToken(); err != nil || token.Kind() != '[' {
		return out, errShape
	}
	out = append(out, '{')
	for first := true; d.PeekKind() != ']'; first = false {
		token, err := d.ReadToken()
		if err != nil || token.Kind() == '[' || token.Kind() == '{' {
			return out, errShape
		}
		if !first {
			out = append(out, ',')
		}
		if token.Kind() == 'n' {
			out = append(out, "NULL"...)
			continue
		}
		out = append(out, pgvalue.QuoteElement(token.String())...)
	}
	return append(out, '}'), nil
}
