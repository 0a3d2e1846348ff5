package catalog

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// Source returns the named source, or nil.
func (d *definitions) Source(name string) *schema.Source {
	for _, s := range d.sources {
		if s.Name == name {
			return s
		}
	}
	return nil
}

// SourceByID returns a source, or nil.
func (d *definitions) SourceByID(id schema.SourceID) *schema.Source { return d.sources[id] }

// Sources lists the sources by name.
func (d *definitions) Sources() []*schema.Source {
	return slices.SortedFunc(maps.Values(d.sources), func(a, b *schema.Source) int { return cmp.Compare(a.Name, b.Name) })
}

// Extracts lists the extracts, oldest first.
func (d *definitions) Extracts() []*schema.Table { return d.extracts }

// QueryOf returns a view, or a derived extract's query as a view of its id and name; nil for any other relation.
func (d *definitions) QueryOf(id schema.RelationID) *schema.View {
	t := d.tables[id]
	if t == nil || !t.Kind.Materialized() || t.Extract.Derived == nil {
		return d.views[id]
	}
	v := *t.Extract.Derived
	v.ID, v.Name = t.ID, t.Name
	return &v
}

// putQuery undoes QueryOf.
func (d *definitions) putQuery(v *schema.View) {
	t := d.tables[v.ID]
	if t == nil {
		d.views[v.ID] = v
		return
	}
	t, extract := t.Clone(), *t.Extract
	t.Extract, extract.Derived = &extract, v
	d.tables[t.ID] = t
}

// Freshness is how an extract's refreshes have gone. It is kept apart from the definition, which a refresh may leave alone.
type Freshness struct {
	// Refreshed is when the last refresh that was published began to read, and Verified the same for one that saw every row.
	Refreshed time.Time `json:"refreshed,omitzero"`
	Verified  time.Time `json:"verified,omitzero"`
	// Scheduled is when the schedule last asked for a refresh.
	Scheduled time.Time `json:"scheduled,omitzero"`
	// Failures counts those since Refreshed. Error is the last one's, and Retry is when to try again before the schedule does.
	Failures int       `json:"failures,omitempty"`
	Error    string    `json:"error,omitempty"`
	Retry    time.Time `json:"retry,omitzero"`

	modified schema.Revision
}

// Freshness returns how an extract's refreshes have gone.
func (s *Snapshot) Freshness(extract schema.RelationID) Freshness { return s.freshness[extract] }

// PutFreshness replaces an extract's freshness, and fails the change if another has.
func (t *Txn) PutFreshness(extract schema.RelationID, f Freshness) {
	t.RequireDefinitions() // which say that the extract has not been dropped
	t.raw.IfModifiedAt(idKey(freshnessKind, extract), t.base.freshness[extract].modified)
	f.Error = clip(f.Error)
	t.raw.Put(idKey(freshnessKind, extract), encode(f))
}

// RefreshState is how far a refresh, or its work on one extract, has got.
type RefreshState string

// The states. Only an extract's step is ever Ready: read, and waiting for the others.
const (
	Queued    RefreshState = "queued"
	Running   RefreshState = "running"
	Ready     RefreshState = "ready"
	Done      RefreshState = "done"
	Failed    RefreshState = "failed"
	Cancelled RefreshState = "cancelled"
)

// Refresh is the record of a refresh, under the id of its task, which it outlives.
type Refresh struct {
	ID int64 `json:"id"`
	// User is empty if the schedule asked.
	User      string        `json:"user,omitempty"`
	State     RefreshState  `json:"state"`
	Attempt   int           `json:"attempt,omitempty"`
	Owner     string        `json:"owner,omitempty"`
	Requested time.Time     `json:"requested"`
	Finished  time.Time     `json:"finished,omitzero"`
	Error     *sqlerr.Error `json:"error,omitempty"`
	Steps     []RefreshStep `json:"steps"`
}

// RefreshStep is a refresh's work on one extract.
type RefreshStep struct {
	Extract schema.RelationID `json:"extract"`
	Name    string            `json:"name"`
	State   RefreshState      `json:"state"`
	// Mode is full, incremental, verified (incremental, and then compared) or unchanged.
	Mode     string    `json:"mode,omitempty"`
	Node     string    `json:"node,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
	// Read counts rows from the source, and Nulled the values among them that stand for none, such as a zero date.
	Read    int64    `json:"read,omitempty"`
	Added   int64    `json:"added,omitempty"`
	Removed int64    `json:"removed,omitempty"`
	Nulled  int64    `json:"nulled,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

// Refresh returns the record of a refresh.
func (s *Snapshot) Refresh(id int64) (Refresh, bool) {
	r, ok := s.refreshes[id]
	return r, ok
}

// Refreshes lists the records, oldest first.
func (s *Snapshot) Refreshes() []Refresh {
	return slices.SortedFunc(maps.Values(s.refreshes), func(a, b Refresh) int { return cmp.Or(a.Requested.Compare(b.Requested), cmp.Compare(a.ID, b.ID)) })
}

// PutRefresh writes the record of a refresh.
func (t *Txn) PutRefresh(r Refresh) {
	r.Error = clipped(r.Error)
	t.raw.Put(idKey(refreshKind, r.ID), encode(r))
}

// DeleteRefresh forgets a refresh.
func (t *Txn) DeleteRefresh(id int64) { t.raw.Delete(idKey(refreshKind, id)) }
