package exec

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/exec/admission"
	"hyades/internal/exec/exchange"
	"hyades/internal/query/plan"
	"hyades/internal/query/sqltext"
)

// A plain scan streams a few zones at a time. Another node's zones arrive whole
// before their first row is handed on, so a failure costs only those zones,
// which another copy reads again.

const (
	// streamRows is the size from which a result is not first gathered whole.
	streamRows = 1 << 16
	// morselRows is about how many rows of a table are read in one morsel.
	morselRows = 1 << 18
	// morselsAhead bounds the morsels that wait for the reader.
	morselsAhead = 3
)

func (r *route) streamsByZone() bool {
	return r.plan != nil && r.plan.ByZone && r.plan.Fragments[0].Rows >= streamRows &&
		!slices.ContainsFunc(r.plan.Fragments[0].Tables, func(t *schema.Table) bool { return t.ID < 0 })
}

// morsel is a few zones that one node reads in one go.
type morsel struct {
	node  schema.NodeID
	zones []schema.Zone
}

// morsels cuts the scan up, alternating between the nodes.
func (r *route) morsels() []morsel {
	perNode := map[schema.NodeID][]schema.Zone{}
	size := 1
	for _, n := range r.needs {
		if r.Distributions[n.Table.ID] == plan.Partitioned && slices.ContainsFunc(r.plan.Fragments[0].Tables, func(t *schema.Table) bool { return t.ID == n.Table.ID }) {
			size = max(size, int(morselRows*int64(len(n.Zones))/max(n.Rows, 1)))
			for _, node := range r.Nodes {
				perNode[node] = append(perNode[node], r.Zones(n, node)...)
			}
		}
	}
	for node, zones := range perNode {
		slices.Sort(zones)
		perNode[node] = slices.Compact(zones)
	}
	var morsels []morsel
	for more := true; more; {
		more = false
		for _, node := range r.Nodes {
			if zones := perNode[node]; len(zones) > 0 {
				n := min(size, len(zones))
				morsels = append(morsels, morsel{node, zones[:n]})
				perNode[node] = zones[n:]
				more = true
			}
		}
	}
	if morsels == nil {
		return []morsel{{node: r.home()}} // for the columns
	}
	return morsels
}

func (q *query) scanByZone(ctx context.Context, r *route) (batch.Reader, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	s := &zoneScan{ctx: ctx, cancel: cancel, ready: make(chan batch.Reader)}
	morsels := r.morsels()
	queue := make(chan morsel, len(morsels))
	for _, m := range morsels {
		queue <- m
	}
	close(queue)
	var workers sync.WaitGroup
	for range min(morselsAhead, len(morsels)) {
		workers.Go(func() {
			for m := range queue {
				if err := q.scanMorsel(ctx, r, m, s.offer); err != nil {
					cancel(err)
					return
				}
			}
		})
	}
	s.owner.Go(func() {
		workers.Wait()
		close(s.ready)
	})
	if err := s.advance(); err != nil {
		s.Close()
		return nil, err
	}
	s.schema = s.current.Schema()
	return s, nil
}

// scanMorsel reads a morsel where it was assigned, or else each of its zones wherever it can.
func (q *query) scanMorsel(ctx context.Context, r *route, m morsel, offer func(batch.Reader) error) error {
	rows, err := q.fetchMorsel(ctx, r, r.needs, m)
	failure, failed := errors.AsType[*nodeFailure](err)
	if !failed {
		if err != nil {
			return err
		}
		return offer(rows)
	}
	q.metrics.retries.Inc()
	q.peers.suspect(failure.node)
	for _, zone := range m.zones {
		err := q.retry(ctx, func(a *attempts) (err error) {
			m := morsel{zones: []schema.Zone{zone}}
			needs := r.within(q.needs(a), m)
			able := q.ableAlone(needs)
			if len(able) == 0 {
				if err := plan.Missing(needs); err != nil {
					return noCopy{err}
				}
				return noCopy{failure.err}
			}
			m.node = able[0]
			rows, err = q.fetchMorsel(ctx, r, needs, m)
			return err
		})
		if err == nil {
			err = offer(rows)
		}
		if err != nil {
			return err
		}
	}
	if len(m.zones) == 0 {
		return failure
	}
	return nil
}

