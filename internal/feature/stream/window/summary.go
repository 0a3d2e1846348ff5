package window

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// summary describes some values. Two can be merged but never taken apart, so a value leaves no trace once it has left a window.
type summary[A any] struct {
	// of reads a row. The zero A stands for no values.
	of    func(args []arrow.Array) func(row int) A
	merge func(a, b A) A
	count func(A) int64
}

// total is a count, with a sum or an extreme.
type total struct {
	N int64
	V float64
}

func totals(merge func(a, b float64) float64) summary[total] {
	return summary[total]{
		of: func(args []arrow.Array) func(int) total {
			x := args[0].(*array.Float64)
			return func(row int) total {
				if x.IsNull(row) {
					return total{}
				}
				return total{1, x.Value(row)}
			}
		},
		merge: func(a, b total) total {
			switch {
			case a.N == 0:
				return b
			case b.N == 0:
				return a
			}
			return total{a.N + b.N, merge(a.V, b.V)}
		},
		count: func(a total) int64 { return a.N },
	}
}

// As in SQL, NaN is the greatest value.
var (
	sums   = totals(func(a, b float64) float64 { return a + b })
	maxima = totals(math.Max)
	minima = totals(func(a, b float64) float64 {
		if b < a || a != a {
			return b
		}
		return a
	})
)

// counts takes values of any type.
var counts = summary[total]{
	of: func(args []arrow.Array) func(int) total {
		return func(row int) total {
			if args[0].IsNull(row) {
				return total{}
			}
			return total{N: 1}
		}
	},
	merge: sums.merge, count: sums.count,
}

// moments has the means of two variables, and the sums of the products of their deviations.
type moments struct{ N, X, Y, XX, YY, XY float64 }

// spreads reads one variable as both.
var spreads = summary[moments]{
	of: func(args []arrow.Array) func(int) moments {
		x, y := args[0].(*array.Float64), args[len(args)-1].(*array.Float64)
		return func(row int) moments {
			if x.IsNull(row) || y.IsNull(row) {
				return moments{}
			}
			return moments{N: 1, X: x.Value(row), Y: y.Value(row)}
		}
	},
	merge: func(a, b moments) moments {
		switch {
		case a.N == 0:
			return b
		case b.N == 0:
			return a
		}
		n, dx, dy := a.N+b.N, b.X-a.X, b.Y-a.Y
		share := b.N / n
		weight := a.N * share
		return moments{n, a.X + dx*share, a.Y + dy*share, a.XX + b.XX + dx*dx*weight, a.YY + b.YY + dy*dy*weight, a.XY + b.XY + dx*dy*weight}
	},
	count: func(a moments) int64 { return int64(a.N) },
}

// queue summarizes a window as two stacks. Each value is merged twice in all: as it arrives, and as the stacks are turned over.
type queue[A any] struct {
	// Old has the oldest value last. Each of its entries covers that value and all that are newer in Old.
	Old []A
	// New has single values, and Rest covers them all.
	New  []A
	Rest A
}

func (q *queue[A]) len() int { return len(q.Old) + len(q.New) }

func (q *queue[A]) push(s *summary[A], a A) { q.New, q.Rest = append(q.New, a), s.merge(q.Rest, a) }

func (q *queue[A]) pop(s *summary[A]) {
	if len(q.Old) == 0 {
		var all, none A
		for i := len(q.New) - 1; i >= 0; i-- {
			all = s.merge(q.New[i], all)
			q.Old = append(q.Old, all)
		}
		q.New = q.New[:0]
		q.Rest = none
	}
	q.Old = q.Old[:len(q.Old)-1]
}

func (q *queue[A]) all(s *summary[A]) A {
	if len(q.Old) == 0 {
		return q.Rest
	}
	return s.merge(q.Old[len(q.Old)-1], q.Rest)
}
