package stream

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/query/tree"
	"hyades/internal/sql/dml"
	"hyades/internal/sql/stmt"
)

// Writing the whole state with each page would cost a row as much as its windows are long.
// So it is written once the rows since the last time have cost more than that, or could have filled its memory, or after a while.
const (
	// bytesPerValue is about the most that one row adds to the state of one call.
	bytesPerValue = 64
	leastBytes    = 16 << 20
	partBytes     = 1 << 20
)

// saveAfter gives a large state longer.
func saveAfter(p Progress) time.Duration {
	return 5*time.Second + time.Duration(p.Bytes>>20)*time.Second
}

func (st *step) checkpointDue() bool {
	p := st.progress
	rows := p.Next[0] - p.Saved[0] + p.Next[1] - p.Saved[1]
	return rows*int64(1+len(st.state.functions))*bytesPerValue >= max(min(64*p.Bytes, st.Memory), leastBytes) || time.Since(st.unsaved) >= saveAfter(p)
}

// saveCheckpoint adds the state to the set, in place of the last.
func (st *step) saveCheckpoint(ctx context.Context) error {
	if st.progress.Next == st.progress.Saved {
		return nil
	}
	data, err := st.state.save(engineOf(st.engine).Expire)
	if err != nil {
		return err
	}
	t := st.set.Base().TableByID(engineOf(st.engine).State)
	if err := deleteWhere(ctx, st.Context, t, "true"); err != nil {
		return err
	}
	parts := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	parts.AppendValues(slices.Collect(slices.Chunk(data, partBytes)), nil)
	rows := batch.RecordOf([]arrow.Array{batch.Integers(int64(parts.Len()), func(i int64) int32 { return int32(i) }), parts.NewArray()})
	st.progress.Saved, st.progress.Keys, st.progress.Bytes = st.progress.Next, int64(len(st.state.Slots)), int64(len(data))
	if st.progress.Bytes > st.Memory && st.progress.Error == nil {
		st.progress.Error = sqlerr.New(sqlerr.OutOfMemory, "its state has grown past %d MB, with %d keys: give it the option expire, or the nodes more memory", st.Memory>>20, st.progress.Keys)
	}
	_, err = st.Writer().Load(ctx, t, func() (batch.Reader, error) { return batch.Of(rows.Schema(), rows), nil })
	return err
}

// restoreState makes the state that of the committed offsets, unless it is.
func (st *step) restoreState(ctx context.Context) error {
	if st.state != nil && st.at == st.progress.Next {
		return nil
	}
	c, err := st.program(fromOwnStream)
	if err != nil {
		return err
	}
	recalled := newState(c.program)
	if st.progress.Bytes > 0 {
		data, err := st.readCheckpoint(ctx)
		if err == nil {
			err = recalled.load(data)
		}
		if err != nil {
			return fmt.Errorf("load the state of engine %s: %w", st.engine.Name, err)
		}
	}
	for source, input := range inputsOf(st.set.Base(), st.engine) {
		for from, end := st.progress.Saved[source], st.progress.Next[source]; from < end; {
			page, err := st.readInput(ctx, input, from, min(pageRows, end-from))
			if err == nil {
				c, err = st.program(source)
			}
			if err == nil {
				_, err = recalled.advance(ctx, st.changes.Engine, c.program, engineOf(st.engine), page)
			}
			if err != nil {
				return err
			}
			from += page.NumRows()
		}
	}
	st.state, st.at = recalled, st.progress.Next
	return nil
}

func (st *step) readCheckpoint(ctx context.Context) (data []byte, err error) {
	t := st.set.Base().TableByID(engineOf(st.engine).State)
	columns := tree.StoredColumns("t", t.Columns)
	number, part := columns[0], columns[1]
	parts := tree.OrderBy(tree.Pick(&tree.Scan{Table: t, Alias: "t"}, part, number), tree.StoredColumn("", t.Columns[0]))
	rows, err := st.Writer().Query(ctx, bind.QueryOf(tree.Pick(parts, parts.Columns()[0])))
	if err != nil {
		return nil, err
	}
	err = batch.Each(rows, func(rec arrow.RecordBatch) error {
		data = append(data, rec.Column(0).(*array.Binary).ValueBytes()...)
		return nil
	})
	return data, err
}

// deleteWhere deletes rows that no user may.
func deleteWhere(ctx context.Context, w *stmt.Context, t *schema.Table, condition string) error {
	statements, err := parse.Parse("DELETE FROM " + bind.Spell(t.Name) + " WHERE " + condition)
	if err != nil {
		return err
	}
	env := *w.Env
	env.Permit = nil
	write, err := bind.Delete(statements[0].Node.GetDeleteStmt(), &env)
	if err == nil {
		_, err = w.Writer().Modify(ctx, dml.Delete, write)
	}
	return err
}
