package catalog

import (
	"maps"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// Streams lists the streams, engines' inboxes among them, oldest first.
func (d *definitions) Streams() []*schema.Table { return d.streams }

// Tail is the end of a stream. It outlasts a rewrite of the table, and so is not part of a Head.
type Tail struct {
	// Next is the offset of the next row.
	Next int64 `json:"next"`
	// Time is that of the last append, and never goes back.
	Time time.Time `json:"time"`
}

// Tail returns the end of a stream.
func (s *Snapshot) Tail(stream schema.RelationID) Tail { return s.tails[stream] }

// Oldest returns the first offset that a stream still has. Offsets are dense, and only the first are ever removed.
func (s *Snapshot) Oldest(t *schema.Table) int64 {
	return s.tails[t.ID].Next - s.Head(t.Generation).Rows
}

// PutTail moves the end of a stream. The change must also append to its log, which makes it conditional.
func (t *Txn) PutTail(stream schema.RelationID, tail Tail) {
	t.raw.Put(idKey(tailKind, stream), encode(tail))
}

// Numbering gives a change's rows their place in a stream.
type Numbering struct {
	// Base is the offset of the first row of the change's transaction. Its own are those from First up to Next.
	Base  int64     `json:"base"`
	First int64     `json:"first"`
	Next  int64     `json:"next"`
	Time  time.Time `json:"time"`
}

// Batches decodes the rows that a change has in its record: their identities, and then the table's columns.
func (c Change) Batches() ([]arrow.RecordBatch, error) {
	recs, err := batch.Decode(c.Rows)
	for i := 0; c.Numbering != nil && i < len(recs); i++ {
		columns, rows := slices.Clone(recs[i].Columns()), recs[i].NumRows()
		last := len(columns) - 1
		offsets, times := columns[last-1].(*array.Int64), columns[last].(*array.Timestamp)
		columns[last-1] = batch.Integers(rows, func(row int64) int64 {
			if offset := offsets.Value(int(row)); offset >= 0 { // it is only being rewritten
				return offset
			}
			return c.Numbering.Base - 1 - offsets.Value(int(row))
		})
		micros := batch.Integers(rows, func(row int64) int64 {
			if offsets.Value(int(row)) >= 0 {
				return int64(times.Value(int(row)))
			}
			return c.Numbering.Time.UnixMicro()
		})
		columns[last] = array.NewTimestampData(array.NewData(times.DataType(), int(rows), micros.Data().Buffers(), nil, 0, 0))
		recs[i] = array.NewRecordBatch(recs[i].Schema(), columns, rows)
	}
	return recs, err
}

// EngineTask is the kind of the task that runs an engine. It has the engine's id, and comes and goes with its definition.
const EngineTask = "engine"

// The inputs of an engine.
const (
	FromStream = iota
	FromInbox
)

// Progress is how far an engine has got. It is committed with the engine's output.
type Progress struct {
	// Next has the offset of the next row of each input, and Saved the same for the checkpoint.
	// They differ for one input at most, so the rows between can be replayed in their order.
	Next  [2]int64 `json:"next"`
	Saved [2]int64 `json:"saved"`
	// Emitted counts the rows of output. Keys and Bytes measure the checkpoint.
	Emitted int64 `json:"emitted,omitempty"`
	Keys    int64 `json:"keys,omitempty"`
	Bytes   int64 `json:"bytes,omitempty"`
	// Error has stopped the engine, at the next row of the input Failed.
	Error  *sqlerr.Error `json:"error,omitempty"`
	Failed int           `json:"failed,omitempty"`

	modified schema.Revision
}

// Progress returns how far an engine has got.
func (s *Snapshot) Progress(engine *schema.Table) Progress {
	if p, ok := s.progress[engine.ID]; ok {
		return p
	}
	start := [2]int64{FromStream: engine.Engine.Start}
	return Progress{Next: start, Saved: start}
}

// PutProgress replaces an engine's progress by one that was made from it, and fails the change if another has.
func (t *Txn) PutProgress(engine schema.RelationID, p Progress) {
	t.RequireDefinitions()
	t.raw.IfModifiedAt(idKey(progressKind, engine), p.modified)
	p.Error = clipped(p.Error)
	t.raw.Put(idKey(progressKind, engine), encode(p))
}

// Subscription is where a named subscription has got to.
type Subscription struct {
	Stream schema.RelationID `json:"stream"`
	Role   schema.RoleID     `json:"role"`
	Name   string            `json:"name"`
	Next   int64             `json:"next"`
}

func (s Subscription) key() string {
	return nameKey(idKey(idKey(subscriptionKind, s.Stream), s.Role), s.Name)
}

// Subscription returns the one that has another's stream, role and name.
func (s *Snapshot) Subscription(like Subscription) (Subscription, bool) {
	found, ok := s.subscriptions[like.key()]
	return found, ok
}

// Subscriptions lists the named subscriptions.
func (s *Snapshot) Subscriptions() (list []Subscription) {
	for _, key := range slices.Sorted(maps.Keys(s.subscriptions)) {
		list = append(list, s.subscriptions[key])
	}
	return list
}

// PutSubscription saves a named subscription's place.
func (t *Txn) PutSubscription(s Subscription) {
	t.RequireDefinitions()
	t.raw.Put(s.key(), encode(s))
}

// DeleteSubscription forgets a named subscription.
func (t *Txn) DeleteSubscription(s Subscription) { t.raw.Delete(s.key()) }

// followStreams starts and ends what is kept beside the definitions of streams and engines.
func (t *Txn) followStreams(next *Snapshot) {
	for _, now := range next.streams {
		if now.Engine != nil && t.base.tables[now.ID] == nil {
			t.PutTask(Task{ID: int64(now.ID), Kind: EngineTask, Standing: true})
		}
	}
	for _, old := range t.base.streams {
		if next.tables[old.ID] != nil {
			continue
		}
		t.raw.Delete(idKey(tailKind, old.ID))
		prefix := idKey(subscriptionKind, old.ID)
		t.raw.DeleteRange(prefix+"/", prefix+"0") // "0" is the byte after "/"
		if old.Engine != nil {
			t.raw.Delete(idKey(progressKind, old.ID))
			t.EndTask(int64(old.ID))
		}
	}
}
