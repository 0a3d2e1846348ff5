package replica

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"hyades/internal/base/sched"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/storage/duckdb"
	"hyades/internal/storage/store"
)

// The sorter takes this node's files in turn, and gives each a step: it chooses an order (choose.go), surveys the
// file, or makes one move (store/sort.go has why that is safe). A survey gives the moves of one pass, and a file
// whose survey gives none is left alone until many rows have changed. All of that is found again after a crash.
//
// It gives way in two ways. While there are queries or writes, it works for one part in busyShare of the time.
// And a write that would wait for a move cancels it, unless the file has got nowhere for starvationTime.

const (
	busyShare      = 20
	starvationTime = 30 * time.Second
	// minSortedBlocks is the size of a copy below which no order lets a scan skip much.
	minSortedBlocks = 4
	// maxMovesPerRow is more than sorting takes. It ends the work should the engine's merging of row groups keep undoing it.
	maxMovesPerRow = 8
	// reconsiderInterval is how often a choice of no order is made again, if the same columns are in demand.
	reconsiderInterval = time.Hour
	// The wait after a failure doubles between these.
	firstSortBackoff, lastSortBackoff = 5 * time.Second, time.Hour
	// notNowBackoff is the longest wait after errNotNow, which does no harm.
	notNowBackoff = time.Minute
)

// OrdersCall asks how far a node has sorted those of its files that have an order.
var OrdersCall = rpc.Call[struct{}, []Order]("replica.orders")

// Order is the order in force for one file.
type Order struct {
	Generation schema.GenerationID
	Columns    []schema.ColumnID
	Chosen     bool `json:",omitempty"`
	State      SortState
	// InOrder is the share of the rows that the last survey found in order; nil before the first.
	InOrder *float64 `json:",omitempty"`
}

// SortState is what the sorter is doing about a file, as users see it.
type SortState string

// The states.
const (
	Sorting SortState = "sorting"
	// Settled files have no move that is worth making.
	Settled  SortState = "settled"
	TooSmall SortState = "too small"
	TooWide  SortState = "too wide"
	// Waiting files have had a step fail, or their zones or disk space are not to be had.
	Waiting SortState = "waiting"
)

// errNotNow puts a file's next step off.
var errNotNow = errors.New("the file cannot be sorted just now")

// sortProgress is what one step of a file leaves for the next.
type sortProgress struct {
	file *store.File
	Order

	// chosen is as the file has it, once chosenKnown.
	chosen      schema.ColumnID
	chosenKnown bool
	// considered is the demand that was last found to call for no order, at consideredAt.
	considered   demand
	consideredAt time.Time

	// survey has what is left of the pass that is under way.
	survey *store.Survey
	// These are values of tableState.changed: when the order came into force, and at the last survey.
	changedAtStart, changedAtSurvey int64
	moved                           int64
	// needsCheckpoint says that the file still has the originals of moved rows.
	needsCheckpoint bool

	// preemptedSince is zero unless the last move was preempted.
	preemptedSince time.Time
	backoff        time.Duration
	retryAt        time.Time
}

// runSorter works until ctx ends.
func (r *Replica) runSorter(ctx context.Context) {
	files := map[schema.GenerationID]*sortProgress{}
	for ctx.Err() == nil {
		generations := slices.Sorted(slices.Values(r.cfg.Store.Generations()))
		maps.DeleteFunc(files, func(generation schema.GenerationID, _ *sortProgress) bool {
			_, found := slices.BinarySearch(generations, generation)
			return !found
		})
		worked := false
		for _, generation := range generations {
			start := time.Now()
			if r.sortStep(ctx, generation, files) {
				worked = true
				r.publishOrders(files)
				r.restWhileBusy(ctx, (busyShare-1)*time.Since(start))
			}
		}
		r.publishOrders(files)
		s := r.cfg.Catalog.Latest()
		r.filters.forget(func(id schema.RelationID) bool { return s.TableByID(id) == nil })
		if !worked {
			pauseSorter(ctx, maintenanceInterval)
		}
	}
}

func (r *Replica) restWhileBusy(ctx context.Context, longest time.Duration) {
	for until := time.Now().Add(longest); ctx.Err() == nil && time.Now().Before(until) && !r.foreground.idle(); {
		pauseSorter(ctx, min(quietTime, time.Until(until)))
	}
}

func pauseSorter(ctx context.Context, d time.Duration) {
	if catalog.Sleep(ctx, d) == nil {
		sched.Yield(ctx, "sort")
	}
}

