package rollup

import (
	"fmt"
	"sort"
	"strconv"
	"time"

	"hyades/internal/base/tz"
	"hyades/internal/query/tree"
)

// BucketFunction is the engine's name for StartBuckets.
const BucketFunction = "hyades_bucket"

// span is the microseconds from start up to, but without, end.
type span struct{ start, end int64 }

// loadZone returns nil for a name that it does not know.
func loadZone(name string) *time.Location {
	zone, _ := tz.Load(name)
	return zone
}

// bucketOf returns the instants around one at which a zone's clock shows the same day, hour or minute, with the same
// offset. A day on which the clock changes is thus two buckets, and no bucket has a gap or goes back.
func bucketOf(instant int64, grain time.Duration, zone *time.Location) span {
	offsetAt := func(at int64) int64 { return tz.OffsetAt(zone, time.UnixMicro(at).Unix()) * 1e6 }
	offset, length := offsetAt(instant), grain.Microseconds()
	start := instant - ((instant+offset)%length+length)%length
	end := start + length
	if offsetAt(start) != offset {
		start += int64(sort.Search(int(instant-start), func(i int) bool { return offsetAt(start+int64(i)) == offset }))
	}
	if offsetAt(end-1) != offset {
		end = instant + int64(sort.Search(int(end-instant), func(i int) bool { return offsetAt(instant+int64(i)) != offset }))
	}
	return span{start, end}
}

// StartBuckets replaces instants by the starts of their buckets. Its settings are a zone and a grain in nanoseconds.
func StartBuckets(instants []int64, settings []string) error {
	zone := loadZone(settings[0])
	grain, err := strconv.ParseInt(settings[1], 10, 64)
	if zone == nil || err != nil {
		return fmt.Errorf("no buckets of %q", settings)
	}
	var last span
	for i, instant := range instants {
		if instant < last.start || instant >= last.end {
			last = bucketOf(instant, time.Duration(grain), zone)
		}
		instants[i] = last.start
	}
	return nil
}

var (
	startOfBucket = tree.Template("", "CASE WHEN isfinite($1) THEN make_timestamptz("+BucketFunction+"(epoch_us($1), $2, $3)) ELSE $1 END")
	truncations   = map[time.Duration]string{time.Minute: "minute", time.Hour: "hour", day: "day"}
)

func (k Key) source() tree.Scalar { return &tree.Printed{SQL: k.SQL, Typ: k.Type} }

// value computes a key from the table's columns.
func (k Key) value() tree.Scalar {
	switch {
	case k.Grain == 0:
		return k.source()
	case k.Type == timestamp:
		return tree.DateTrunc.Call(k.Type, tree.String(truncations[k.Grain]), k.source())
	}
	return startOfBucket.Call(k.Type, k.source(), tree.String(k.Zone), tree.String(strconv.FormatInt(int64(k.Grain), 10)))
}

// instant returns a constant of the key's type.
func (k Key) instant(at int64) tree.Scalar {
	if k.Type == timestamp {
		return tree.Named("make_timestamp").Call(k.Type, tree.Int(at, tree.Bigint))
	}
	return tree.Named("make_timestamptz").Call(k.Type, tree.Int(at, tree.Bigint))
}
