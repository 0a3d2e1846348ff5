package pgcopy

import (
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
)

const (
	// maxRow bounds a row of input, in bytes.
	maxRow = pgvalue.MaxValueSize
	// A batch ends at this many rows, or once its buffers have this many bytes; sooner if memory is small or short.
	batchRows  = 16384
	batchBytes = 16 << 20
	// inputCost is the memory that a byte of input takes: as it arrives, in buffers that double, and on its way to be stored.
	inputCost = 4
	// maxDecoded bounds a batch's buffers, which a JSONB number such as 1e100000 can swell.
	maxDecoded = 1 << 30
)

// NewReader returns the rows of COPY FROM as batches of batch.InputType, with
// the columns' physical names. It reads its input to the end before it returns
// io.EOF, so a transfer that fails late is never taken for a whole one. The
// table's name is for messages.
func NewReader(ctx context.Context, in io.Reader, table string, columns []schema.Column, o Options, s pgvalue.Settings) (batch.Reader, error) {
	t := newTarget(ctx, table, columns, s)
	in = chargedInput{in, t.account}
	var rows source
	switch o.format {
	case arrowFormat:
		return &reader{target: t, read: (&arrowSource{target: t, in: in}).read}, nil
	case binaryFormat:
		rows = newBinarySource(in, t)
	default:
		rows = newTextSource(in, t, o)
	}
	return assemble(t, rows, o)
}

// NewTextReader is NewReader for rows that are already split into values of input text.
// next returns one for each column, nil for NULL, and io.EOF after the last row.
func NewTextReader(ctx context.Context, columns []schema.Column, next func() ([][]byte, error)) (batch.Reader, error) {
	t := newTarget(ctx, "", columns, pgvalue.Settings{})
	return assemble(t, sourceFunc(func() ([][]byte, error) {
		t.row++
		fields, err := next()
		for i := 0; err == nil && i < len(fields); i++ {
			err = t.account.Charge(inputCost * len(fields[i]))
		}
		return fields, err
	}), Options{})
}

// chargedInput charges for what is read.
type chargedInput struct {
	in      io.Reader
	account *scratch.Account
}

func (c chargedInput) Read(p []byte) (int, error) {
	n, err := c.in.Read(p[:min(len(p), readSize)])
	if refusal := c.account.Charge(inputCost * n); refusal != nil {
		return 0, refusal
	}
	return n, err
}

type sourceFunc func() ([][]byte, error)

func (f sourceFunc) next() ([][]byte, error) { return f() }

func newTarget(ctx context.Context, table string, columns []schema.Column, s pgvalue.Settings) *target {
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = arrow.Field{Name: c.ID.Physical(), Type: batch.InputType(c.Type), Nullable: true}
	}
	return &target{account: scratch.Open(ctx, "a row or a batch that is being loaded"), table: table, columns: columns, settings: s, schema: arrow.NewSchema(fields, nil)}
}

func assemble(t *target, rows source, o Options) (batch.Reader, error) {
	a, err := newAssembler(t, rows, o)
	if err != nil {
		return nil, err
	}
	return &reader{target: t, read: a.read}, nil
}

// target is where rows go, and how far they have come.
type target struct {
	// account pays for the present batch, from its first byte until the next is asked for.
	account  *scratch.Account
	table    string
	columns  []schema.Column
	settings pgvalue.Settings
	schema   *arrow.Schema
	row      int64 // being read, from 1
	line     int64 // on which that row ends; the row itself in a format without lines
}

// atLine places an error in the input, and quotes the text if there is any.
func (t *target) atLine(err error, text []byte) *sqlerr.Error {
	return t.place(err, "", text)
}

func (t *target) atColumn(err error, column int, text []byte) *sqlerr.Error {
	name := t.columns[column].Name
	placed := t.place(err, ", column "+name, text)
	placed.Column = name
	return placed
}

func (t *target) place(err error, within string, text []byte) *sqlerr.Error {
	placed := *sqlerr.From(err)
	placed.Row, placed.Where = t.row, fmt.Sprintf("COPY %s, line %d%s", t.table, t.line, within)
	if text != nil {
		placed.Where += `: "` + pgvalue.Excerpt(text) + `"`
	}
	return &placed
}

func (t *target) nullRefused(column int) *sqlerr.Error {
	return t.atColumn(sqlerr.New(sqlerr.NotNullViolation, `null value in column "%s" of relation "%s" violates not-null constraint`,
		t.columns[column].Name, t.table), column, nil)
}

