package database

import (
	"fmt"
	"strings"
	"testing"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// No test has a SQL Server. These take what its driver would give, and keep to the limits in its documentation.

func TestSQLServersSeventhDigitIsCutAndCounted(t *testing.T) {
	last := time.Date(9999, 12, 31, 23, 59, 59, 999_999_900, time.FixedZone("", -8*3600))
	for _, c := range []struct {
		kind  schema.Kind
		value time.Time
		want  string
		cut   int64
	}{
		{schema.Timestamp, last, "9999-12-31 23:59:59.999999", 1},
		{schema.TimestampTZ, last, "9999-12-31 23:59:59.999999-08:00", 1},
		{schema.Time, last, "23:59:59.999999", 1},
		{schema.TimestampTZ, last.Add(-900), "9999-12-31 23:59:59.999999-08:00", 0},
		{schema.Timestamp, last.Truncate(time.Second), "9999-12-31 23:59:59", 0},
	} {
		var s Session
		read := cell{column: &Column{Field: schema.Field{Type: schema.Of(c.kind)}, check: cutToMicroseconds}}
		if err := read.Scan(c.value); err != nil {
			t.Fatal(err)
		}
		got, err := read.checked(&s)
		if string(got) != c.want || s.Adjusted != (Adjusted{Cut: c.cut}) || err != nil {
			t.Errorf("%v as %s: got %s, %+v and %v", c.value, c.kind, got, s.Adjusted, err)
		}
	}
}

func TestSQLServersBucketsAreIntegersAndOneConstant(t *testing.T) {
	key := Column{Field: schema.Field{Name: "id"}, ref: "q.id"}
	q := &Query{relation: subquery("", []Column{key}), session: &Session{driver: new(sqlServer)}}
	var buckets []int64
	for i := range int64(20_000) {
		buckets = append(buckets, 2*i)
	}
	got := string(q.Within(Buckets{Key: "id", Size: 1 << 40}, buckets))
	want := "(q.id / CAST(1099511627776 AS bigint)) IN (SELECT CAST([value] AS bigint) FROM OPENJSON(N'[...]'))"
	got = strings.Replace(got, List(buckets), "...", 1)
	if got != want {
		t.Errorf("got %.200s", got)
	}
}

func TestSQLServersChangedTableStartsARefreshAgain(t *testing.T) {
	for number, want := range map[int32]sqlerr.Code{3961: sqlerr.SerializationFailure, 208: sqlerr.SourceError} {
		if err := failure(t.Context(), sqlerr.SourceError, fmt.Errorf("read: %w", mssql.Error{Number: number})); !sqlerr.Is(err, want) {
			t.Errorf("error %d is not %s", number, want)
		}
	}
}
