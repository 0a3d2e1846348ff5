package duckdb

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/quote"
	"hyades/internal/base/tz"
)

// changesOf returns the instants at which Go changes a zone's offset: all that the
// database lists, and those that its rule gives a leap year and another far ahead.
func changesOf(zone *time.Location) []int64 {
	history, _ := tz.HistoryOf(zone.String())
	changes := []int64{0}
	for _, p := range history.Periods[1:] {
		changes = append(changes, p.Start)
	}
	for _, year := range []int{2400, 9999} {
		for _, month := range []time.Month{time.February, time.July} {
			if _, end := time.Date(year, month, 1, 0, 0, 0, 0, zone).ZoneBounds(); !end.IsZero() {
				changes = append(changes, end.Unix())
			}
		}
	}
	return changes
}

// edgesOf lists the seconds on both sides of each change, as UTC has them and as the clocks do before and after.
func edgesOf(zone *time.Location) string {
	var edges []string
	for _, at := range changesOf(zone) {
		for _, edge := range []int64{at, at + tz.OffsetAt(zone, at-1), at + tz.OffsetAt(zone, at)} {
			edges = append(edges, fmt.Sprint(edge-1), fmt.Sprint(edge))
		}
	}
	return strings.Join(edges, " ")
}

// TestZonesAgreeWithGo converts in both directions, on both sides of every change of every zone.
func TestZonesAgreeWithGo(t *testing.T) {
	t.Parallel()
	e, _ := open(t, Config{Threads: 1})
	var names []string
	rows, err := e.Query(t.Context(), "UTC", "SELECT name FROM pg_timezone_names() ORDER BY name")
	must(t, err)
	must(t, batch.Each(rows, func(rec arrow.RecordBatch) error {
		for i := range int(rec.NumRows()) {
			names = append(names, strings.Clone(rec.Column(0).ValueStr(i)))
		}
		return nil
	}))
	if len(names) < 500 || !slices.Equal(names, tz.Names()) {
		t.Fatalf("the engine has the zones %v", names)
	}
	for _, name := range names {
		zone, _ := tz.Load(name)
		// Each number is taken for an instant, and for a wall-clock time.
		query := fmt.Sprintf(`SELECT s, epoch_us(CAST(make_timestamptz(s * 1000000) AS TIMESTAMP)) // 1000000 - s,
				s - epoch_us(timezone(%[1]s, make_timestamp(s * 1000000))) // 1000000
			FROM (SELECT unnest(CAST(string_split(%[2]s, ' ') AS BIGINT[])) AS s)`, quote.String(name), quote.String(edgesOf(zone)))
		rows, err := e.Query(t.Context(), name, query)
		must(t, err)
		must(t, batch.Each(rows, func(rec arrow.RecordBatch) error {
			offsets, localOffsets := rec.Column(1).(*array.Int64), rec.Column(2).(*array.Int64)
			for i, s := range rec.Column(0).(*array.Int64).Values() {
				got := [2]int64{offsets.Value(i), localOffsets.Value(i)}
				if want := [2]int64{tz.OffsetAt(zone, s), tz.LocalOffset(zone, s)}; got != want {
					t.Errorf("%s at %s: the engine has the offsets %d, and Go %d", name, time.Unix(s, 0).UTC(), got, want)
					break
				}
			}
			return nil
		}))
	}
}
