package extract

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/database"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/tree"
)

const (
	// A comparison uses buckets of about bucketRows, and at most maxBuckets of them.
	bucketRows = 64
	maxBuckets = 1 << 16
	// Once a third of the rows are in buckets that differ, and more than manyRows, a full refresh is the quicker.
	manyRows = 10_000
)

// increment changes only the rows that differ, and reports false if a full refresh must do the job instead.
//
// No position is stored: the watermark is the greatest in the rows themselves, so it cannot get ahead of them.
func (j *copyJob) increment(ctx context.Context, q *database.Query) (done bool, err error) {
	j.showChecksum()
	// One that is never verified has no use for checksums, and may keep rows that its source has purged.
	if j.rules.verify != never {
		if narrow, err := j.hasNarrowChecksums(ctx); narrow || err != nil {
			return false, err
		}
	}
	j.step(func(step *refreshStep) { step.Mode = modeIncremental })
	fresh := FreshnessOf(j.set.Base(), j.want.ID)
	verify := time.Since(fresh.Verified) >= j.rules.verify
	marks := []string{lastRefreshMark, j.db.Literal(schema.Of(schema.TimestampTZ), fresh.Refreshed.UTC().Format(time.DateTime)+"+00")}
	var watermark string
	if j.rules.watermark != "" {
		c := j.old.Columns[j.old.ColumnIndex(j.rules.watermark)]
		var known bool
		watermark, known, err = j.greatest(ctx, c)
		if !known {
			return false, err
		}
		marks = append(marks, watermarkMark, j.db.Literal(c.Type, watermark))
	}
	fill := strings.NewReplacer(marks...).Replace
	if j.rules.delete != "" {
		err = inOption("delete", j.remove(ctx, fill(j.rules.delete)))
	}
	switch {
	case err != nil:
	case j.rules.add != "":
		err = inOption("add", j.add(ctx, fill(j.rules.add)))
	case j.rules.watermark != "":
		// Rows at the watermark itself are read again, because more may have come with the same value.
		err = j.reconcile(ctx, q, q.Since(j.rules.watermark, watermark, !verify), nil)
	}
	if err != nil || !verify {
		return err == nil, err
	}
	return j.verify(ctx, q)
}

// hasNarrowChecksums recognizes the 32 bits that the first release kept, under which changes may have been missed.
func (j *copyJob) hasNarrowChecksums(ctx context.Context) (bool, error) {
	m := j.reconciler()
	rows, err := m.Select(ctx, func(scan tree.Relation) tree.Relation {
		sample := tree.First(tree.Pick(scan, m.Column(schema.Checksum)), 4)
		narrow := tree.InRange[int64](sample.Columns()[0], math.MinInt32, math.MaxUint32)
		all := &tree.Aggregate{Input: sample, Calls: []tree.Output{tree.Out("narrow", tree.Agg("bool_and", tree.Boolean, narrow))}}
		return tree.Select(tree.Where(all, all.Columns()[0]))
	})
	if err != nil {
		return false, err
	}
	n, err := batch.Count(rows)
	return n > 0, err
}

func inOption(name string, err error) error {
	if !sqlerr.Is(err, sqlerr.SourceError, sqlerr.DatatypeMismatch) {
		return err
	}
	e := *sqlerr.From(err)
	e.Message = fmt.Sprintf("option %q: %s", name, e.Message)
	return &e
}

// greatest returns a column's greatest value as PostgreSQL prints it, if it has any.
func (j *copyJob) greatest(ctx context.Context, c schema.Column) (text string, known bool, err error) {
	m := j.reconciler()
	rows, err := m.Select(ctx, func(scan tree.Relation) tree.Relation { return tree.Summarize(scan, tree.Max(m.Column(c))) })
	if err != nil {
		return "", false, err
	}
	err = batch.Each(rows, func(rec arrow.RecordBatch) error {
		if rec.NumRows() == 0 || rec.Column(0).IsNull(0) {
			return nil
		}
		encode, err := pgvalue.NewEncoder(c.Type, rec.Column(0), pgvalue.Text, pgvalue.Settings{})
		if err != nil {
			return err
		}
		value, err := encode(nil, 0)
		text, known = string(value), err == nil
		return err
	})
	return text, known && err == nil, err
}

func (j *copyJob) remove(ctx context.Context, query string) error {
	q, err := j.describe(ctx, query)
	if err != nil {
		return err
	}
	if err := selectColumns(q, lists.Map(j.rules.key, func(name string) schema.Column { return j.old.Columns[j.old.ColumnIndex(name)] })); err != nil {
		return err
	}
	keys, err := j.counted(q.Rows(ctx, "", false))
	if err != nil {
		return err
	}
	n, err := j.reconciler().Remove(ctx, keys)
	j.step(func(step *refreshStep) { step.Removed += n })
	return err
}

func (j *copyJob) add(ctx context.Context, query string) error {
	q, err := j.describe(ctx, query)
	if err == nil {
		err = selectColumns(q, j.old.Columns)
	}
	if err != nil {
		return err
	}
	return j.reconcile(ctx, q, "", nil)
}

