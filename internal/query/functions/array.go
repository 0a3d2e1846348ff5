package functions

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/base/schema"
	"hyades/internal/format/pgvalue"
)

var arrayFunctions = map[string]Plain{
	"pg_array_in": strict(func(args []string) (string, error) {
		elements, err := SplitArray(args[0])
		return pack(elements), err
	}),
	"pg_array_out": strict(arrayOut),
}

var textArray = schema.Type{Kind: schema.Text, Array: true}

// SplitArray returns the elements of an array's input text; nil is NULL.
func SplitArray(text string) ([]*string, error) {
	builder := array.NewListBuilder(memory.NewGoAllocator(), arrow.BinaryTypes.String)
	decode, err := pgvalue.NewDecoder(textArray, builder, pgvalue.Text, pgvalue.Settings{})
	if err == nil {
		err = decode([]byte(text))
	}
	if err != nil {
		return nil, err
	}
	values := builder.NewListArray().ListValues().(*array.String)
	elements := make([]*string, values.Len())
	for i := range elements {
		if values.IsValid(i) {
			elements[i] = new(values.Value(i))
		}
	}
	return elements, nil
}

func arrayOut(args []string) (string, error) {
	text := append(make([]byte, 0, len(args[0])), '{')
	for _, element := range value(args[0]).members() {
		if len(text) > 1 {
			text = append(text, ',')
		}
		if element == "null" {
			text = append(text, "NULL"...)
		} else {
			text = pgvalue.AppendElement(text, []byte(element.text()))
		}
	}
	return string(append(text, '}')), nil
}
