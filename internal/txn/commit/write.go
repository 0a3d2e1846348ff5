package commit

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/store"
	"hyades/internal/txn/conflict"
)

const (
	// Mixed batches are sorted into zones once there is this much of them, so that the results are not tiny.
	mixedRows  = 65_536
	mixedBytes = 8 << 20

	everything = math.MaxInt64
)

// write is a subtransaction's changes to one generation. Rows pass from mixed to the queue of their
// zone, and from there to holders or to the inline buffer. A sealed write set has one write for
// each change in its records, with only the table, the counts, the keys and the change.
type write struct {
	subtxn  *subtxn
	table   *schema.Table
	columns *arrow.Schema
	schemas [2]*arrow.Schema // of each part, as staged
	failure error            // some of a statement's rows were accepted, and the rest were not

	total    store.Tally
	ordinal  int64 // rows numbered so far
	appended int64 // rows that are to get an offset in a numbered table
	mixed    [2]mixed
	zones    map[schema.Zone]*zoneWrite

	keys     []*conflict.KeySet
	locks    []catalog.RowID
	locksAll bool

	// mu guards every zoneWrite's holders and failure, which staging goroutines change.
	mu sync.Mutex

	change catalog.Change // the result of sealing
}

// mixed is batches that have rows of several zones.
type mixed struct {
	recs        []arrow.RecordBatch
	picks       []map[schema.Zone][]int32
	rows, bytes int64
}

// zoneWrite is the part of a write that is in one zone.
type zoneWrite struct {
	tally   store.Tally // waiting or sent
	waiting [2]chunk
	// holders have every chunk sent so far; nil before the first. failure is why the last one fell out.
	holders []schema.NodeID
	failure error
}

// chunk is batches of one part, each of one zone.
type chunk struct {
	recs        []arrow.RecordBatch
	rows, bytes int64
}

func (sub *subtxn) write(t *schema.Table) *write {
	for _, w := range sub.writes {
		if w.table.Generation == t.Generation {
			return w
		}
	}
	columns := store.Columns(t)
	w := &write{
		subtxn: sub, table: t, columns: arrow.NewSchema(columns, nil), zones: map[schema.Zone]*zoneWrite{}, ordinal: sub.set.ids.ordinals[t.Generation],
		schemas: [2]*arrow.Schema{store.Added: arrow.NewSchema(append(store.Identity.Fields(), columns...), nil), store.Ended: store.Identity},
	}
	sub.writes = append(sub.writes, w)
	return w
}

func sortedZones[V any](m map[schema.Zone]V) []schema.Zone { return slices.Sorted(maps.Keys(m)) }

func (w *write) changesRows() bool { return w.total != store.Tally{} }
func (w *write) empty() bool       { return !w.changesRows() && len(w.locks) == 0 && !w.locksAll }

// outdated reports whether the write set has redefined the table since the write began.
func (w *write) outdated() bool {
	now := w.subtxn.set.snapshot.TableByGeneration(w.table.Generation)
	return now != w.table && !reflect.DeepEqual(now, w.table)
}

// buffer takes ownership of a batch whose rows go to the given zones.
func (w *write) buffer(part store.Part, rec arrow.RecordBatch, picks map[schema.Zone][]int32) error {
	w.total[part] += rec.NumRows()
	m, size := &w.mixed[part], batch.Size(rec)
	if len(picks) == 1 && len(m.recs) == 0 {
		return w.addToZone(part, sortedZones(picks)[0], rec)
	}
	m.recs = append(m.recs, rec)
	m.picks = append(m.picks, picks)
	m.rows += rec.NumRows()
	m.bytes += size
	w.subtxn.addBuffered(size)
	// Only keys interleave zones. Blocks straddle one batch, and the next need no copy.
	if m.rows >= mixedRows || m.bytes >= mixedBytes || len(picks) == 1 && rec.NumRows() > 1 {
		return w.splitByZone(part)
	}
	return nil
}

// splitByZone moves the mixed batches to their zones' queues.
func (w *write) splitByZone(part store.Part) error {
	defer w.dropMixed(part)
	m := w.mixed[part]
	byZone := map[schema.Zone][][]int32{}
	for i, picks := range m.picks {
		for zone, rows := range picks {
			if byZone[zone] == nil {
				byZone[zone] = make([][]int32, len(m.recs))
			}
			byZone[zone][i] = rows
		}
	}
	for _, zone := range sortedZones(byZone) {
		if err := w.addToZone(part, zone, batch.Gather(m.recs, byZone[zone])); err != nil {
			return err
		}
	}
	return nil
}

