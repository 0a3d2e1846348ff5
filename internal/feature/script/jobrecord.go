package script

import (
	"encoding/json"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/task"
)

// jobs has the records, by id.
var jobs = catalog.NewSpace[int64, jobRecord]("job")

// jobRecord is the record of a script's function that runs in the background, under the id of its task, which it outlives.
// Its JSON is a storage format.
type jobRecord struct {
	ID    int64         `json:"id"`
	Name  string        `json:"name"`
	Role  schema.RoleID `json:"role"`
	State task.State    `json:"state"`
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
}

// listJobs lists the records, oldest first.
func listJobs(s *catalog.Snapshot) []jobRecord {
	records := jobs.Values(s)
	slices.SortStableFunc(records, func(a, b jobRecord) int { return a.Submitted.Compare(b.Submitted) })
	return records
}

func putJob(txn *catalog.Txn, j jobRecord) {
	j.Error = catalog.ClipError(j.Error)
	jobs.Put(txn, j.ID, j)
}
