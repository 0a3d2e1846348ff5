package store

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/catalog"
	"hyades/internal/engine"
	"hyades/internal/schema"
)

// View is some zones of a table as a transaction sees them: a snapshot, and its own changes on top.
type View struct {
	Table *schema.Table
	Zones []schema.Zone // sorted
	// Committed is nil if none of the zones has committed rows.
	Committed *Pin
	// File has all that the Staged commits added in the zones, and StagedEnds ended.
	File               *File
	Staged, StagedEnds []schema.CommitID
	// Rows have their identities, and may be of any zone. So may Ends.
	Rows []arrow.RecordBatch
	Ends []catalog.RowID
}

// SQL returns a view as a FROM item like Pin.SQL's, which is valid until release.
func (s *Store) SQL(v View) (from string, release func(), err error) {
	var inputs []*engine.Input
	release = func() {
		for _, in := range inputs {
			in.Close()
		}
	}
	var plain, cast, null strings.Builder
	for _, c := range v.Table.Columns {
		name, typ := c.ID.Physical(), c.Type.Physical()
		plain.WriteString(name + ", ")
		fmt.Fprintf(&cast, "%[1]s::%[2]s AS %[1]s, ", name, typ)
		fmt.Fprintf(&null, "NULL::%s AS %s, ", typ, name)
	}
	const identity = "_zone, _commit, _ordinal"
	// Each branch has its own filter, beside the scan. The engine then runs no
	// expression that can fail before it, so a row that has been ended raises no error.
	kept := inZones("_zone", v.Zones) + notAmong(v.Ends)
	var branches []string
	if p := v.Committed; p != nil {
		branches = append(branches, fmt.Sprintf("SELECT %s%s FROM %s.rows WHERE %s AND %s%s",
			&plain, identity, p.file.name, inZones("_zone", p.zones), p.visible(), notAmong(v.Ends)))
	}
	if len(v.Staged) > 0 {
		branches = append(branches, fmt.Sprintf("SELECT %[1]s%[2]s FROM %[3]s.rows WHERE _born >= %[4]d AND list_contains([%[5]s]::BIGINT[], _born - %[4]d) AND %[6]s",
			&plain, identity, v.File.name, firstUnborn, list(v.Staged), kept))
	}
	for _, run := range Runs(v.Rows) {
		in, err := s.engine.Rows(run[0].Schema(), run)
		if err != nil {
			release()
			return "", nil, err
		}
		inputs = append(inputs, in)
		branches = append(branches, fmt.Sprintf("SELECT %s%s FROM %s WHERE %s", &cast, identity, in.SQL(), kept))
	}
	if len(branches) == 0 {
		return "(SELECT " + null.String() + "0 AS _zone, 0::BIGINT AS _commit, 0::BIGINT AS _ordinal WHERE false)", release, nil
	}
	from = "(" + strings.Join(branches, " UNION ALL ") + ")"
	if len(v.StagedEnds) > 0 {
		// Without the OFFSET, a user's filter would be pushed below the join.
		from = fmt.Sprintf("(SELECT r.* FROM %s r ANTI JOIN (SELECT * FROM %s.ends WHERE _by IN (%s)) e USING (_commit, _ordinal) OFFSET 0)",
			from, v.File.name, list(v.StagedEnds))
	}
	return from, release, nil
}

// Runs splits batches where their columns change, as they do when one is dropped.
func Runs(recs []arrow.RecordBatch) (runs [][]arrow.RecordBatch) {
	for i, rec := range recs {
		if i == 0 || !rec.Schema().Equal(recs[i-1].Schema()) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], rec)
	}
	return runs
}

func list[T ~int64](values []T) string {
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
