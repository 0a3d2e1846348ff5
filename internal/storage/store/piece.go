package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/fault"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// A large change is made in pieces, each its own transaction. New rows are cut into pieces by
// their size. Stored rows are changed a window of consecutive row ids at a time, because the engine
// keeps an update in memory by the vector of 2,048 rows, however few of them it changes.

const (
	// RowGroup is the engine's unit of storage. A piece of this many rows goes
	// straight to the file, and a smaller one through the engine's log as well.
	RowGroup   = 122_880
	vectorRows = 2048
	// windowRowBytes is the engine's memory for each row of a window: its old and new value, and both sides of a join.
	windowRowBytes = 128
	// ColumnBytes is the engine's memory for each column that is being appended to.
	ColumnBytes = 256 << 10
)

// piece is batches of one schema that are written in one transaction.
type piece struct {
	recs        []arrow.RecordBatch
	rows, bytes int64
}

func (p *piece) add(rec arrow.RecordBatch) {
	p.recs = append(p.recs, rec)
	p.rows += rec.NumRows()
	p.bytes += batch.Size(rec)
}

func (s *Store) costOf(p piece) writeCost {
	return writeCost{bytes: 2*p.bytes + p.recs[0].NumCols()*ColumnBytes, wide: s.wide(p)}
}

// first returns a BIGINT column of the first row.
func (p piece) first(column string) int64 {
	return int64Column(p.recs[0], column)[0]
}

func int64Column(rec arrow.RecordBatch, name string) []int64 {
	return rec.Column(rec.Schema().FieldIndices(name)[0]).(*array.Int64).Values()
}

// eachPiece cuts rows into pieces of up to a row group or about maxBytes, and closes them.
func (s *Store) eachPiece(rows batch.Reader, maxBytes int64, visit func(piece) error) error {
	pager := batch.NewPager(rows)
	defer pager.Close()
	for {
		p, err := s.nextPiece(pager, maxBytes)
		if err == nil && p.rows > 0 {
			err = visit(p)
		}
		batch.Release(p.recs)
		if err != nil || p.rows == 0 {
			return err
		}
	}
}

// nextPiece has no rows at the end. The caller releases its batches, after an error too.
func (s *Store) nextPiece(pager *batch.Pager, maxBytes int64) (p piece, _ error) {
	for p.rows == 0 || p.rows < RowGroup && p.bytes < maxBytes && (p.bytes < maxWidePiece || !s.wide(p)) {
		rec, err := pager.Take(RowGroup - p.rows)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return p, err
		}
		rec.Retain()
		p.add(rec)
	}
	return p, nil
}

// insertion is how rows go into one of a file's tables.
type insertion struct {
	table tableName
	// outputs give the table's columns, by name, from those of the rows.
	outputs []tree.Output
	// among selects the rows that are being added, of which no two have the same identity.
	among tree.Scalar
}

// insert adds a piece in a transaction of its own, once, and checks that all of its rows arrived.
func (f *File) insert(ctx context.Context, zones []schema.Zone, p piece, how insertion) error {
	if err := f.endWideVector(ctx, p); err != nil {
		return err
	}
	return f.write(ctx, zones, f.store.costOf(p), func(tx *Tx) error {
		if tx.repeated {
			first := f.where(how.table, inZones(zones), how.among,
				is(commitColumn, p.first(schema.CommitColumn)), is(ordinalColumn, p.first(schema.OrdinalColumn)))
			found, err := tx.conn.Integers(tx.ctx, tree.SQL(tree.Pick(first, ordinalColumn)))
			if err != nil || len(found) > 0 {
				return err
			}
		}
		n, err := tx.insert(how.table, how.outputs, p.recs)
		if err != nil {
			return err
		}
		if n != p.rows {
			return fmt.Errorf("%d of %d rows were in their zones: %w", n, p.rows, ErrIncomplete)
		}
		return tx.noteWide(p)
	})
}

// windowRows is how many consecutive rows one transaction may change.
func (s *Store) windowRows() int64 { return max(s.cfg.Reserve/windowRowBytes, vectorRows) }

// window is some consecutive row ids.
type window struct{ first, last int64 }

// condition holds for the window's rows, in a table with an alias or none.
func (w window) condition(alias string) tree.Scalar {
	return tree.InRange(of(alias, rowIDColumn), w.first, w.last)
}

// errTimeUp ends a sweep at its deadline. A later one does the rest.
var errTimeUp = errors.New("the sweep will go on later")

// windowedChange is a change to the rows of a table that meet a condition.
type windowedChange struct {
	zones     []schema.Zone
	table     tableName
	condition tree.Scalar
	// change makes the change in one window, and returns how many rows it changed.
	change func(*Tx, window) (int64, error)
	// want, if it is not 0, is how many rows there are to change.
	want int64
	// until, if it is set, ends the sweep with errTimeUp.
	until time.Time
}

// sweep makes a change one window at a time. A checkpoint can move rows to other ids at any time, so it goes round again
// until all are changed, or a round has changed none and the rows have stayed where they were.
func (f *File) sweep(ctx context.Context, s windowedChange) (total int64, _ error) {
	number := tree.Out("number", tree.Quotient.Call(tree.Bigint, rowIDColumn, tree.Num(f.store.windowRows())))
	groups := &tree.Aggregate{Input: f.where(s.table, s.condition), Keys: []tree.Output{number}, Calls: tree.Unnamed(tree.Min(rowIDColumn), tree.Max(rowIDColumn))}
	findWindows := tree.OrderBy(groups, groups.Columns()[0])
	var unchanged [][]int64 // the windows of the last round, if it changed nothing
	for {
		windows, err := f.integers(ctx, findWindows)
		if err != nil || len(windows) == 0 || slices.EqualFunc(windows, unchanged, slices.Equal) {
			return total, err
		}
		before := total
		for _, bounds := range windows {
			w := window{bounds[1], bounds[2]}
			var changed int64
			err := f.write(ctx, s.zones, writeCost{bytes: (w.last - w.first + vectorRows) * windowRowBytes}, func(tx *Tx) error {
				n, err := s.change(tx, w)
				changed = max(changed, n) // a repeat finds none if the failed commit was made
				return err
			})
			if err != nil {
				return total, err
			}
			total += changed
			if err := fault.At(fault.PieceApplied); err != nil {
				return total, err
			}
			if !s.until.IsZero() && time.Now().After(s.until) {
				return total, errTimeUp
			}
		}
		if s.want > 0 && total == s.want {
			return total, nil
		}
		unchanged = nil
		if total == before {
			unchanged = windows
		}
	}
}

// removeWhere removes rows of one of the file's tables, until a time if one is given.
func (f *File) removeWhere(ctx context.Context, table tableName, condition tree.Scalar, until time.Time) (int64, error) {
	return f.sweep(ctx, windowedChange{table: table, condition: condition, until: until, change: func(tx *Tx, w window) (int64, error) {
		return tx.remove(table, w.condition(""), condition)
	}})
}

// updateWhere updates rows so that they no longer meet a condition, of which want are expected to.
func (f *File) updateWhere(ctx context.Context, table tableName, set []tree.Output, condition tree.Scalar, want int64) error {
	_, err := f.sweep(ctx, windowedChange{table: table, condition: condition, want: want, change: func(tx *Tx, w window) (int64, error) {
		return tx.update(table, set, w.condition(""), condition)
	}})
	return err
}
