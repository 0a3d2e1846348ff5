package etcd

import (
	"testing"
	"time"

	"hyades/internal/base/schema"
)

func TestHistoryIsBoundedByAgeAndBySize(t *testing.T) {
	const budget, tick = 16 << 20, 250 * time.Millisecond
	for _, perTick := range []int64{0, 100, 1 << 20, 7 << 20, 100 << 20} {
		var h History
		start, compacted, compactions := time.Now(), int64(0), 0
		for i := range int64(1000) {
			now := Reading{start.Add(time.Duration(i) * tick), schema.Revision(i), i * perTick}
			if before := h.Note(now, budget); before != 0 {
				compacted = int64(before)
				compactions++
			}
			bytes, age := (i-compacted)*perTick, time.Duration(i-compacted)*tick
			if bytes > budget+2*perTick || age > historyAge*3/2 {
				t.Fatalf("at %d bytes a tick, %d bytes and %v are kept", perTick, bytes, age)
			}
			if compacted > 0 && bytes < budget/2 && age < historyAge {
				t.Fatalf("at %d bytes a tick, only %d bytes and %v are kept", perTick, bytes, age)
			}
		}
		if perTick <= 100 && compactions > 25 {
			t.Errorf("small writes caused %d compactions in 250 seconds", compactions)
		}
	}
}
