package change

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"hyades/internal/batch"
	"hyades/internal/store"
)

const (
	// spoolMemory is the most that a spool holds before it moves to a file.
	spoolMemory = 4 << 20
)

// spool keeps batches so that they can be read again, any number of times, once the last has been added.
type spool struct {
	dir     string
	reserve int64 // left free beyond the node's own
	schema  *arrow.Schema
	rows    int64

	memory []byte // the whole stream, until there is a file
	file   *os.File
	size   int64
	writer *ipc.Writer
}

func newSpool(dir string, schema *arrow.Schema) *spool {
	s := &spool{dir: dir, schema: schema}
	s.writer = ipc.NewWriter(s, ipc.WithSchema(schema))
	return s
}

func (s *spool) add(rec arrow.RecordBatch) error {
	rec, err := batch.Conform(rec, s.schema)
	if err != nil {
		return err
	}
	defer rec.Release()
	s.rows += rec.NumRows()
	if size := batch.Size(rec); s.size+size > spoolMemory {
		if err := store.CheckRoom(s.dir, size+s.reserve); err != nil {
			return err
		}
	}
	return s.writer.Write(rec)
}

// Write takes the bytes of the Arrow stream.
func (s *spool) Write(p []byte) (int, error) {
	s.size += int64(len(p))
	if s.file == nil && s.size <= spoolMemory {
		s.memory = append(s.memory, p...)
		return len(p), nil
	}
	if s.file == nil {
		var err error
		if s.file, err = os.CreateTemp(s.dir, "spool-"); err != nil {
			return 0, err
		}
		// Without a name, the file cannot outlive the process.
		if err := os.Remove(s.file.Name()); err != nil {
			return 0, err
		}
		if _, err := s.file.Write(s.memory); err != nil {
			return 0, err
		}
		s.memory = nil
	}
	return s.file.Write(p)
}

func (s *spool) reader() batch.Reader {
	var stream io.Reader = bytes.NewReader(s.memory)
	if s.file != nil {
		stream = bufio.NewReader(io.NewSectionReader(s.file, 0, s.size))
	}
	return &spoolReader{spool: s, stream: stream, left: s.rows}
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed any more
	}
	s.file, s.memory = nil, nil
}

type spoolReader struct {
	spool   *spool
	stream  io.Reader
	batches *ipc.Reader // nil until the first Next
	left    int64
}

func (r *spoolReader) Schema() *arrow.Schema { return r.spool.schema }

func (r *spoolReader) Next() (rec arrow.RecordBatch, err error) {
	if r.left == 0 {
		return nil, io.EOF
	}
	if r.batches == nil {
		r.batches, err = ipc.NewReader(r.stream)
	}
	if err == nil {
		rec, err = r.batches.Read()
	}
	if err != nil {
		return nil, fmt.Errorf("read spooled rows: %v", err) //nolint:errorlint // an early io.EOF must not pass for the end
	}
	r.left -= rec.NumRows()
	return rec, nil
}

func (r *spoolReader) Close() {
	if r.batches != nil {
		r.batches.Release()
	}
	r.batches, r.left = nil, 0
}

// Hold reads rows to their end and closes them. It returns a reader of the same rows that depends on nothing, and their number.
func Hold(cfg Config, rows batch.Reader) (batch.Reader, int64, error) {
	s := newSpool(cfg.TempDir, rows.Schema())
	if err := batch.Each(rows, s.add); err != nil {
		s.close()
		return nil, 0, err
	}
	return batch.OnClose(s.reader(), s.close), s.rows, nil
}