func (w *write) dropMixed(part store.Part) {
	batch.Release(w.mixed[part].recs)
	w.subtxn.addBuffered(-w.mixed[part].bytes)
	w.mixed[part] = mixed{}
}

// addToZone takes ownership of a batch of one zone. Added rows get their identities here, so
// that ordinals run on within a zone and compress to nothing.
func (w *write) addToZone(part store.Part, zone schema.Zone, rec arrow.RecordBatch) error {
	n := rec.NumRows()
	numbering := part == store.Added && w.table.Kind != schema.IndexTable
	if numbering {
		defer rec.Release()
		first := w.ordinal
		w.ordinal += n
		rec = array.NewRecordBatch(w.schemas[part], append([]arrow.Array{
			batch.Constant(n, int32(zone)), batch.Constant(n, int64(w.subtxn.id)), batch.Integers(n, func(i int64) int64 { return first + i }),
		}, rec.Columns()...), n)
	}
	w.enqueue(part, zone, rec)
	if !numbering {
		return nil
	}
	for _, index := range w.subtxn.set.snapshot.Indexes(w.table.ID) {
		var values []arrow.Array
		for _, c := range index.Columns[1:] {
			values = append(values, rec.Column(store.IdentityWidth+w.table.Positions([]schema.ColumnID{c.ID})[0]))
		}
		if err := w.subtxn.write(index).addEntries(rec.Columns()[:store.IdentityWidth], values); err != nil {
			return err
		}
	}
	return nil
}

// enqueue takes ownership of a batch of one zone, whose rows have their identities.
func (w *write) enqueue(part store.Part, zone schema.Zone, rec arrow.RecordBatch) {
	z := w.zones[zone]
	if z == nil {
		z = new(zoneWrite)
		w.zones[zone] = z
	}
	n, size := rec.NumRows(), batch.Size(rec)
	z.tally[part] += n
	z.waiting[part].append(chunk{[]arrow.RecordBatch{rec}, n, size})
	w.subtxn.addBuffered(size)
}

func (c *chunk) append(more chunk) {
	c.recs = append(c.recs, more.recs...)
	c.rows += more.rows
	c.bytes += more.bytes
}

// cut removes and returns the first rows of c, up to a limit.
func (c *chunk) cut(limit int64) (head chunk) {
	if c.rows <= limit {
		head, *c = *c, chunk{}
		return head
	}
	for head.rows+c.recs[0].NumRows() <= limit {
		head.recs = append(head.recs, c.recs[0])
		head.rows += c.recs[0].NumRows()
		c.recs = c.recs[1:]
	}
	if rec, n := c.recs[0], limit-head.rows; n > 0 {
		head.recs = append(head.recs, rec.NewSlice(0, n))
		c.recs[0] = rec.NewSlice(n, rec.NumRows())
		rec.Release()
	}
	head.rows, head.bytes = limit, c.bytes*limit/c.rows
	*c = chunk{slices.Clone(c.recs), c.rows - limit, c.bytes - head.bytes}
	return head
}

// dequeue takes out what waits in some zones, up to a limit of rows in each. The caller releases it.
func (w *write) dequeue(part store.Part, zones []schema.Zone, limit int64) chunk {
	var c chunk
	for _, zone := range zones {
		c.append(w.zones[zone].waiting[part].cut(limit))
	}
	w.subtxn.addBuffered(-c.bytes)
	return c
}

var parts = []store.Part{store.Added, store.Ended}

// release frees what has not been staged.
func (w *write) release() {
	for _, part := range parts {
		w.dropMixed(part)
		batch.Release(w.dequeue(part, sortedZones(w.zones), everything).recs)
	}
}

// summarize counts the write's rows in each zone, and names their holders.
func (w *write) summarize() {
	w.change = catalog.Change{Commit: w.subtxn.id}
	for _, zone := range sortedZones(w.zones) {
		z := w.zones[zone]
		w.change.Zones = append(w.change.Zones, catalog.ZoneChange{Zone: zone, Added: z.tally[store.Added], Ended: z.tally[store.Ended], Holders: z.holders})
	}
}
