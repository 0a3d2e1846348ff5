package pgvalue

import (
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/schema"
)

// EngineElements returns PostgreSQL's input text for an array as the texts that the engine casts to
// its elements, with nil for a NULL. Any other value is its own one element.
func EngineElements(t schema.Type, text string, s Settings) ([]*string, error) {
	column, err := decodeOne(t, []byte(text), Text, s)
	if err != nil {
		return nil, err
	}
	if list, ok := column.(*array.List); ok {
		column = list.ListValues()
	}
	spell, err := engineEncoder(t.Element(), column)
	if err != nil {
		return nil, err
	}
	elements := make([]*string, column.Len())
	for i := range elements {
		if column.IsNull(i) {
			continue
		}
		value, err := spell(nil, i)
		if err != nil {
			return nil, err
		}
		elements[i] = new(string(value))
	}
	return elements, nil
}
