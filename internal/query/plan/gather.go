package plan

import (
	"cmp"
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/query/sqltext"
)

// Gathering returns the plan that is always right: the wanted rows and columns
// of each partitioned table go to the home node, which runs the query as it was written.
func (q *Query) Gathering(env Env, reason *Unsupported) *Plan {
	p := &Plan{Fallback: reason, Cost: rawGatherCost}
	root := &Fragment{AtHome: true, Steps: []string{"run the whole query"}}
	fills := map[string]sqltext.Text{}
	for _, t := range q.tables {
		if env.Tables[t.ID].Distribution != Partitioned {
			root.Tables = append(root.Tables, t)
			continue
		}
		f := &Fragment{
			ID: len(p.Fragments) + 1, Move: Gather, SQL: q.wantedRows(t).text(), Tables: []*schema.Table{t}, Raw: []*schema.Table{t},
			Steps: []string{"scan " + t.Name.String()}, Rows: float64(env.Tables[t.ID].Rows),
		}
		fills[t.ID.Placeholder()] = standIn(t, f.Placeholder(), func(i int, c StoredColumn) string {
			if q.readsStored(t, i) {
				return c.Name
			}
			return ""
		})
		p.Fragments = append(p.Fragments, f)
	}
	root.ID = len(p.Fragments) + 1
	root.Inputs = slices.Clone(p.Fragments)
	root.SQL = replaced(q.sql, fills)
	p.Fragments = append(p.Fragments, root)
	return p
}

// readsStored reports whether the query may read the column at a position of StoredColumns.
func (q *Query) readsStored(t *schema.Table, position int) bool {
	u := q.uses[t.ID]
	return u == nil || u.read[u.cols[position]]
}

// wantedRows returns a query for the rows and the columns of t that the query may read.
func (q *Query) wantedRows(t *schema.Table) expr {
	u := q.uses[t.ID]
	sent := []word{"true AS present"}
	visible := []term{word("*")}
	for i, c := range StoredColumns(t) {
		if !q.readsStored(t, i) {
			continue
		}
		sent = append(sent, word(c.Name))
		if u != nil {
			visible = append(visible, def{u.cols[i], word(c.Name).sql()})
		}
	}
	where := and(nil)
	if u != nil {
		where = anyOf(u.filters)
	}
	return format("SELECT %s FROM (SELECT %s FROM %s AS t) WHERE %s", commas(sent), commas(visible), placeholder(t.ID.Placeholder()), where)
}

// standIn returns a FROM item with all of t's stored columns, which reads them from another relation.
// source gives each one's name there, or nothing for one that is not read and so may be NULL.
func standIn(t *schema.Table, relation string, source func(position int, c StoredColumn) string) sqltext.Text {
	var items []word
	for i, c := range StoredColumns(t) {
		value := cmp.Or(source(i, c), "CAST(NULL AS "+c.Type+")")
		items = append(items, word(value+" AS "+c.Name))
	}
	return format("(SELECT %s FROM %s AS t)", commas(items), placeholder(relation)).text()
}
