package batch

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/schema"
)

var arrowTypes = map[schema.Kind]arrow.DataType{
	schema.Bool:        arrow.FixedWidthTypes.Boolean,
	schema.Int2:        arrow.PrimitiveTypes.Int16,
	schema.Int4:        arrow.PrimitiveTypes.Int32,
	schema.Int8:        arrow.PrimitiveTypes.Int64,
	schema.Float4:      arrow.PrimitiveTypes.Float32,
	schema.Float8:      arrow.PrimitiveTypes.Float64,
	schema.Text:        arrow.BinaryTypes.String,
	schema.Varchar:     arrow.BinaryTypes.String,
	schema.Char:        arrow.BinaryTypes.String,
	schema.JSON:        arrow.BinaryTypes.String,
	schema.JSONB:       arrow.BinaryTypes.String,
	schema.UUID:        arrow.BinaryTypes.String, // lower case, with hyphens
	schema.NameKind:    arrow.BinaryTypes.String,
	schema.OneChar:     arrow.BinaryTypes.String,
	schema.OID:         arrow.PrimitiveTypes.Int64,
	schema.Bytea:       arrow.BinaryTypes.Binary,
	schema.Date:        arrow.FixedWidthTypes.Date32, // infinity is ±MaxInt32
	schema.Time:        arrow.FixedWidthTypes.Time64us,
	schema.Timestamp:   &arrow.TimestampType{Unit: arrow.Microsecond}, // infinity is ±MaxInt64
	schema.TimestampTZ: &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
	schema.Interval:    arrow.FixedWidthTypes.MonthDayNanoInterval,
}

// StoredType returns the Arrow type of a stored column of type t.
func StoredType(t schema.Type) arrow.DataType {
	switch {
	case t.Array:
		return arrow.ListOf(StoredType(t.Element()))
	case t.Kind.IsReg():
		return arrowTypes[schema.OID]
	case t.IsWide():
		return arrow.BinaryTypes.String
	case t.Kind == schema.Numeric:
		return &arrow.Decimal128Type{Precision: int32(t.Digits()), Scale: int32(t.Scale)}
	}
	return arrowTypes[t.Kind]
}

// InputType returns the Arrow type of values on their way into a column of type
// t. It is StoredType, except that a bare or wide NUMERIC is plain decimal text,
// because the values decide how a bare one is stored.
func InputType(t schema.Type) arrow.DataType {
	if t.TakesDigits() {
		t = schema.Type{Kind: schema.Text, Array: t.Array}
	}
	return StoredType(t)
}

// Conform relabels a batch with the names and types of want. The types may
// differ only in labels that do not touch the values: a time zone, or the name
// of a list's element. The caller releases the result.
func Conform(rec arrow.RecordBatch, want *arrow.Schema) (arrow.RecordBatch, error) {
	if int(rec.NumCols()) != want.NumFields() {
		return nil, fmt.Errorf("batch has %d columns, want %d", rec.NumCols(), want.NumFields())
	}
	cols := make([]arrow.Array, rec.NumCols())
	for i, col := range rec.Columns() {
		field := want.Field(i)
		data, err := relabel(col.Data(), field.Type)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", field.Name, err)
		}
		cols[i] = array.MakeFromData(data)
		data.Release()
		defer cols[i].Release()
	}
	return array.NewRecordBatch(want, cols, rec.NumRows()), nil
}

func relabel(data arrow.ArrayData, want arrow.DataType) (arrow.ArrayData, error) {
	var children []arrow.ArrayData
	same := arrow.TypeEqual(data.DataType(), want)
	switch have := data.DataType().(type) {
	case *arrow.TimestampType:
		w, ok := want.(*arrow.TimestampType)
		same = ok && w.Unit == have.Unit && (w.TimeZone == "") == (have.TimeZone == "")
	case *arrow.ListType:
		if w, ok := want.(*arrow.ListType); ok {
			child, err := relabel(data.Children()[0], w.Elem())
			if err != nil {
				return nil, err
			}
			defer child.Release()
			children, same = []arrow.ArrayData{child}, true
		}
	}
	if !same {
		return nil, fmt.Errorf("values are %s, want %s", data.DataType(), want)
	}
	return array.NewData(want, data.Len(), data.Buffers(), children, data.NullN(), data.Offset()), nil
}