// within narrows the partitioned tables to a morsel's zones.
func (r *route) within(needs []plan.Need, m morsel) []plan.Need {
	needs = slices.Clone(needs)
	for i, n := range needs {
		if r.Distributions[n.Table.ID] == plan.Partitioned {
			needs[i] = n.Only(func(z schema.Zone) bool { return slices.Contains(m.zones, z) }, nil)
		}
	}
	return needs
}

func (q *query) fetchMorsel(ctx context.Context, r *route, needs []plan.Need, m morsel) (batch.Reader, error) {
	f, started := r.plan.Fragments[0], time.Now()
	rows, err := q.readAt(ctx, m.node, q.task(&route{needs: r.within(needs, m), weight: max(r.weight, admission.Heavy)}, m.node, f.SQL, f.Tables))
	if err != nil {
		return nil, err
	}
	rows = &counted{Reader: rows, report: func(done produceReply) {
		if m.node == q.Self {
			done.Moved = 0
		}
		q.metrics.moved.Add(float64(done.Moved))
		q.trace.add(f, done, time.Since(started))
	}}
	if m.node == q.Self {
		return rows, nil
	}
	rows, complete, err := readAhead(rows, heldBack)
	if err != nil || complete {
		return rows, blame(m.node, err)
	}
	run := q.receiver.Open(exchange.NewRunID())
	undo := cleanup{run.Release}
	input := r.plan.output(f)
	if err := run.Buffer(input).Fill(ctx, rows); err != nil {
		return undo.with(nil, blame(m.node, err))
	}
	all := sqltext.Concat(sqltext.Plain("SELECT * FROM "), sqltext.Relation(input.Placeholder), sqltext.Plain(" AS t"))
	return undo.with(q.read(ctx, task{SQL: all, TimeZone: q.TimeZone, User: q.user, Run: run.ID, Inputs: []exchange.Input{input}}))
}

// counted reports its rows and bytes when it reaches their end.
type counted struct {
	batch.Reader
	done   produceReply
	report func(produceReply)
}

func (r *counted) Next() (arrow.RecordBatch, error) {
	rec, err := r.Reader.Next()
	if err == nil {
		r.done.Rows += rec.NumRows()
		r.done.Moved += batch.Size(rec)
	} else if errors.Is(err, io.EOF) {
		r.report(r.done)
		r.done = produceReply{}
	}
	return rec, err
}

// zoneScan reads morsels one after another, in the order that they become ready.
type zoneScan struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	// ready is closed once the workers have ended, well or not.
	ready   chan batch.Reader
	owner   sync.WaitGroup
	schema  *arrow.Schema
	current batch.Reader
}

func (s *zoneScan) offer(rows batch.Reader) error {
	select {
	case s.ready <- rows:
		return nil
	case <-s.ctx.Done():
		rows.Close()
		return context.Cause(s.ctx)
	}
}

func (s *zoneScan) advance() error {
	if s.current != nil {
		s.current.Close()
	}
	s.current = <-s.ready
	switch {
	case s.ctx.Err() != nil:
		return context.Cause(s.ctx)
	case s.current == nil:
		return io.EOF
	}
	return nil
}

func (s *zoneScan) Schema() *arrow.Schema { return s.schema }

func (s *zoneScan) Next() (arrow.RecordBatch, error) {
	for {
		if s.current != nil {
			if rec, err := s.current.Next(); !errors.Is(err, io.EOF) {
				return rec, err
			}
		}
		if err := s.advance(); err != nil {
			return nil, err
		}
	}
}

func (s *zoneScan) Close() {
	s.cancel(nil)
	if s.current != nil {
		s.current.Close()
	}
	s.owner.Wait()
}
