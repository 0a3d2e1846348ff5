package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/fault"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/tree"
)

// A commit record is applied in one of two ways. Either way a zone's range moves last, in the engine
// transaction that completes its rows, so no reader can pin a revision that is half applied.
//
//   - Whole: one transaction inserts the records' inline rows, publishes their provisional rows, sets the
//     end revisions of the rows that they delete, and moves the ranges. Several records may share it.
//   - In pieces, if that would not fit the engine's reserve: one record, a window of rows at a time,
//     with the zones marked as unfinished meanwhile (unfinished.go).
//
// Both compare the rows that they changed with the records' counts before the ranges move.

// Work is what some consecutive records do to some zones.
type Work struct {
	// Zones are sorted. Those that the file has are at From, and all come to Through.
	Zones         []schema.Zone
	From, Through schema.Revision
	// Grouped says that there are several records, which FitsOneTransaction has let go together.
	Grouped bool
	// Rows have their begin revisions, and may be of other zones too. Deletes have an identity and an end revision.
	Rows, Deletes []arrow.RecordBatch
	Staged        []StagedChange
	// Counts is what the records say that they do in each zone.
	Counts map[schema.Zone]Tally
}

// StagedChange is a change whose rows are staged in the file.
type StagedChange struct {
	Commit    schema.CommitID
	At        schema.Revision
	Tally     Tally // in the zones
	Numbering *catalog.Numbering
}

// Total sums the counts.
func (w Work) Total() (t Tally) {
	for _, count := range w.Counts {
		t[Added] += count[Added]
		t[Ended] += count[Ended]
	}
	return t
}

// inline returns the rows that came in the records.
func (w Work) inline() (p piece) {
	for _, rec := range w.Rows {
		p.add(rec)
	}
	return p
}

// touched estimates how many stored rows the engine must hold in memory to publish and delete some.
func (f *File) touched(published, deleted int64) int64 {
	if deleted == 0 {
		return published
	}
	// Each delete may be in a vector of its own. The file is taken to have as many dead versions as live ones.
	return published + min(deleted*vectorRows, 2*f.Ranges().rows()+deleted)
}

// FitsOneTransaction reports whether Apply can take several records that publish and delete so many rows.
func (f *File) FitsOneTransaction(published, deleted int64) bool {
	return f.touched(published, deleted) <= f.store.windowRows()
}

// Apply brings zones up to a revision. If the work does not fit one transaction, or a zone is Unfinished
// with it, it must be that of one record. The error is ErrIncomplete if the rows disagree with the counts.
func (f *File) Apply(ctx context.Context, w Work) error {
	if err := f.Load(ctx); err != nil {
		return err
	}
	unfinished := f.Unfinished()
	fresh := slices.DeleteFunc(slices.Clone(w.Zones), func(zone schema.Zone) bool { return w.Through > 0 && unfinished[zone] == w.Through })
	if err := f.RollBack(ctx, fresh, time.Time{}); err != nil {
		return err
	}
	inline := w.inline()
	if err := f.endWideVector(ctx, inline); err != nil {
		return err
	}
	var published int64
	for _, s := range w.Staged {
		published += s.Tally[Added]
	}
	touched := f.touched(published, w.Total()[Ended])
	// The estimate grows when a transfer adds a zone, so a group is not judged again.
	tooLarge := !w.Grouped && touched > f.store.windowRows()
	if len(fresh) < len(w.Zones) || tooLarge {
		return f.applyInPieces(ctx, w, fresh)
	}
	var e writeCost
	if inline.rows > 0 {
		e.bytes = f.store.costOf(inline).bytes
	}
	if len(w.Staged) > 0 {
		e.bytes += touched * windowRowBytes
	} else if e.bytes < f.store.cfg.Reserve/2 {
		e.bytes = 0 // a small write, which should not queue behind loads
	}
	return f.advance(ctx, w, e, func(tx *Tx) error { return tx.applyWhole(w) })
}

// advance runs body in the transaction that gives the zones their new ranges.
func (f *File) advance(ctx context.Context, w Work, e writeCost, body func(*Tx) error) error {
	return f.write(ctx, w.Zones, e, func(tx *Tx) error {
		before, after := f.Ranges(), Ranges{}
		known := 0
		for _, zone := range w.Zones {
			r, has := before[zone]
			if has && r.Applied == w.Through && tx.repeated {
				return nil
			}
			if has && r.Applied != w.From {
				return fmt.Errorf("zone %d is at revision %d, and not at %d", zone, r.Applied, w.From)
			}
			if has {
				known++
			}
			after[zone] = Range{r.Oldest, w.Through, r.Rows + w.Counts[zone][Added] - w.Counts[zone][Ended]}
		}
		if err := body(tx); err != nil {
			return err
		}
		if err := fault.At(fault.Applying); err != nil {
			return err
		}
		if known < len(w.Zones) {
			return tx.putRanges(after)
		}
		set := assign(appliedColumn, w.Through)
		counts := &tree.Case{Subject: zoneKeyColumn, Else: liveColumn, Typ: tree.Bigint}
		for zone := range w.Counts {
			counts.Arms = append(counts.Arms, tree.Arm{When: tree.Num(zone), Then: tree.Num(after[zone].Rows)})
		}
		if len(counts.Arms) > 0 {
			set = append(set, tree.Out(liveColumn.Name, counts))
		}
		tx.committed = append(tx.committed, func() { f.setRanges(after) })
		_, err := tx.update(zonesTable, set, zoneAmong(zoneKeyColumn, w.Zones))
		return err
	})
}

