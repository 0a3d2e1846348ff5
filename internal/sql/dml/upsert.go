package dml

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
	"hyades/internal/storage/spool"
)

// upsert is INSERT ... ON CONFLICT, given the proposed rows.
func (st *statement) upsert(ctx context.Context, write *bind.Write, rows batch.Reader, returned *returning) (int64, error) {
	p, err := st.propose(ctx, write, rows)
	if err != nil {
		return 0, err
	}
	defer p.rows.close()
	if p.rows.all.Rows() == 0 {
		return 0, nil
	}
	rows, err = st.resolve(ctx, write, p)
	if err != nil {
		return 0, err
	}
	t, conflict := write.Table, write.Conflict
	update := st.edit(Kind{deletes: conflict.Updates, inserts: true}, t, write.Assigned)
	fields := rows.Schema().Fields()[:update.first+len(t.Columns)]
	s := upsertRouter{
		conflict: conflict, first: update.first, width: len(fields), returned: returned,
		claimed: lists.Map(conflict.Keys, func(schema.Key) []byte { return make([]byte, bitutil.BytesForBits(p.rows.all.Rows())) }),
		updates: spool.Scratch(st.Set.cfg.TempDir, arrow.NewSchema(fields, nil)),
		inserts: spool.Scratch(st.Set.cfg.TempDir, arrow.NewSchema(fields[update.first:], nil)),
	}
	defer s.updates.Close()
	defer s.inserts.Close()
	// Updates go first, because widening a column would change the identities that they hold.
	err = batch.Each(rows, s.route)
	if err == nil && s.updates.Rows() > 0 {
		_, err = st.apply(ctx, update, s.updates.Reader())
	}
	if err == nil && s.inserts.Rows() > 0 {
		insert := st.edit(Insert, st.Set.Snapshot().TableByID(t.ID), nil)
		insert.knownUnique = conflict.Keys
		_, err = st.apply(ctx, insert, s.inserts.Reader())
	}
	return s.updates.Rows() + s.inserts.Rows(), err
}

// proposal is the rows that an INSERT would add, and their values of each arbiter.
type proposal struct {
	table *schema.Table // with the scales that the rows need
	rows  *inputRows
	keys  []keys
}

// propose keeps the rows, which must pass NOT NULL and CHECK even if they are never inserted.
func (st *statement) propose(ctx context.Context, write *bind.Write, rows batch.Reader) (*proposal, error) {
	e, rows, err := st.Set.scaled(st.edit(Insert, write.Table, nil), rows)
	if err != nil {
		return nil, err
	}
	rows, err = st.checkedRows(ctx, e, rows)
	if err != nil {
		return nil, err
	}
	t, arbiters := e.table, write.Conflict.Keys
	p := &proposal{t, st.Set.newInputRows(append(slices.Clone(t.Columns), bind.Serial)), make([]keys, len(arbiters))}
	err = batch.Each(rows, func(rec arrow.RecordBatch) error {
		for i, key := range arbiters {
			if err := p.keys[i].add(t.ColumnsByID(key.Columns), e.newValues(rec, key.Columns)); err != nil {
				return err
			}
		}
		serials := batch.Integers(rec.NumRows(), func(row int64) int64 { return p.rows.all.Rows() + row })
		return p.rows.add(append(slices.Clone(rec.Columns()[:len(t.Columns)]), serials))
	})
	if err != nil {
		p.rows.close()
		return nil, err
	}
	return p, nil
}

func (st *statement) resolve(ctx context.Context, write *bind.Write, p *proposal) (batch.Reader, error) {
	r := &queryBuilder{snapshot: st.Set.Snapshot()}
	in := bind.Proposal{Table: p.table, Rows: r.rows(p.rows, scanAlias), Single: p.rows.all.Rows() == 1}
	for i, key := range write.Conflict.Keys {
		t := write.Table
		if !write.Conflict.Updates {
			t = r.bestTable(t, key.Columns)
		}
		in.Existing = append(in.Existing, r.where(t, among(t.ColumnsByID(key.Columns), &p.keys[i])...))
	}
	resolved, err := write.Conflict.Resolve(in)
	if err != nil {
		return nil, err
	}
	return st.Set.query(ctx, r.snapshot, r.into(st.Request(resolved.Query)))
}

// upsertRouter divides the rows of bind.Conflict.Resolve into updates and inserts,
// and drops those that conflict with a row before them.
type upsertRouter struct {
	conflict     *bind.Conflict
	first, width int // of the new values, and up to their end
	// claimed has, for each arbiter, a bit at the first serial of every key that has been written.
	claimed          [][]byte
	updates, inserts *spool.Spool
	returned         *returning
}

func (s *upsertRouter) route(rec arrow.RecordBatch) error {
	var kept, updates, inserts []int32
	for row := range int32(rec.NumRows()) { //nolint:gosec // a batch is small
		switch free := s.claim(rec.Columns()[s.width+1:], int(row)); {
		case s.conflict.LastWins && rec.Column(s.width).(*array.Int64).Value(int(row)) != rec.Column(s.width+1).(*array.Int64).Value(int(row)):
			continue
		case !free && s.conflict.Updates && !s.conflict.LastWins:
			return sqlerr.New(sqlerr.CardinalityViolation, "ON CONFLICT DO UPDATE command cannot affect row a second time").
				WithHint("Ensure that no rows proposed for insertion within the same command have duplicate constrained values.")
		case !free && !s.conflict.LastWins:
			continue
		case s.conflict.Updates && rec.Column(0).IsValid(int(row)):
			updates = append(updates, row)
		default:
			inserts = append(inserts, row)
		}
		kept = append(kept, row)
	}
	send := func(rows []int32, first, limit int, to func(arrow.RecordBatch) error) error {
		if len(rows) == 0 || first == limit {
			return nil
		}
		part := batch.Project(rec, first, limit)
		defer part.Release()
		return to(batch.Gather([]arrow.RecordBatch{part}, [][]int32{rows}))
	}
	if err := send(updates, 0, s.width, s.updates.Add); err != nil {
		return err
	}
	if err := send(inserts, s.first, s.width, s.inserts.Add); err != nil {
		return err
	}
	return send(kept, int(rec.NumCols())-s.returned.width, int(rec.NumCols()), s.returned.add)
}

// claim marks all of a row's keys as written, unless one already is.
func (s *upsertRouter) claim(firsts []arrow.Array, row int) bool {
	for i, claimed := range s.claimed {
		if first := firsts[i].(*array.Int64); first.IsValid(row) && bitutil.BitIsSet(claimed, int(first.Value(row))) {
			return false
		}
	}
	for i, claimed := range s.claimed {
		if first := firsts[i].(*array.Int64); first.IsValid(row) {
			bitutil.SetBit(claimed, int(first.Value(row)))
		}
	}
	return true
}
