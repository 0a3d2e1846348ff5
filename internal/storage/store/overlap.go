package store

import (
	"cmp"
	"slices"
)

// A block's width is the share of the order that its rows span: 1 in a shuffled file, and in a sorted one the block's share
// of the rows. The sum of the widths is how many blocks a look-up reads. Sorting n blocks that overlap gives n blocks
// that do not, so each move lowers that sum, and a few passes over a file bring its blocks down to the target width.
//
// A block that has reached it is never moved again, and any other only with blocks of about its own width. So new
// rows are sorted among themselves as they accumulate, in tiers, and each is moved a few times whatever the size of the file.

const (
	// The target width is that of targetBlocks blocks, or minTarget if that is more: the rest would take further passes for little.
	targetBlocks = 3
	minTarget    = 1.0 / 32
	// maxFanIn is the most blocks in a move.
	maxFanIn = 8
)

// Block is the rows of one row group.
type Block struct {
	ids  window
	rows int64 // estimated
	// low <= high are where in the order its rows lie, from 0 to 1.
	low, high float64
}

func (b Block) width() float64 { return b.high - b.low }

// overlap is negative for blocks that are apart.
func (b Block) overlap(other Block) float64 { return min(b.high, other.high) - max(b.low, other.low) }

// Survey is how well a file was in some order.
type Survey struct {
	// Uniform says that all the rows are equal in the order.
	Uniform bool
	// Width is the mean width of a row's block: the share of the file that a look-up reads. Target is what sorting would make it.
	Width, Target float64
	// InOrder is the share of the rows whose blocks are no wider than Target, or overlap no more than that of the file.
	InOrder float64
	// wide has the blocks that may yet be moved, widest first.
	wide []Block
}

// rankedRow is a row of the sample.
type rankedRow struct{ id, rank int64 }

// newSurvey takes windows and samples in the order of their row ids.
func newSurvey(windows []window, samples []rankedRow, stride, blockRows int64) *Survey {
	blocks := blocksOf(windows, samples, stride)
	var rows int64
	for _, b := range blocks {
		rows += b.rows
	}
	s := &Survey{Uniform: true, InOrder: 1, Target: min(1, max(minTarget, float64(targetBlocks*blockRows)/float64(max(rows, 1))))}
	var disordered int64
	for _, b := range blocks {
		s.Uniform = s.Uniform && b.high == 0
		s.Width += b.width() * float64(b.rows) / float64(rows)
		// Where there are few values, even a sorted file has a wide block between each two.
		if b.width() <= s.Target || float64(rowsOverlapping(blocks, b)) <= s.Target*float64(rows) {
			continue
		}
		disordered += b.rows
		s.InOrder = 1 - float64(disordered)/float64(rows)
		// A few new rows wait for more.
		if b.rows >= blockRows/4 {
			s.wide = append(s.wide, b)
		}
	}
	slices.SortStableFunc(s.wide, func(a, b Block) int { return cmp.Compare(b.width(), a.width()) })
	return s
}

// blocksOf leaves out the windows that have no sample.
func blocksOf(windows []window, samples []rankedRow, stride int64) (blocks []Block) {
	if len(samples) == 0 {
		return nil
	}
	byRank := func(a, b rankedRow) int { return cmp.Compare(a.rank, b.rank) }
	least, greatest := slices.MinFunc(samples, byRank).rank, slices.MaxFunc(samples, byRank).rank
	place := func(row rankedRow) float64 { return float64(row.rank-least) / float64(max(greatest-least, 1)) }
	find := func(id int64) int {
		i, _ := slices.BinarySearchFunc(samples, id, func(row rankedRow, id int64) int { return cmp.Compare(row.id, id) })
		return i
	}
	for _, w := range windows {
		own := samples[find(w.first):find(w.last+1)]
		if len(own) == 0 {
			continue
		}
		rows := int64(len(own)) * stride
		if len(own) > 2 {
			own = own[1 : len(own)-1] // which may be a neighbour's, if the window is a little off
		}
		blocks = append(blocks, Block{w, rows, place(slices.MinFunc(own, byRank)), place(slices.MaxFunc(own, byRank))})
	}
	return blocks
}

// rowsOverlapping counts the rows of the blocks, b among them, that reach inside b's range.
func rowsOverlapping(blocks []Block, b Block) (rows int64) {
	for _, other := range blocks {
		if other.low < b.high && other.high > b.low {
			rows += other.rows
		}
	}
	return rows
}

// NextMove returns some blocks that are worth sorting together, the best first, or nil.
func (s *Survey) NextMove() []Block {
	for ; len(s.wide) > 0; s.wide = s.wide[1:] {
		if move := withPeers(s.wide[0], s.wide[1:]); len(move) > 1 {
			return move
		}
	}
	return nil
}

// Moved takes note that some blocks are no longer there.
func (s *Survey) Moved(blocks []Block) {
	s.wide = slices.DeleteFunc(s.wide, func(b Block) bool { return slices.Contains(blocks, b) })
}

// withPeers returns a block and those others that are at least half as wide, and lie mostly within its range.
func withPeers(widest Block, others []Block) []Block {
	peers := slices.DeleteFunc(slices.Clone(others), func(b Block) bool {
		return b.width() < widest.width()/2 || b.overlap(widest) < b.width()/2
	})
	// What a peer has outside the range makes the sorted blocks wider.
	gain := func(b Block) float64 { return 2*b.overlap(widest) - b.width() }
	slices.SortStableFunc(peers, func(a, b Block) int { return cmp.Compare(gain(b), gain(a)) })
	return append([]Block{widest}, peers[:min(len(peers), maxFanIn-1)]...)
}
