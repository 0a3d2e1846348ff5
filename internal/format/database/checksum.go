package database

// A row's checksum is 64 bits that the source computes, and that an extract stores beside the row.
// To compare the two, each side counts the rows of a bucket and adds up their checksums, modulo 2⁶⁴.
// A change then goes unseen once in 2⁶⁴ times, provided that every driver's checksum has two properties:
//
//   - Rows that would be read differently give different input: NULL is not 0 or '', 0 is not -0,
//     'a' is not 'A' under any collation, and a value counts for its own column only.
//   - Its last step is not linear, or changes to two rows could cancel in the sum.
//
// Nothing here has to reproduce a checksum. If the way of computing them changes, every bucket
// differs once, and is read again.

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// Buckets divides rows into groups that can be compared by themselves.
type Buckets struct {
	// Key is an integer column, and a bucket is Size values of it in a row.
	// Without one, there are Size buckets, a power of two, and a row's checksum picks its own.
	Key  string
	Size int64
}

// Sum is a bucket's rows, and the sum of their checksums modulo 2⁶⁴.
type Sum struct {
	Rows      int64
	Checksums uint64
}

func (q *Query) bucket(b Buckets) string {
	if b.Key == "" {
		return fmt.Sprintf("(%s & %d)", q.session.driver.hash(q.Columns), b.Size-1)
	}
	return q.session.driver.quotient(q.Columns[q.Index(b.Key)].ref, b.Size)
}

// Sums has the source sum up each bucket. It returns nil if there are more than limit.
func (q *Query) Sums(ctx context.Context, b Buckets, limit int) (map[int64]Sum, error) {
	d := q.session.driver
	text := d.sums(q.verb, fmt.Sprintf("SELECT %s AS b, %s AS h FROM %s", q.bucket(b), d.hash(q.Columns), q.from))
	columns := append(plain(schema.Int8, 2), Column{Field: schema.Field{Type: decimal(38, 0)}})
	rows, err := d.rows(ctx, text, columns, true)
	var sums map[int64]Sum
	if err == nil {
		sums, err = ReadSums(rows, limit)
	}
	return sums, failure(ctx, sqlerr.SourceError, err)
}

// ReadSums reads rows of a bucket, its count and a NUMERIC(38,0) whose low bits are its sum.
// It returns nil if there are more than limit, or some rows have no bucket.
func ReadSums(rows batch.Reader, limit int) (map[int64]Sum, error) {
	sums := map[int64]Sum{}
	err := batch.Each(rows, func(rec arrow.RecordBatch) error {
		if len(sums)+int(rec.NumRows()) > limit || rec.Column(0).NullN() > 0 {
			sums = nil
		}
		for i := 0; sums != nil && i < int(rec.NumRows()); i++ {
			value := func(column int) int64 { return rec.Column(column).(*array.Int64).Value(i) }
			sums[value(0)] = Sum{value(1), rec.Column(2).(*array.Decimal128).Value(i).LowBits()}
		}
		return nil
	})
	return sums, err
}

// maxRanges is the most ranges of keys that are spelled out, so that the source can use an index.
const maxRanges = 200

// Within selects the rows of some buckets, which are in order.
func (q *Query) Within(b Buckets, buckets []int64) Filter {
	var ranges []string
	for i := 0; i < len(buckets) && b.Key != ""; i++ {
		first := buckets[i]
		for i+1 < len(buckets) && buckets[i+1] == buckets[i]+1 {
			i++
		}
		low, high := b.bounds(first, buckets[i])
		ranges = append(ranges, fmt.Sprintf("%s BETWEEN %d AND %d", q.Columns[q.Index(b.Key)].ref, low, high))
	}
	if len(ranges) == 0 || len(ranges) > maxRanges {
		return Filter(q.bucket(b) + " IN (" + q.session.driver.list(buckets) + ")")
	}
	return Filter(strings.Join(ranges, " OR "))
}

// List spells some buckets with commas between them.
func List(buckets []int64) string {
	return strings.Join(lists.Map(buckets, func(n int64) string { return strconv.FormatInt(n, 10) }), ", ")
}

// bounds returns the least and greatest key of a run of buckets. Division goes towards zero, so bucket 0 has keys of both signs.
func (b Buckets) bounds(first, last int64) (low, high int64) {
	const least, greatest = -1 << 63, 1<<63 - 1
	low, high = first*b.Size, last*b.Size
	if first <= 0 {
		low = max(low, least+b.Size-1) - (b.Size - 1)
	}
	if last >= 0 {
		high = min(high, greatest-(b.Size-1)) + b.Size - 1
	}
	return low, high
}
