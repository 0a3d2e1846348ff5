package batch

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
)

// Pager is a Reader from which rows can be taken in any number.
type Pager struct {
	Reader
	current arrow.RecordBatch
	offset  int64
	given   arrow.RecordBatch // the slice that the caller has
	err     error             // sticky
}

// NewPager takes over a reader.
func NewPager(r Reader) *Pager { return &Pager{Reader: r} }

// Take is Next, but returns from one row to limit rows.
func (p *Pager) Take(limit int64) (arrow.RecordBatch, error) {
	p.release()
	for p.err == nil && (p.current == nil || p.offset == p.current.NumRows()) {
		p.current, p.err = p.Reader.Next()
		p.offset = 0
	}
	if p.err != nil {
		return nil, p.err
	}
	start := p.offset
	p.offset += min(limit, p.current.NumRows()-start)
	p.given = p.current.NewSlice(start, p.offset)
	return p.given, nil
}

// Next implements Reader.
func (p *Pager) Next() (arrow.RecordBatch, error) { return p.Take(math.MaxInt64) }

// Close implements Reader.
func (p *Pager) Close() {
	p.release()
	p.Reader.Close()
}

func (p *Pager) release() {
	if p.given != nil {
		p.given.Release()
		p.given = nil
	}
}

// Count reads r to its end, closes it, and returns how many rows it had.
func Count(r Reader) (n int64, err error) {
	err = Each(r, func(rec arrow.RecordBatch) error {
		n += rec.NumRows()
		return nil
	})
	return n, err
}
