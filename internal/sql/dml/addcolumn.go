package dml

import (
	"context"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/query/bind"
	"hyades/internal/query/tree"
)

// maxAddedValue bounds the text of an added column's value. Each copy holds it once for
// every row, in the engine's memory or its spill files, until a checkpoint compresses it.
const maxAddedValue = 256

// AddedColumn runs a query for the one value of a new column, and returns the column with that value
// in Added and with the scale that it needs. It reports false if the value must be written to each row instead.
func (w Writer) AddedColumn(ctx context.Context, c schema.Column, value *bind.Query) (_ schema.Column, ok bool, _ error) {
	rows, err := w.Query(ctx, value)
	if err != nil {
		return c, false, err
	}
	e := edit{Kind: Insert, table: &schema.Table{Columns: []schema.Column{c}}}
	h, err := w.Set.buffer(e, rows)
	if err != nil {
		return c, false, err
	}
	defer h.close()
	if wider := h.widened(true); wider != nil {
		e.table = wider
		c = wider.Columns[0]
	}
	stored := tree.StoredColumn("", c)
	text := tree.CastTo(stored, tree.Varchar)
	exact := tree.Cmp(tree.TryCast(text, stored.Typ), tree.NotDistinct, stored)
	rows, err = w.Set.toStored(ctx, e, h.rows.Reader(), "UTC", tree.Out("text", text), tree.Out("exact", exact))
	if err != nil {
		return c, false, err
	}
	err = batch.Each(rows, func(rec arrow.RecordBatch) error {
		if rec.NumRows() == 0 {
			return nil
		}
		c.Added.Null = rec.Column(1).IsNull(0)
		if !c.Added.Null {
			c.Added.Value = strings.Clone(rec.Column(1).ValueStr(0))
		}
		ok = rec.Column(2).(*array.Boolean).Value(0) && len(c.Added.Value) <= maxAddedValue
		return nil
	})
	return c, ok, err
}
