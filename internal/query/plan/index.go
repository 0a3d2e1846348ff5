package plan

import (
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/query/sqltext"
)

func hasColumn(t *schema.Table, id schema.ColumnID) bool {
	return slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.ID == id })
}

// Covers reports whether an index has every column that the query reads of its table.
func (q *Query) Covers(t, index *schema.Table) bool {
	return q.uses[t.ID] != nil && !slices.ContainsFunc(q.Reads(t), func(id schema.ColumnID) bool { return !hasColumn(index, id) })
}

// Through returns the query's SQL with an index that covers a table read in its place.
func (q *Query) Through(t, index *schema.Table) sqltext.Text {
	rows := standIn(t, index.ID.Placeholder(), func(_ int, c StoredColumn) string {
		switch {
		case c.Name == schema.ZoneColumn:
			return schema.BaseZone.ID.Physical()
		case c.ID == 0 || hasColumn(index, c.ID):
			return c.Name
		}
		return ""
	})
	return replaced(q.sql, map[string]sqltext.Text{t.ID.Placeholder(): rows})
}

// Probe returns a query on an index for the zone, commit and ordinal, as BIGINTs,
// of up to limit rows that include all that the query wants of its table.
func (q *Query) Probe(t, index *schema.Table, limit int) sqltext.Text {
	u := q.uses[t.ID]
	var defs []def
	for i, c := range t.Columns {
		if hasColumn(index, c.ID) {
			defs = append(defs, def{u.cols[i], word(c.ID.Physical()).sql()})
		}
	}
	cols := columnsOf(defs)
	filters := u.filtersWhere(func(cond expr) bool { return cond.within(cols) && !q.types.mayRaise(cond) })
	const identity = word(schema.CommitColumn + ", " + schema.OrdinalColumn)
	return format("SELECT z, %s FROM (SELECT CAST(%s AS BIGINT) AS z, %s, %s FROM %s AS i) WHERE %s LIMIT %s",
		identity, word(schema.BaseZone.ID.Physical()), identity, commas(defs), placeholder(index.ID.Placeholder()), anyOf(filters), number(limit)).text()
}
