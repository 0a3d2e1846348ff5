package pgvalue

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/schema"
	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
)

const nullLength = 0xffffffff

func multidimensional() error { return sqlerr.Unsupported("an array of more than one dimension") }
func shiftedArray() error     { return sqlerr.Unsupported("an array whose first subscript is not 1") }

type arrayDecoder struct {
	t        schema.Type
	list     *array.ListBuilder
	elements array.Builder
	element  Decoder
	buf      []byte
}

func newArrayDecoder(t schema.Type, b array.Builder, f Format, s Settings) (Decoder, error) {
	list, ok := b.(*array.ListBuilder)
	if !ok {
		return nil, fmt.Errorf("cannot read %s into %s", t, b.Type())
	}
	element, err := NewDecoder(t.Element(), list.ValueBuilder(), f, s)
	if err != nil {
		return nil, err
	}
	if documents, ok := list.ValueBuilder().(*array.StringBuilder); ok && t.Kind == schema.JSONB {
		element = boundedGrowth(element, documents)
	}
	d := &arrayDecoder{t: t, list: list, elements: list.ValueBuilder(), element: element}
	if f == Binary {
		return d.binary, nil
	}
	if t.Vector {
		return func(src []byte) error { return d.text([]byte(VectorAsArray(string(src)))) }, nil
	}
	return d.text, nil
}

// boundedGrowth keeps JSONB, whose numbers can swell as they are normalized, from filling memory.
func boundedGrowth(element Decoder, documents *array.StringBuilder) Decoder {
	return func(src []byte) error {
		if limit := min(2*MaxValueSize, scratch.Limit()/2); documents.DataLen() > limit {
			return jsonbTooLarge(limit)
		}
		return element(src)
	}
}

func malformedArray(src []byte, detail string) error {
	return sqlerr.New(sqlerr.InvalidTextRepresentation, `malformed array literal: "%s"`, Excerpt(src)).WithDetail("%s", detail)
}

var arrayBounds = regexp.MustCompile(`^\[(?:([-+]?\d+):)?([-+]?\d+)\]\s*(=\s*|\[)`)

func (d *arrayDecoder) text(src []byte) error {
	if err := CheckText(src); err != nil {
		return err
	}
	s, stated := trimSpace(src), -1
	if len(s) > 0 && s[0] == '[' {
		bounds := arrayBounds.FindSubmatch(s)
		switch {
		case bounds == nil:
			return malformedArray(src, `"[" must introduce explicitly-specified array dimensions.`)
		case bounds[3][0] == '[':
			return multidimensional()
		case bounds[1] != nil && string(bounds[1]) != "1":
			return shiftedArray()
		}
		stated, _ = strconv.Atoi(string(bounds[2]))
		if stated < 1 {
			return sqlerr.New(sqlerr.ArraySubscriptError, "upper bound cannot be less than lower bound")
		}
		s = s[len(bounds[0]):]
	}
	if len(s) == 0 || s[0] != '{' {
		return malformedArray(src, `Array value must start with "{" or dimension information.`)
	}
	d.list.Append(true)
	count := 0
	s = trimSpace(s[1:])
	for more := len(s) == 0 || s[0] != '}'; more; count++ {
		var err error
		s, err = d.textElement(src, s)
		if err != nil {
			return err
		}
		more = s[0] == ','
		if more {
			s = trimSpace(s[1:])
		}
	}
	switch {
	case len(s) > 1:
		return malformedArray(src, "Junk after closing right brace.")
	case stated >= 0 && stated != count:
		return malformedArray(src, "Specified array dimensions do not match array contents.")
	}
	return nil
}

// textElement reads the element that starts s, and stops at the comma or brace after it.
func (d *arrayDecoder) textElement(src, s []byte) ([]byte, error) {
	if len(s) > 0 && s[0] == '{' {
		return nil, multidimensional()
	}
	quoted := len(s) > 0 && s[0] == '"'
	if quoted {
		s = s[1:]
	}
	d.buf = d.buf[:0]
	kept, escaped := 0, false // kept leaves out spaces at the end of a bare element
	for ; len(s) > 0; s = s[1:] {
		c := s[0]
		if c == '"' || !quoted && (c == ',' || c == '}' || c == '{') {
			break
		}
		literal := c == '\\' && len(s) > 1
		if literal {
			s = s[1:]
			escaped = true
		}
		d.buf = append(d.buf, s[0])
		if quoted || literal || !isSpace(c) {
			kept = len(d.buf)
		}
	}
	if quoted && len(s) > 0 {
		s = trimSpace(s[1:])
	}
	switch {
	case len(s) == 0:
		return nil, malformedArray(src, "Unexpected end of input.")
	case s[0] != ',' && s[0] != '}':
		return nil, malformedArray(src, "Incorrectly quoted array element.")
	case !quoted && kept == 0:
		return nil, malformedArray(src, fmt.Sprintf(`Unexpected "%c" character.`, s[0]))
	case !quoted && !escaped && isWord(d.buf[:kept], "null"):
		d.elements.AppendNull()
		return s, nil
	}
	return s, d.element(d.buf[:kept])
}

