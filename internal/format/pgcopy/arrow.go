package pgcopy

import (
	"cmp"
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
)

// arrowSource reads an Arrow IPC stream. Its columns are matched by position.
type arrowSource struct {
	*target
	in       io.Reader
	messages *messages
	stream   *ipc.Reader // its memory is the garbage collector's, so it needs no release
	meter    meter
	done     int64 // rows in earlier batches
}

func (s *arrowSource) open() (err error) {
	s.messages = &messages{in: s.in, account: s.account, columns: len(s.columns)}
	s.stream, err = ipc.NewReaderFromMessageReader(s.messages, ipc.WithAllocator(s.messages), ipc.WithEnsureNativeEndian(false))
	if err != nil {
		return cmp.Or[error](s.messages.failure, badArrow("%v", err))
	}
	if !s.stream.Schema().IsNativeEndian() {
		return sqlerr.Unsupported("a big-endian Arrow stream")
	}
	for i, c := range s.columns {
		if have, want := s.stream.Schema().Field(i).Type, s.schema.Field(i).Type; have.ID() != arrow.STRING && !alike(have, want) {
			err := sqlerr.New(sqlerr.DatatypeMismatch, `column "%s" is of type %s, but the Arrow stream has %s`, c.Name, c.Type, have).
				WithHint("Send %s or utf8.", want)
			err.Column = c.Name
			return err
		}
	}
	return nil
}

// alike reports whether two types differ at most in labels.
func alike(have, want arrow.DataType) bool {
	switch want := want.(type) {
	case *arrow.ListType:
		have, ok := have.(*arrow.ListType)
		return ok && alike(have.Elem(), want.Elem())
	case *arrow.TimestampType:
		have, ok := have.(*arrow.TimestampType)
		return ok && have.Unit == want.Unit && (have.TimeZone == "") == (want.TimeZone == "")
	}
	return arrow.TypeEqual(have, want)
}

func (s *arrowSource) read() (arrow.RecordBatch, error) {
	if s.stream == nil {
		if err := s.open(); err != nil {
			return nil, err
		}
	}
	for s.stream.Next() {
		if rec := s.stream.RecordBatch(); rec.NumRows() != 0 {
			return s.convert(rec)
		}
	}
	if s.messages.failure != nil {
		return nil, s.messages.failure
	}
	if err := s.stream.Err(); err != nil {
		return nil, badArrow("%v", err)
	}
	return nil, io.EOF
}

func (s *arrowSource) convert(rec arrow.RecordBatch) (arrow.RecordBatch, error) {
	// Columns may share one buffer, so the message's size does not bound this.
	if batch.Size(rec) > maxArrowBatch {
		return nil, arrowTooLarge()
	}
	s.meter.used = 0
	columns, fields := make([]arrow.Array, rec.NumCols()), s.schema.Fields()
	var first *sqlerr.Error // the error in the earliest row
	for i, column := range rec.Columns() {
		if err := validate(column, rec.NumRows()); err != nil {
			return nil, badArrow(`column "%s": %v`, s.columns[i].Name, err)
		}
		converted, err := s.convertColumn(i, column)
		if err != nil {
			if first == nil || err.Row < first.Row {
				first = err
			}
			continue
		}
		columns[i], fields[i].Type = converted, converted.DataType()
	}
	if first != nil {
		return nil, first
	}
	s.done += rec.NumRows()
	return batch.Conform(array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, rec.NumRows()), s.schema)
}

// validate checks that reading a column cannot leave its buffers.
func validate(column arrow.Array, rows int64) (err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = badFormat("%v", problem)
		}
	}()
	if int64(column.Len()) != rows {
		return badFormat("it has %d values in a batch of %d rows", column.Len(), rows)
	}
	return array.ValidateFull(array.MakeFromData(asBytes(column.Data())))
}

// asBytes hides that strings are text, which is checked later so that an error can name its row.
func asBytes(data arrow.ArrayData) arrow.ArrayData {
	switch data.DataType().ID() {
	case arrow.STRING:
		return array.NewData(arrow.BinaryTypes.Binary, data.Len(), data.Buffers(), nil, data.NullN(), data.Offset())
	case arrow.LIST:
		child := asBytes(data.Children()[0])
		return array.NewData(arrow.ListOf(child.DataType()), data.Len(), data.Buffers(), []arrow.ArrayData{child}, data.NullN(), data.Offset())
	}
	return data
}

// convertColumn passes a column through if it is fit to store. Otherwise each
// value goes through PostgreSQL's input, which rounds it or says what is wrong.
func (s *arrowSource) convertColumn(i int, column arrow.Array) (arrow.Array, *sqlerr.Error) {
	c, want := s.columns[i], s.schema.Field(i).Type
	if alike(column.DataType(), want) && (!c.NotNull || column.NullN() == 0) && pgvalue.Conforms(c.Type, column) {
		return column, nil
	}
	given, form := c.Type, pgvalue.Binary
	switch {
	case column.DataType().ID() == arrow.STRING:
		given, form = schema.Of(schema.Text), pgvalue.Text
	case alike(column.DataType(), arrow.ListOf(arrow.BinaryTypes.String)):
		given, form = schema.Type{Kind: schema.Text, Array: true}, pgvalue.Text
	}
	builder := array.NewBuilder(&s.meter, want)
	encode, encodeErr := pgvalue.NewEncoder(given, column, form, s.settings)
	decode, decodeErr := pgvalue.NewDecoder(c.Type, builder, form, s.settings)
	if err := cmp.Or(encodeErr, decodeErr); err != nil {
		return nil, sqlerr.From(err)
	}
	value := []byte{}
	for row := range column.Len() {
		s.row = s.done + int64(row) + 1
		s.line = s.row
		if column.IsNull(row) {
			if c.NotNull {
				return nil, s.nullRefused(i)
			}
			builder.AppendNull()
			continue
		}
		var err error
		value, err = encode(value[:0], row)
		if err == nil && len(value) > maxRow {
			err = rowTooLong()
		} else if err == nil {
			err = cmp.Or(decode(value), s.meter.check())
		}
		if err != nil && form == pgvalue.Text {
			return nil, s.atColumn(err, i, value)
		} else if err != nil {
			return nil, s.atColumn(err, i, nil)
		}
	}
	return builder.NewArray(), nil
}

// Convert is NewReader for batches that are already in hand. Each column is of its own type, or is input text.
func Convert(rows batch.Reader, columns []schema.Column, settings pgvalue.Settings) batch.Reader {
	s := &arrowSource{target: newTarget(context.Background(), "", columns, settings)}
	return batch.OnClose(&reader{target: s.target, read: func() (arrow.RecordBatch, error) {
		rec, err := rows.Next()
		if err != nil {
			return nil, err
		}
		return s.convert(rec)
	}}, rows.Close)
}
