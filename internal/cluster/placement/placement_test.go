package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/base/schema"
)

func column(t *testing.T, typ arrow.DataType, json string) arrow.Array {
	t.Helper()
	a, _, err := array.FromJSON(memory.DefaultAllocator, typ, strings.NewReader(json))
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func zonesOf(t *testing.T, keys ...arrow.Array) string {
	t.Helper()
	zones, err := Zones(keys, 1024)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(zones)
}

func decimal(precision, scale int32) arrow.DataType {
	return &arrow.Decimal128Type{Precision: precision, Scale: scale}
}

// Stored rows were placed by these values, so they may never change.
func TestHashIsFrozen(t *testing.T) {
	integers := column(t, arrow.PrimitiveTypes.Int64, `[0, 1, -7, 9223372036854775807, null]`)
	texts := column(t, arrow.BinaryTypes.String, `["", "a", "naïve", "a ", null]`)
	for _, test := range []struct {
		keys []arrow.Array
		want string
	}{
		{[]arrow.Array{integers}, "[905 581 433 170 42]"},
		{[]arrow.Array{texts}, "[930 224 491 949 42]"},
		{[]arrow.Array{integers, texts}, "[957 942 1013 930 1012]"},
		{[]arrow.Array{column(t, decimal(38, 2), `["0.01", "-1.50", "123456789012345678901234567890.10"]`)}, "[579 428 469]"},
		{[]arrow.Array{column(t, arrow.FixedWidthTypes.Boolean, `[false, true]`)}, "[905 581]"},
		{[]arrow.Array{column(t, arrow.FixedWidthTypes.Date32, `["1969-12-31", "2026-01-01"]`)}, "[916 552]"},
		{[]arrow.Array{column(t, arrow.FixedWidthTypes.Timestamp_us, `["2026-01-01T00:00:00.000001Z"]`)}, "[411]"},
		{[]arrow.Array{column(t, arrow.BinaryTypes.Binary, `["AAE="]`)}, "[249]"},
	} {
		if got := zonesOf(t, test.keys...); got != test.want {
			t.Errorf("%v: got %s, want %s", test.keys, got, test.want)
		}
	}
}

func TestEqualNumbersShareAZone(t *testing.T) {
	want := zonesOf(t, column(t, arrow.PrimitiveTypes.Int64, `[-7, 0, 100, 32000, null]`))
	for _, typ := range []arrow.DataType{arrow.PrimitiveTypes.Int16, arrow.PrimitiveTypes.Int32, decimal(9, 0), decimal(9, 2), decimal(38, 30)} {
		if got := zonesOf(t, column(t, typ, `[-7, 0, 100, 32000, null]`)); got != want {
			t.Errorf("%s: got %s, want %s", typ, got, want)
		}
	}
	const fractions = `["1.5", "-0.25", "99999999999999999999.5"]`
	if a, b := zonesOf(t, column(t, decimal(30, 2), fractions)), zonesOf(t, column(t, decimal(38, 17), fractions)); a != b {
		t.Errorf("scales disagree: %s and %s", a, b)
	}
}

func members(n int) []Member {
	list := make([]Member, n)
	for i := range list {
		list[i] = Member{ID: schema.NodeID(fmt.Sprint("n", i)), Alive: true}
	}
	return list
}

// converge rebalances until nothing moves, and requires that no zone is short of ready copies on the way.
func converge(t *testing.T, m Map, layout schema.Layout, nodes []Member, rng *rand.Rand) (_ Map, moves int) {
	t.Helper()
	for range 200 {
		next := Rebalance(AdvanceMoves(m, func(schema.NodeID, schema.Zone) bool { return rng.IntN(2) == 0 }), layout, nodes)
		moving := false
		for i, e := range next {
			if before, after := len(m.Ready(e.Zone)), len(next.Ready(e.Zone)); after < min(before, TargetCopies(layout, nodes)) {
				t.Fatalf("zone %d went from %v to %v", e.Zone, m[i], e)
			}
			for _, c := range e.Copies {
				if _, had := m[i].Copy(c.Node); !had {
					moves++
				}
				moving = moving || !c.Ready || c.Leaving
			}
		}
		m = next
		if !moving {
			return m, moves
		}
	}
	t.Fatal("the map does not settle")
	return nil, 0
}

func TestGrowthIsEvenWithTheFewestMoves(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		layout := schema.Layout{Zones: 1 + rng.IntN(30), Copies: rng.IntN(4)}
		m := New(layout, members(1))
		for n := 2; n <= 7; n++ {
			var moves int
			m, moves = converge(t, m, layout, members(n), rng)
			var loads []int
			for _, member := range members(n) {
				loads = append(loads, m.Load()[member.ID])
			}
			if slices.Max(loads)-slices.Min(loads) > 1 || moves != loads[n-1] {
				t.Fatalf("%+v on %d nodes: loads %v after %d moves", layout, n, loads, moves)
			}
			for _, e := range m {
				if len(e.Copies) != TargetCopies(layout, members(n)) {
					t.Fatalf("%+v on %d nodes: %v", layout, n, e)
				}
			}
		}
	}
}

func TestPinsHoldAndDeadNodesKeepTheirCopies(t *testing.T) {
	layout, nodes := schema.Layout{Zones: 6, Copies: 1}, members(3)
	m := New(layout, nodes)
	for i := range m {
		m[i].Pinned = []schema.NodeID{"n2"}
	}
	m, _ = converge(t, m, layout, nodes, rand.New(rand.NewPCG(1, 2)))
	if m.Load()["n2"] != 6 {
		t.Errorf("pins were not honoured: %v", m)
	}
	m = New(layout, nodes)
	nodes[0].Alive = false
	if next := Rebalance(m, layout, nodes); !next.Equal(m) {
		t.Errorf("a node that may come back lost its copies: %v", next)
	}
}

func TestALostNodesCopiesAreMadeAgainIfTheyCanBe(t *testing.T) {
	for copies, left := range map[int]int{schema.AllCopies: 6, 1: 2, 2: 0} {
		layout, nodes := schema.Layout{Zones: 6, Copies: copies}, members(3)
		m := New(layout, nodes)
		nodes[0].Alive, nodes[0].Lost = false, true
		m, _ = converge(t, m, layout, nodes, rand.New(rand.NewPCG(1, 2)))
		if m.Load()["n0"] != left {
			t.Errorf("with %d copies the lost node should keep %d: %v", copies, left, m)
		}
	}
}

func TestALeavingCopyIsAWitnessOnlyUntilItsSuccessorIsReady(t *testing.T) {
	e := Entry{Copies: []Copy{{Node: "old", Ready: true, Leaving: true}, {Node: "new"}}}
	if got := fmt.Sprint(e.Witnesses()); got != "[old]" {
		t.Errorf("while joining: %s", got)
	}
	m := AdvanceMoves(Map{e}, func(schema.NodeID, schema.Zone) bool { return true })
	if got := fmt.Sprint(m[0].Witnesses()); got != "[new]" || len(m[0].Copies) != 2 {
		t.Errorf("once ready: %s of %v", got, m[0])
	}
}
