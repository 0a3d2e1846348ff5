package batch

import (
	"bufio"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// Write writes and closes rows as an Arrow stream, and counts them. After a failure the stream has no end.
func Write(out io.Writer, rows Reader, options ...ipc.Option) (n int64, err error) {
	defer rows.Close()
	buffered := bufio.NewWriterSize(out, 1<<20)
	stream := ipc.NewWriter(buffered, append(options, ipc.WithSchema(rows.Schema()))...)
	for {
		rec, err := rows.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped one is a failure
			return n, errors.Join(stream.Close(), buffered.Flush())
		}
		if err == nil {
			err = writeBatch(stream, rec)
		}
		if err != nil {
			return n, err
		}
		n += rec.NumRows()
	}
}

// writeBatch cuts a batch of very long values, because a node bounds the size of those that it takes.
func writeBatch(stream *ipc.Writer, rec arrow.RecordBatch) error {
	const usual = 16 << 20
	step := max(1, rec.NumRows()/(Size(rec)/usual+1))
	for first := int64(0); first < rec.NumRows(); first += step {
		part := rec.NewSlice(first, min(first+step, rec.NumRows()))
		err := stream.Write(part)
		if part.Release(); err != nil {
			return err
		}
	}
	return nil
}
