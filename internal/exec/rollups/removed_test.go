package rollups

import (
	"errors"
	"testing"
	"time"
)

func TestAQueryWaitsOnlyForAQuickCopy(t *testing.T) {
	const small, large = 1_000_000, 200_000_000
	f := &file{Rollup: Rollup{Usage: Usage{ScanTime: 100 * time.Millisecond}}}
	for _, c := range []struct {
		name   string
		copies []*removal
		rows   int64
		want   bool
	}{
		{"none yet of a small table", nil, small, true},
		{"none yet of a large table", nil, large, false},
		{"one under way of a small table", []*removal{{}}, small, true},
		{"one under way of a large table", []*removal{{}}, large, false},
		{"a finished one of a large table", []*removal{{nextCopy: time.Now()}}, large, true},
		{"a failed one", []*removal{{nextCopy: time.Now(), err: errors.New("failed")}}, small, false},
		{"a recent one for another delete", []*removal{{deletedAfter: 1, nextCopy: time.Now().Add(time.Hour)}}, small, false},
	} {
		m := &Manager{removals: c.copies}
		if got := m.worthRemoving(f, Want{}, c.rows); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}
