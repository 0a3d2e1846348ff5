package extract

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/format/pgvalue"
	"hyades/internal/sql/stmt"
)

// SystemTables returns those of sources, extracts and refreshes.
func SystemTables() []stmt.SystemTable {
	table := func(name, columns string, rows func(*stmt.Context) [][]string) stmt.SystemTable {
		return stmt.SystemTable{Name: name, Fields: stmt.Fields(columns), Rows: func(_ context.Context, c *stmt.Context) ([][]string, error) { return rows(c), nil }}
	}
	return []stmt.SystemTable{
		table("sources", "name text, address text, connections int4", sourceRows),
		table("extracts", "extract_name text, source text, query text, options text, row_count int8, refreshed timestamptz, verified timestamptz, "+
			"next_refresh timestamptz, failures int4, error text, inputs text[]", extractRows),
		table("refreshes", "id int8, extract_name text, state text, mode text, user_name text, attempt int4, owner text, node text, requested timestamptz, started timestamptz, "+
			"finished timestamptz, duration_ms float8, rows_read int8, rows_added int8, rows_removed int8, values_nulled int8, sqlstate text, error text, notes text", refreshRows),
	}
}

func text(value string) string { return cmp.Or(value, stmt.Null) }

func integer[T int | int64](n T) string { return strconv.FormatInt(int64(n), 10) }

func sourceRows(v *stmt.Context) [][]string {
	seen := slices.DeleteFunc(Sources.All(v.Snapshot), func(s *Source) bool { return !v.Rights().Sees(s.Object()) })
	return lists.Map(seen, func(source *Source) []string {
		return []string{source.Name, source.Address, integer(source.Connections)}
	})
}

func extractRows(v *stmt.Context) [][]string {
	s := v.Snapshot
	return lists.Map(slices.DeleteFunc(slices.Clone(s.MaterializedTables()), func(t *schema.Table) bool { return !v.Rights().SeesRelation(t.ID) }), func(t *schema.Table) []string {
		e, f, source := definitionOf(t), FreshnessOf(s, t.ID), stmt.Null
		query, inputs := e.Query, []string(nil)
		if e.Derived != nil {
			query = e.Derived.Query
			inputs = lists.Map(e.Derived.Uses, func(id schema.RelationID) string { return s.NameOf(id).String() })
		} else {
			source = Sources.ByID(s, e.Source).Name
		}
		options := lists.Map(e.Options, func(o schema.Option) string { return o.Name + " = " + quote.String(o.Value) })
		r, _ := readRules(e.Options) // they were checked when they were set
		return []string{
			t.Name.String(), source, query, text(strings.Join(options, ", ")), integer(rowsOf(s, t.ID)),
			stmt.Instant(f.Refreshed), stmt.Instant(f.Verified), stmt.Instant(due(r, f)), integer(f.Failures), text(f.Error), pgvalue.JoinArray(inputs),
		}
	})
}

func refreshRows(v *stmt.Context) (rows [][]string) {
	for _, r := range listRefreshes(v.Snapshot) {
		hidden := func(step refreshStep) bool { return !v.Rights().SeesRelation(step.Extract) }
		code, message := stmt.Null, stmt.Null
		if r.Error != nil {
			code, message = string(r.Error.Code), r.Error.Message
		}
		if slices.ContainsFunc(r.Steps, hidden) { // it may quote any of them
			message = stmt.Null
		}
		for _, step := range slices.DeleteFunc(slices.Clone(r.Steps), hidden) {
			took := stmt.Null
			if !step.Finished.IsZero() {
				took = strconv.FormatFloat(step.Finished.Sub(step.Started).Seconds()*1000, 'f', 3, 64)
			}
			rows = append(rows, []string{
				integer(r.ID), step.Name, string(step.State), text(step.Mode), text(r.User), integer(r.Attempt), text(r.Owner), text(step.Node),
				stmt.Instant(r.Requested), stmt.Instant(step.Started), stmt.Instant(r.Finished), took,
				integer(step.Read), integer(step.Added), integer(step.Removed), integer(step.Nulled), code, message, text(strings.Join(step.Notes, "; ")),
			})
		}
	}
	return rows
}
