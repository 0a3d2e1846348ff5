package exec

import (
	"math/rand/v2"
	"testing"
)

func TestEstimateDistinct(t *testing.T) {
	const rows = 6_000_000
	random := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		value func(row int) int
		want  int64
	}{
		"constant":       {func(int) int { return 7 }, 1},
		"few":            {func(int) int { return random.IntN(25) }, 25},
		"many":           {func(int) int { return random.IntN(200_000) }, 200_000},
		"unique":         {func(row int) int { return row }, rows},
		"in runs of 4":   {func(row int) int { return row / 4 }, rows / 4},
		"in a long loop": {func(row int) int { return row % 1000 }, 1000},
	} {
		sample := make([]uint64, sampleRows)
		for i := range sample {
			sample[i] = uint64(c.value(i))
		}
		if got := estimateDistinct(sample, rows); got < c.want*2/3 || got > c.want*3/2 {
			t.Errorf("%s: got %d, want about %d", name, got, c.want)
		}
	}
}