func (r *Replica) publishOrders(files map[schema.GenerationID]*sortProgress) {
	var orders []Order
	for _, p := range files {
		if len(p.Columns) > 0 {
			orders = append(orders, p.Order)
		}
	}
	r.orders.Store(&orders)
}

// sortStep gives a file its step, and reports whether there was anything to do.
func (r *Replica) sortStep(ctx context.Context, generation schema.GenerationID, files map[schema.GenerationID]*sortProgress) (worked bool) {
	s := r.cfg.Catalog.Latest()
	t := s.TableByGeneration(generation)
	if t == nil || !sortable(t) {
		return false
	}
	file := r.cfg.Store.Find(generation)
	if file == nil {
		return false
	}
	defer file.Release()
	p := files[generation]
	if p == nil || p.file != file { // the last one was damaged
		p = &sortProgress{file: file}
		files[generation] = p
	}
	state := r.tables.open(generation)
	defer r.tables.close(state)
	worked, err := sorter{localTable{r, state, s, t, file}, p}.step(ctx)
	if err != nil && ctx.Err() == nil {
		r.suspect(generation, err)
		p.State, p.survey = Waiting, nil
		p.backoff = min(max(2*p.backoff, firstSortBackoff), lastSortBackoff)
		if errors.Is(err, errNotNow) {
			p.backoff = min(p.backoff, notNowBackoff)
		} else {
			r.cfg.Log.Warn("the sorting of a table file has been put off", "table", t.Name.String(), "for", p.backoff, "error", duckdb.Explain(err))
		}
		p.retryAt = time.Now().Add(p.backoff)
	}
	return worked
}

// sorter takes one step of a table that exists.
type sorter struct {
	localTable
	progress *sortProgress
}

func (s sorter) step(ctx context.Context) (worked bool, err error) {
	p := s.progress
	if len(s.table.OrderBy) > 0 || p.chosen == 0 {
		s.setOrder(s.table.OrderBy, false)
	}
	if time.Now().Before(p.retryAt) {
		return false, nil
	}
	if p.needsCheckpoint {
		return true, s.checkpoint(ctx)
	}
	if len(s.table.OrderBy) == 0 {
		worked, err = s.updateChoice(ctx)
		if worked || err != nil {
			return worked, err
		}
	} else if p.chosen != 0 {
		return true, s.storeChoice(ctx, 0)
	}
	changed := s.state.changed.Load() - p.changedAtSurvey
	switch {
	case len(p.Columns) == 0:
		return false, nil
	case s.rows() < minSortedBlocks*s.cfg.Store.BlockRows():
		p.State, p.InOrder, p.survey = TooSmall, nil, nil
		return false, nil
	case p.survey != nil:
		return true, s.move(ctx)
	case (p.State == Settled || p.State == TooWide) && changed < s.cfg.Store.BlockRows():
		return false, nil
	}
	return true, s.startPass(ctx)
}

// rows counts the live rows of this node's zones.
func (s sorter) rows() (n int64) {
	for _, r := range s.file.Ranges() {
		n += r.Rows
	}
	return n
}

// setOrder starts afresh if the order is a new one.
func (s sorter) setOrder(columns []schema.ColumnID, chosen bool) {
	p := s.progress
	if !slices.Equal(columns, p.Columns) {
		p.Order = Order{Generation: s.table.Generation, Columns: columns, State: Sorting}
		p.survey, p.moved, p.changedAtStart = nil, 0, s.state.changed.Load()
		p.backoff, p.retryAt = 0, time.Time{}
	}
	p.Chosen = chosen
}

// updateChoice puts the chosen order in force, having first read, given up or made the choice if that is due.
func (s sorter) updateChoice(ctx context.Context) (worked bool, err error) {
	p, now := s.progress, time.Now()
	if !s.MayChooseOrder(s.table, s.rows()) {
		s.setOrder(nil, false)
		return false, nil
	}
	if !p.chosenKnown {
		return true, s.loadChoice(ctx)
	}
	uses := s.filters.columns(s.table.ID)
	if p.chosen != 0 && hasOrderable(s.table, p.chosen) && uses[p.chosen].uses.at(now) >= lapsedUses {
		s.setOrder([]schema.ColumnID{p.chosen}, true)
		return false, nil
	}
	if p.chosen != 0 {
		return true, s.storeChoice(ctx, 0)
	}
	d := demandOf(s.table, uses, now)
	same := slices.Equal(d.recurring, p.considered.recurring) && now.Sub(p.consideredAt) < reconsiderInterval
	if len(d.recurring) == 0 || same {
		return false, nil
	}
	extents, err := s.file.Extents(ctx)
	if err != nil {
		return true, err
	}
	column, err := choose(d, uses, now, func(id schema.ColumnID) (reads, error) {
		return measureReads(ctx, s.file, extents, s.table.ColumnsByID([]schema.ColumnID{id})[0], uses[id])
	})
	if err != nil {
		return true, err
	}
	if column == 0 {
		p.considered, p.consideredAt = d, now
		return true, nil
	}
	s.cfg.Log.Info("sorting a table for its recurring filters", "table", s.table.Name.String(), "column", s.table.ColumnsByID([]schema.ColumnID{column})[0].Name)
	return true, s.storeChoice(ctx, column)
}

