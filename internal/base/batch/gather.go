package batch

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Gather returns one batch of the rows picks[i] of each recs[i], which share a
// schema of stored types. Arrow's own Take reads one batch at a time, which would
// cost a second copy, and refuses intervals.
func Gather(recs []arrow.RecordBatch, picks [][]int32) arrow.RecordBatch {
	s := recs[0].Schema()
	cols := make([]arrow.Array, s.NumFields())
	sources := make([]arrow.ArrayData, len(recs))
	for c := range cols {
		for i, rec := range recs {
			sources[i] = rec.Column(c).Data()
		}
		cols[c] = array.MakeFromData(gather(sources, picks))
	}
	return array.NewRecordBatch(s, cols, int64(count(picks)))
}

func count(picks [][]int32) (n int) {
	for _, rows := range picks {
		n += len(rows)
	}
	return n
}

// gather builds in Go's memory, so nothing that it returns needs releasing.
func gather(sources []arrow.ArrayData, picks [][]int32) arrow.ArrayData {
	n := count(picks)
	var buffers [][]byte
	var children []arrow.ArrayData
	switch t := sources[0].DataType().(type) {
	case *arrow.BooleanType:
		buffers = [][]byte{gatherBits(sources, picks, 1)}
	case *arrow.StringType, *arrow.BinaryType:
		offsets := gatherOffsets(sources, picks)
		data := make([]byte, 0, offsets[n])
		eachSpan(sources, picks, func(i int, from, to int32) { data = append(data, sources[i].Buffers()[2].Bytes()[from:to]...) })
		buffers = [][]byte{arrow.GetBytes(offsets), data}
	case *arrow.ListType:
		elements, elementPicks := make([]arrow.ArrayData, len(sources)), make([][]int32, len(sources))
		for i, source := range sources {
			elements[i] = source.Children()[0]
		}
		eachSpan(sources, picks, func(i int, from, to int32) {
			for ; from < to; from++ {
				elementPicks[i] = append(elementPicks[i], from)
			}
		})
		buffers, children = [][]byte{arrow.GetBytes(gatherOffsets(sources, picks))}, []arrow.ArrayData{gather(elements, elementPicks)}
	default:
		buffers = [][]byte{fixedGatherers[t.(arrow.FixedWidthDataType).Bytes()](sources, picks)}
	}
	validity := gatherBits(sources, picks, 0)
	all := []*memory.Buffer{memory.NewBufferBytes(validity)}
	for _, b := range buffers {
		all = append(all, memory.NewBufferBytes(b))
	}
	return array.NewData(sources[0].DataType(), n, all, children, n-bitutil.CountSetBits(validity, 0, n), 0)
}

var fixedGatherers = map[int]func([]arrow.ArrayData, [][]int32) []byte{
	1: gatherFixed[int8], 2: gatherFixed[int16], 4: gatherFixed[int32], 8: gatherFixed[int64],
	16: gatherFixed[arrow.MonthDayNanoInterval],
}

func gatherFixed[T arrow.FixedWidthType](sources []arrow.ArrayData, picks [][]int32) []byte {
	out := make([]T, 0, count(picks))
	for i, rows := range picks {
		if len(rows) > 0 {
			values := arrow.GetValues[T](sources[i], 1)
			for _, row := range rows {
				out = append(out, values[row])
			}
		}
	}
	return arrow.GetBytes(out)
}

// gatherBits gathers the bitmap in a buffer. An array without NULLs may have no buffer 0.
func gatherBits(sources []arrow.ArrayData, picks [][]int32, buffer int) []byte {
	out := make([]byte, bitutil.BytesForBits(int64(count(picks))))
	at := 0
	for i, rows := range picks {
		switch source := sources[i]; {
		case len(rows) == 0:
		case buffer == 0 && (source.NullN() == 0 || source.Buffers()[0] == nil):
			bitutil.SetBitsTo(out, int64(at), int64(len(rows)), true)
		default:
			bits, offset := source.Buffers()[buffer].Bytes(), source.Offset()
			for j, row := range rows {
				bitutil.SetBitTo(out, at+j, bitutil.BitIsSet(bits, offset+int(row)))
			}
		}
		at += len(rows)
	}
	return out
}

func gatherOffsets(sources []arrow.ArrayData, picks [][]int32) []int32 {
	out := make([]int32, 1, count(picks)+1)
	var end int32
	for i, rows := range picks {
		if len(rows) > 0 {
			offsets := arrow.GetOffsets[int32](sources[i], 1)
			for _, row := range rows {
				end += offsets[row+1] - offsets[row]
				out = append(out, end)
			}
		}
	}
	return out
}

// eachSpan visits the bounds of every picked string or list that is not empty.
func eachSpan(sources []arrow.ArrayData, picks [][]int32, visit func(source int, from, to int32)) {
	for i, rows := range picks {
		if len(rows) > 0 {
			offsets := arrow.GetOffsets[int32](sources[i], 1)
			for _, row := range rows {
				if from, to := offsets[row], offsets[row+1]; from < to {
					visit(i, from, to)
				}
			}
		}
	}
}

// Concat returns the rows of at least one batch as one, which is a copy unless there is only one.
func Concat(recs []arrow.RecordBatch) arrow.RecordBatch {
	if len(recs) == 1 {
		return recs[0]
	}
	return Copy(recs...)
}

// Copy is Gather for all the rows.
func Copy(recs ...arrow.RecordBatch) arrow.RecordBatch {
	picks := make([][]int32, len(recs))
	for i, rec := range recs {
		picks[i] = make([]int32, rec.NumRows())
		for row := range picks[i] {
			picks[i][row] = int32(row)
		}
	}
	return Gather(recs, picks)
}
