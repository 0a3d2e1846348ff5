package stmt

import (
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/format/pgvalue"
	"hyades/internal/sql/session"
)

// Null stands for NULL among the values of TextRows. PostgreSQL's text cannot hold it.
const Null = "\x00"

// TextRows returns a reader of rows whose values are given as PostgreSQL's input text.
func TextRows(fields []schema.Field, rows [][]string) (batch.Reader, error) {
	columns := make([]arrow.Field, len(fields))
	for i, field := range fields {
		columns[i] = arrow.Field{Name: field.Name, Type: batch.StoredType(field.Type), Nullable: true}
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(columns, nil))
	defer builder.Release()
	for i, field := range fields {
		decode, err := pgvalue.NewDecoder(field.Type, builder.Field(i), pgvalue.Text, pgvalue.Settings{})
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if row[i] == Null {
				builder.Field(i).AppendNull()
			} else if err := decode([]byte(row[i])); err != nil {
				return nil, err
			}
		}
	}
	rec := builder.NewRecordBatch()
	return batch.OnClose(batch.Of(rec.Schema(), rec), rec.Release), nil
}

// TextResult is the result of a statement whose rows are given as for TextRows.
func TextResult(tag string, fields []schema.Field, rows [][]string) (result *Result, err error) {
	result = Tagged(tag)
	result.Fields = fields
	result.Rows, err = TextRows(fields, rows)
	return result, err
}

// Fields reads a list such as "name text, ids int8[]".
func Fields(list string) (fields []schema.Field) {
	for column := range strings.SplitSeq(list, ", ") {
		name, kind, _ := strings.Cut(column, " ")
		kind, isArray := strings.CutSuffix(kind, "[]")
		kind, isVector := strings.CutSuffix(kind, "vector")
		fields = append(fields, schema.Field{Name: name, Type: schema.Type{Kind: schema.Kind(kind), Array: isArray || isVector, Vector: isVector}})
	}
	return fields
}

// Instant spells a time for TextRows; the zero one is NULL.
func Instant(t time.Time) string {
	if t.IsZero() {
		return Null
	}
	return t.UTC().Format("2006-01-02 15:04:05.000000")
}

// EachText calls see with each row of a batch as PostgreSQL's exact text, with nil for NULL. The values last until see returns.
func EachText(s *session.Session, fields []schema.Field, rec arrow.RecordBatch, see func([][]byte) error) (err error) {
	exact := s.Values()
	exact.ExtraFloatDigits = 1
	encoders, buffers, values := make([]pgvalue.Encoder, len(fields)), make([][]byte, len(fields)), make([][]byte, len(fields))
	for i := 0; err == nil && i < len(fields); i++ {
		buffers[i] = []byte{}
		encoders[i], err = pgvalue.NewEncoder(fields[i].Type, rec.Column(i), pgvalue.Text, exact)
	}
	for row := 0; err == nil && row < int(rec.NumRows()); row++ {
		for i := 0; err == nil && i < len(fields); i++ {
			values[i] = nil
			if !rec.Column(i).IsNull(row) {
				buffers[i], err = encoders[i](buffers[i][:0], row)
				values[i] = buffers[i]
			}
		}
		if err == nil {
			err = see(values)
		}
	}
	return err
}
