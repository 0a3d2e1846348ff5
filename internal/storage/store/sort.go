package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"hyades/internal/base/disk"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
	"hyades/internal/storage/duckdb"
)

// A file is put in order by moves. A move is one engine transaction, which takes a few windows of row ids and
//
//  1. appends a sorted copy of their versions, with every column as it is: zone, identity, begin and end too;
//  2. removes the originals, by the same condition in the same snapshot;
//  3. commits only if the two counts agree.
//
// So the file has the same versions before and after, and there is no state in between:
//
//   - A reader's engine snapshot has the originals or the copies. Ranges and pins do not change. A scan
//     without the visibility filter notices a move as it does any write (allvisible.go).
//   - After a crash or a failed commit the move has happened or has not. Making it twice does no harm.
//   - No other write or checkpoint of the file runs beside it, so the row ids hold still, and no
//     version is ended after it has been copied.
//   - Provisional rows stay where they are, for those who are staging, relabelling or discarding them.
//   - A change in pieces also goes by row ids. The caller keeps those of committed versions away, by being
//     the writer of every zone.
//
// Which windows are taken (survey.go, overlap.go) matters only to speed, so a survey may be stale or wrong.

const (
	// maxMoveBytes keeps a move short, since writes may have to wait for it. Only a move of two blocks may have more.
	maxMoveBytes = 128 << 20
	// sortCopies is how many times over a move holds its rows in memory.
	sortCopies = 2
	// valueBytes is the engine's memory for a value, beside the contents of a string or a list.
	valueBytes = 16
	// hiddenBytes is that for a version's zone, identity and revisions.
	hiddenBytes = 36
)

// ErrTooWide says that the engine's reserve does not hold the rows of the smallest move.
var ErrTooWide = errors.New("the rows are too wide to sort in the memory for writes")

// Sort moves the versions of some blocks to the end of the file, in the order of some columns. It takes as many of the
// first blocks as fit in memory, at least two, and returns how many blocks and versions that was. The next checkpoint frees their space.
func (f *File) Sort(ctx context.Context, t *schema.Table, order []schema.Column, blocks []Block) (taken int, moved int64, _ error) {
	taken, bytes, err := f.fitMove(ctx, t, blocks)
	if err != nil {
		return 0, 0, err
	}
	// Old readers can keep the originals on disk for a while, and that must not be what fills it.
	if err := disk.CheckRoom(f.store.cfg.Dir, bytes+sizeOf(f.path)/4); err != nil {
		return 0, 0, err
	}
	windows := lists.Map(blocks[:taken], func(b Block) tree.Scalar { return b.ids.condition("") })
	versions := allOf(tree.Any(windows...), below(beginColumn, firstProvisional))
	cost := writeCost{bytes: f.store.cfg.Reserve, alone: true, optional: true}
	err = f.write(ctx, nil, cost, func(tx *Tx) (err error) {
		moved, err = tx.exec(tree.InsertRows{Table: f.table(rowsTable), Rows: f.sorted(versions, order)})
		if err != nil {
			return err
		}
		removed, err := tx.remove(rowsTable, versions)
		if err == nil && removed != moved {
			return fmt.Errorf("sorting copied %d rows of %d: %w", moved, removed, ErrIncomplete)
		}
		return err
	})
	if err != nil {
		return 0, 0, err
	}
	return taken, moved, nil
}

// sorted returns some versions with a range of the order in each block, and grouped by zone within the block. So a
// filter skips blocks however many zones there are, and a scan of some zones still skips the vectors of the others.
func (f *File) sorted(versions tree.Scalar, order []schema.Column) tree.Relation {
	keys := lists.Map(order, f.value)
	position, block := bigintColumn(positionColumn), bigintColumn("_block")
	number := &tree.WindowCall{Call: tree.Agg("row_number", tree.Bigint), Over: tree.WindowSpec{Order: ascending(keys)}}
	numbered := &tree.Window{Input: f.where(rowsTable, versions), Calls: []tree.Output{tree.Out(position.Name, number)}}
	blockOf := tree.Quotient.Call(tree.Bigint, tree.Subtract.Call(tree.Bigint, position, tree.Num(1)), tree.Num(f.store.BlockRows()))
	cut := tree.As(tree.Select(numbered, tree.Out("", &tree.Star{}), tree.Out(block.Name, blockOf)), "v")
	ordered := tree.OrderBy(cut, append([]tree.Scalar{block, zoneColumn}, keys...)...)
	return tree.Select(ordered, tree.Unnamed(&tree.Star{Except: []string{block.Name}})...)
}

