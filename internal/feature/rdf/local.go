package rdf

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/query/tree"
	"hyades/internal/sql/dml"
	"hyades/internal/storage/spool"
	files "hyades/internal/storage/store"
)

// localTable is rows of some ids and a text, which queries can read as a table any number of times.
type localTable struct {
	table   *schema.Table
	builder *array.RecordBuilder
	rows    int64
	bytes   int // in the builder
	batches *spool.Spool
}

// newLocalTable takes an id that no system table has.
func newLocalTable(dir string, id schema.RelationID, fields []schema.Field) *localTable {
	t := &schema.Table{ID: -1<<40 - id}
	for i, f := range fields {
		t.Columns = append(t.Columns, schema.Column{ID: schema.ColumnID(i + 1), Name: f.Name, Type: f.Type})
	}
	columns := arrow.NewSchema(files.Columns(t), nil)
	return &localTable{table: t, builder: array.NewRecordBuilder(memory.DefaultAllocator, columns), batches: spool.Scratch(dir, columns)}
}

func (s *localTable) scan(alias string) tree.Relation { return tree.As(scan(s.table), alias) }

func (s *localTable) add(text term.Term, ids ...term.ID) error {
	for i, id := range ids {
		s.builder.Field(i).(*array.Int64Builder).Append(int64(id))
	}
	if texts := s.builder.Field(len(ids)).(*array.StringBuilder); text == "" {
		texts.AppendNull()
	} else {
		texts.Append(string(text))
	}
	s.rows++
	s.bytes += len(text) + 8*len(ids)
	if s.bytes < 2<<20 {
		return nil
	}
	return s.flush()
}

func (s *localTable) flush() error {
	rec := s.builder.NewRecordBatch()
	defer rec.Release()
	s.bytes = 0
	return s.batches.Add(rec)
}

// read may be called once the last row has been added.
func (s *localTable) read(context.Context) (batch.Reader, error) {
	if s.bytes > 0 {
		if err := s.flush(); err != nil {
			return nil, err
		}
	}
	return s.batches.Reader(), nil
}

func (s *localTable) close() { s.batches.Close() }

func localRows(tables []*localTable) dml.Local {
	local := dml.Local{}
	for _, s := range tables {
		local[s.table.ID] = s.read
	}
	return local
}