// loadChoice gives a choice from before a restart the standing that it had when it was made.
func (s sorter) loadChoice(ctx context.Context) error {
	column, err := s.file.ChosenOrder(ctx)
	if err != nil {
		return err
	}
	s.progress.chosen, s.progress.chosenKnown = column, true
	if column != 0 {
		s.filters.credit(s.table.ID, column, recurringRepeats, time.Now())
	}
	return nil
}

func (s sorter) storeChoice(ctx context.Context, column schema.ColumnID) error {
	if err := s.checkRoom(); err != nil {
		return err
	}
	if err := s.file.SetChosenOrder(ctx, column); err != nil {
		return err
	}
	s.progress.chosen = column
	return nil
}

// startPass surveys the file.
func (s sorter) startPass(ctx context.Context) error {
	p, changed := s.progress, s.state.changed.Load()
	extents, err := s.file.Extents(ctx)
	if err != nil {
		return err
	}
	survey, err := s.file.Survey(ctx, extents, s.table.ColumnsByID(p.Columns))
	if err != nil {
		return err
	}
	p.InOrder, p.changedAtSurvey = new(survey.InOrder), changed
	if survey.NextMove() == nil || p.moved > maxMovesPerRow*(extents.Present+changed-p.changedAtStart) {
		p.State, p.backoff = Settled, 0
		return nil
	}
	// An old reader keeps checkpoints from freeing the last pass's originals, and another pass would add as many.
	if extents.Stored-extents.Present > max(extents.Present/2, store.RowGroup) {
		p.needsCheckpoint = true
		return errNotNow
	}
	p.State, p.survey, p.preemptedSince = Sorting, survey, time.Time{}
	return nil
}

// move makes the next move of the pass.
func (s sorter) move(ctx context.Context) error {
	p := s.progress
	blocks := p.survey.NextMove()
	if blocks == nil {
		p.survey = nil
		return nil
	}
	moving := ctx
	if p.preemptedSince.IsZero() || time.Since(p.preemptedSince) < starvationTime {
		var done func()
		moving, done = s.foreground.preemptible(ctx, s.table.Generation)
		defer done()
	}
	var taken int
	var moved int64
	err := s.asWriter(ctx, s.state, func() (err error) {
		if !s.writesEveryZone() {
			return errNotNow
		}
		taken, moved, err = s.file.Sort(moving, s.table, s.table.ColumnsByID(p.Columns), blocks)
		s.state.maintenance.uncounted = true
		return err
	})
	switch {
	case errors.Is(err, errPreempted):
		if p.preemptedSince.IsZero() {
			p.preemptedSince = time.Now()
		}
	case errors.Is(err, store.ErrTooWide):
		p.State, p.survey = TooWide, nil
	case err != nil:
		return err
	default:
		p.survey.Moved(blocks[:taken])
		p.moved += moved
		p.needsCheckpoint = true
		p.preemptedSince, p.backoff = time.Time{}, 0
		s.metrics.sorted.Add(float64(moved))
	}
	return nil
}

// writesEveryZone reports whether the table's writer has the whole file to itself, and the file is sound.
func (s sorter) writesEveryZone() bool {
	return len(s.tables.status(s.table.Generation).transferring) == 0 && len(s.file.Unfinished()) == 0 &&
		!s.file.Quarantined() && s.file.Failure() == nil
}

// checkpoint frees the space of moved rows. It is a step of its own, so that the readers from before the move have time to end.
func (s sorter) checkpoint(ctx context.Context) error {
	err := s.asWriter(ctx, s.state, func() error {
		if s.file.Quarantined() {
			return errNotNow
		}
		if err := s.checkRoom(); err != nil {
			return err
		}
		return s.file.Checkpoint(ctx)
	})
	if err != nil && duckdb.KindOf(err) != duckdb.Busy {
		return err
	}
	s.progress.needsCheckpoint = false
	return nil
}
