package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/exec"
	"hyades/internal/query/tree"
	"hyades/internal/storage/duckdb"
	"hyades/internal/storage/store"
)

// A page is some of a stream's rows, in order, with every column. Its memory is Go's, so it needs no release.
const (
	pageRows  = 32_768
	pageBytes = 16 << 20
)

func offsetsOf(page arrow.RecordBatch) []int64 {
	return page.Column(int(page.NumCols()) - 2).(*array.Int64).Values()
}

func timesOf(page arrow.RecordBatch) []arrow.Timestamp {
	return page.Column(int(page.NumCols()) - 1).(*array.Timestamp).Values()
}

// checkKept refuses an offset that retention has removed.
func checkKept(s *catalog.Snapshot, t *schema.Table, offset int64) error {
	if oldest := s.OldestOffset(t); offset < oldest {
		return sqlerr.New(sqlerr.SnapshotTooOld, "offset %d of stream %s has been removed by its retention", offset, t.Name).WithDetail("The oldest that it has is %d.", oldest)
	}
	return nil
}

// read returns a page of at least one row and at most limit, from an offset before the stream's end. The snapshot must be held.
func (s *Service) read(ctx context.Context, snapshot *catalog.Snapshot, t *schema.Table, from, limit int64) (arrow.RecordBatch, error) {
	if err := checkKept(snapshot, t, from); err != nil {
		return nil, err
	}
	end := min(snapshot.Tail(t.ID).Next, from+limit)
	recs, err := fromLog(snapshot.Log(t.Generation), from, end)
	if recs == nil && err == nil {
		recs, err = s.fromTable(ctx, snapshot, t, from, end)
	}
	if err != nil {
		return nil, err
	}
	page, err := batch.Conform(batch.Concat(recs), arrow.NewSchema(store.Columns(t), nil))
	if err != nil {
		return nil, err
	}
	if offsets := offsetsOf(page); len(offsets) == 0 || offsets[0] != from || offsets[len(offsets)-1] != from+page.NumRows()-1 {
		return nil, fmt.Errorf("stream %s has a gap after offset %d", t.Name, from)
	}
	return page, nil
}

// fromLog reads the rows of recent commits from their records, which every node has in memory, and so need not wait for a copy.
// It returns nil if the first row is not there.
func fromLog(log catalog.Log, from, end int64) (recs []arrow.RecordBatch, err error) {
	var changes []catalog.Change // newest first
	for i := len(log) - 1; i >= 0 && (changes == nil || changes[len(changes)-1].Numbering.First > from); i-- {
		for _, c := range slices.Backward(log[i].Changes) {
			if c.Numbering != nil && c.Numbering.Next > from {
				changes = append(changes, c)
			}
		}
	}
	size := 0
	for _, c := range slices.Backward(changes) {
		n := c.Numbering
		if n.First > from || from == end || c.Staged() || c.Zones[0].Added != n.Next-n.First || size > pageBytes {
			break
		}
		decoded, err := c.Batches()
		if err != nil {
			return nil, err
		}
		rec := batch.Concat(decoded)
		recs = append(recs, batch.Project(rec.NewSlice(from-n.First, min(end, n.Next)-n.First), store.Identity.NumFields(), int(rec.NumCols())))
		from = min(end, n.Next)
		size += len(c.Rows)
	}
	return recs, nil
}

func (s *Service) fromTable(ctx context.Context, snapshot *catalog.Snapshot, t *schema.Table, from, end int64) (recs []arrow.RecordBatch, err error) {
	offset := tree.StoredColumn("t", schema.Offset)
	wanted := tree.Where(&tree.Scan{Table: t, Alias: "t"}, tree.Cmp(offset, tree.Ge, tree.Num(from)), tree.Cmp(offset, tree.Lt, tree.Num(end)))
	query := tree.OrderBy(tree.Pick(wanted, tree.StoredColumns("t", t.Columns)...), tree.StoredColumn("", schema.Offset))
	rows, err := s.changes.Executor.Query(ctx, exec.Request{Snapshot: snapshot, Tree: query, SQL: tree.Print(query), Tables: []*schema.Table{t}, TimeZone: "UTC"})
	if err != nil {
		return nil, err
	}
	recs, _, err = collect(rows, pageBytes)
	return recs, err
}

// collect copies at least one batch into Go's memory, until they pass a size, and closes the rows.
func collect(rows batch.Reader, limit int64) (recs []arrow.RecordBatch, complete bool, err error) {
	defer rows.Close()
	for size := int64(0); size <= limit; {
		rec, err := rows.Next()
		complete = errors.Is(err, io.EOF)
		if complete {
			break
		} else if err != nil {
			return nil, false, err
		}
		recs = append(recs, batch.Copy(rec))
		size += batch.Size(rec)
	}
	if recs == nil {
		recs = append(recs, batch.Empty(rows.Schema()))
	}
	return recs, complete, nil
}

// projection is some values for each row that meets a condition, over unqualified columns under their physical names.
type projection struct {
	values []tree.Scalar
	where  tree.Scalar // nil for every row
}

// over evaluates the projection, and keeps the rows in order. It calls the engine only if there is more to do than pick columns.
func (p projection) over(ctx context.Context, e *duckdb.Engine, zone string, rows arrow.RecordBatch) ([]arrow.Array, error) {
	columns, computed := make([]arrow.Array, len(p.values)), []tree.Scalar(nil)
	for i, value := range p.values {
		if c, isColumn := value.(*tree.Column); isColumn && p.where == nil && rows.Schema().HasField(c.Name) {
			columns[i] = rows.Column(rows.Schema().FieldIndices(c.Name)[0])
		} else {
			computed = append(computed, value)
		}
	}
	if computed == nil {
		return columns, nil
	}
	input, err := e.Input(batch.Of(rows.Schema(), rows), rows.NumRows())
	if err != nil {
		return nil, err
	}
	defer input.Close()
	query := tree.Select(tree.Where(input.Relation(""), p.where), tree.Unnamed(computed...)...)
	result, err := e.Query(ctx, zone, tree.SQL(query))
	if err != nil {
		return nil, err
	}
	recs, complete, err := collect(result, maxResult)
	if err != nil {
		return nil, err
	} else if !complete {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the values computed from some rows of a stream are larger than %d MiB", maxResult>>20)
	}
	whole := batch.Concat(recs)
	for i, next := 0, 0; i < len(columns); i++ {
		if columns[i] == nil {
			columns[i] = whole.Column(next)
			next++
		}
	}
	return columns, nil
}

const maxResult = 256 << 20

// before returns how many of a page's rows were appended no later than a time.
func before(page arrow.RecordBatch, at arrow.Timestamp) int64 {
	times := timesOf(page)
	return int64(sort.Search(len(times), func(i int) bool { return times[i] > at }))
}
