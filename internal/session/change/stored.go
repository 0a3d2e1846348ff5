package change

import (
	"context"
	"fmt"
	"strings"

	"hyades/internal/batch"
	"hyades/internal/catalog"
	"hyades/internal/dialect"
	"hyades/internal/exec"
	"hyades/internal/schema"
	"hyades/internal/sql"
	"hyades/internal/sqlerr"
)

const identityColumns = schema.ZoneColumn + ", " + schema.CommitColumn + ", " + schema.OrdinalColumn

// columnList names the columns of the rows of an Insert or an Update.
func columnList(kind Kind, t *schema.Table) string {
	var names []string
	if kind.identities {
		names = append(names, identityColumns)
	}
	for _, c := range t.Columns {
		names = append(names, c.ID.Physical())
	}
	return strings.Join(names, ", ")
}

// stored returns rows in the form that the commit path takes.
func (s *Set) stored(ctx context.Context, kind Kind, t *schema.Table, rows batch.Reader) (batch.Reader, error) {
	input, err := s.cfg.Engine.Input(rows, 1)
	if err != nil {
		return nil, err
	}
	out, err := s.selectStored(ctx, kind, t, fmt.Sprintf("%s AS source(%s)", input.SQL(), columnList(kind, t)))
	if err != nil {
		input.Close()
		return nil, err
	}
	return batch.OnClose(out, input.Close), nil
}

// selectStored reads t's columns from a FROM clause as their stored types, followed by the zone if t is zoned.
func (s *Set) selectStored(ctx context.Context, kind Kind, t *schema.Table, from string) (batch.Reader, error) {
	var list []string
	if kind.identities {
		list = append(list, identityColumns)
	}
	for _, c := range t.Columns {
		list = append(list, fmt.Sprintf("CAST(%[1]s AS %[2]s) AS %[1]s", c.ID.Physical(), c.Type.Physical()))
	}
	query := "SELECT " + strings.Join(list, ", ") + " FROM " + from
	if t.ZoneBy != "" {
		zone, err := dialect.ZoneOf(t)
		if err != nil {
			return nil, err
		}
		query = fmt.Sprintf("SELECT *, %s AS new_zone FROM (%s)", zone, query)
	}
	return s.cfg.Engine.Query(ctx, "UTC", query)
}

// rewrite makes wider a new generation of the held table, with the rows that the set has not ended.
func (s *Set) rewrite(ctx context.Context, h *held, wider *schema.Table) error {
	old := h.table
	wider.Generation = schema.GenerationID(s.NewID())
	if s.Fresh(old) {
		s.inner.Define(catalog.Delta{PutTables: []*schema.Table{wider}})
		return nil
	}
	s.inner.Rewrites(old)
	s.inner.Define(catalog.Delta{PutTables: []*schema.Table{wider}})

	columns := columnList(Update, old)
	rows, err := s.cfg.Executor.Query(ctx, exec.Request{
		Snapshot: s.base, Tables: []*schema.Table{old}, TimeZone: "UTC",
		SQL: sql.Template("SELECT " + columns + " FROM " + sql.Hole(old.ID.Hole()) + " AS source"),
	})
	if err != nil {
		return err
	}
	all, err := s.cfg.Engine.Input(rows, max(s.base.Head(old.Generation).Rows, h.ended.rows)+1)
	if err != nil {
		return err
	}
	defer all.Close()
	ended, err := s.cfg.Engine.Input(h.ended.reader(), h.ended.rows)
	if err != nil {
		return err
	}
	defer ended.Close()
	kept, err := s.selectStored(ctx, Insert, wider,
		fmt.Sprintf("%s AS source(%s) ANTI JOIN %s AS ended USING (%s)", all.SQL(), columns, ended.SQL(), identityColumns))
	if err == nil {
		_, err = s.inner.Add(ctx, wider, kept)
	}
	if sqlerr.Is(err, sqlerr.NumericValueOutOfRange) {
		return overflow().WithDetail("A value in table %q is too large for the scale that a new value needs.", old.Name)
	}
	return err
}
