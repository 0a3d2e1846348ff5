package catalog

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// Job is the record of a script's function that runs in the background, under the id of its task, which it outlives.
type Job struct {
	ID    int64         `json:"id"`
	Name  string        `json:"name"`
	Role  schema.RoleID `json:"role"`
	State RefreshState  `json:"state"`
	Node  string        `json:"node,omitempty"`
	// Attempt counts its starts. Wrote is set in the first commit that it makes, and Restart lets it start again even then.
	Attempt   int       `json:"attempt,omitempty"`
	Wrote     bool      `json:"wrote,omitempty"`
	Restart   bool      `json:"restart,omitempty"`
	Submitted time.Time `json:"submitted"`
	Started   time.Time `json:"started,omitzero"`
	Finished  time.Time `json:"finished,omitzero"`
	// Messages is the end of what it has printed. Shown is the start of its Result, as text.
	Messages string          `json:"messages,omitempty"`
	Result   json.RawMessage `json:"result,omitempty"`
	Shown    string          `json:"shown,omitempty"`
	Error    *sqlerr.Error   `json:"error,omitempty"`

	// Bytes is the size of the record as it was last read.
	Bytes int `json:"-"`
}

// Job returns the record of a job.
func (s *Snapshot) Job(id int64) (Job, bool) {
	j, ok := s.jobs[id]
	return j, ok
}

// Jobs lists the records, oldest first.
func (s *Snapshot) Jobs() []Job {
	return slices.SortedFunc(maps.Values(s.jobs), func(a, b Job) int { return cmp.Or(a.Submitted.Compare(b.Submitted), cmp.Compare(a.ID, b.ID)) })
}

// PutJob writes the record of a job.
func (t *Txn) PutJob(j Job) {
	j.Error = clipped(j.Error)
	t.raw.Put(idKey(jobKind, j.ID), encode(j))
}

// DeleteJob forgets a job.
func (t *Txn) DeleteJob(id int64) { t.raw.Delete(idKey(jobKind, id)) }
