package plan

import (
	"slices"

	"hyades/internal/base/schema"
)

// Filtered reports whether each use of a table is known to have a filter of its own.
func (q *Query) Filtered(t *schema.Table) bool {
	u := q.uses[t.ID]
	return u != nil && len(u.filters) > 0 && !slices.ContainsFunc(u.filters, func(conds []expr) bool { return len(conds) == 0 })
}
