package datafile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
)

// converted reports whether values of t are read here. The rest travel as PostgreSQL's input text.
func converted(t schema.Type) bool {
	switch t.Kind {
	case schema.Bool, schema.Int2, schema.Int4, schema.Int8, schema.Float4, schema.Float8, schema.Numeric,
		schema.Date, schema.Time, schema.Timestamp, schema.TimestampTZ:
		return !t.Array && !t.TakesDigits()
	}
	return false
}

func isText(t schema.Type) bool {
	return !t.Array && (t.Kind == schema.Text || t.Kind == schema.Varchar || t.Kind == schema.Char)
}

// Read streams the rows of all the files, in order. Each column is either of
// its field's batch.StoredType, or PostgreSQL's input text for that type.
func (p *Plan) Read(ctx context.Context) batch.Reader {
	fields := make([]arrow.Field, len(p.columns))
	for i, c := range p.columns {
		fields[i] = arrow.Field{Name: c.Name, Type: arrow.BinaryTypes.String, Nullable: true}
		if converted(c.Type) {
			fields[i].Type = batch.StoredType(c.Type)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	r := &reader{plan: p, schema: arrow.NewSchema(fields, nil), cancel: cancel, batches: make(chan arrow.RecordBatch)}
	go func() {
		defer close(r.batches)
		r.err = r.run(ctx)
	}()
	return r
}

type reader struct {
	plan    *Plan
	schema  *arrow.Schema
	cancel  func()
	batches chan arrow.RecordBatch
	err     error // set before batches is closed
}

func (r *reader) Schema() *arrow.Schema { return r.schema }

// Next needs no release of the previous batch: its buffers are the garbage collector's.
func (r *reader) Next() (arrow.RecordBatch, error) {
	if rec, ok := <-r.batches; ok {
		return rec, nil
	}
	return nil, r.err
}

func (r *reader) Close() {
	r.cancel()
	for range r.batches {
	}
}

// converting is a converted grid.
type converting struct {
	rec     arrow.RecordBatch
	markers []int64 // for each column, how many became NULL
	dropped int
	notes   []note
}

func (r *reader) run(ctx context.Context) error {
	p := r.plan
	p.files.read.Store(0)
	targets := map[string]schema.Type{}
	for _, c := range p.columns {
		targets[c.key] = c.Type
	}
	markers, dropped := make([]int64, len(p.columns)), 0
	for i, f := range p.files.files {
		err := each(ctx, f, targets, func(g *grid) (converting, error) { return r.convert(f, g, targets, p.readings[i]) }, func(c converting) error {
			dropped += c.dropped
			p.rowNotes.add(c.notes...)
			for j, n := range c.markers {
				markers[j] += n
			}
			if c.rec.NumRows() == 0 {
				return nil
			}
			select {
			case r.batches <- c.rec:
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
		if err != nil {
			return err
		}
	}
	var nulls []string
	for i, n := range markers {
		if n > 0 {
			nulls = append(nulls, fmt.Sprintf("%d in %s", n, p.columns[i].Name))
		}
	}
	if nulls != nil {
		p.rowNotes.addText("markers such as NA became NULL: %s", strings.Join(nulls, ", "))
	}
	if dropped > 0 {
		p.rowNotes.addText("left out %s below the data", count(int64(dropped), "empty row"))
	}
	return io.EOF
}

func (r *reader) convert(f *file, g *grid, targets map[string]schema.Type, readings map[string]reading) (converting, error) {
	p := r.plan
	if err := f.checkUnnamed(g); err != nil {
		return converting{}, err
	}
	for i, name := range g.names {
		if _, planned := targets[name]; !planned && name != "" && !f.options.ignores(name) && (name != indexColumn || g.holdsValues(i)) {
			if p.sampled {
				return converting{}, ErrSample
			}
			return converting{}, f.failure(errChanged)
		}
	}
	out := converting{markers: make([]int64, len(p.columns)), dropped: g.dropped, notes: g.notes}
	arrays := make([]arrow.Array, len(p.columns))
	var first *misfit
	for i, col := range p.columns {
		want := r.schema.Field(i).Type
		switch index := slices.Index(g.names, col.key); {
		case index < 0:
			arrays[i] = array.MakeArrayOfNull(memory.DefaultAllocator, want, len(g.lines))
		case g.arrays != nil && g.arrays[index] != nil:
			arrays[i] = ownCopy(g.arrays[index], want)
		default:
			c := converter{column: col, options: &f.options, reading: readings[col.key], sampled: p.sampled, grid: g, index: index}
			if c.doubtsMark() {
				return converting{}, ErrSample
			}
			var bad *misfit
			arrays[i], bad = c.convert(want)
			if bad != nil && (first == nil || bad.row < first.row) {
				first = bad
			}
			out.markers[i] = c.markers
		}
	}
	if first != nil {
		if p.sampled && (first.column.inferred && (converted(first.column.Type) || isNumeric(first.column.Type)) || errors.Is(first.err, ErrSample)) {
			return converting{}, ErrSample
		}
		return converting{}, fmt.Errorf("%s, column %s: %w", f.at(g.lines[first.row]), first.column.Name, first.err)
	}
	out.rec = array.NewRecordBatch(r.schema, arrays, int64(len(g.lines)))
	return out, nil
}

// ownCopy moves a flat array out of the engine's memory, so that no batch needs releasing.
func ownCopy(a arrow.Array, want arrow.DataType) arrow.Array {
	data := a.Data()
	buffers := make([]*memory.Buffer, len(data.Buffers()))
	for i, b := range data.Buffers() {
		if b != nil {
			buffers[i] = memory.NewBufferBytes(slices.Clone(b.Bytes()))
		}
	}
	return array.MakeFromData(array.NewData(want, data.Len(), buffers, nil, a.NullN(), data.Offset()))
}
