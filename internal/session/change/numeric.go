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

// held is an edit of a table that has a bare NUMERIC column. It waits until its
// last row, because that may need the whole table rewritten.
type held struct {
	table   *schema.Table
	rows    *spool
	extents []extent // of the added values, by column
}

func (h *held) close() { h.rows.close() }

// hold keeps and measures an edit's rows, and closes them.
func (s *Set) hold(e edit, rows batch.Reader) (*held, error) {
	h := &held{table: e.table, rows: newSpool(s.cfg.TempDir, rows.Schema()), extents: make([]extent, len(e.table.Columns))}
	err := batch.Each(rows, func(rec arrow.RecordBatch) error {
		for i, c := range e.table.Columns {
			if row, err := h.measure(i, rec.Column(e.first+i)); err != nil {
				err.Column, err.Row = c.Name, h.rows.rows+int64(row)+1
				return err
			}
		}
		return h.rows.add(rec)
	})
	if err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

// scaled returns an edit whose table has the scales that its rows need, and those rows
// again. Nothing is rewritten, so it suits rows that are only compared, or written later.
func (s *Set) scaled(e edit, rows batch.Reader) (edit, batch.Reader, error) {
	if !hasBareNumeric(e.table) {
		return e, rows, nil
	}
	h, err := s.hold(e, rows)
	if err != nil {
		return e, nil, err
	}
	if wider := h.widened(false); wider != nil {
		e.table = wider
	}
	return e, batch.OnClose(h.rows.reader(), h.close), nil
}

func (h *held) measure(i int, values arrow.Array) (row int, _ *sqlerr.Error) {
	column := h.table.Columns[i]
	for row := 0; column.Type.BareNumeric() && row < values.Len(); row++ {
		if values.IsNull(row) {
			continue
		}
		if err := h.extents[i].include(values, row); err != nil {
			return row, err
		}
		if err := h.extents[i].fits(column); err != nil {
			return row, err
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
