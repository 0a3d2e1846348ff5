package database

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/batch"
	"hyades/internal/lists"
	"hyades/internal/schema"
	"hyades/internal/sqlerr"
)

// Column is a column of a source's query. Its name is in lower case if the source
// ignores case. Its type has no kind if only values could tell it, and there are none.
type Column struct {
	schema.Field
	// ref names it in the source, and read is the expression that gives a value of the type.
	ref, read string
	// strict, if set, checks a value's text. It may report that the value stands for NULL.
	strict func(text []byte) (null bool, err error)
}

// Query is a query of the source that has been described.
type Query struct {
	// Columns may be put in another order, or left out, before rows are read.
	Columns []Column
	session *Session
	text    string
}

// Describe checks a query, and finds its columns.
func (s *Session) Describe(ctx context.Context, text string) (*Query, error) {
	q := &Query{session: s, text: strings.TrimRight(text, "; \t\r\n")}
	var err error
	if q.Columns, err = s.driver.describe(ctx, q.text); err != nil {
		return nil, failure(ctx, sqlerr.SourceError, err)
	}
	for i, c := range q.Columns {
		if c.Name == "" {
			return nil, sqlerr.New(sqlerr.InvalidName, "column %d of the query has no name", i+1).WithHint("Name it with AS.")
		}
		if q.Index(c.Name) != i {
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "the query has two columns named %q", c.Name).WithHint("Rename one with AS.")
		}
	}
	return q, nil
}

// Index returns the position of a column, or -1.
func (q *Query) Index(name string) int {
	return slices.IndexFunc(q.Columns, func(c Column) bool { return c.Name == name })
}

// Filter is a condition in the source's SQL; empty for all rows.
type Filter string

// Since selects the rows whose value in a column is at least the given one, and perhaps those that have none.
func (q *Query) Since(column, value string, nulls bool) Filter {
	c, d := q.Columns[q.Index(column)], q.session.driver
	condition := d.atLeast(c, d.literal(c.Type, value))
	if nulls {
		condition += " OR " + c.ref + " IS NULL"
	}
	return Filter(condition)
}

// Rows reads rows as batch.InputType, perhaps followed by a BIGINT checksum of each. Read them to their end, or close the session.
func (q *Query) Rows(ctx context.Context, filter Filter, checksummed bool) (batch.Reader, error) {
	columns := slices.Clone(q.Columns)
	if checksummed {
		columns = append(columns, Column{Field: schema.Field{Name: "checksum", Type: schema.Checksum.Type}, read: q.session.driver.hash(q.Columns)})
	}
	text := "SELECT " + strings.Join(lists.Map(columns, func(c Column) string { return c.read }), ", ") + " FROM " + nested(q.text)
	if filter != "" {
		text += " WHERE " + string(filter)
	}
	rows, err := q.session.driver.rows(ctx, text, columns, false)
	return rows, failure(ctx, sqlerr.SourceError, err)
}

// Buckets divides rows into groups that can be compared by themselves.
type Buckets struct {
	// Key is an integer column, and a bucket is Size values of it in a row.
	// Without one, there are Size buckets, a power of two, and a row's checksum picks its own.
	Key  string
	Size int64
}

// Sum is a bucket's rows, and the sum of their checksums.
type Sum struct{ Rows, Checksums int64 }

func (q *Query) bucket(b Buckets) string {
	if b.Key == "" {
		return fmt.Sprintf("(%s & %d)", q.session.driver.hash(q.Columns), b.Size-1)
	}
	return q.session.driver.quotient(q.Columns[q.Index(b.Key)].ref, b.Size)
}

// Sums has the source sum up each bucket. It returns nil if there are more than limit.
func (q *Query) Sums(ctx context.Context, b Buckets, limit int) (map[int64]Sum, error) {
	d := q.session.driver
	text := fmt.Sprintf("SELECT b, count(*) AS n, sum(h) AS s FROM (SELECT %s AS b, %s AS h FROM %s) r GROUP BY b", q.bucket(b), d.hash(q.Columns), nested(q.text))
	rows, err := d.rows(ctx, text, plain(schema.Int8, 3), true)
	var sums map[int64]Sum
	if err == nil {
		sums, err = ReadSums(rows, limit)
	}
	return sums, failure(ctx, sqlerr.SourceError, err)
}

// ReadSums reads rows of a bucket and its Sum. It returns nil if there are more than limit, or some rows have no bucket.
func ReadSums(rows batch.Reader, limit int) (map[int64]Sum, error) {
	sums := map[int64]Sum{}
	err := batch.Each(rows, func(rec arrow.RecordBatch) error {
		if len(sums)+int(rec.NumRows()) > limit || rec.Column(0).NullN() > 0 {
			sums = nil
		}
		for i := 0; sums != nil && i < int(rec.NumRows()); i++ {
			value := func(column int) int64 { return rec.Column(column).(*array.Int64).Value(i) }
			sums[value(0)] = Sum{value(1), value(2)}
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
		return Filter(q.bucket(b) + " IN (" + List(buckets) + ")")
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
