package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"hyades/internal/pgvalue"
)

// jsonLines reads one object to a line. Its keys are the columns.
type jsonLines struct{ *chunker }

func (jsonLines) header() header { return header{} }
func (j jsonLines) close()       { j.in.Close() }

func (f *file) scanJSON() (scanner, error) {
	if f.options.Columns != nil {
		return nil, f.failure(errors.New("--columns does not apply to JSON Lines, whose keys name the columns"))
	}
	c, err := f.newChunker()
	if err != nil {
		return nil, err
	}
	c.boundary = jsonBoundary
	return jsonLines{c}, nil
}

func (j jsonLines) next() (func() (*grid, error), error) {
	piece, err := j.chunker.next()
	return func() (*grid, error) { return j.parse(piece) }, err
}

// jsonRows bounds a grid, in which even a row of one key has a cell for every column.
const jsonRows = 2048

// jsonBoundary returns the offset after the first jsonRows whole lines.
func jsonBoundary(data []byte) (end int) {
	data = bytes.TrimSuffix(data, []byte("\r")) // it may be half of a line end
	for range jsonRows {
		i := indexLineEnd(data[end:])
		if i < 0 {
			break
		}
		end = afterLineEnd(data, end+i)
	}
	return end
}

// objects gathers the members of a chunk's rows, whose width is known only at the end.
type objects struct {
	grid
	keys    map[string]int // as written, to column
	columns map[string]int
	filled  []int // for each column, the last row that has it, from 1
	members []member
}

type member struct {
	row, column int
	cell        cell
}

func (j jsonLines) parse(piece chunk) (*grid, error) {
	o := &objects{keys: map[string]int{}, columns: map[string]int{}}
	o.data = make([]byte, 0, len(piece.data))
	var decoder jsontext.Decoder
	for data, line := piece.data, piece.line; len(data) > 0; line++ {
		end := indexLineEnd(data)
		text := bytes.TrimSpace(data[:end:end])
		if data = data[afterLineEnd(data, end):]; len(text) == 0 {
			continue
		}
		decoder.Reset(bytes.NewBuffer(text))
		o.lines = append(o.lines, line)
		if column, err := o.read(&decoder); err != nil {
			if column != "" {
				column = ", column " + column
			}
			return nil, fmt.Errorf("%s%s: %s", j.file.at(line), column, explainJSON(text, err))
		}
	}
	o.cells = make([]cell, len(o.lines)*len(o.names))
	for _, m := range o.members {
		o.cells[m.row*len(o.names)+m.column] = m.cell
	}
	return &o.grid, nil
}

var errNotObject = errors.New("each line must be one JSON object")

func (o *objects) read(d *jsontext.Decoder) (column string, err error) {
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
			if i, err = o.addKey(key); err != nil {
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
			c.form = str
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
		return "", errors.New("text follows the object; each line must be one JSON object")
	}
	return "", nil
}

func (o *objects) addKey(key jsontext.Value) (int, error) {
	text, _ := jsontext.AppendUnquote(nil, key)
	name := columnName(string(text))
	if name == "" || checkText(text) != nil {
		return 0, fmt.Errorf("the key %s cannot name a column", excerpt(text))
	}
	i, known := o.columns[name]
	if !known {
		if i = len(o.names); i == maxColumns {
			return 0, fmt.Errorf("there are more than %d keys, which is the most columns that a table has", maxColumns)
		}
		o.columns[name], o.names, o.filled = i, append(o.names, name), append(o.filled, 0)
	}
	o.keys[string(key)] = i
	return i, nil
}

func explainJSON(line []byte, err error) string {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case line[0] == '[':
		return "this is a JSON array, and each line must be one JSON object; jq -c '.[]' converts it"
	case errors.Is(err, errNotObject):
		return fmt.Sprintf("%v, not %s", err, excerpt(line))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return "the object does not end on this line; jq -c . puts each object on one line"
	case isSyntax:
		return fmt.Sprintf("not JSON at byte %d: %v", syntax.ByteOffset+1, syntax.Err)
	}
	return err.Error()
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
