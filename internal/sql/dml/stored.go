package dml

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
	"hyades/internal/query/tree"
)

func commas(list []string) string { return strings.Join(list, ", ") }

// checkedRows returns an edit's rows as they are stored. Reading fails at one that breaks NOT NULL or a CHECK.
func (st *statement) checkedRows(ctx context.Context, e edit, rows batch.Reader) (_ batch.Reader, err error) {
	t := e.table
	// PostgreSQL tries them in this order.
	checks := slices.SortedFunc(slices.Values(t.Checks), func(a, b schema.Check) int { return cmp.Compare(a.Name, b.Name) })
	broken := &tree.Case{Typ: tree.Integer}
	for i, check := range checks {
		holds, err := bind.CheckOf(t, check, st.Env)
		if err != nil {
			rows.Close()
			return nil, err
		}
		broken.Arms = append(broken.Arms, tree.Arm{When: &tree.Not{Arg: holds}, Then: tree.Num(i)})
	}
	var more []tree.Output
	if len(checks) > 0 {
		more = append(more, tree.Out("broken", broken))
	}
	rows, err = st.Set.toStored(ctx, e, rows, st.TimeZone, more...)
	if err != nil {
		return nil, err
	}
	var before int64
	return batch.Observe(rows, func(rec arrow.RecordBatch) error {
		row, err := firstViolation(e, rec, checks)
		if err == nil {
			before += rec.NumRows()
			return nil
		}
		err.Row = before + int64(row) + 1
		values := rec.Columns()[e.first : e.first+len(t.Columns)]
		return err.WithDetail("Failing row contains (%s).", formatRow(t.Columns, values, row, st.Env.Values))
	}), nil
}

// firstViolation finds the first row that has a NULL where it may not, or whose last column numbers a check.
func firstViolation(e edit, rec arrow.RecordBatch, checks []schema.Check) (first int, err *sqlerr.Error) {
	t, first := e.table, int(rec.NumRows())
	for i, c := range t.Columns {
		values := rec.Column(e.first + i)
		for row := 0; c.NotNull && values.NullN() > 0 && row < first; row++ {
			if values.IsNull(row) {
				first = row
				err = violation(sqlerr.NotNullViolation, t, "", "null value in column %q of relation %q violates not-null constraint", c.Name, t.Name.Name)
				err.Column = c.Name
			}
		}
	}
	if len(checks) == 0 {
		return first, err
	}
	broken := rec.Column(int(rec.NumCols()) - 1).(*array.Int32)
	for row := range first {
		if broken.IsValid(row) {
			name := checks[broken.Value(row)].Name
			return row, violation(sqlerr.CheckViolation, t, name, "new row for relation %q violates check constraint %q", t.Name.Name, name)
		}
	}
	return first, err
}

// toStored gives an edit's rows their stored types, and follows them with the zone
// if the table is zoned, and then with more expressions of the new values.
func (s *WriteSet) toStored(ctx context.Context, e edit, rows batch.Reader, timeZone string, more ...tree.Output) (batch.Reader, error) {
	t := e.table
	if t.ZoneBy != "" {
		zone, err := bind.ZoneOf(t)
		if err != nil {
			rows.Close()
			return nil, err
		}
		more = slices.Insert(more, 0, tree.Out("new_zone", zone))
	}
	if len(more) == 0 && !slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.Type.TakesDigits() }) {
		return rows, nil
	}
	var fields []tree.Field
	var outputs []tree.Output
	if e.deletes {
		for _, c := range tree.RowIdentity("") {
			fields = append(fields, tree.Field{Name: c.Name, Type: c.Typ})
			outputs = append(outputs, tree.Out(c.Name, c))
		}
	}
	cast := func(name string, c schema.Column) {
		given := &tree.Column{Name: name, Typ: tree.TypeOf(c.Type)}
		if c.Type.TakesDigits() {
			given.Typ = tree.Type{Name: tree.Varchar.Name, List: c.Type.Array}
		}
		fields = append(fields, tree.Field{Name: name, Type: given.Typ})
		outputs = append(outputs, tree.Out(name, bind.AsStored(given, c.Type)))
	}
	for _, i := range e.watched {
		cast("old_"+t.Columns[i].ID.Physical(), t.Columns[i])
	}
	for _, c := range t.Columns {
		cast(c.ID.Physical(), c)
	}
	input, err := s.cfg.Engine.Input(rows, 1)
	if err != nil {
		return nil, err
	}
	query := tree.Select(input.Relation("source", fields...), outputs...)
	if len(more) > 0 {
		query = tree.Select(query, append(tree.Keep(query.Columns()...), more...)...)
	}
	out, err := s.cfg.Engine.Query(ctx, timeZone, tree.SQL(query))
	if err != nil {
		input.Close()
		return nil, err
	}
	return batch.OnClose(out, input.Close), nil
}
