package commit

import (
	"cmp"
	"maps"
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/store"
	"hyades/internal/txn/conflict"
)

// A statement writes to the open subtransaction. A read of its tables, a savepoint or the commit
// closes it, and its writes then join what is pending for their tables: a large one's as pieces of
// runs, and a small one's in the inline buffers. The package's comment defines these words.
//
// So what a statement carries to read its own rows, and what the commit's record holds, is a run
// and an inline buffer for each table, however many statements there have been.

// maxListed bounds the key hashes and locks that a write set lists, over all its tables.
const maxListed = 8 * maxKeyHashes

// pending is what a write set's closed subtransactions did to one generation. It is a value, which a savepoint
// can keep: what it points to is only ever replaced or appended to.
type pending struct {
	table    *schema.Table // as last written; nil if nothing is pending
	total    store.Tally
	appended int64 // rows that are to get an offset in a numbered table

	runs []run // the one that has the latest piece is last
	// buffer is nil if every row is staged. Its first buffered rows are this value's, and have bufferBytes.
	buffer      *inlineBuffer
	buffered    store.Tally
	bufferBytes int64

	keys     []listedHashes
	locks    []catalog.RowID
	locksAll bool

	// lastSavepoint is the write set's when it made this value. Any later savepoint may need it back.
	lastSavepoint savepointSerial
}

// listedHashes is a conflict.KeySet in a form that is only appended to, so that a savepoint can share it.
type listedHashes struct {
	catalog.KeyHashes
	exact     bool
	opposites []conflict.Opposite
}

func (p pending) changesRows() bool { return p.total != store.Tally{} }

// listed counts the hashes and locks.
func (p pending) listed() int {
	n := len(p.locks)
	for _, m := range p.keys {
		n += len(m.Hashes)
	}
	return n
}

// inlined estimates how much of a record the inline buffer would take.
func (p pending) inlined() int64 {
	const perColumn, perDelete = 128, 32 // Arrow's header, and JSON beyond an identity's own bytes
	if p.buffer == nil {
		return 0
	}
	return p.bufferBytes + perColumn*int64(len(p.buffer.table.Columns)) + perDelete*p.buffered[store.Ended]
}

// setPending replaces what is pending for a generation, in a way that a rollback undoes.
func (s *WriteSet) setPending(generation schema.GenerationID, p pending) {
	if was := s.pending[generation]; was.lastSavepoint < s.innermost() {
		s.undo = append(s.undo, undo{generation, was})
	}
	p.lastSavepoint = s.lastSavepoint
	s.restore(generation, p)
}

// restore is setPending without the undo log.
func (s *WriteSet) restore(generation schema.GenerationID, p pending) {
	was := s.pending[generation]
	s.inlined += p.inlined() - was.inlined()
	s.listed += p.listed() - was.listed()
	if p.table == nil {
		delete(s.pending, generation)
	} else {
		s.pending[generation] = p
	}
}

// generations lists, in order, those for which something is pending.
func (s *WriteSet) generations() []schema.GenerationID { return slices.Sorted(maps.Keys(s.pending)) }

// addCounts adds all of a closed subtransaction's write to what is pending, except its rows.
func (s *WriteSet) addCounts(w *write) {
	p := s.pending[w.table.Generation]
	p.table = w.table
	p.appended += w.appended
	for _, part := range parts {
		p.total[part] += w.total[part]
	}
	room := maxListed - s.listed
	p.locksAll = p.locksAll || w.locksAll || len(w.locks) > min(room, maxKeyHashes-len(p.locks))
	if p.locksAll {
		p.locks = nil
	} else {
		p.locks = append(p.locks, w.locks...)
		room -= len(w.locks)
	}
	p.keys = slices.Clone(p.keys)
	for _, m := range w.keys {
		i := slices.IndexFunc(p.keys, func(listed listedHashes) bool { return listed.Kind == m.Kind })
		if i < 0 {
			i = len(p.keys)
			p.keys = append(p.keys, listedHashes{KeyHashes: catalog.KeyHashes{Kind: m.Kind}, exact: m.Exact})
		}
		room -= p.keys[i].add(m, room)
	}
	s.setPending(w.table.Generation, p)
}

