package rdf

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/batch"
	"hyades/internal/rdf/term"
	"hyades/internal/schema"
	"hyades/internal/session/change"
	files "hyades/internal/store"
)

// spool is rows of some ids and a text, which queries can read as a table any number of times.
type spool struct {
	table   *schema.Table
	dir     string
	builder *array.RecordBuilder
	rows    int64
	bytes   int
	// The rows that have filled the builder are in file, and the rest in last.
	file   *os.File
	writer *ipc.Writer
	last   arrow.RecordBatch
}

// newSpool takes an id that no system table has.
func newSpool(dir string, id schema.RelationID, fields []schema.Field) *spool {
	t := &schema.Table{ID: -1<<40 - id}
	for i, f := range fields {
		t.Columns = append(t.Columns, schema.Column{ID: schema.ColumnID(i + 1), Name: f.Name, Type: f.Type})
	}
	return &spool{table: t, dir: dir, builder: array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(files.Columns(t), nil))}
}

func (s *spool) from() string { return from(s.table, nil) }

func (s *spool) add(text term.Term, ids ...term.ID) (err error) {
	for i, id := range ids {
		s.builder.Field(i).(*array.Int64Builder).Append(int64(id))
	}
	if texts := s.builder.Field(len(ids)).(*array.StringBuilder); text == "" {
		texts.AppendNull()
	} else {
		texts.Append(string(text))
	}
	if s.rows, s.bytes = s.rows+1, s.bytes+len(text)+8*len(ids); s.bytes < 2<<20 {
		return nil
	}
	if s.bytes = 0; s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "rdf-"); err != nil {
			return err
		}
		s.writer, err = ipc.NewWriter(s.file, ipc.WithSchema(s.builder.Schema())), os.Remove(s.file.Name())
	}
	return errors.Join(err, files.CheckRoom(s.dir, 0), s.writer.Write(s.builder.NewRecordBatch()))
}

// read may be called once the last row has been added.
func (s *spool) read(context.Context) (batch.Reader, error) {
	if s.last == nil {
		s.last = s.builder.NewRecordBatch()
	}
	r := &spooled{last: s.last, schema: s.last.Schema()}
	var err error
	if s.file != nil {
		r.first, err = ipc.NewReader(bufio.NewReader(io.NewSectionReader(s.file, 0, 1<<62)))
	}
	return r, err
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}

type spooled struct {
	schema *arrow.Schema
	first  *ipc.Reader
	last   arrow.RecordBatch
}

func (r *spooled) Schema() *arrow.Schema { return r.schema }
func (r *spooled) Close()                {}

func (r *spooled) Next() (rec arrow.RecordBatch, err error) {
	switch {
	case r.first != nil && r.first.Next():
		return r.first.RecordBatch(), nil
	case r.first != nil && r.first.Err() != nil:
		return nil, r.first.Err()
	case r.last == nil:
		return nil, io.EOF
	}
	rec, r.last = r.last, nil
	return rec, nil
}

func localRows(spools []*spool) change.Local {
	local := change.Local{}
	for _, s := range spools {
		local[s.table.ID] = s.read
	}
	return local
}
