// Package window holds the state functions of reactive engines. Each keeps a state for every
// key, and takes constant amortized time for a row. It knows nothing of SQL or of streams.
package window

import (
	"cmp"
	"encoding/gob"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Slot numbers a key that has a state, from 0.
type Slot int32

// Rows says whose each row is.
type Rows struct {
	slots []Slot
	count int
	// order has each slot's rows together, so that its state is fetched from memory once.
	order []int32
}

// NewRows takes each row's slot, and how many slots there are.
func NewRows(slots []Slot, count int) Rows {
	r := Rows{slots, count, make([]int32, len(slots))}
	for i := range r.order {
		r.order[i] = int32(i)
	}
	slices.SortFunc(r.order, func(a, b int32) int { return cmp.Or(cmp.Compare(slots[a], slots[b]), cmp.Compare(a, b)) })
	return r
}

// Function is one call of a state function. What Save writes is a storage format.
type Function interface {
	// Apply takes rows in order, and returns a value for each.
	Apply(rows Rows, args []arrow.Array) arrow.Array
	// Forget returns a slot to the state before its first row.
	Forget(Slot)
	Save(*gob.Encoder) error
	Load(*gob.Decoder) error
}

// keyed is a Function whose state for a key is an S, and whose values are Ts.
type keyed[S, T any] struct {
	states []S
	// start returns what takes a row of args into a state.
	start func(args []arrow.Array) func(state *S, row int) (value T, valid bool)
	gives arrow.DataType
}

func (k *keyed[S, T]) Apply(rows Rows, args []arrow.Array) arrow.Array {
	k.states = append(k.states, make([]S, max(0, rows.count-len(k.states)))...)
	step, out := k.start(args), array.NewBuilder(memory.DefaultAllocator, k.gives)
	values, valid := make([]T, len(rows.slots)), make([]bool, len(rows.slots))
	for _, row := range rows.order {
		values[row], valid[row] = step(&k.states[rows.slots[row]], int(row))
	}
	out.(interface{ AppendValues([]T, []bool) }).AppendValues(values, valid)
	return out.NewArray()
}

func (k *keyed[S, T]) Forget(slot Slot) {
	if int(slot) < len(k.states) {
		k.states[slot] = *new(S)
	}
}

func (k *keyed[S, T]) Save(e *gob.Encoder) error { return e.Encode(k.states) }
func (k *keyed[S, T]) Load(d *gob.Decoder) error { return d.Decode(&k.states) }

// values is a column whose values are Ts.
type values[T any] interface {
	Value(int) T
	IsValid(int) bool
}
