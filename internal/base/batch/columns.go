package batch

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Integers returns a column of n values without NULLs.
func Integers[T int32 | int64](n int64, value func(row int64) T) arrow.Array {
	values := make([]T, n)
	for i := range n {
		values[i] = value(i)
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(values))}
	return array.MakeFromData(array.NewData(arrow.GetDataType[T](), int(n), buffers, nil, 0, 0))
}

// Constant returns a column that repeats one value.
func Constant[T int32 | int64](n int64, value T) arrow.Array {
	return Integers(n, func(int64) T { return value })
}

// Project returns the columns of rec from first up to limit. The caller releases the result.
func Project(rec arrow.RecordBatch, first, limit int) arrow.RecordBatch {
	return array.NewRecordBatch(arrow.NewSchema(rec.Schema().Fields()[first:limit], nil), rec.Columns()[first:limit], rec.NumRows())
}

// Encode returns batches as an Arrow stream.
func Encode(s *arrow.Schema, recs []arrow.RecordBatch) ([]byte, error) {
	var buffer bytes.Buffer
	writer := ipc.NewWriter(&buffer, ipc.WithSchema(s))
	if err := Each(Of(s, recs...), writer.Write); err != nil {
		return nil, err
	}
	err := writer.Close()
	return buffer.Bytes(), err
}

// Decode reads what Encode wrote, into Go's memory.
func Decode(stream []byte) ([]arrow.RecordBatch, error) {
	reader, err := ipc.NewReader(bytes.NewReader(stream))
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	var recs []arrow.RecordBatch
	for reader.Next() {
		reader.RecordBatch().Retain()
		recs = append(recs, reader.RecordBatch())
	}
	return recs, reader.Err()
}

// RecordOf returns a batch of at least one column, which the caller releases.
func RecordOf(columns []arrow.Array) arrow.RecordBatch {
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = arrow.Field{Type: c.DataType(), Nullable: true}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, int64(columns[0].Len()))
}
