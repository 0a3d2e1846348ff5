package functions

import (
	"fmt"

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
	builder := array.NewListBuilder(memory.NewGoAllocator(), arrow.BinaryTypes.String)
	builder.Append(true)
	for _, element := range unpack(args[0]) {
		if element == nil {
			builder.ValueBuilder().AppendNull()
		} else {
			builder.ValueBuilder().(*array.StringBuilder).Append(*element)
		}
	}
	encode, err := pgvalue.NewEncoder(textArray, builder.NewArray(), pgvalue.Text, pgvalue.Settings{})
	if err != nil {
		return "", fmt.Errorf("write an array: %w", err)
	}
	text, err := encode(nil, 0)
	return string(text), err
}
