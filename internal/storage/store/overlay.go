package store

import (
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/tree"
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
	rows, err := v.relation(func(recs []arrow.RecordBatch) (tree.Relation, error) {
		in, err := s.cfg.Engine.Rows(recs[0].Schema(), recs)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, in)
		return in.Relation(""), nil
	})
	if err != nil {
		release()
		return "", nil, err
	}
	return tree.FromItem(rows), release, nil
}

// relation returns the view's rows, given a function that makes batches of one schema readable.
func (v View) relation(input func([]arrow.RecordBatch) (tree.Relation, error)) (tree.Relation, error) {
	// Each branch has its own filter, beside the scan. The engine then runs no
	// expression that can fail before it, so a row that has been deleted raises no error.
	var notDeleted tree.Scalar
	var branches, deletes []tree.Relation
	if len(v.Ends) <= fewDeletes {
		notDeleted = notAmong(v.Ends)
	} else {
		listed, err := input([]arrow.RecordBatch{Identities(v.Ends)})
		if err != nil {
			return nil, err
		}
		deletes = append(deletes, tree.Pick(listed, commitColumn, ordinalColumn))
	}
	if len(v.StagedEnds) > 0 {
		staged := v.File.where(deletesTable, labelled(Ended, v.StagedEnds))
		deletes = append(deletes, tree.Pick(staged, commitColumn, ordinalColumn))
	}

	kept := allOf(inZones(v.Zones), notDeleted)
	if p := v.Committed; p != nil {
		branches = append(branches, p.file.scan(v.Table, inZones(p.zones), p.visible(), notDeleted))
	}
	if len(v.Staged) > 0 {
		branches = append(branches, v.File.scan(v.Table, labelled(Added, v.Staged), kept))
	}
	for _, run := range Runs(v.Rows) {
		rows, err := input(run)
		if err != nil {
			return nil, err
		}
		columns := selected(v.Table, func(c schema.Column) tree.Scalar {
			if c.WasAdded() && !run[0].Schema().HasField(c.StoredName()) {
				return missingValue(c)
			}
			return tree.CastTo(storedValue(c), tree.TypeOf(c.Type))
		})
		branches = append(branches, tree.Select(tree.Where(rows, kept), columns...))
	}

	if len(branches) == 0 {
		return noRows(v.Table), nil
	}
	rows := tree.Unite(branches[0], branches[1:]...)
	if len(deletes) > 0 {
		rows = without(rows, tree.Unite(deletes[0], deletes[1:]...))
	}
	return rows, nil
}

// noRows has the columns of a scan of a table.
func noRows(t *schema.Table) tree.Relation {
	identity := lists.Map(identityOutputs, func(o tree.Output) tree.Output { return tree.Out(o.Name, tree.Int(0, o.Value.Type())) })
	none := tree.Where(tree.Select(&tree.OneRow{}, identity...), tree.Bool(false))
	return tree.Select(none, selected(t, func(c schema.Column) tree.Scalar { return tree.Null(tree.TypeOf(c.Type)) })...)
}

// without returns the rows whose identities are not among some deletes.
//
// The engine moves no filter that can fail through a projection, and cannot remove one that is
// volatile. So the fence keeps such filters above the join, while those that prune reach the scans.
func without(rows, deletes tree.Relation) tree.Relation {
	fence := &tree.Column{Name: "_fence", Typ: tree.Double}
	kept := tree.JoinOn(tree.As(rows, "r"), tree.AntiJoin, tree.As(deletes, "e"), sameRow("r", "e"))
	fenced := tree.Select(kept, tree.Out("", &tree.Star{}), tree.Out(fence.Name, tree.Random()))
	return tree.Select(tree.Where(fenced, below(fence, 2)), tree.Unnamed(&tree.Star{Except: []string{fence.Name}})...)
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

// numbers returns a list of integers.
func numbers[N integer](values []N) tree.Scalar {
	return &tree.List{Elements: lists.Map(values, tree.Num[N]), Typ: tree.ListOf(tree.Bigint)}
}

var listContains = tree.Named("list_contains")

// notAmong returns a condition that leaves some rows out, or nil if there are none. IN would
// become a join, below which a user's filter can be pushed.
func notAmong(ids []catalog.RowID) tree.Scalar {
	if len(ids) == 0 {
		return nil
	}
	byCommit := map[schema.CommitID][]int64{}
	for _, id := range ids {
		byCommit[id.Commit] = append(byCommit[id.Commit], id.Ordinal)
	}
	cases := &tree.Case{Subject: commitColumn, Else: tree.Bool(true), Typ: tree.Boolean}
	for _, commit := range slices.Sorted(maps.Keys(byCommit)) {
		ordinals := tree.CastTo(numbers(byCommit[commit]), tree.ListOf(tree.Bigint))
		listed := listContains.Call(tree.Boolean, ordinals, ordinalColumn)
		cases.Arms = append(cases.Arms, tree.Arm{When: tree.Num(commit), Then: &tree.Not{Arg: listed}})
	}
	return cases
}
