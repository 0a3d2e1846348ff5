package store

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/duckdb"
)

// View is some zones of a table as a transaction sees them: a snapshot, and its own changes on top.
type View struct {
	Table *schema.Table
	Zones []schema.Zone // sorted
	// Committed is nil if none of the zones has committed rows.
	Committed *Pin
	// File has all that the Staged pieces added in the zones, and that the StagedDeletes deleted.
	File               *File
	Staged, StagedEnds []Span
	// Rows have their identities, and may be of any zone. So may Deletes.
	Rows []arrow.RecordBatch
	Ends []catalog.RowID
}

// fewDeletes is how many deleted rows are written into a filter. More take a join.
const fewDeletes = 64

// Identities returns rows' identities as a batch in Go's memory.
func Identities(ids []catalog.RowID) arrow.RecordBatch {
	n := int64(len(ids))
	return array.NewRecordBatch(Identity, []arrow.Array{
		batch.Integers(n, func(i int64) int32 { return int32(ids[i].Zone) }),
		batch.Integers(n, func(i int64) int64 { return int64(ids[i].Commit) }),
		batch.Integers(n, func(i int64) int64 { return ids[i].Ordinal }),
	}, n)
}

// SQL returns a view as a FROM item like Pin.SQL's, which is valid until release.
func (s *Store) SQL(v View) (from string, release func(), err error) {
	var inputs []*duckdb.Input
	release = func() {
		for _, in := range inputs {
			in.Close()
		}
	}
	// Each branch has its own filter, beside the scan. The engine then runs no
	// expression that can fail before it, so a row that has been deleted raises no error.
	var notDeleted string
	var branches, ends []string
	if len(v.Ends) <= fewDeletes {
		notDeleted = notAmong(v.Ends)
	} else {
		in, err := s.cfg.Engine.Rows(Identity, []arrow.RecordBatch{Identities(v.Ends)})
		if err != nil {
			return "", nil, err
		}
		inputs = append(inputs, in)
		ends = append(ends, "SELECT _commit, _ordinal FROM "+in.SQL())
	}
	if len(v.StagedEnds) > 0 {
		ends = append(ends, fmt.Sprintf("SELECT _commit, _ordinal FROM %s.ends WHERE %s", v.File.name, labelled(Ended, v.StagedEnds)))
	}
	kept := inZones("_zone", v.Zones) + notDeleted
	if p := v.Committed; p != nil {
		branches = append(branches, fmt.Sprintf("SELECT %s FROM %s.rows WHERE %s AND %s%s",
			selected(v.Table, p.file.value), p.file.name, inZones("_zone", p.zones), p.visible(), notDeleted))
	}
	if len(v.Staged) > 0 {
		branches = append(branches, fmt.Sprintf("SELECT %s FROM %s.rows WHERE %s AND %s", selected(v.Table, v.File.value), v.File.name, labelled(Added, v.Staged), kept))
	}
	for _, run := range Runs(v.Rows) {
		in, err := s.cfg.Engine.Rows(run[0].Schema(), run)
		if err != nil {
			release()
			return "", nil, err
		}
		inputs = append(inputs, in)
		columns := selected(v.Table, func(c schema.Column) string {
			if c.WasAdded() && !run[0].Schema().HasField(c.StoredName()) {
				return missingValue(c)
			}
			return c.StoredName() + "::" + c.Type.Physical()
		})
		branches = append(branches, fmt.Sprintf("SELECT %s FROM %s WHERE %s", columns, in.SQL(), kept))
	}
	if len(branches) == 0 {
		columns := selected(v.Table, func(c schema.Column) string { return "NULL::" + c.Type.Physical() })
		return "(SELECT " + columns + " FROM (SELECT 0 AS _zone, 0::BIGINT AS _commit, 0::BIGINT AS _ordinal) WHERE false)", release, nil
	}
	from = "(" + strings.Join(branches, " UNION ALL ") + ")"
	if len(ends) > 0 {
		// The engine moves no filter that can fail through a projection, and cannot remove one that is
		// volatile. So the fence keeps such filters above the join, while those that prune reach the scans.
		from = fmt.Sprintf("(SELECT * EXCLUDE (_fence) FROM (SELECT r.*, random() AS _fence FROM %s r ANTI JOIN (%s) e USING (_commit, _ordinal)) WHERE _fence < 2)",
			from, strings.Join(ends, " UNION ALL "))
	}
	return from, release, nil
}

// Runs splits batches where their columns change, as they do when one is added or dropped.
func Runs(recs []arrow.RecordBatch) (runs [][]arrow.RecordBatch) {
	for i, rec := range recs {
		if i == 0 || !rec.Schema().Equal(recs[i-1].Schema()) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], rec)
	}
	return runs
}

func list[T ~int32 | ~int64](values []T) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ", ")
}

// notAmong returns a further condition that leaves some rows out. A list would
// become a join, below which a user's filter can be pushed.
func notAmong(ids []catalog.RowID) string {
	if len(ids) == 0 {
		return ""
	}
	byCommit := map[schema.CommitID][]int64{}
	for _, id := range ids {
		byCommit[id.Commit] = append(byCommit[id.Commit], id.Ordinal)
	}
	var cases strings.Builder
	for _, commit := range slices.Sorted(maps.Keys(byCommit)) {
		fmt.Fprintf(&cases, " WHEN %d THEN NOT list_contains([%s]::BIGINT[], _ordinal)", commit, list(byCommit[commit]))
	}
	return " AND CASE _commit" + cases.String() + " ELSE true END"
}
