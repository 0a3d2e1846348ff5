package rollups

import (
	"context"
	"errors"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/exec/admission"
	"hyades/internal/query/rollup"
	"hyades/internal/storage/duckdb"
)

// What pays.
const (
	// A rollup has at most a tenth of the rows of its table, or a third of those of another rollup that would serve.
	tableReduction, rollupReduction = 10, 3
	// A rollup with no more rows than smallEnough costs a query little more than an empty one.
	smallEnough = 10_000
	// rowTime is about what a query spends on each of a rollup's rows.
	rowTime = 10 * time.Nanosecond
	// A table's rollups together take at most a quarter of its bytes.
	diskShare = 4
)

// When work is done.
const (
	lookEvery = 250 * time.Millisecond
	// Work waits this long for a pause in the queries. While they go on, it gets a quarter of the time.
	patience   = time.Second
	restFactor = 3
	// A rollup is active for this long after it was wanted, and is dropped after unwanted.
	active, unwanted = 10 * time.Minute, 7 * 24 * time.Hour
	// A shape is looked at again this long after it did not pay, or after it first could not be built. The second doubles up to the first.
	afterRefusal, afterFailure = time.Hour, 5 * time.Second
	maxFailures                = 3
)

var errDoesNotPay = errors.New("the rollup would not pay")

// Run keeps the node's rollups until ctx ends, one at a time.
func (m *Manager) Run(ctx context.Context, turns *admission.Controller) {
	if err := m.load(ctx); err != nil {
		m.Log.Warn("the directory of rollups cannot be used", "error", err)
	}
	defer m.close(ctx)
	// idleAt is when there was last nothing to do.
	idleAt := time.Now()
	for pause := lookEvery; ; {
		wants := m.wantsSoFar()
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		pause = lookEvery
		m.sweep(ctx)
		m.sweepRemovals(ctx)
		if m.wantsSoFar() > wants && time.Since(idleAt) < patience {
			continue
		}
		work := m.nextWork()
		if work == nil {
			idleAt = time.Now()
			continue
		}
		started := time.Now()
		m.inTurn(ctx, turns, work)
		pause = 0
		if turns.Load() > 0 || m.wantsSoFar() > wants {
			pause = restFactor * time.Since(started)
		}
	}
}

func (m *Manager) wantsSoFar() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.wants
}

// inTurn does some work as a heavy query would run.
func (m *Manager) inTurn(ctx context.Context, turns *admission.Controller, work func(context.Context)) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ticket, err := turns.Admit(ctx, admission.Request{Weight: admission.Heavy}, stop)
	if err != nil {
		return
	}
	defer ticket.Release()
	ticket.Started()
	work(ctx)
}

// close leaves the directory as the next start should find it.
func (m *Manager) close(ctx context.Context) {
	m.sweep(ctx)
	for _, f := range m.files {
		_ = m.describe(f) // or else the counts are those of its last refresh
	}
}

// sweep drops the rollups that are of no more use, and erases those whose readers have gone.
func (m *Manager) sweep(ctx context.Context) {
	if len(m.files)+len(m.dropped) == 0 {
		return
	}
	s, full := m.Catalog.Latest(), m.diskFull()
	m.mu.Lock()
	m.drop(func(f *file) bool { return full || f.damaged || f.obsolete(s) })
	idle := slices.DeleteFunc(slices.Clone(m.dropped), func(f *file) bool { return f.readers > 0 })
	m.dropped = slices.DeleteFunc(m.dropped, func(f *file) bool { return f.readers == 0 })
	m.mu.Unlock()
	for _, f := range idle {
		m.erase(ctx, f)
	}
}

func (m *Manager) diskFull() bool {
	room, err := m.Store.Room()
	return err != nil || room.Full()
}

// drop takes some rollups out of use. The caller holds mu.
func (m *Manager) drop(which func(*file) bool) {
	m.files = slices.DeleteFunc(m.files, func(f *file) bool {
		gone := which(f)
		if gone {
			m.dropped = append(m.dropped, f)
		}
		return gone
	})
}

