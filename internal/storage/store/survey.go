package store

import (
	"cmp"
	"context"
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// The engine skips a row group whose least and greatest values rule it out. So how well a file is in some order is
// measured by the range that each row group covers. A survey ranks a sample of the rows, which gives
// those ranges on one scale for columns of any type, number and skew.

// samplesPerBlock is about how many rows of a block are ranked.
const samplesPerBlock = 128

// BlockRows is the size of a full block.
func (s *Store) BlockRows() int64 { return cmp.Or(s.cfg.BlockRows, RowGroup) }

// stride is the distance between sampled row ids. It shares no factor with the sizes of batches and the periods of most data.
func (s *Store) stride() int64 {
	stride := s.BlockRows()/samplesPerBlock | 1
	for stride%3 == 0 || stride%5 == 0 || stride%7 == 0 {
		stride += 2
	}
	return stride
}

// Extents is where a file's blocks are.
type Extents struct {
	windows []window // ascending
	// Stored counts the rows that take space, and Present those of them that have not been removed.
	Stored, Present int64
}

// Extents finds the file's blocks.
func (f *File) Extents(ctx context.Context) (Extents, error) {
	group, path := bigintColumn("row_group_id"), &tree.Column{Name: "column_path", Typ: tree.Varchar}
	segments := &tree.TableFunction{Name: "pragma_storage_info", Args: []tree.Scalar{tree.String(tree.FromItem(f.table(rowsTable)))}}
	groups := &tree.Aggregate{
		Input: tree.Where(segments, tree.Cmp(path, tree.Eq, tree.String("[0]"))),
		Keys:  tree.Keep(group),
		Calls: tree.Unnamed(bigint(tree.Agg("sum", tree.Bigint, bigintColumn(`"count"`)))),
	}
	sizes, err := f.integers(ctx, tree.OrderBy(groups, group))
	if err != nil {
		return Extents{}, err
	}
	number := tree.Out("number", tree.Quotient.Call(tree.Bigint, rowIDColumn, tree.Num(f.store.stride())))
	strides := &tree.Aggregate{Input: f.table(rowsTable), Keys: []tree.Output{number}, Calls: tree.Unnamed(tree.Min(rowIDColumn), tree.Max(rowIDColumn), tree.CountRows())}
	rows, err := f.integers(ctx, tree.OrderBy(strides, strides.Columns()[0]))
	if err != nil {
		return Extents{}, err
	}
	var e Extents
	var used []window
	for _, row := range rows {
		used = append(used, window{row[1], row[2]})
		e.Present += row[3]
	}
	for _, row := range sizes {
		e.Stored += row[1]
	}
	e.windows = locate(lists.Map(sizes, func(row []int64) int64 { return row[1] }), used, f.store.BlockRows())
	return e, nil
}

// locate lays row groups of some sizes over the row ids that are in use, and cuts them into blocks. The engine does not
// say where a group starts, and leaves gaps between them. Each is taken to start at the first row after the one before it.
func locate(sizes []int64, used []window, blockRows int64) (blocks []window) {
	var next int64
	for _, size := range sizes {
		for len(used) > 0 && used[0].last < next {
			used = used[1:]
		}
		if len(used) == 0 {
			break
		}
		start := max(next, used[0].first)
		next = start + size
		for first := start; first < next; first += blockRows {
			blocks = append(blocks, window{first, min(first+blockRows, next) - 1})
		}
	}
	return blocks
}

func (f *File) sample() tree.Relation {
	remainder := tree.Template("%", "($1 % $2)").Call(tree.Bigint, rowIDColumn, tree.Num(f.store.stride()))
	return f.where(rowsTable, is(remainder, 0), below(beginColumn, firstProvisional))
}

// Survey measures how well the file's blocks are in the order of some columns.
func (f *File) Survey(ctx context.Context, e Extents, order []schema.Column) (*Survey, error) {
	keys := lists.Map(order, f.value)
	over := tree.WindowSpec{Order: ascending(keys)}
	first, last := bigintColumn("_first"), bigintColumn("_last")
	// NULLs are no part of a block's range.
	ranked := &tree.Window{Input: tree.Where(f.sample(), &tree.Is{Arg: keys[0], Test: tree.IsNotNull}), Calls: []tree.Output{
		tree.Out(first.Name, &tree.WindowCall{Call: tree.Agg("rank", tree.Bigint), Over: over}),
		tree.Out(last.Name, &tree.WindowCall{Call: tree.CountRows(), Over: over}),
	}}
	// Equal rows get the middle of their ranks, here doubled.
	rows, err := f.integers(ctx, tree.Select(ranked, tree.Unnamed(rowIDColumn, tree.Add.Call(tree.Bigint, first, last))...))
	if err != nil {
		return nil, err
	}
	samples := lists.Map(rows, func(row []int64) rankedRow { return rankedRow{row[0], row[1]} })
	slices.SortFunc(samples, func(a, b rankedRow) int { return cmp.Compare(a.id, b.id) })
	return newSurvey(e.windows, samples, f.store.stride(), f.store.BlockRows()), nil
}

// Comparison compares a column with some values, and holds if it does for any. They are in the engine's text.
type Comparison struct {
	Op     tree.CompareOp
	Values []string
}

// Selectivity estimates the share of the rows whose column passes a filter, as the mean of some. Each is a conjunction.
func (f *File) Selectivity(ctx context.Context, c schema.Column, filters [][]Comparison) (float64, error) {
	value := f.value(c)
	condition := func(comparison Comparison) tree.Scalar {
		return tree.Any(lists.Map(comparison.Values, func(text string) tree.Scalar {
			return tree.Cmp(value, comparison.Op, tree.TryCast(tree.Bytes(text), value.Type()))
		})...)
	}
	counts := []tree.Scalar{tree.CountRows()}
	for _, filter := range filters {
		passed := tree.CountRows()
		passed.Filter = tree.All(lists.Map(filter, condition)...)
		counts = append(counts, passed)
	}
	rows, err := f.integers(ctx, tree.Summarize(f.sample(), counts...))
	if err != nil {
		return 0, err
	}
	var passed int64
	for _, n := range rows[0][1:] {
		passed += n
	}
	return float64(passed) / float64(max(1, rows[0][0]*int64(len(filters)))), nil
}
