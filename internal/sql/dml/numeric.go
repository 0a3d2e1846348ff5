package dml

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/tree"
	"hyades/internal/storage/spool"
)

// A bare NUMERIC column is stored as a DECIMAL for as long as all its values have one scale and
// fit in it. The first that differs has the table rewritten with the column wide, which takes any.
//
// Amounts such as 1, 1.5 and 1.25 are too common to be slow, so they are padded to one scale instead.
// An operand's scale reaches a quotient only as its fewest places, and one below 10^16 has four anyway.
const (
	amountPlaces = 4
	amountDigits = 14 // before the point
)

func isFixedBare(c schema.Column) bool { return c.Type.BareNumeric() && !c.Type.Wide }

// mayWiden reports whether a new row could change how one of t's columns is stored.
func mayWiden(t *schema.Table) bool { return slices.ContainsFunc(t.Columns, isFixedBare) }

// bufferedEdit is the rows of an edit to a table that may widen. They wait until
// the last has been measured, because that one may need the whole table rewritten.
type bufferedEdit struct {
	table   *schema.Table
	rows    *spool.Spool
	extents []extent // of the added values, by column
	// noWide is set while some node may be unable to read a wide column. Values then share the greatest of their scales.
	noWide bool
}

func (h *bufferedEdit) close() { h.rows.Close() }

// buffer keeps and measures an edit's rows, and closes them.
func (s *WriteSet) buffer(e edit, rows batch.Reader) (*bufferedEdit, error) {
	h := &bufferedEdit{table: e.table, rows: spool.Scratch(s.cfg.TempDir, rows.Schema()), extents: make([]extent, len(e.table.Columns))}
	h.noWide = s.Snapshot().Format < catalog.WideNumericFormat
	err := batch.Each(rows, func(rec arrow.RecordBatch) error {
		for i, c := range e.table.Columns {
			if row, err := h.measure(i, rec.Column(e.first+i)); err != nil {
				err.Column = c.Name
				err.Row = h.rows.Rows() + int64(row) + 1
				return err
			}
		}
		return h.rows.Add(rec)
	})
	if err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

// scaled returns an edit whose table stores numbers as its rows need, and those rows
// again. Nothing is rewritten, so it suits rows that are only compared, or written later.
func (s *WriteSet) scaled(e edit, rows batch.Reader) (edit, batch.Reader, error) {
	if !mayWiden(e.table) {
		return e, rows, nil
	}
	h, err := s.buffer(e, rows)
	if err != nil {
		return e, nil, err
	}
	if wider := h.widened(false); wider != nil {
		e.table = wider
	}
	return e, batch.OnClose(h.rows.Reader(), h.close), nil
}

func (h *bufferedEdit) measure(i int, values arrow.Array) (row int, _ *sqlerr.Error) {
	column := h.table.Columns[i]
	for row := 0; isFixedBare(column) && row < values.Len(); row++ {
		if values.IsNull(row) {
			continue
		}
		h.extents[i].include(values, row)
		if err := h.check(i); err != nil {
			return row, err
		}
	}
	return 0, nil
}

// retarget points rows that an earlier attempt buffered at their table as it is now.
func (h *bufferedEdit) retarget(t *schema.Table) error {
	same := slices.EqualFunc(h.table.Columns, t.Columns, func(was, now schema.Column) bool {
		if isFixedBare(was) { // or its values have not been measured
			was.Type.Scale = now.Type.Scale
			was.Type.Wide = now.Type.Wide
		}
		return was == now
	})
	if !same {
		return sqlerr.New(sqlerr.SerializationFailure, "the columns of table %q changed while it was being loaded", t.Name)
	}
	h.table = t
	for i := range t.Columns {
		if err := h.check(i); err != nil {
			return err
		}
	}
	return nil
}

// widened returns the table with its columns stored as the added values need, or nil if they fit as it is.
// An empty table, which is free to rewrite, takes their scale.
func (h *bufferedEdit) widened(empty bool) *schema.Table {
	wider := h.table.Clone()
	for i, e := range h.extents {
		switch t := &wider.Columns[i].Type; {
		case !e.some || t.Wide:
		case h.noWide:
			t.Scale = max(t.Scale, e.most)
		case e.least == e.most && e.whole+e.most <= schema.MaxPrecision && (empty || e.most == t.Scale):
			t.Scale = e.most
		case e.areAmounts() && empty && !t.Array:
			t.Scale = e.most
		case e.areAmounts() && t.Scale <= amountPlaces && !t.Array:
			t.Scale = max(t.Scale, e.most)
		default:
			t.Scale = 0
			t.Wide = true
		}
	}
	if slices.Equal(wider.Columns, h.table.Columns) {
		return nil
	}
	return wider
}

// includeStored finds out whether the stored values that the added ones would pad are amounts too.
func (s *WriteSet) includeStored(ctx context.Context, h *bufferedEdit) error {
	wider := h.widened(false)
	if wider == nil || h.noWide {
		return nil
	}
	for i, c := range h.table.Columns {
		if wider.Columns[i].Type.Scale <= c.Type.Scale {
			continue
		}
		r := &queryBuilder{snapshot: s.Snapshot()}
		magnitude := tree.Named("abs").Call(tree.TypeOf(c.Type), tree.StoredColumn(scanAlias, c))
		large := r.where(h.table, tree.Cmp(magnitude, tree.Ge, tree.Num(int64(math.Pow10(amountDigits)))))
		rows, err := s.read(ctx, r, "UTC", tree.First(tree.Select(large), 1))
		if err != nil {
			return err
		}
		err = batch.Each(rows, func(rec arrow.RecordBatch) error {
			if rec.NumRows() > 0 {
				h.extents[i].whole = schema.MaxPrecision
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// extent describes some decimal numbers.
type extent struct {
	some        bool
	whole       int // the most digits that any has before the point
	least, most int // of their scales
}

func (e extent) areAmounts() bool { return e.whole <= amountDigits && e.most <= amountPlaces }

// include widens e for one row of decimal text, or of lists of it.
func (e *extent) include(values arrow.Array, row int) {
	if list, ok := values.(*array.List); ok {
		elements := list.ListValues()
		for i, end := list.ValueOffsets(row); i < end; i++ {
			if elements.IsValid(int(i)) {
				e.include(elements, int(i))
			}
		}
		return
	}
	whole, fraction, _ := strings.Cut(values.ValueStr(row), ".")
	if !e.some {
		e.some = true
		e.least = len(fraction)
	}
	e.whole = max(e.whole, len(strings.TrimLeft(whole, "-0")))
	e.least = min(e.least, len(fraction))
	e.most = max(e.most, len(fraction))
}

// check refuses the values of a column if it would have to be wide, and cannot be.
func (h *bufferedEdit) check(i int) *sqlerr.Error {
	column, e := h.table.Columns[i], h.extents[i]
	scale := max(e.most, column.Type.Scale)
	if !h.noWide || e.whole+scale <= schema.MaxPrecision {
		return nil
	}
	return overflow().WithDetail("Column %q would need %d digits before the point and %d after it.", column.Name, e.whole, scale)
}

func overflow() *sqlerr.Error {
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "numeric field overflow").
		WithHint("Until every node has been upgraded, the values of a NUMERIC column share one scale and %d digits.", schema.MaxPrecision)
}
