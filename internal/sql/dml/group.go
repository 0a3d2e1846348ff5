package dml

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
)

const (
	// groupRows keeps a group's keys few enough to be checked as constants.
	groupRows = fewRows
	// groupRowBytes is the most SQL that a row in a group may have.
	groupRowBytes = 4 << 10
)

// ErrAlone means that nothing was written, and the row must be inserted by itself.
var ErrAlone = errors.New("the row cannot be inserted with others")

// Grouper runs single-row INSERTs that arrive together as one statement, with one
// snapshot, one call of the engine, one check of keys and one commit. It has no
// goroutine: a group is run by the first of its callers. The zero value is ready.
type Grouper struct {
	mu    sync.Mutex
	lanes map[laneKey]*lane
}

// laneKey is what the rows of a group have in common.
type laneKey struct {
	table    schema.RelationID
	version  schema.Revision
	timeZone string
	// checks is the table's as the session translates them, because they may read its settings.
	checks string
}

// lane exists while one of its groups runs. A second at once would halve their size, and most of a group's cost is fixed.
type lane struct{ waiting []*member }

type member struct {
	ctx context.Context
	row *bind.Row
	// wake gets the group that the member is to lead, or nil once err and values are set.
	wake   chan []*member
	err    error
	values arrow.RecordBatch // of RETURNING
}

// Insert commits a row that was translated under some version of the definitions. w needs no Set.
func (g *Grouper) Insert(ctx context.Context, cfg Config, w Writer, row *bind.Row, version schema.Revision) (Outcome, error) {
	key, ok := laneOf(w, row, version)
	if !ok {
		return Outcome{}, ErrAlone
	}
	m := &member{ctx: ctx, row: row, wake: make(chan []*member, 1)}
	g.join(key, m)
	var group []*member
	select {
	case group = <-m.wake:
	case <-ctx.Done():
		if g.withdraw(key, m) {
			return Outcome{}, context.Cause(ctx)
		}
		group = <-m.wake
	}
	if group != nil {
		g.lead(key, group, func(ctx context.Context) error { return insertGroup(ctx, cfg, w, group, version) })
	}
	if m.err != nil || m.values == nil {
		return Outcome{Rows: 1}, m.err
	}
	return Outcome{1, batch.Of(m.values.Schema(), m.values)}, nil
}

func laneOf(w Writer, row *bind.Row, version schema.Revision) (_ laneKey, ok bool) {
	t, bytes := row.Table, 0
	for _, value := range row.Values {
		bytes += len(value)
	}
	// Two rows that refer to each other would pass together, and in neither order.
	if bytes > groupRowBytes || slices.ContainsFunc(t.ForeignKeys, func(k schema.ForeignKey) bool { return k.Parent == t.ID }) {
		return laneKey{}, false
	}
	var checks strings.Builder
	for _, check := range t.Checks {
		holds, err := bind.CheckOf(t, check, w.Env)
		if err != nil {
			return laneKey{}, false
		}
		checks.WriteString(holds)
	}
	return laneKey{t.ID, version, w.TimeZone, checks.String()}, true
}

func (g *Grouper) join(key laneKey, m *member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lanes == nil {
		g.lanes = map[laneKey]*lane{}
	}
	if l := g.lanes[key]; l != nil {
		l.waiting = append(l.waiting, m)
		return
	}
	g.lanes[key] = &lane{[]*member{m}}
	g.lanes[key].start()
}

func (l *lane) start() {
	n := min(len(l.waiting), groupRows)
	group := l.waiting[:n:n]
	l.waiting = l.waiting[n:]
	group[0].wake <- group
}

// withdraw reports false if the member is already in a group.
func (g *Grouper) withdraw(key laneKey, m *member) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	l := g.lanes[key]
	if l == nil || !slices.Contains(l.waiting, m) {
		return false
	}
	l.waiting = slices.DeleteFunc(l.waiting, func(other *member) bool { return other == m })
	return true
}

// lead runs a group, tells its members the outcome, and starts the next.
func (g *Grouper) lead(key laneKey, group []*member, run func(context.Context) error) {
	ctx, cancel := context.WithCancelCause(group[0].ctx)
	defer cancel(nil)
	for _, m := range group[1:] {
		defer context.AfterFunc(m.ctx, func() { cancel(context.Canceled) })()
	}
	// Even a panic must not leave the others waiting.
	err := error(sqlerr.New(sqlerr.TransactionResolutionUnknown, "an internal error left the outcome of the statement unknown"))
	defer func() {
		g.handOn(key)
		for _, m := range group {
			// One row's fault is not the others'. An unknown outcome is everybody's.
			m.err = err
			if err != nil && len(group) > 1 && !sqlerr.Is(err, sqlerr.TransactionResolutionUnknown) {
				m.err = ErrAlone
			}
			m.wake <- nil
		}
	}()
	err = run(ctx)
}

func (g *Grouper) handOn(key laneKey) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if l := g.lanes[key]; len(l.waiting) > 0 {
		l.start()
	} else {
		delete(g.lanes, key)
	}
}

func insertGroup(ctx context.Context, cfg Config, w Writer, group []*member, version schema.Revision) error {
	q := bind.Rows(lists.Map(group, func(m *member) *bind.Row { return m.row }))
	return Run(ctx, cfg, func(s *Set) error {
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