func badFormat(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.BadCopyFileFormat, format, args...)
}

func rowTooLong() *sqlerr.Error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "a row is longer than the limit of %d MiB", maxRow>>20)
}

// isEnd reports whether the input ended in good order. A wrapped EOF is a failure of its source.
func isEnd(err error) bool { return err == io.EOF } //nolint:errorlint // see above

type reader struct {
	*target
	read func() (arrow.RecordBatch, error)
	last arrow.RecordBatch
	err  error
}

func (r *reader) Schema() *arrow.Schema { return r.schema }

func (r *reader) Next() (arrow.RecordBatch, error) {
	r.release()
	if r.err == nil {
		r.last, r.err = r.read()
	}
	return r.last, r.err
}

func (r *reader) Close() {
	r.release()
	if r.err == nil {
		r.err = io.ErrClosedPipe
	}
}

func (r *reader) release() {
	r.account.Release()
	if r.last != nil {
		r.last.Release()
		r.last = nil
	}
}

// meter counts the bytes allocated for the batch that is being built.
type meter struct {
	memory.GoAllocator
	used int
}

func (m *meter) Allocate(size int) []byte {
	m.used += size
	return m.GoAllocator.Allocate(size)
}

func (m *meter) Reallocate(size int, b []byte) []byte {
	m.used += max(0, size-len(b))
	return m.GoAllocator.Reallocate(size, b)
}

func (m *meter) check() error {
	if limit := min(maxDecoded, scratch.Limit()); m.used > limit {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the values of one batch take more than %d MiB", limit>>20)
	}
	return nil
}

// source splits input into rows.
type source interface {
	// next returns one field for each column, nil for NULL, valid until the next call; or io.EOF.
	next() ([][]byte, error)
}

// assembler gathers rows into batches.
type assembler struct {
	*target
	rows     source
	textual  bool
	meter    meter
	builders []array.Builder
	decoders []pgvalue.Decoder
	full     bool // the last batch had batchRows rows
	ended    bool
}

func newAssembler(t *target, rows source, o Options) (*assembler, error) {
	a := &assembler{target: t, rows: rows, textual: !o.Binary()}
	form := pgvalue.Binary
	if a.textual {
		form = pgvalue.Text
	}
	for i, c := range t.columns {
		b := array.NewBuilder(&a.meter, t.schema.Field(i).Type)
		decode, err := pgvalue.NewDecoder(c.Type, b, form, t.settings)
		if err != nil {
			return nil, err
		}
		a.builders = append(a.builders, b)
		a.decoders = append(a.decoders, decode)
	}
	return a, nil
}

func (a *assembler) read() (arrow.RecordBatch, error) {
	a.meter.used = 0
	if a.full {
		for _, b := range a.builders {
			b.Reserve(batchRows - 1) // it rounds up to the next power of two
		}
	}
	limit := min(batchBytes, scratch.Limit()/32)
	if scratch.Short() {
		const perColumn = 1 << 10 // about the least that a builder takes
		limit = readSize + perColumn*len(a.columns)
	}
	var count int64
	for ; !a.ended && count < batchRows && (count == 0 || a.meter.used < limit); count++ {
		fields, err := a.rows.next()
		a.ended = isEnd(err)
		if a.ended {
			break
		}
		if err == nil {
			err = a.add(fields)
		}
		if err != nil {
			return nil, err
		}
	}
	a.full = count == batchRows
	if count == 0 {
		return nil, io.EOF
	}
	columns := make([]arrow.Array, len(a.builders))
	for i, b := range a.builders {
		columns[i] = b.NewArray()
		defer columns[i].Release()
	}
	return array.NewRecordBatch(a.schema, columns, count), nil
}

func (a *assembler) add(fields [][]byte) error {
	for i, field := range fields {
		if field == nil {
			if a.columns[i].NotNull {
				return a.nullRefused(i)
			}
			a.builders[i].AppendNull()
			continue
		}
		err := a.decoders[i](field)
		if err == nil {
			err = a.meter.check()
		}
		if err != nil && a.textual {
			return a.atColumn(withEncodingHint(err), i, field)
		} else if err != nil {
			return a.atColumn(err, i, nil)
		}
	}
	return nil
}

func withEncodingHint(err error) error {
	if sqlerr.Is(err, sqlerr.CharacterNotInRepertoire) {
		return sqlerr.From(err).WithHint("Save the file as UTF-8, or name its encoding with the ENCODING option.")
	}
	return err
}