func (f *file) obsolete(s *catalog.Snapshot) bool {
	if s.Revision < f.Revision { // the node is still starting
		return false
	}
	t := s.TableByID(f.Table)
	if t == nil || s.Head(t.Generation).Rows < MinRows || f.failures >= maxFailures || time.Since(f.LastWanted) > unwanted {
		return true
	}
	// A dropped column's values must not stay on disk.
	return slices.ContainsFunc(t.Retired, func(c schema.Column) bool { return f.Columns[c.ID] != "" })
}

// nextWork returns nil if there is nothing to do.
func (m *Manager) nextWork() func(context.Context) {
	if f := m.due(); f != nil {
		return func(ctx context.Context) { m.update(ctx, f) }
	}
	if d, shape, widened := m.takeDemand(time.Now()); d != nil {
		return func(ctx context.Context) { m.meet(ctx, d, shape, widened) }
	}
	return nil
}

// due returns the rollup to refresh next, or nil. That is the one with most keys, since the others may then be made from it.
func (m *Manager) due() (next *file) {
	s := m.Catalog.Latest()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, f := range m.files {
		t := s.TableByID(f.Table)
		if t == nil || s.Head(t.Generation).Revision <= f.Revision {
			continue
		}
		// A table that is written all the time must not keep the node busy.
		interval := max(time.Second, 10*f.Cost)
		interval = max(interval, min(interval*time.Duration(len(m.files)/4), 30*time.Second))
		if time.Since(f.LastWanted) > active {
			interval = max(time.Minute, 10*interval)
		}
		replaced := t.Generation != f.Generation && f.failures == 0
		if (replaced || time.Since(f.tried()) >= interval) && (next == nil || len(f.Shape.Keys) > len(next.Shape.Keys)) {
			next = f
		}
	}
	return next
}

// update replaces a rollup by one of the table's latest rows.
func (m *Manager) update(ctx context.Context, old *file) {
	s := m.Catalog.Latest()
	want, ok := latest(s, old.Table, old.Zones, old.Shape)
	if !ok {
		return
	}
	f, err := m.write(ctx, want, old.Rows, old.Wide)
	if err == nil {
		err = m.install(ctx, f, old, rowsIn(s, want))
	}
	if err == nil || ctx.Err() != nil {
		return
	}
	m.logFailure("a rollup could not be refreshed", old.Table, err)
	m.mu.Lock()
	defer m.mu.Unlock()
	old.failures++
	old.failed = time.Now()
	if lasting(err) {
		old.failures = maxFailures
	}
}

// lasting reports whether a build would fail again in the same way.
func lasting(err error) bool {
	kind := duckdb.KindOf(err)
	return errors.Is(err, errDoesNotPay) || kind == duckdb.Refused && !sqlerr.Is(err, sqlerr.QueryCanceled) || kind == duckdb.Unbound
}

// rowsIn estimates a table's rows in the zones that are wanted.
func rowsIn(s *catalog.Snapshot, want Want) int64 {
	return s.Head(want.Table.Generation).Rows * int64(len(want.Zones)) / int64(max(len(s.Placement(want.Table)), 1))
}

// meet builds a rollup for a demand, if that pays.
func (m *Manager) meet(ctx context.Context, d *demand, shape, widened rollup.Shape) {
	err := m.build(ctx, d, shape, widened)
	switch {
	case err == nil || ctx.Err() != nil:
		d.pause = 0
	case errors.Is(err, errDoesNotPay):
		d.pause = afterRefusal
	default:
		m.logFailure("a rollup could not be built", d.table, err)
		d.pause = min(max(2*d.pause, afterFailure), afterRefusal)
	}
	d.lookedAt = time.Now()
}

