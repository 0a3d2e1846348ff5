package batch

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/base/schema"
)

func TestGatherPicksRowsOfSlicesThroughAStream(t *testing.T) {
	var fields []arrow.Field
	for name, typ := range map[string]schema.Type{
		"b": schema.Of(schema.Bool), "s": schema.Of(schema.Int2), "t": schema.Of(schema.Text), "i": schema.Of(schema.Interval),
		"d": {Kind: schema.Numeric, Scale: 2}, "l": {Kind: schema.Text, Array: true}, "e": schema.Of(schema.Text),
	} {
		fields = append(fields, arrow.Field{Name: name, Type: StoredType(typ), Nullable: true})
	}
	s := arrow.NewSchema(fields, nil)
	all, _, err := array.RecordFromJSON(memory.DefaultAllocator, s, strings.NewReader(`[
		{"b": true, "s": 1, "t": "one", "i": {"months": 1, "days": 2, "nanoseconds": 3}, "d": "1.25", "l": ["a", null, "bc"], "e": ""},
		{},
		{"b": false, "s": -2, "t": "", "d": "-9999999999999999999999.99", "l": []},
		{"b": true, "t": "four", "i": {"months": -1, "days": 0, "nanoseconds": 0}, "l": ["d"]}]`))
	if err != nil {
		t.Fatal(err)
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var recs []arrow.RecordBatch
		var picks [][]int32
		var want []int64
		for range 1 + rng.IntN(3) {
			from := rng.Int64N(4)
			recs, picks = append(recs, all.NewSlice(from, 4)), append(picks, nil)
			for range rng.IntN(12) {
				row := rng.Int64N(4 - from)
				picks[len(picks)-1], want = append(picks[len(picks)-1], int32(row)), append(want, from+row)
			}
		}
		stream, err := Encode(s, []arrow.RecordBatch{Gather(recs, picks)})
		if err != nil {
			t.Fatal(err)
		}
		got, err := Decode(stream)
		if err != nil || got[0].NumRows() != int64(len(want)) {
			t.Fatalf("%v, %v", got, err)
		}
		for i, row := range want {
			if !array.RecordEqual(got[0].NewSlice(int64(i), int64(i+1)), all.NewSlice(row, row+1)) {
				t.Fatalf("row %d is not row %d: %v", i, row, got[0])
			}
		}
	}
}
