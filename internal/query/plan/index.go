package plan

import (
	"fmt"
	"slices"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/query/parse"
)

func hasColumn(t *schema.Table, id schema.ColumnID) bool {
	return slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.ID == id })
}

// Covers reports whether an index has every column that the query reads of its table.
func (q *Query) Covers(t, index *schema.Table) bool {
	return q.uses[t.ID] != nil && !slices.ContainsFunc(q.Reads(t), func(id schema.ColumnID) bool { return !hasColumn(index, id) })
}

// Through returns the query's SQL with an index that covers a table read in its place.
func (q *Query) Through(t, index *schema.Table) parse.Template {
	items := []string{schema.BaseZone.ID.Physical() + " AS " + schema.ZoneColumn, schema.CommitColumn, schema.OrdinalColumn}
	for _, c := range slices.Backward(t.Columns) {
		item := c.ID.Physical()
		if !hasColumn(index, c.ID) {
			item = fmt.Sprintf("CAST(NULL AS %s) AS %s", c.Type.Physical(), item)
		}
		items = slices.Insert(items, 0, item)
	}
	return parse.Template(q.sql.Fill(func(hole string) string {
		if hole != t.ID.Hole() {
			return parse.Hole(hole)
		}
		return fmt.Sprintf("(SELECT %s FROM %s AS i)", strings.Join(items, ", "), parse.Hole(index.ID.Hole()))
	}))
}

// Probe returns a query on an index for the zone, commit and ordinal, as BIGINTs,
// of up to limit rows that include all that the query wants of its table.
func (q *Query) Probe(t, index *schema.Table, limit int) parse.Template {
	u := q.uses[t.ID]
	var cols []column
	var renamed, either []string
	for i, c := range t.Columns {
		if hasColumn(index, c.ID) {
			cols, renamed = append(cols, u.cols[i]), append(renamed, fmt.Sprintf("%s AS %s", c.ID.Physical(), u.cols[i]))
		}
	}
	for _, conds := range u.filters {
		conds = slices.DeleteFunc(slices.Clone(conds), func(e expr) bool { return !e.within(cols) || q.types.mayRaise(e) })
		either = append(either, "("+and(conds)+")")
	}
	identity := schema.CommitColumn + ", " + schema.OrdinalColumn
	return parse.Template(fmt.Sprintf("SELECT z, %s FROM (SELECT CAST(%s AS BIGINT) AS z, %[1]s, %[3]s FROM %s AS i) WHERE %s LIMIT %d",
		identity, schema.BaseZone.ID.Physical(), strings.Join(renamed, ", "), parse.Hole(index.ID.Hole()), strings.Join(either, " OR "), limit))
}