// logFailure leaves out an expression's own error, which may quote a row or a query.
func (m *Manager) logFailure(message string, table schema.RelationID, err error) {
	cause := duckdb.Explain(err)
	if duckdb.KindOf(err) == duckdb.Refused || duckdb.KindOf(err) == duckdb.Unbound {
		cause = "an expression fails with SQLSTATE " + string(sqlerr.From(err).Code)
	}
	m.Log.Info(message, "table", m.Catalog.Latest().NameOf(table), "error", cause)
}

func (m *Manager) build(ctx context.Context, d *demand, shape, widened rollup.Shape) error {
	s := m.Catalog.Latest()
	want, ok := latest(s, d.table, d.zones, shape)
	if !ok || m.diskFull() {
		return nil
	}
	m.mu.Lock()
	scanTime := d.scanTime
	serving := m.best(want)
	behind := serving == nil && slices.ContainsFunc(m.files, func(f *file) bool { return f.fits(want) })
	m.mu.Unlock()
	limit := min(rowsIn(s, want)/tableReduction, max(int64(scanTime/rowTime), smallEnough))
	switch {
	case behind: // it will be refreshed
		return nil
	case serving == nil || len(serving.Zones) < len(want.Zones):
	case serving.Rows <= smallEnough:
		return nil
	default:
		limit = serving.Rows / rollupReduction
	}
	groups, err := m.estimate(ctx, want)
	if err != nil {
		return err
	}
	if groups > limit {
		return errDoesNotPay
	}
	want.Shape = widened
	f, err := m.write(ctx, want, groups, false)
	if lasting(err) && len(widened.Measures) > len(shape.Measures) { // another query's measure may be what fails
		want.Shape = shape
		f, err = m.write(ctx, want, groups, false)
	}
	if err != nil {
		return err
	}
	f.ScanTime = scanTime
	f.LastWanted = f.Built
	return m.install(ctx, f, nil, rowsIn(s, want))
}

// install puts a new file to use, perhaps in place of an old one, or else erases it.
func (m *Manager) install(ctx context.Context, f, old *file, tableRows int64) (err error) {
	defer func() {
		if err != nil {
			m.erase(ctx, f)
		}
	}()
	budget := m.Store.Sizes()[f.Generation] / diskShare
	m.mu.Lock()
	if old != nil {
		f.ID, f.Usage = old.ID, old.Usage
	}
	displaced, fits := m.roomFor(f, budget)
	m.mu.Unlock()
	// An estimate may be a third out, and a table may change its nature.
	if !fits || f.Rows > 2*tableRows/tableReduction {
		return errDoesNotPay
	}
	if err := m.describe(f); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if old != nil {
		f.Usage = old.Usage
	}
	m.drop(func(other *file) bool { return slices.Contains(displaced, other) })
	m.files = append(m.files, f)
	return nil
}

// roomFor returns the rollups that must go for a new one: those that it makes needless, and then the longest
// unwanted, until it is within the budgets. It reports false if an active one would have to. The caller holds mu.
func (m *Manager) roomFor(f *file, budget int64) (displaced []*file, fits bool) {
	var others []*file
	bytes := f.Bytes
	for _, other := range m.files {
		needless := other.Generation == f.Generation && within(other.Zones, f.Zones) && 2*len(other.Zones) >= len(f.Zones) &&
			f.Shape.Covers(other.Shape) && other.Shape.CoversKeys(f.Shape)
		if needless || other.ID == f.ID {
			displaced = append(displaced, other)
			continue
		}
		others = append(others, other)
		if other.Generation == f.Generation {
			bytes += other.Bytes
		}
	}
	count := len(others) + 1
	slices.SortFunc(others, func(a, b *file) int { return a.LastWanted.Compare(b.LastWanted) })
	for _, other := range others {
		sameTable := other.Generation == f.Generation
		if time.Since(other.LastWanted) <= active || count <= m.MaxFiles && (bytes <= budget || !sameTable) {
			continue
		}
		displaced = append(displaced, other)
		count--
		if sameTable {
			bytes -= other.Bytes
		}
	}
	return displaced, bytes <= budget && count <= m.MaxFiles
}
