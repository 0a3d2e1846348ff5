package dml

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/groupcommit"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
	"hyades/internal/query/tree"
)

// groupLimits keeps a group's keys few enough to be checked as constants.
var groupLimits = groupcommit.Limits{Items: fewRows}

// groupRowBytes is the most SQL that a row in a group may have.
const groupRowBytes = 4 << 10

// ErrAlone means that nothing was written, and the row must be inserted by itself.
var ErrAlone = errors.New("the row cannot be inserted with others")

// Grouper runs single-row INSERTs that arrive together as one statement, with one snapshot, one
// call of the engine, one check of keys and one write set. Most of a statement's cost is fixed, so
// a table has one group at a time: a second would halve their size. The zero value is ready.
type Grouper struct {
	queue groupcommit.Queue[groupKey, *member]
}

// groupKey is what the rows of a group have in common.
type groupKey struct {
	table    schema.RelationID
	version  schema.Revision
	timeZone string
	// checks is the table's as the session translates them, because they may read its settings.
	checks string
}

// member is one session's row in a group, and then its result.
type member struct {
	ctx    context.Context
	row    *bind.Row
	err    error
	values arrow.RecordBatch // of RETURNING
}

// Insert commits a row that was translated under some version of the definitions. w needs no Set.
func (g *Grouper) Insert(ctx context.Context, cfg Config, w Writer, row *bind.Row, version schema.Revision) (Outcome, error) {
	key, ok := groupKeyOf(w, row, version)
	if !ok {
		return Outcome{}, ErrAlone
	}
	m := &member{ctx: ctx, row: row}
	err := g.queue.Do(ctx, groupcommit.Request[groupKey, *member]{Key: key, Item: m}, groupLimits, func(group []*member) {
		runGroup(group, func(ctx context.Context) error { return insertGroup(ctx, cfg, w, group, version) })
	})
	if err != nil {
		return Outcome{}, err
	}
	if m.err != nil || m.values == nil {
		return Outcome{Rows: 1}, m.err
	}
	return Outcome{1, batch.Of(m.values.Schema(), m.values)}, nil
}

// groupKeyOf reports false for a row that must be inserted alone.
func groupKeyOf(w Writer, row *bind.Row, version schema.Revision) (_ groupKey, ok bool) {
	t, bytes := row.Table, 0
	for _, value := range row.Values {
		bytes += tree.Size(value)
	}
	// Two rows that refer to each other would pass together, and in neither order.
	if bytes > groupRowBytes || slices.ContainsFunc(t.ForeignKeys, func(k schema.ForeignKey) bool { return k.Parent == t.ID }) {
		return groupKey{}, false
	}
	var checks strings.Builder
	for _, check := range t.Checks {
		holds, err := bind.CheckOf(t, check, w.Env)
		if err != nil {
			return groupKey{}, false
		}
		checks.WriteString(tree.SQL(holds))
	}
	return groupKey{t.ID, version, w.TimeZone, checks.String()}, true
}

// runGroup runs a group's statement, which any member can cancel, and gives each member its result.
func runGroup(group []*member, statement func(context.Context) error) {
	ctx, cancel := context.WithCancelCause(group[0].ctx)
	defer cancel(nil)
	for _, m := range group[1:] {
		stop := context.AfterFunc(m.ctx, func() { cancel(context.Canceled) })
		defer stop()
	}
	err := statement(ctx)
	// One row's fault is not the others', so each tries again alone. An unknown outcome is everybody's.
	if err != nil && len(group) > 1 && !sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) {
		err = ErrAlone
	}
	for _, m := range group {
		m.err = err
	}
}

func insertGroup(ctx context.Context, cfg Config, w Writer, group []*member, version schema.Revision) error {
	q := bind.Rows(lists.Map(group, func(m *member) *bind.Row { return m.row }))
	return Run(ctx, cfg, func(s *WriteSet) error {
		w.Set = s
		if s.base.Version != version {
			return ErrAlone
		}
		if len(group) > 1 {
			s.inner.AckBeforeApply()
		}
		rows, err := w.Query(ctx, q)
		if err != nil {
			return err
		}
		rest := group
		rows = batch.Observe(rows, func(rec arrow.RecordBatch) error {
			for row, m := range rest[:rec.NumRows()] {
				m.keepReturned(rec, row)
			}
			rest = rest[rec.NumRows():]
			return nil
		})
		st := w.begin()
		defer st.close()
		_, err = st.run(ctx, st.edit(Insert, s.base.TableByID(group[0].row.Table.ID), nil), rows)
		return err
	})
}

func (m *member) keepReturned(rec arrow.RecordBatch, row int) {
	if len(m.row.Returned) > 0 {
		wanted := batch.RecordOf(lists.Map(m.row.Returned, rec.Column))
		defer wanted.Release()
		m.values = batch.Gather([]arrow.RecordBatch{wanted}, [][]int32{{int32(row)}})
	}
}
