package change

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/batch"
	"hyades/internal/schema"
	"hyades/internal/sqlerr"
)

func hasBareNumeric(t *schema.Table) bool {
	return slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.Type.BareNumeric() })
}

// held is a set's changes to a table that has a bare NUMERIC column. They wait
// until the commit, because the last value may need the whole table rewritten.
type held struct {
	table        *schema.Table
	added, ended *spool
	extents      []extent // of the added values, by column
}

var identitySchema = arrow.NewSchema([]arrow.Field{
	{Name: schema.ZoneColumn, Type: arrow.PrimitiveTypes.Int32, Nullable: true},
	{Name: schema.CommitColumn, Type: arrow.PrimitiveTypes.Int64, Nullable: true},
	{Name: schema.OrdinalColumn, Type: arrow.PrimitiveTypes.Int64, Nullable: true},
}, nil)

func newHeld(dir string, t *schema.Table) *held {
	fields := make([]arrow.Field, len(t.Columns))
	for i, c := range t.Columns {
		fields[i] = arrow.Field{Name: c.ID.Physical(), Type: batch.InputType(c.Type), Nullable: true}
	}
	return &held{
		table: t, extents: make([]extent, len(t.Columns)),
		added: newSpool(dir, arrow.NewSchema(fields, nil)), ended: newSpool(dir, identitySchema),
	}
}

func (h *held) close() {
	h.added.close()
	h.ended.close()
}

// take checks and keeps one statement's rows.
func (h *held) take(kind Kind, rows batch.Reader) (n int64, err error) {
	err = batch.Each(rows, func(rec arrow.RecordBatch) error {
		before, first := n, 0
		n += rec.NumRows()
		if kind.identities {
			first = identitySchema.NumFields()
			if err := addColumns(h.ended, rec, 0, first); err != nil {
				return err
			}
		}
		if !kind.values {
			return nil
		}
		for i, values := range rec.Columns()[first:] {
			if row, err := h.check(i, values); err != nil {
				err.Column, err.Row = h.table.Columns[i].Name, before+int64(row)+1
				return err
			}
		}
		return addColumns(h.added, rec, first, int(rec.NumCols()))
	})
	return n, err
}

func addColumns(to *spool, rec arrow.RecordBatch, from, until int) error {
	part := array.NewRecordBatch(arrow.NewSchema(rec.Schema().Fields()[from:until], nil), rec.Columns()[from:until], rec.NumRows())
	defer part.Release()
	return to.add(part)
}

// check finds now what would otherwise fail only at the commit, and measures NUMERIC values.
func (h *held) check(i int, values arrow.Array) (row int, _ *sqlerr.Error) {
	column := h.table.Columns[i]
	if !column.Type.BareNumeric() && (!column.NotNull || values.NullN() == 0) {
		return 0, nil
	}
	for row := range values.Len() {
		switch {
		case values.IsNull(row) && column.NotNull:
			return row, sqlerr.New(sqlerr.NotNullViolation, "null value in column %q of relation %q violates not-null constraint", column.Name, h.table.Name.Name)
		case values.IsValid(row) && column.Type.BareNumeric():
			if err := h.extents[i].include(values, row); err != nil {
				return row, err
			}
			if err := h.extents[i].fits(column); err != nil {
				return row, err
			}
		}
	}
	return 0, nil
}

// retarget points rows that an earlier attempt took at their table as it is now.
func (h *held) retarget(t *schema.Table) error {
	same := slices.EqualFunc(h.table.Columns, t.Columns, func(was, now schema.Column) bool {
		if was.Type.BareNumeric() {
			was.Type.Scale = now.Type.Scale
		}
		return was == now
	})
	if !same {
		return sqlerr.New(sqlerr.SerializationFailure, "the columns of table %q changed while it was being loaded", t.Name)
	}
	h.table = t
	for i, column := range t.Columns {
		if err := h.extents[i].fits(column); err != nil {
			return err
		}
	}
	return nil
}

// keptZeros is the widest scale that trailing zeros alone can give a column.
const keptZeros = 6

// widened returns the table with the scales that the added values need, or nil
// if they fit as it is. An empty table, which is free to rewrite, also takes the
// scale that they were written with, so that 10.50 comes back as 10.50.
func (h *held) widened(empty bool) *schema.Table {
	wider := h.table.Clone()
	for i, e := range h.extents {
		scale := &wider.Columns[i].Type.Scale
		*scale = max(*scale, e.fraction)
		if empty && e.written <= keptZeros && e.whole+e.written <= schema.MaxPrecision {
			*scale = max(*scale, e.written)
		}
	}
	if slices.Equal(wider.Columns, h.table.Columns) {
		return nil
	}
	return wider
}

// extent is the most digits that any of some decimal numbers has in each part.
type extent struct {
	whole, fraction int // without leading and trailing zeros
	written         int // after the point, with trailing zeros
}

// include widens e for one row of decimal text, or of lists of it.
func (e *extent) include(values arrow.Array, row int) *sqlerr.Error {
	if list, ok := values.(*array.List); ok {
		elements := list.ListValues()
		for i, end := list.ValueOffsets(row); i < end; i++ {
			if elements.IsNull(int(i)) {
				continue
			}
			if err := e.include(elements, int(i)); err != nil {
				return err
			}
		}
		return nil
	}
	text := values.ValueStr(row)
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	if strings.ContainsFunc(whole, notDigit) || strings.ContainsFunc(fraction, notDigit) {
		return sqlerr.Unsupported("the NUMERIC value %q", text)
	}
	e.whole = max(e.whole, len(strings.TrimLeft(whole, "0")))
	e.fraction = max(e.fraction, len(strings.TrimRight(fraction, "0")))
	e.written = max(e.written, len(fraction))
	return nil
}

func notDigit(r rune) bool { return r < '0' || r > '9' }

func (e extent) fits(column schema.Column) *sqlerr.Error {
	scale := max(e.fraction, column.Type.Scale)
	if e.whole+scale <= schema.MaxPrecision {
		return nil
	}
	return overflow().WithDetail("Column %q would need %d digits before the point and %d after it.", column.Name, e.whole, scale)
}

func overflow() *sqlerr.Error {
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "numeric field overflow").
		WithHint("The values of a NUMERIC column share one scale and %d digits. Round them, or use DOUBLE PRECISION.", schema.MaxPrecision)
}
