package extract

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/placement"
	"hyades/internal/format/database"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/dml"
)

// hold tells the source of every query that the subtask may run.
func (w *worker) hold(ctx context.Context) error {
	snapshot, err := w.Catalog.Current(ctx)
	if err != nil {
		return err
	}
	blank := strings.NewReplacer(watermarkMark, "NULL", lastRefreshMark, "NULL")
	var queries []string
	for _, t := range w.Targets {
		want, err := t.wanted(snapshot)
		if err != nil {
			continue // it fails again when it is read
		}
		queries = append(queries, definitionOf(want).Query)
		for _, option := range []string{"add", "delete"} {
			if query := definitionOf(want).Options.Get(option); query != "" {
				queries = append(queries, blank.Replace(query))
			}
		}
	}
	return w.db.Hold(ctx, queries)
}

func (j *copyJob) fromDatabase(ctx context.Context) error {
	q, err := j.describe(ctx, definitionOf(j.want).Query)
	if err != nil {
		return err
	}
	fields := lists.Map(q.Columns, func(c database.Column) schema.Field { return c.Field })
	if err := j.rules.checkColumns(fields); err != nil {
		return err
	}
	j.db.Adjusted = database.Adjusted{}
	done := false
	if !j.Full && j.rules.key != nil && rowsOf(j.set.Base(), j.want.ID) > 0 && len(fields) == len(j.old.Columns) && selectColumns(q, j.old.Columns) == nil {
		done, err = j.increment(ctx, q)
	}
	if !done && err == nil {
		err = j.copyAll(ctx, q, fields)
	}
	j.step(func(step *refreshStep) {
		step.Nulled = j.db.Nulled
		if j.db.Nulled > 0 {
			step.Notes = append(step.Notes, fmt.Sprintf("zero dates that became NULL: %d", j.db.Nulled))
		}
		if j.db.Cut > 0 {
			step.Notes = append(step.Notes, fmt.Sprintf("times that were cut to whole microseconds: %d", j.db.Cut))
		}
	})
	return err
}

// describe gives a column that only values could type, and that has none, the type that it had.
func (j *copyJob) describe(ctx context.Context, query string) (*database.Query, error) {
	q, err := j.db.Describe(ctx, query)
	if err != nil {
		return nil, err
	}
	for i, c := range q.Columns {
		if c.Type.Kind != "" {
			continue
		}
		q.Columns[i].Type = schema.Of(schema.Text)
		if j.old != nil && j.old.ColumnIndex(c.Name) >= 0 {
			q.Columns[i].Type = ddl.Declared(j.old.Columns[j.old.ColumnIndex(c.Name)].Type)
		}
	}
	return q, nil
}

// selectColumns makes a query give just some columns, in their order, unless it lacks one or has it as another type.
func selectColumns(q *database.Query, columns []schema.Column) error {
	var selected []database.Column
	for _, c := range columns {
		i := q.Index(c.Name)
		if i < 0 || q.Columns[i].Type != ddl.Declared(c.Type) {
			return sqlerr.New(sqlerr.DatatypeMismatch, "the query must give a column %q of type %s, as the extract's own does", c.Name, c.Type)
		}
		selected = append(selected, q.Columns[i])
	}
	q.Columns = selected
	return nil
}

var watermarkKinds = []schema.Kind{
	schema.Int2, schema.Int4, schema.Int8, schema.Numeric, schema.Date, schema.Timestamp, schema.TimestampTZ, schema.Text, schema.Varchar,
}

// checkColumns refuses a key or a watermark that the columns do not suit.
func (r rules) checkColumns(fields []schema.Field) error {
	check := func(option, name string, suits func(schema.Type) bool) error {
		switch i := slices.IndexFunc(fields, func(f schema.Field) bool { return f.Name == name }); {
		case i < 0:
			return sqlerr.New(sqlerr.UndefinedColumn, "option %q names column %q, which the query does not have", option, name)
		case !suits(fields[i].Type):
			return sqlerr.New(sqlerr.DatatypeMismatch, "column %q is of type %s, which cannot be a %s", name, fields[i].Type, option)
		}
		return nil
	}
	for _, name := range r.key {
		if err := check("key", name, func(t schema.Type) bool { return placement.CheckKey(t) == nil }); err != nil {
			return err
		}
	}
	if r.watermark == "" {
		return nil
	}
	return check("watermark", r.watermark, func(t schema.Type) bool { return !t.Array && slices.Contains(watermarkKinds, t.Kind) })
}

func (j *copyJob) reconciler() dml.Mirror {
	t := j.table()
	return dml.Mirror{Writer: j.Writer(), ID: t.ID, Key: lists.Map(j.rules.key, func(name string) schema.ColumnID { return t.Columns[t.ColumnIndex(name)].ID })}
}

// copyAll is a full refresh.
func (j *copyJob) copyAll(ctx context.Context, q *database.Query, fields []schema.Field) error {
	t, err := j.newGeneration(ctx, fields)
	if err != nil {
		return err
	}
	keyed := j.rules.key != nil
	if err := selectColumns(q, t.HideChecksum().Columns); err != nil {
		return err
	}
	if err := j.load(ctx, t, func() (batch.Reader, error) { return j.counted(q.Rows(ctx, "", keyed)) }); err != nil || !keyed {
		return err
	}
	return j.reconciler().CheckKey(ctx)
}
