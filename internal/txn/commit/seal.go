package commit

import (
	"context"
	"slices"
	"sync"

	"hyades/internal/base/fault"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/replica"
	"hyades/internal/storage/store"
	"hyades/internal/txn/conflict"
)

// The log is held in every node's memory, and grows while a zone is short of
// copies. Past its budget records carry no rows, and past logBudgets times that writes wait.
const logBudgets = 4

// seal turns what is pending into the changes of the write set's records: for each table, one for each
// run and one for the inline buffer. The write set can then be read, and no longer written or rolled back in part.
func (s *WriteSet) seal(ctx context.Context) error {
	s.Release(0)
	if err := s.closeSubtxn(ctx); err != nil || len(s.pending) == 0 {
		return err
	}
	latest, err := s.committer.awaitLogRoom(ctx)
	if err != nil {
		return err
	}
	inline := latest.LogBytes <= latest.LogBudget() && (s.loan == nil || s.inlined <= int64(s.loan.InlineBytes))
	// Subscribers take a change that has its rows for an unbroken range of offsets, which an inline buffer beside a run is not.
	stays := func(id schema.GenerationID) bool {
		p := s.pending[id]
		tooWide := p.total[store.Added] > 0 && len(p.table.Columns) > s.committer.cfg.InlineColumns
		return inline && !tooWide && (p.appended == 0 || len(p.runs) == 0)
	}
	if err := s.stageBuffers(ctx, slices.DeleteFunc(s.generations(), stays)...); err != nil {
		return err
	}
	for _, generation := range s.generations() {
		if err := s.sealTable(ctx, generation); err != nil {
			return err
		}
	}
	return nil
}

// sealTable makes the changes for one generation. Its first carries all the locks and key hashes.
func (s *WriteSet) sealTable(ctx context.Context, generation schema.GenerationID) error {
	p, first := s.pending[generation], len(s.writes)
	p.runs = slices.Clone(p.runs)
	for i, r := range p.runs {
		w := s.addWrite(p.table, catalog.Change{Commit: r.largest, Zones: slices.Clone(r.zones)}, r.appended)
		if r.onePiece() {
			continue
		}
		if err := w.relabel(ctx, r.spans()); err != nil {
			return err
		}
		p.runs[i].earlier = nil
		p.runs[i].latest = store.Span{First: r.largest, Last: r.largest}
		p.runs[i].zones = w.change.Zones
	}
	s.setPending(generation, p)
	if p.buffer != nil || len(p.runs) == 0 {
		change, err := p.inline()
		if err != nil {
			return err
		}
		change.Commit = s.ids.latest
		// The rows are durable in the record, but must not go to a zone that nobody can read.
		w := s.addWrite(p.table, change, p.appendedInline())
		for _, zone := range change.Zones {
			if _, err := w.liveCopies(ctx, zone.Zone); err != nil {
				return err
			}
		}
	}
	s.writes[first].attachFootprint(p)
	return nil
}

// addWrite adds a change to the sealed write set.
func (s *WriteSet) addWrite(t *schema.Table, change catalog.Change, appended int64) *write {
	w := &write{subtxn: &subtxn{set: s, id: change.Commit}, table: t, change: change, appended: appended}
	for _, zone := range change.Zones {
		w.total = w.total.Plus(zone)
	}
	s.writes = append(s.writes, w)
	return w
}

// attachFootprint gives a sealed write all its table's locks and key hashes.
func (w *write) attachFootprint(p pending) {
	w.change.Locks, w.change.LocksAll = p.locks, p.locksAll
	for _, listed := range p.keys {
		keys := &conflict.KeySet{Kind: listed.Kind, Exact: listed.exact, Opposites: listed.opposites}
		if !listed.Many {
			keys.Hashes = make(map[uint64]bool, len(listed.Hashes))
			for _, hash := range listed.Hashes {
				keys.Hashes[hash] = true
			}
		}
		w.keys = append(w.keys, keys)
		if !keys.Empty() {
			w.change.KeyHashes = append(w.change.KeyHashes, listed.KeyHashes)
		}
	}
}

// relabel has the holders of a run make its pieces one, under the id of the write's change, so that
// the record need not list them. A holder that fails is left with part of that piece, which its
// count shows, as if it had missed a chunk; ensureHolders replaces it.
func (w *write) relabel(ctx context.Context, spans []store.Span) error {
	w.zones = map[schema.Zone]*zoneWrite{}
	held := map[schema.NodeID][]schema.Zone{}
	for _, z := range w.change.Zones {
		w.zones[z.Zone] = &zoneWrite{holders: z.Holders}
		for _, node := range z.Holders {
			held[node] = append(held[node], z.Zone)
		}
	}
	var calls sync.WaitGroup
	for node, zones := range held {
		request := replica.Relabelling{Table: w.table, Pieces: spans, As: w.change.Commit, Zones: zones, Want: store.TallyIn(w.change, zones)}
		calls.Go(func() {
			if _, err := replica.RelabelCall.Do(ctx, w.subtxn.set.committer.cfg.Mesh, node, request); err != nil {
				for _, zone := range zones {
					w.dropHolder(node, []*zoneWrite{w.zones[zone]}, err)
				}
			}
		})
	}
	calls.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for i := range w.change.Zones {
		z := &w.change.Zones[i]
		z.Holders = w.zones[z.Zone].holders
		if err := w.ensureHolders(ctx, z); err != nil {
			return err
		}
	}
	return fault.At(fault.Staged)
}

// awaitLogRoom returns a snapshot in which the log may grow.
func (c *Committer) awaitLogRoom(ctx context.Context) (*catalog.Snapshot, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, catalog.QuorumTimeout, errLogFull)
	defer cancel()
	return c.cfg.Catalog.Await(ctx, func(s *catalog.Snapshot) bool { return s.LogBytes < logBudgets*s.LogBudget() })
}