func (d *arrayDecoder) binary(src []byte) error {
	if len(src) < 12 {
		return badBinary(d.t)
	}
	dimensions, flags, oid := be.Uint32(src), be.Uint32(src[4:]), be.Uint32(src[8:])
	var count uint32
	src = src[12:]
	switch {
	case dimensions > 6 || flags > 1 || len(src) < 8*int(dimensions):
		return badBinary(d.t)
	case dimensions > 1:
		return multidimensional()
	case oid != OID(d.t.Element()):
		return sqlerr.New(sqlerr.DatatypeMismatch, "binary data has array element type %d instead of expected %d (%s)",
			oid, OID(d.t.Element()), d.t.Element())
	case dimensions == 1:
		count = be.Uint32(src)
		if count > 0 && be.Uint32(src[4:]) != 1 {
			return shiftedArray()
		}
		src = src[8:]
	}
	d.list.Append(true)
	for range count {
		if len(src) < 4 {
			return badBinary(d.t)
		}
		size := be.Uint32(src)
		src = src[4:]
		switch {
		case size == nullLength:
			d.elements.AppendNull()
		case int(size) > len(src):
			return badBinary(d.t)
		default:
			if err := d.element(src[:size]); err != nil {
				return err
			}
			src = src[size:]
		}
	}
	if len(src) > 0 {
		return badBinary(d.t)
	}
	return nil
}

func newArrayEncoder(t schema.Type, column arrow.Array, f Format, s Settings) (Encoder, error) {
	list, ok := column.(array.ListLike)
	if !ok {
		return nil, fmt.Errorf("cannot write %s as %s", column.DataType(), t)
	}
	element, err := NewEncoder(t.Element(), list.ListValues(), f, s)
	if err != nil {
		return nil, err
	}
	if f == Binary {
		return binaryArrayEncoder(list, t, element), nil
	}
	if t.Vector {
		return vectorEncoder(list, element), nil
	}
	elements := list.ListValues()
	var buf []byte
	return func(dst []byte, row int) (_ []byte, err error) {
		dst = append(dst, '{')
		start, end := list.ValueOffsets(row)
		for i := int(start); i < int(end); i++ {
			if i > int(start) {
				dst = append(dst, ',')
			}
			if elements.IsNull(i) {
				dst = append(dst, "NULL"...)
				continue
			}
			buf, err = element(buf[:0], i)
			if err != nil {
				return nil, err
			}
			dst = AppendElement(dst, buf)
		}
		return append(dst, '}'), nil
	}, nil
}

// AppendElement appends an element of an array that is not NULL, with quotes if it needs them.
func AppendElement(dst, text []byte) []byte {
	if len(text) > 0 && !isWord(text, "null") && !bytes.ContainsAny(text, "{},\"\\ \t\n\v\f\r") {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	for _, c := range text {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}

func binaryArrayEncoder(list array.ListLike, t schema.Type, element Encoder) Encoder {
	elements, oid, first := list.ListValues(), OID(t.Element()), uint32(1)
	if t.Vector {
		first = 0
	}
	return func(dst []byte, row int) (_ []byte, err error) {
		start, end := list.ValueOffsets(row)
		hasNull := len(dst) + 7
		dst = be.AppendUint32(be.AppendUint32(be.AppendUint32(dst, uint32(min(1, end-start))), 0), oid)
		if end > start {
			dst = be.AppendUint32(be.AppendUint32(dst, uint32(end-start)), first)
		}
		for i := int(start); i < int(end); i++ {
			if elements.IsNull(i) {
				dst[hasNull] = 1
			}
			dst, err = element.AppendField(dst, elements, i)
			if err != nil {
				return nil, err
			}
		}
		return dst, nil
	}
}
