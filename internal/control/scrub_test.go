package control

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/replica"
	"hyades/internal/storage/store"
)

func TestEachTableIsScrubbedOnceInAnIntervalWhoeverLooksWhen(t *testing.T) {
	const every, intervals, tables = time.Hour, 3, 60
	random := rand.New(rand.NewPCG(1, 2))
	start := time.Unix(1_700_000_000, 0)
	end := start.Add(intervals * every)
	scrubs := map[schema.RelationID]int{}
	for from := start; from.Before(end); {
		to := from.Add(min(time.Duration(random.Int64N(int64(time.Minute))), end.Sub(from)))
		due := 0
		for table := range schema.RelationID(tables) {
			if scrubDue(table, every, from, to) {
				scrubs[table]++
				due++
			}
		}
		if due > tables/10 {
			t.Errorf("%d tables are due within a minute", due)
		}
		from = to
	}
	for table := range schema.RelationID(tables) {
		if scrubs[table] != intervals {
			t.Errorf("table %d was scrubbed %d times in %d intervals", table, scrubs[table], intervals)
		}
	}
}

func TestCompareChecksums(t *testing.T) {
	// Each node has its engine's release, and then a digit for the checksum of each zone, or a dash for no copy.
	for want, nodes := range map[string][]string{
		"outvoted [], tie 0":    {"x11", "x11", "x1-"},
		"outvoted [c], tie 0":   {"x11", "x11", "x12"},
		"outvoted [a c], tie 0": {"x21", "x11", "x12"},
		"outvoted [], tie 2":    {"x11", "x12", "x1-"},
		"outvoted [], tie 1":    {"x11", "x21", "x31"},
		"outvoted [b], tie 0":   {"x11", "x21", "x11", "y33"},
	} {
		sums := map[catalog.Node]replica.Checksums{}
		for i, node := range nodes {
			answer := replica.Checksums{Engine: node[:1], Zones: map[schema.Zone]store.Checksum{}}
			for zone, digit := range node[1:] {
				if digit != '-' {
					answer.Zones[schema.Zone(zone+1)] = store.Checksum{Rows: int64(digit)}
				}
			}
			sums[catalog.Node{Name: string(rune('a' + i))}] = answer
		}
		outvoted, tie := compareChecksums([]schema.Zone{1, 2}, sums)
		if got := fmt.Sprintf("outvoted %v, tie %d", lists.Map(outvoted, func(n catalog.Node) string { return n.Name }), tie); got != want {
			t.Errorf("%v: got %s, want %s", nodes, got, want)
		}
	}
}
