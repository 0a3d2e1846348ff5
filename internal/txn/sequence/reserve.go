package sequence

import (
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

// span is consecutive values of a sequence.
type span struct{ first, count int64 }

// reserve returns from one to n of the values after a counter, and some spare ones. It stops at the sequence's end.
func reserve(q *schema.Sequence, counter catalog.Counter, n, spare int64) (span, error) {
	start, end, bound := q.Min, q.Max, "maximum"
	if q.Increment < 0 {
		start, end, bound = q.Max, q.Min, "minimum"
	}
	first := counter.Value
	// A counter is out of bounds if it moved on while they were being narrowed.
	switch after, within := stepsLeft(q.Steps, first); {
	case within && !counter.Used:
	case within && after > 0:
		first += q.Increment
	case q.Cycle:
		first = start
	default:
		return span{}, sqlerr.New(sqlerr.SequenceGeneratorLimitExceeded, "nextval: reached %s value of sequence %q (%d)", bound, q.Name.Name, end)
	}
	after, _ := stepsLeft(q.Steps, first)
	return span{first, 1 + int64(min(uint64(n-1)+min(uint64(spare), after/spareShare), after))}, nil
}

// stepsLeft returns how many values follow one before the sequence's end, and false if it is past the end.
func stepsLeft(s schema.Steps, value int64) (uint64, bool) {
	// The distances can exceed an int64.
	if s.Increment > 0 {
		return (uint64(s.Max) - uint64(value)) / uint64(s.Increment), value <= s.Max
	}
	return (uint64(value) - uint64(s.Min)) / -uint64(s.Increment), value >= s.Min
}