func ascending(values []tree.Scalar) []tree.SortKey {
	return lists.Map(values, func(v tree.Scalar) tree.SortKey { return tree.SortKey{Value: v} })
}

// fitMove returns how many of the first blocks one move can take, and the size of their rows.
func (f *File) fitMove(ctx context.Context, t *schema.Table, blocks []Block) (taken int, bytes int64, _ error) {
	const fewest = 2
	if f.isWide() {
		return 0, 0, ErrTooWide
	}
	size := f.sizeOfRows(t)
	for _, b := range blocks {
		rows, err := f.integers(ctx, tree.Summarize(f.where(rowsTable, b.ids.condition("")), size...))
		if err != nil {
			return 0, 0, err
		}
		total := bytes
		for _, part := range rows[0] {
			total += part
		}
		if total*sortCopies > f.store.cfg.Reserve || taken >= fewest && total > maxMoveBytes {
			break
		}
		taken, bytes = taken+1, total
	}
	if taken < fewest {
		return 0, 0, ErrTooWide
	}
	return taken, bytes, nil
}

var (
	stringLength = tree.Named("strlen")
	blobLength   = tree.Named("octet_length")
	listLength   = tree.Named("len")
)

// sizeOfRows returns aggregates that add up to the memory for some rows.
func (f *File) sizeOfRows(t *schema.Table) (parts []tree.Scalar) {
	sum := func(length *tree.Function, value tree.Scalar) tree.Scalar {
		return bigint(tree.Agg("sum", tree.Bigint, length.Call(tree.Bigint, value)))
	}
	fixed := hiddenBytes
	for _, c := range slices.DeleteFunc(storedColumns(t), f.lacks) {
		switch value := storedValue(c); {
		case c.Type.Array:
			elements := tree.Multiply.Call(tree.Bigint, sum(listLength, value), tree.Num(valueBytes))
			parts = append(parts, elements, sum(stringLength, tree.CastTo(value, tree.Varchar)))
		case value.Typ == tree.Varchar:
			parts = append(parts, sum(stringLength, value))
		case c.Type.Kind == schema.Bytea:
			parts = append(parts, sum(blobLength, value))
		default:
			fixed += valueBytes / 2 // few of the other types are larger, and many are smaller
			continue
		}
		fixed += valueBytes
	}
	return append(parts, tree.Multiply.Call(tree.Bigint, tree.CountRows(), tree.Num(fixed)))
}

var chosenColumn = bigintColumn("column_id")

// ChosenOrder returns what SetChosenOrder has stored, or 0.
func (f *File) ChosenOrder(ctx context.Context) (schema.ColumnID, error) {
	rows, err := f.integers(ctx, tree.Summarize(f.table(chosenTable), tree.Max(chosenColumn)))
	if duckdb.KindOf(err) == duckdb.Undefined {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return schema.ColumnID(rows[0][0]), nil
}

// SetChosenOrder stores the column that this copy sorts by although none is declared, or 0, so that a restart does not choose anew.
func (f *File) SetChosenOrder(ctx context.Context, column schema.ColumnID) error {
	return f.write(ctx, nil, writeCost{optional: true}, func(tx *Tx) error {
		row := tree.Select(&tree.OneRow{}, tree.Out(chosenColumn.Name, bigint(tree.Num(column))))
		_, err := tx.exec(tree.ReplaceTable{Table: f.table(chosenTable), Rows: row})
		return err
	})
}
