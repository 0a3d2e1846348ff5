package window

import (
	"bytes"
	"encoding/gob"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// cell is a value or, if it is not valid, NULL.
type cell struct {
	value float64
	valid bool
}

func (c cell) String() string {
	if !c.valid {
		return "-"
	}
	return strconv.FormatFloat(c.value, 'g', -1, 64)
}

func (c cell) near(other cell) bool {
	return c.String() == other.String() || c.valid && other.valid && math.Abs(c.value-other.value) <= 1e-9*max(1, min(math.Abs(c.value), math.Abs(other.value)))
}

type row struct {
	slot    Slot
	x, y, t cell
}

// testCall is a call of a function, with its constant arguments.
type testCall struct {
	Definition
	size, least int
}

func (c testCall) start() Function {
	switch c.Form {
	case Moving:
		return c.Aggregate.Over(Frame{Rows: c.size, Least: c.least})
	case Timed:
		return c.Aggregate.Over(Frame{Span: int64(c.size)})
	case Cumulative:
		return c.Aggregate.Over(Frame{})
	case Exponential:
		return EMA(c.size)
	case LastValue:
		return Move(float, Fill)
	}
	return Move(float, c.size)
}

// apply gives f one batch of rows, whose slots are below a count.
func (c testCall) apply(f Function, rows []row, slotCount int) (out []cell) {
	x, y := array.NewFloat64Builder(memory.DefaultAllocator), array.NewFloat64Builder(memory.DefaultAllocator)
	times := array.NewInt64Builder(memory.DefaultAllocator)
	var slots []Slot
	for _, r := range rows {
		slots = append(slots, r.slot)
		x.AppendValues([]float64{r.x.value}, []bool{r.x.valid})
		y.AppendValues([]float64{r.y.value}, []bool{r.y.valid})
		times.AppendValues([]int64{int64(r.t.value)}, []bool{r.t.valid})
	}
	args := []arrow.Array{x.NewArray(), y.NewArray()}[:c.Values]
	if c.Form == Timed {
		args = append(args, times.NewArray())
	}
	result := f.Apply(NewRows(slots, slotCount), args)
	for i := range result.Len() {
		switch result := result.(type) {
		case *array.Int64:
			out = append(out, cell{float64(result.Value(i)), result.IsValid(i)})
		case *array.Float64:
			out = append(out, cell{result.Value(i), result.IsValid(i)})
		}
	}
	return out
}

func parseCells(t *testing.T, words []string) (cells []cell) {
	for _, word := range words {
		value, err := strconv.ParseFloat(word, 64)
		if err != nil && word != "-" {
			t.Fatal(err)
		}
		cells = append(cells, cell{value, err == nil})
	}
	return cells
}

func TestCases(t *testing.T) {
	data, err := os.ReadFile("testdata/functions.txt")
	if err != nil {
		t.Fatal(err)
	}
	var name string
	lines := map[string][]cell{}
	for line := range strings.Lines(string(data)) {
		words := strings.Fields(line)
		if len(words) == 0 || words[0] == "#" {
			continue
		}
		if name == "" {
			name = words[0]
		}
		lines[words[0]] = parseCells(t, words[1:])
		if words[0] != "=" {
			continue
		}
		def, known := Lookup(name)
		if !known {
			t.Fatalf("there is no function %s", name)
		}
		at := func(line string, i int) cell {
			if i < len(lines[line]) {
				return lines[line][i]
			}
			return cell{}
		}
		rows := make([]row, len(lines["x"]))
		for i := range rows {
			rows[i] = row{x: at("x", i), y: at("y", i), t: at("t", i)}
		}
		c := testCall{def, int(at(name, 0).value), int(at(name, 1).value)}
		got := c.apply(c.start(), rows, 1)
		if !slices.EqualFunc(got, lines["="], cell.near) {
			t.Errorf("%s%v of %v gave %v, want %v", name, lines[name], lines["x"], got, lines["="])
		}
		name = ""
		clear(lines)
	}
}

// naive computes the value for the last of one key's rows from all of them, with no state.
func (c testCall) naive(history []row) cell {
	last := len(history) - 1
	switch c.Form {
	case Lag:
		if last < c.size {
			return cell{}
		}
		return history[last-c.size].x
	case Moving:
		history = history[max(0, len(history)-c.size):]
	case Timed:
		latest := make([]float64, len(history))
		now := math.Inf(-1)
		for i, r := range history {
			now = max(now, r.t.value)
			latest[i] = now
		}
		history = history[slices.IndexFunc(latest, func(t float64) bool { return now-t < float64(c.size) }):]
	}
	var xs, ys []float64
	for _, r := range history {
		if r.x.valid && (c.Values == 1 || r.y.valid) {
			xs = append(xs, r.x.value)
			ys = append(ys, r.y.value)
		}
	}
	switch {
	case c.Form == LastValue && len(xs) > 0:
		return cell{xs[len(xs)-1], true}
	case c.Form == Exponential && len(xs) >= c.size:
		average := sum(xs[:c.size]) / float64(c.size)
		weight := 2 / float64(c.size+1)
		for _, x := range xs[c.size:] {
			average = weight*x + (1-weight)*average
		}
		return cell{average, true}
	case c.Aggregate == 0:
		return cell{}
	case c.Form == Moving && len(xs) < c.least:
		return cell{}
	case c.Form == Moving && c.least == 0 && len(history) < c.size && c.Aggregate != Count:
		return cell{}
	}
	return naiveAggregate(c.Aggregate, xs, ys)
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

func naiveAggregate(a Aggregate, xs, ys []float64) cell {
	n := float64(len(xs))
	if a == Count {
		return cell{n, true}
	}
	if n == 0 {
		return cell{}
	}
	meanX, meanY := sum(xs)/n, sum(ys)/n
	var xx, yy, xy float64
	for i := range xs {
		dx, dy := xs[i]-meanX, ys[i]-meanY
		xx += dx * dx
		yy += dy * dy
		xy += dx * dy
	}
	return map[Aggregate]cell{
		Sum: {sum(xs), true}, Avg: {meanX, true}, Min: {slices.Min(xs), true}, Max: {slices.Max(xs), true},
		Variance: {xx / (n - 1), n > 1}, StdDev: {math.Sqrt(xx / (n - 1)), n > 1}, Correlation: {xy / math.Sqrt(xx*yy), xx*yy != 0},
	}[a]
}

// restarted returns a new function that has f's checkpoint.
func (c testCall) restarted(t *testing.T, f Function) Function {
	var checkpoint bytes.Buffer
	if err := f.Save(gob.NewEncoder(&checkpoint)); err != nil {
		t.Fatal(err)
	}
	next := c.start()
	if err := next.Load(gob.NewDecoder(&checkpoint)); err != nil {
		t.Fatal(err)
	}
	return next
}

// The values depend only on each key's rows: not on how they are batched, on other keys, or on checkpoints.
func TestAgainstNaiveWindow(t *testing.T) {
	const keys, batches = 3, 12
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		def := definitions[name]
		if def.Form == Delta || def.Form == Ratio { // which are expressions of a Lag
			continue
		}
		for seed := range uint64(20) {
			random := rand.New(rand.NewPCG(seed, 0))
			value := func() cell { return cell{float64(random.IntN(41) - 20), random.IntN(5) > 0} }
			c := testCall{Definition: def, size: 1 + random.IntN(8)}
			c.least = random.IntN(c.size + 1)
			f, clock := c.start(), 0
			var histories [keys][]row
			for range batches {
				rows := make([]row, 1+random.IntN(15))
				want := make([]cell, len(rows))
				for i := range rows {
					clock += random.IntN(5) - 1 // so some rows are late
					r := row{Slot(random.IntN(keys)), value(), value(), cell{float64(clock), true}}
					rows[i] = r
					histories[r.slot] = append(histories[r.slot], r)
					want[i] = c.naive(histories[r.slot])
				}
				got := c.apply(f, rows, keys)
				if !slices.EqualFunc(got, want, cell.near) {
					t.Fatalf("%s with seed %d, window %d and least %d gave %v, want %v", name, seed, c.size, c.least, got, want)
				}
				switch random.IntN(6) {
				case 0:
					slot := Slot(random.IntN(keys))
					f.Forget(slot)
					histories[slot] = nil
				case 1, 2:
					f = c.restarted(t, f)
				}
			}
		}
	}
}
