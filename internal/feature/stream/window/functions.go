package window

import (
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Frame says which of a key's rows a function sees.
type Frame struct {
	// Rows counts the last rows, NULLs included. Least is how many must not be NULL; with 0, the window must be full.
	Rows, Least int
	// Span is set instead for the rows of the last so much time. The last argument is then each row's time.
	Span int64
}

// Over returns the aggregate over a frame, or over all rows if the frame is zero.
// Its arguments are float64, except that Count takes any type. It gives int64 for Count, and otherwise float64.
func (a Aggregate) Over(f Frame) Function {
	value := func(t total) (float64, bool) { return t.V, t.N > 0 }
	if f == (Frame{}) && (a == Sum || a == Avg) {
		return cumulativeSum(a == Avg)
	}
	switch a {
	case Count:
		return over(&counts, f, false, arrow.PrimitiveTypes.Int64, func(t total) (int64, bool) { return t.N, true })
	case Sum:
		return over(&sums, f, true, float, value)
	case Avg:
		return over(&sums, f, true, float, func(t total) (float64, bool) { return t.V / float64(t.N), t.N > 0 })
	case Min:
		return over(&minima, f, true, float, value)
	case Max:
		return over(&maxima, f, true, float, value)
	case Variance:
		return over(&spreads, f, true, float, func(m moments) (float64, bool) { return m.XX / (m.N - 1), m.N > 1 })
	case StdDev:
		return over(&spreads, f, true, float, func(m moments) (float64, bool) { return math.Sqrt(m.XX / (m.N - 1)), m.N > 1 })
	case Correlation:
		return over(&spreads, f, true, float, func(m moments) (float64, bool) {
			return m.XY / math.Sqrt(m.XX) / math.Sqrt(m.YY), m.XX != 0 && m.YY != 0
		})
	}
	panic(fmt.Sprintf("window: there is no aggregate %d", a))
}

var float = arrow.PrimitiveTypes.Float64

// timed is a queue with the time of each of its values, oldest first.
type timed[A any] struct {
	Queue queue[A]
	Times []int64
}

// over computes result from the summary of a frame. With needsFull, a frame of rows gives NULL until it has them all.
func over[A, T any](s *summary[A], f Frame, needsFull bool, gives arrow.DataType, result func(A) (T, bool)) Function {
	switch {
	case f.Rows > 0:
		return &keyed[queue[A], T]{gives: gives, start: func(args []arrow.Array) func(*queue[A], int) (T, bool) {
			of := s.of(args)
			return func(q *queue[A], row int) (T, bool) {
				if q.len() == f.Rows {
					q.pop(s)
				}
				q.push(s, of(row))
				all := q.all(s)
				value, valid := result(all)
				if f.Least > 0 {
					return value, valid && s.count(all) >= int64(f.Least)
				}
				return value, valid && (q.len() == f.Rows || !needsFull)
			}
		}}
	case f.Span > 0:
		return &keyed[timed[A], T]{gives: gives, start: func(args []arrow.Array) func(*timed[A], int) (T, bool) {
			of, times := s.of(args[:len(args)-1]), args[len(args)-1].(*array.Int64)
			return func(w *timed[A], row int) (T, bool) {
				// A row that is late, or has no time, counts as one of the latest time.
				now := int64(math.MinInt64)
				if times.IsValid(row) {
					now = times.Value(row)
				}
				if n := len(w.Times); n > 0 {
					now = max(now, w.Times[n-1])
				}
				for len(w.Times) > 0 && uint64(now-w.Times[0]) >= uint64(f.Span) {
					w.Times = w.Times[1:]
					w.Queue.pop(s)
				}
				w.Times = append(w.Times, now)
				w.Queue.push(s, of(row))
				return result(w.Queue.all(s))
			}
		}}
	}
	return &keyed[A, T]{gives: gives, start: func(args []arrow.Array) func(*A, int) (T, bool) {
		of := s.of(args)
		return func(all *A, row int) (T, bool) {
			*all = s.merge(*all, of(row))
			return result(*all)
		}
	}}
}

// running is a sum, with what its additions have rounded away.
type running struct{ N, Sum, Lost float64 }

func cumulativeSum(mean bool) Function {
	return &keyed[running, float64]{gives: float, start: func(args []arrow.Array) func(*running, int) (float64, bool) {
		x := args[0].(*array.Float64)
		return func(r *running, row int) (float64, bool) {
			if x.IsValid(row) {
				a, b := r.Sum, x.Value(row)
				if math.Abs(a) < math.Abs(b) {
					a, b = b, a
				}
				r.N++
				r.Sum = a + b
				if !math.IsInf(r.Sum, 0) {
					r.Lost += a - r.Sum + b
				}
			}
			if mean {
				return (r.Sum + r.Lost) / r.N, r.N > 0
			}
			return r.Sum + r.Lost, r.N > 0
		}
	}}
}

// EMA returns the exponential moving average, which starts from the mean of the first so many values and passes over NULLs.
func EMA(rows int) Function {
	return &keyed[total, float64]{gives: float, start: func(args []arrow.Array) func(*total, int) (float64, bool) {
		x, n := args[0].(*array.Float64), int64(rows)
		return func(t *total, row int) (float64, bool) {
			switch {
			case x.IsNull(row):
			case t.N < n:
				t.N++
				t.V += (x.Value(row) - t.V) / float64(t.N)
			default:
				t.V += (x.Value(row) - t.V) * 2 / float64(n+1)
			}
			return t.V, t.N == n
		}
	}}
}

// Fill, as the distance of Move, asks for the last value that is not NULL.
const Fill = -1

// Move returns the value of so many rows before. The type is float64, int64 or string.
func Move(of arrow.DataType, rows int) Function {
	switch of.ID() {
	case arrow.FLOAT64:
		return move(of, rows, func(v float64) float64 { return v })
	case arrow.INT64:
		return move(of, rows, func(v int64) int64 { return v })
	}
	return move(of, rows, strings.Clone)
}

type held[T any] struct {
	Value T
	Valid bool
}

// move keeps what own makes of a value, which must not depend on its batch.
func move[T any](of arrow.DataType, rows int, own func(T) T) Function {
	return &keyed[[]held[T], T]{gives: of, start: func(args []arrow.Array) func(*[]held[T], int) (T, bool) {
		x := args[0].(values[T])
		return func(line *[]held[T], row int) (T, bool) {
			var now, out held[T]
			if x.IsValid(row) {
				now = held[T]{own(x.Value(row)), true}
			}
			switch {
			case rows != Fill:
				*line = append(*line, now)
				if len(*line) > rows {
					out = (*line)[0]
					*line = (*line)[1:]
				}
			case now.Valid:
				out = now
				*line = append((*line)[:0], now)
			case len(*line) > 0:
				out = (*line)[0]
			}
			return out.Value, out.Valid
		}
	}}
}
