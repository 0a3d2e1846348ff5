package rollup

import (
	"math/rand/v2"
	"testing"
	"time"
)

// Buckets tile time, and each has one offset and one day, hour or minute on the clock. The instants are near changes of the clock.
func TestBucketsTileTime(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, name := range []string{"UTC", "America/St_Johns", "Australia/Lord_Howe", "Pacific/Apia", "America/Sao_Paulo", "Asia/Kathmandu", "Africa/Monrovia"} {
		zone := loadZone(name)
		for range 300 {
			near := time.Date(1880+rng.IntN(200), 1, 1+rng.IntN(365), 0, 0, 0, 0, zone)
			if change, _ := near.ZoneBounds(); !change.IsZero() {
				near = change
			}
			grain := []time.Duration{time.Minute, time.Hour, day}[rng.IntN(3)]
			instant := near.UnixMicro() + rng.Int64N(2*grain.Microseconds()) - grain.Microseconds()
			clock := func(at int64) [2]int64 {
				_, offset := time.UnixMicro(at).In(zone).Zone()
				return [2]int64{int64(offset), time.UnixMicro(at).Add(time.Duration(offset) * time.Second).Truncate(grain).Unix()}
			}
			b := bucketOf(instant, grain, zone)
			whole := clock(b.start) == clock(instant) && clock(b.end-1) == clock(instant)
			maximal := clock(b.start-1) != clock(instant) && clock(b.end) != clock(instant)
			tiles := bucketOf(b.start, grain, zone) == b && bucketOf(b.end-1, grain, zone) == b && bucketOf(b.end, grain, zone).start == b.end
			if instant < b.start || instant >= b.end || !whole || !maximal || !tiles {
				t.Fatalf("%s by %v: %v is in a bucket from %v to %v", name, grain, time.UnixMicro(instant).In(zone), time.UnixMicro(b.start).In(zone), time.UnixMicro(b.end).In(zone))
			}
		}
	}
}
