package sequence

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

// follower is nextval, one value at a time and without overflow.
func follower(s schema.Steps, value int64) (int64, bool) {
	next := new(big.Int).Add(big.NewInt(value), big.NewInt(s.Increment))
	switch {
	case next.IsInt64() && s.Min <= next.Int64() && next.Int64() <= s.Max:
		return next.Int64(), true
	case s.Increment > 0:
		return s.Min, s.Cycle
	}
	return s.Max, s.Cycle
}

func TestReservationsFollowOneAnother(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	edges := []int64{math.MinInt64, math.MinInt64 + 1, -1000, -7, -1, 1, 3, 5000, math.MaxInt64 - 1, math.MaxInt64}
	for range 2000 {
		a, b := edges[r.IntN(len(edges))], edges[r.IntN(len(edges))]
		q := &schema.Sequence{Steps: schema.Steps{Increment: edges[r.IntN(len(edges))], Min: min(a, b), Max: max(a, b), Cycle: r.IntN(2) == 0}}
		counter, want, more := catalog.Counter{Value: a}, a, true
		for range 10 {
			got, err := reserve(q, counter, 1+r.Int64N(8), r.Int64N(8))
			if (err == nil) != more || err == nil && got.count < 1 {
				t.Fatalf("%+v after %+v: got %+v, %v", q.Steps, counter, got, err)
			}
			for i := range got.count {
				counter.Value, counter.Used = got.first+i*q.Increment, true
				if !more || counter.Value != want {
					t.Fatalf("%+v: got %d, want %d (%v)", q.Steps, counter.Value, want, more)
				}
				want, more = follower(q.Steps, want)
			}
		}
	}
}