func (j *copyJob) reconcile(ctx context.Context, q *database.Query, filter database.Filter, complete tree.Scalar) error {
	rows, err := j.counted(q.Rows(ctx, filter, true))
	if err != nil {
		return err
	}
	added, removed, err := j.reconciler().Reconcile(ctx, rows, complete)
	j.step(func(step *refreshStep) { step.Added, step.Removed = step.Added+added, step.Removed+removed })
	return err
}

// verify compares each bucket's count and checksum with the source's, and reads again those that differ.
func (j *copyJob) verify(ctx context.Context, q *database.Query) (done bool, err error) {
	buckets, ours, err := j.ownSums(ctx)
	if err != nil {
		return false, err
	}
	theirs, err := q.Sums(ctx, buckets, 4*maxBuckets)
	if theirs == nil {
		return false, err
	}
	var all, wanted int64
	for bucket, sum := range theirs {
		all += sum.Rows
		if ours[bucket] == sum {
			delete(ours, bucket)
		} else {
			ours[bucket] = sum
			wanted += sum.Rows
		}
	}
	if wanted > max(all/3, manyRows) {
		return false, nil
	}
	if differing := slices.Sorted(maps.Keys(ours)); len(differing) > 0 {
		within := &tree.In{Arg: j.bucket(buckets), List: lists.Map(differing, tree.Num[int64])}
		if err := j.reconcile(ctx, q, q.Within(buckets, differing), within); err != nil {
			return false, err
		}
	}
	j.step(func(step *refreshStep) { step.Mode = modeVerified })
	return j.rows() == all, nil
}

// rows counts the extract's rows as they now are.
func (j *copyJob) rows() int64 {
	step := j.step(func(*refreshStep) {})
	return rowsOf(j.set.Base(), j.want.ID) + step.Added - step.Removed
}

// bucket is the engine's expression for the bucket that the source gives a row.
func (j *copyJob) bucket(b database.Buckets) tree.Scalar {
	m := j.reconciler()
	if b.Key == "" {
		return bitwiseAnd.Call(tree.Bigint, m.Column(schema.Checksum), tree.Num(b.Size-1))
	}
	key := m.Column(j.old.Columns[j.old.ColumnIndex(b.Key)])
	return tree.Quotient.Call(tree.Bigint, tree.CastTo(key, tree.Bigint), tree.Num(b.Size))
}

var bitwiseAnd = tree.Template("&", "($1 & $2)")

// ownSums divides the rows by ranges of the key if it starts with an integer whose values are spread evenly enough, and otherwise by their checksums.
func (j *copyJob) ownSums(ctx context.Context) (b database.Buckets, sums map[int64]database.Sum, err error) {
	rows := j.rows()
	count := min(max(rows/bucketRows, 1), maxBuckets)
	sum := func() error {
		m, exact := j.reconciler(), tree.Decimal(schema.MaxPrecision, 0)
		total := tree.CastTo(tree.Agg("sum", exact, m.Column(schema.Checksum)), exact)
		result, err := m.Select(ctx, func(scan tree.Relation) tree.Relation {
			return &tree.Aggregate{Input: scan, Keys: tree.Unnamed(j.bucket(b)), Calls: tree.Unnamed(tree.CountRows(), total)}
		})
		if err == nil {
			sums, err = database.ReadSums(result, 4*maxBuckets)
		}
		return err
	}
	if c := j.old.Columns[j.old.ColumnIndex(j.rules.key[0])]; slices.Contains([]schema.Kind{schema.Int2, schema.Int4, schema.Int8}, c.Type.Kind) {
		span, err := j.span(ctx, c)
		if err != nil {
			return b, nil, err
		}
		b = database.Buckets{Key: c.Name, Size: int64(min(span/uint64(count), 1<<62)) + 1}
		if err := sum(); err != nil {
			return b, nil, err
		}
		if !slices.ContainsFunc(slices.Collect(maps.Values(sums)), func(s database.Sum) bool { return s.Rows > max(rows/100, manyRows/10) }) {
			return b, sums, nil
		}
	}
	b = database.Buckets{Size: 1 << (bits.Len64(uint64(count)) - 1)}
	err = sum()
	return b, sums, err
}

// span returns the distance from an integer column's least value to its greatest.
func (j *copyJob) span(ctx context.Context, c schema.Column) (span uint64, err error) {
	m := j.reconciler()
	orZero := func(v tree.Scalar) tree.Scalar { return tree.CastTo(tree.FirstNotNull(v, tree.Num(0)), tree.Bigint) }
	rows, err := m.Select(ctx, func(scan tree.Relation) tree.Relation {
		return tree.Summarize(scan, orZero(tree.Min(m.Column(c))), orZero(tree.Max(m.Column(c))))
	})
	if err != nil {
		return 0, err
	}
	err = batch.Each(rows, func(rec arrow.RecordBatch) error {
		if rec.NumRows() > 0 {
			span = uint64(rec.Column(1).(*array.Int64).Value(0) - rec.Column(0).(*array.Int64).Value(0))
		}
		return nil
	})
	return span, err
}