// applyWhole does every insert before any delete, since a row may have both in one Work.
func (tx *Tx) applyWhole(w Work) (err error) {
	var got Tally
	got[Added], err = tx.insertInline(w)
	if err != nil {
		return err
	}
	for _, s := range w.Staged {
		n, err := tx.publish(s, nil)
		if err != nil {
			return err
		}
		got[Added] += n
	}
	if len(w.Deletes) > 0 {
		n, err := tx.deleteListed(w.Deletes, nil)
		if err != nil {
			return err
		}
		got[Ended] += n
	}
	for _, s := range w.Staged {
		if s.Tally[Ended] == 0 {
			continue
		}
		n, err := tx.exec(tx.deleteRows(tx.file.stagedDeletes(s), nil))
		if err != nil {
			return err
		}
		got[Ended] += n
		if _, err := tx.remove(deletesTable, is(deleterColumn, s.Commit), inZones(tx.zones)); err != nil {
			return err
		}
	}
	if want := w.Total(); got != want {
		return fmt.Errorf("inserted and deleted %v rows of %v: %w", got, want, ErrIncomplete)
	}
	return nil
}

func (tx *Tx) insertInline(w Work) (total int64, _ error) {
	for _, run := range Runs(w.Rows) {
		n, err := tx.insert(rowsTable, everyColumn, run)
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, tx.noteWide(w.inline())
}

var makeTimestamp = tree.Named("make_timestamptz")

// publish gives some of the rows that a change staged their begin revision and, in a stream, their offsets and time.
// among is nil for all of them.
func (tx *Tx) publish(s StagedChange, among tree.Scalar) (int64, error) {
	if s.Tally[Added] == 0 {
		return 0, nil
	}
	staged := allOf(inZones(tx.zones), stagedBy(s.Commit), among)
	if n := s.Numbering; n != nil {
		// A staged row's offset counts down from -1, so one that has been numbered is not numbered again.
		offset, appended := tree.StoredColumn("", schema.Offset), tree.StoredColumn("", schema.Appended)
		set := []tree.Output{
			tree.Out(offset.Name, tree.Subtract.Call(tree.Bigint, tree.Num(n.Base-1), offset)),
			tree.Out(appended.Name, makeTimestamp.Call(appended.Typ, tree.Num(n.Time.UnixMicro()))),
		}
		if _, err := tx.update(rowsTable, set, staged, below(offset, 0)); err != nil {
			return 0, err
		}
	}
	return tx.update(rowsTable, assign(beginColumn, s.At), staged)
}

// applyInPieces applies one record. Each step after the first finds what is left to do in the rows themselves, so
// after a crash they are simply run again. The first is done only for the fresh zones, which are not marked yet.
func (f *File) applyInPieces(ctx context.Context, w Work, fresh []schema.Zone) error {
	if len(fresh) > 0 {
		err := f.transact(ctx, fresh, func(tx *Tx) error {
			if tx.repeated && f.Unfinished()[fresh[0]] == w.Through {
				return nil
			}
			if _, err := tx.insertInline(w); err != nil {
				return err
			}
			return tx.mark(w.Through)
		})
		if err != nil {
			return err
		}
	}
	for _, s := range w.Staged {
		staged := allOf(inZones(w.Zones), stagedBy(s.Commit))
		_, err := f.sweep(ctx, windowedChange{zones: w.Zones, table: rowsTable, condition: staged, want: s.Tally[Added], change: func(tx *Tx, in window) (int64, error) {
			return tx.publish(s, in.condition(""))
		}})
		if err != nil {
			return err
		}
	}
	if err := f.deleteListed(ctx, w.Zones, w.Deletes); err != nil {
		return err
	}
	for _, s := range w.Staged {
		if err := f.deleteStaged(ctx, w.Zones, s); err != nil {
			return err
		}
	}
	if err := f.checkCounts(ctx, w); err != nil {
		return err
	}
	if err := f.advance(ctx, w, writeCost{}, (*Tx).unmark); err != nil {
		return err
	}
	for _, s := range w.Staged {
		// If this is cut short, they go with the other staged rows that no record names.
		if _, err := f.removeWhere(ctx, deletesTable, allOf(is(deleterColumn, s.Commit), inZones(w.Zones)), time.Time{}); err != nil {
			return err
		}
	}
	return nil
}

// checkCounts compares the inserts and deletes at a record's revision with its counts.
func (f *File) checkCounts(ctx context.Context, w Work) error {
	for part, column := range []*tree.Column{Added: beginColumn, Ended: endColumn} {
		got, err := f.countByZone(ctx, f.integers, w.Zones, is(column, w.Through))
		if err != nil {
			return err
		}
		for _, zone := range w.Zones {
			if want := w.Counts[zone][part]; got[zone] != want {
				return fmt.Errorf("zone %d has %d rows of %d with %s at the commit: %w", zone, got[zone], want, column.Name, ErrIncomplete)
			}
		}
	}
	return nil
}
