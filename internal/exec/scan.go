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
	"hyades/internal/query/parse"
	"hyades/internal/query/plan"
)

// A plain scan streams a few zones at a time. Another node's zones arrive whole
// before their first row is handed on, so a failure costs only those zones,
// which another copy reads again.

const (
	// streamRows is the size from which a result is not first gathered whole.
	streamRows = 1 << 16
	// legRows is about how many rows of a table are read in one leg.
	legRows = 1 << 18
	// legsAhead bounds the legs that wait for the reader.
	legsAhead = 3
)

func (r *route) streamsByZone() bool {
	return r.plan != nil && r.plan.ByZone && r.plan.Fragments[0].Rows >= streamRows &&
		!slices.ContainsFunc(r.plan.Fragments[0].Tables, func(t *schema.Table) bool { return t.ID < 0 })
}

// leg is zones that one node reads in one go.
type leg struct {
	node  schema.NodeID
	zones []schema.Zone
}

// legs cuts the scan up, taking the nodes in turn.
func (r *route) legs() []leg {
	perNode := map[schema.NodeID][]schema.Zone{}
	size := 1
	for _, n := range r.needs {
		if r.Spots[n.Table.ID] == plan.Spread && slices.ContainsFunc(r.plan.Fragments[0].Tables, func(t *schema.Table) bool { return t.ID == n.Table.ID }) {
			size = max(size, int(legRows*int64(len(n.Zones))/max(n.Rows, 1)))
			for _, node := range r.Nodes {
				perNode[node] = append(perNode[node], r.Zones(n, node)...)
			}
		}
	}
	for node, zones := range perNode {
		slices.Sort(zones)
		perNode[node] = slices.Compact(zones)
	}
	var legs []leg
	for more := true; more; {
		more = false
		for _, node := range r.Nodes {
			if zones := perNode[node]; len(zones) > 0 {
				n := min(size, len(zones))
				legs, perNode[node], more = append(legs, leg{node, zones[:n]}), zones[n:], true
			}
		}
	}
	if legs == nil {
		return []leg{{node: r.home()}} // for the columns
	}
	return legs
}

func (q *query) scanByZone(ctx context.Context, r *route) (batch.Reader, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	s := &zoneScan{ctx: ctx, cancel: cancel, ready: make(chan batch.Reader)}
	legs := r.legs()
	queue := make(chan leg, len(legs))
	for _, l := range legs {
		queue <- l
	}
	close(queue)
	var workers sync.WaitGroup
	for range min(legsAhead, len(legs)) {
		workers.Go(func() {
			for l := range queue {
				if err := q.scanLeg(ctx, r, l, s.offer); err != nil {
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

// scanLeg reads a leg where it was assigned, or else each of its zones wherever it can.
func (q *query) scanLeg(ctx context.Context, r *route, l leg, offer func(batch.Reader) error) error {
	rows, err := q.fetchLeg(ctx, r, r.needs, l)
	failure, failed := errors.AsType[*nodeFailure](err)
	if !failed {
		if err != nil {
			return err
		}
		return offer(rows)
	}
	q.metrics.retries.Inc()
	q.peers.suspect(failure.node)
	for _, zone := range l.zones {
		err := q.persist(ctx, func(a *attempts) (err error) {
			l := leg{zones: []schema.Zone{zone}}
			needs := r.within(q.needs(a), l)
			able := q.ableAlone(needs)
			if len(able) == 0 {
				if err := plan.Missing(needs); err != nil {
					return noCopy{err}
				}
				return noCopy{failure.err}
			}
			l.node = able[0]
			rows, err = q.fetchLeg(ctx, r, needs, l)
			return err
		})
		if err == nil {
			err = offer(rows)
		}
		if err != nil {
			return err
		}
	}
	if len(l.zones) == 0 {
		return failure
	}
	return nil
}

// within narrows the spread tables to a leg's zones.
func (r *route) within(needs []plan.Need, l leg) []plan.Need {
	needs = slices.Clone(needs)
	for i, n := range needs {
		if r.Spots[n.Table.ID] == plan.Spread {
			needs[i] = n.Only(func(z schema.Zone) bool { return slices.Contains(l.zones, z) }, nil)
		}
	}
	return needs
}

func (q *query) fetchLeg(ctx context.Context, r *route, needs []plan.Need, l leg) (batch.Reader, error) {
	f, started := r.plan.Fragments[0], time.Now()
	rows, err := q.readAt(ctx, l.node, q.task(&route{needs: r.within(needs, l), weight: max(r.weight, heavy)}, l.node, f.SQL, f.Tables))
	if err != nil {
		return nil, err
	}
	rows = &counted{Reader: rows, report: func(done receipt) {
		if l.node == q.Self {
			done.Moved = 0
		}
		q.metrics.moved.Add(float64(done.Moved))
		q.trace.add(f, done, time.Since(started))
	}}
	if l.node == q.Self {
		return rows, nil
	}
	rows, complete, err := readAhead(rows, heldBack)
	if err != nil || complete {
		return rows, blame(l.node, err)
	}
	room := q.openMailroom(newRunID())
	undo := cleanup{room.release}
	p := parcel{f.Hole(), r.plan.columns[f]}
	if err := room.inbox(p).fill(ctx, rows); err != nil {
		return undo.with(nil, blame(l.node, err))
	}
	all := parse.Template("SELECT * FROM " + parse.Hole(p.Hole) + " AS t")
	return undo.with(q.read(ctx, task{SQL: all, TimeZone: q.TimeZone, User: q.user, Run: room.id, Inputs: []parcel{p}}))
}

// counted reports its rows and bytes when it reaches their end.
type counted struct {
	batch.Reader
	done   receipt
	report func(receipt)
}

func (r *counted) Next() (arrow.RecordBatch, error) {
	rec, err := r.Reader.Next()
	if err == nil {
		r.done.Rows, r.done.Moved = r.done.Rows+rec.NumRows(), r.done.Moved+batch.Size(rec)
	} else if errors.Is(err, io.EOF) {
		r.report(r.done)
		r.done = receipt{}
	}
	return rec, err
}

// zoneScan reads legs one after another, in the order that they become ready.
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
