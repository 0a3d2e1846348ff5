package store

import (
	"math/rand/v2"
	"slices"
	"testing"
)

const modelBlockRows = 100

// model is a file as the keys in each of its blocks.
type model struct {
	blocks [][]int64
	dice   *rand.Rand
}

func newModel() *model { return &model{dice: rand.New(rand.NewPCG(1, 2))} }

// add appends blocks, given the key of each row of the file.
func (m *model) add(blocks int, key func(row int64) int64) {
	for range blocks {
		keys := make([]int64, modelBlockRows)
		for i := range keys {
			keys[i] = key(int64(len(m.blocks)*modelBlockRows + i))
		}
		m.blocks = append(m.blocks, keys)
	}
}

func (m *model) anyKey(int64) int64 { return m.dice.Int64() }

func (m *model) survey() *Survey {
	sorted := slices.Sorted(slices.Values(slices.Concat(m.blocks...)))
	var windows []window
	var samples []rankedRow
	for i, keys := range m.blocks {
		first := int64(i * modelBlockRows)
		windows = append(windows, window{first, first + modelBlockRows - 1})
		for j, key := range keys {
			less, _ := slices.BinarySearch(sorted, key)
			atMost, _ := slices.BinarySearch(sorted, key+1)
			samples = append(samples, rankedRow{first + int64(j), int64(less + atMost)})
		}
	}
	return newSurvey(windows, samples, 1, modelBlockRows)
}

// settle makes passes until one has no move, and counts the blocks that were moved.
func (m *model) settle(fanIn int) (moved int) {
	for s := m.survey(); s.NextMove() != nil; s = m.survey() {
		for move := s.NextMove(); move != nil; move = s.NextMove() {
			move = move[:min(len(move), fanIn)]
			var keys []int64
			for _, b := range move {
				keys = append(keys, m.blocks[b.ids.first/modelBlockRows]...)
			}
			slices.Sort(keys)
			for i, b := range move {
				m.blocks[b.ids.first/modelBlockRows] = keys[i*modelBlockRows : (i+1)*modelBlockRows]
			}
			s.Moved(move)
			moved += len(move)
		}
	}
	return moved
}

func TestAFewPassesSortAFileOfAnySize(t *testing.T) {
	for _, c := range []struct{ blocks, fanIn, passes int }{{16, 8, 2}, {163, 8, 3}, {1000, 8, 3}, {163, 3, 5}, {163, 2, 7}} {
		m := newModel()
		m.add(c.blocks, m.anyKey)
		moved := m.settle(c.fanIn)
		if s := m.survey(); moved > c.passes*c.blocks || s.Width > 2*s.Target || s.InOrder < 0.7 {
			t.Errorf("%+v: %d blocks were moved, for a width of %.3f and %.2f in order; the target is %.3f", c, moved, s.Width, s.InOrder, s.Target)
		}
	}
}

func TestAFileInOrderHasNoMove(t *testing.T) {
	dice := rand.New(rand.NewPCG(3, 4))
	for name, key := range map[string]func(row int64) int64{
		"ascending":    func(row int64) int64 { return row },
		"descending":   func(row int64) int64 { return -row },
		"a little off": func(row int64) int64 { return row + dice.Int64N(modelBlockRows) },
		"three values": func(row int64) int64 { return row / 1750 },
		"one value":    func(int64) int64 { return 7 },
	} {
		m := newModel()
		m.add(50, key)
		if s := m.survey(); s.NextMove() != nil || s.InOrder != 1 {
			t.Errorf("%s: %.2f is in order, and the next move is %v", name, s.InOrder, s.NextMove())
		}
	}
}

func TestARareValueIsGathered(t *testing.T) {
	m := newModel()
	m.add(64, func(row int64) int64 { return min(row%25, 1) })
	m.settle(maxFanIn)
	mixed := slices.DeleteFunc(m.blocks, func(keys []int64) bool { return !slices.Contains(keys, 0) })
	if len(mixed) > 8 {
		t.Errorf("%d blocks have the rare value", len(mixed))
	}
}

func TestNewRowsLeaveSortedOnesAlone(t *testing.T) {
	const old, added = 200, 40
	m := newModel()
	m.add(old, func(row int64) int64 { return row })
	before, moved := slices.Clone(m.blocks), 0
	for range added {
		m.add(1, func(int64) int64 { return m.dice.Int64N(old * modelBlockRows) })
		moved += m.settle(maxFanIn)
	}
	if !slices.EqualFunc(before, m.blocks[:old], slices.Equal) {
		t.Error("sorted blocks were moved")
	}
	if s := m.survey(); moved > 6*added || s.Width > s.Target {
		t.Errorf("%d blocks were moved for %d new ones, and the width is %.3f", moved, added, s.Width)
	}
}

func TestRowGroupsAreFoundAcrossGaps(t *testing.T) {
	got := locate([]int64{10, 4, 10}, []window{{0, 9}, {33, 39}, {40, 46}}, 6)
	if want := []window{{0, 5}, {6, 9}, {33, 36}, {37, 42}, {43, 46}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
