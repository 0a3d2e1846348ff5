package flight

import (
	"bytes"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"hyades/internal/base/batch"
)

// A command is a call's name, a newline and its request.
func joinCommand(name string, request []byte) []byte { return append([]byte(name+"\n"), request...) }

func splitCommand(command []byte) (name string, request []byte) {
	before, after, _ := bytes.Cut(command, []byte("\n"))
	return string(before), after
}

// writeRows sends all of rows, and closes it. The schema goes first and alone, so
// that the other end can prepare while the first rows are computed.
func writeRows(stream flight.DataStreamWriter, rows batch.Reader) error {
	defer rows.Close()
	writer := flight.NewRecordWriter(stream, ipc.WithSchema(rows.Schema()))
	empty := batch.Empty(rows.Schema())
	defer empty.Release()
	if err := writer.Write(empty); err != nil {
		return err
	}
	if err := batch.Each(rows, func(rec arrow.RecordBatch) error { return batch.Cut(rec, writer.Write) }); err != nil {
		return err
	}
	return writer.Close()
}

// inbound is a stream of batches from a peer.
type inbound struct {
	stream  flight.DataStreamReader
	explain func(error) error
	reader  *flight.Reader // nil once closed
	schema  *arrow.Schema
	broken  error // the stream's own error, which Arrow's reader would wrap
}

func readRows(stream flight.DataStreamReader, explain func(error) error) (batch.Reader, error) {
	in := &inbound{stream: stream, explain: explain}
	var err error
	in.reader, err = flight.NewRecordReader(in)
	if err != nil {
		return nil, in.failure(err)
	}
	in.schema = in.reader.Schema()
	return in, nil
}

func (in *inbound) Recv() (*flight.FlightData, error) {
	data, err := in.stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		in.broken = err
	}
	return data, err
}

func (in *inbound) failure(err error) error {
	if in.broken != nil {
		return in.explain(in.broken)
	}
	return err
}

func (in *inbound) Schema() *arrow.Schema { return in.schema }

func (in *inbound) Next() (arrow.RecordBatch, error) {
	for in.reader.Next() {
		if rec := in.reader.RecordBatch(); rec.NumRows() > 0 {
			return rec, nil
		}
	}
	if err := in.failure(in.reader.Err()); err != nil {
		return nil, err
	}
	return nil, io.EOF
}

func (in *inbound) Close() {
	if in.reader != nil {
		in.reader.Release()
		in.reader = nil
	}
}