// add lists a write's key hashes if there is room, and returns how much it has used.
func (l *listedHashes) add(m *conflict.KeySet, room int) int {
	for _, opposite := range m.Opposites {
		if !slices.Contains(l.opposites, opposite) {
			l.opposites = append(l.opposites, opposite)
		}
	}
	for _, hash := range l.Hashes {
		delete(m.Hashes, hash)
	}
	if l.Many || m.Hashes == nil || len(m.Hashes) > min(room, maxKeyHashes-len(l.Hashes)) {
		l.Hashes, l.Many = nil, true
		return 0
	}
	l.Hashes = slices.AppendSeq(l.Hashes, maps.Keys(m.Hashes))
	return len(m.Hashes)
}

// run is the pieces that a write set has staged for a table on the same holders. A table has more than
// one only if its holders have changed.
type run struct {
	// The pieces' labels are within earlier and latest. A rollback of staged rows starts a new span.
	earlier []store.Span
	latest  store.Span
	// zones counts all the pieces, and is sorted.
	zones    []catalog.ZoneChange
	appended int64
	// largest labels the piece that has most rows, and so is the dearest to relabel.
	largest     schema.CommitID
	largestRows int64
}

func (r run) spans() []store.Span { return append(slices.Clip(r.earlier), r.latest) }

func (r run) onePiece() bool { return len(r.earlier) == 0 && r.latest.First == r.latest.Last }

func (r run) find(zone schema.Zone) (int, bool) {
	return slices.BinarySearchFunc(r.zones, zone, func(z catalog.ZoneChange, zone schema.Zone) int { return cmp.Compare(z.Zone, zone) })
}

// sameHolders reports whether a piece has the run's holders in every zone that they share.
func (r run) sameHolders(piece catalog.Change) bool {
	return !slices.ContainsFunc(piece.Zones, func(z catalog.ZoneChange) bool {
		i, shared := r.find(z.Zone)
		return shared && !slices.Equal(slices.Sorted(slices.Values(z.Holders)), slices.Sorted(slices.Values(r.zones[i].Holders)))
	})
}

// addPiece adds a staged change, which has been counted, to a run of its table.
func (s *WriteSet) addPiece(generation schema.GenerationID, piece catalog.Change, appended int64) {
	p := s.pending[generation]
	label := piece.Commit
	r := run{latest: store.Span{First: label, Last: label}}
	p.runs = slices.Clone(p.runs)
	if i := slices.IndexFunc(p.runs, func(r run) bool { return r.sameHolders(piece) }); i >= 0 && s.joinsPieces() {
		r = p.runs[i]
		if i == len(p.runs)-1 && label == s.ids.lastLabel && r.latest.Last >= s.ids.spanFloor {
			r.latest.Last = label
		} else {
			r.earlier = append(r.earlier, r.latest)
			r.latest = store.Span{First: label, Last: label}
		}
		p.runs = slices.Delete(p.runs, i, i+1)
	}
	r.zones = slices.Clone(r.zones)
	r.appended += appended
	var rows int64
	for _, z := range piece.Zones {
		rows += z.Added + z.Ended
		if i, known := r.find(z.Zone); known {
			r.zones[i].Added += z.Added
			r.zones[i].Ended += z.Ended
		} else {
			r.zones = slices.Insert(r.zones, i, z)
		}
	}
	if rows > r.largestRows {
		r.largest, r.largestRows = label, rows
	}
	p.runs = append(p.runs, r)
	s.setPending(generation, p)
}

// appendedInline counts the inline buffer's rows that are to get an offset in a numbered table.
func (p pending) appendedInline() int64 {
	n := p.appended
	for _, r := range p.runs {
		n -= r.appended
	}
	return n
}
