package pgvalue

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5/pgtype"

	"hyades/internal/base/lists"
	"hyades/internal/base/numeric"
	"hyades/internal/base/schema"
)

// IsNumber reports whether a type is one.
func IsNumber(t schema.Type) bool {
	switch t.Kind {
	case schema.Int2, schema.Int4, schema.Int8, schema.Float4, schema.Float8, schema.Numeric:
		return !t.Array
	}
	return false
}

// AppendCSV appends a line as COPY would: NULL is nothing and empty text is "", a difference that the standard library's
// writer cannot make. For a spreadsheet, an apostrophe goes before text that it would run. A header has no types.
func AppendCSV(line []byte, types []schema.Type, values [][]byte, spreadsheet bool) []byte {
	for i, value := range values {
		if i > 0 {
			line = append(line, ',')
		}
		if spreadsheet && len(value) > 0 && strings.IndexByte("=+-@\t\r", value[0]) >= 0 && (types == nil || !IsNumber(types[i])) {
			value = append([]byte("'"), value...)
		}
		if value != nil && (len(value) == 0 || bytes.ContainsAny(value, ",\"\r\n") || string(value) == `\.`) {
			line = append(append(append(line, '"'), bytes.ReplaceAll(value, []byte(`"`), []byte(`""`))...), '"')
		} else {
			line = append(line, value...)
		}
	}
	return append(line, '\n')
}

// AppendJSON appends a value, given as text or nil, as a number, a boolean, an array or JSON where it is one.
func AppendJSON(out []byte, t schema.Type, text []byte) []byte {
	switch {
	case text == nil:
		return append(out, "null"...)
	case t.Array:
		elements, flat := SplitArray(text)
		if !flat {
			break
		}
		out = append(out, '[')
		for i, element := range elements {
			if i > 0 {
				out = append(out, ',')
			}
			var value []byte
			if element != nil {
				value = append([]byte{}, *element...)
			}
			out = AppendJSON(out, t.Element(), value)
		}
		return append(out, ']')
	case t.Kind == schema.Bool:
		return fmt.Append(out, string(text) == "t")
	case IsNumber(t) && text[len(text)-1] <= '9': // not NaN or Infinity
		return append(out, text...)
	case t.Kind == schema.JSON || t.Kind == schema.JSONB:
		if value := jsontext.Value(bytes.Clone(text)); value.Compact() == nil {
			return append(out, value...)
		}
	}
	out, _ = jsontext.AppendQuote(out, text) // values are UTF-8
	return out
}

// SplitArray returns the elements in an array's text, with nil for NULL, if it has at most one dimension.
func SplitArray(text []byte) (elements []*string, flat bool) {
	var array pgtype.Array[*string]
	err := pgtype.NewMap().Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, text, &array)
	return array.Elements, err == nil && len(array.Dims) < 2
}

var escapeElement = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// QuoteElement spells a value for the input text of an array.
func QuoteElement(text string) string { return `"` + escapeElement.Replace(text) + `"` }

// JoinArray returns the input text of an array that has no NULL.
func JoinArray(elements []string) string {
	return "{" + strings.Join(lists.Map(elements, QuoteElement), ",") + "}"
}

// PlainNumbers returns a column of type t with any wide NUMERIC values as plain decimal text.
func PlainNumbers(t schema.Type, column arrow.Array) arrow.Array {
	if t.Kind != schema.Numeric {
		return column
	}
	switch column := column.(type) {
	case *array.List:
		data, elements := column.Data(), PlainNumbers(t.Element(), column.ListValues()).Data()
		return array.MakeFromData(array.NewData(data.DataType(), data.Len(), data.Buffers(), []arrow.ArrayData{elements}, data.NullN(), data.Offset()))
	case *array.String:
		plain := array.NewStringBuilder(memory.NewGoAllocator())
		for i := range column.Len() {
			if column.IsNull(i) {
				plain.AppendNull()
			} else {
				plain.BinaryBuilder.Append(numeric.AppendPlain(nil, column.Value(i)))
			}
		}
		return plain.NewArray()
	}
	return column
}
