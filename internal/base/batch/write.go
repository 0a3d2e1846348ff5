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
			err = Cut(rec, stream.Write) // a node bounds the size of the batches that it takes
		}
		if err != nil {
			return n, err
		}
		n += rec.NumRows()
	}
}

// Cut visits rec in slices of about MaxBytes, or of one row. It takes the rows to be of one size.
func Cut(rec arrow.RecordBatch, visit func(arrow.RecordBatch) error) error {
	parts := Size(rec) / (MaxBytes + MaxBytes/2)
	if parts == 0 || rec.NumRows() <= 1 {
		return visit(rec)
	}
	step := max(1, rec.NumRows()/(parts+1))
	for first := int64(0); first < rec.NumRows(); first += step {
		part := rec.NewSlice(first, min(first+step, rec.NumRows()))
		err := visit(part)
		part.Release()
		if err != nil {
			return err
		}
	}
	return nil
}
