package catalog

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"hyades/internal/base/schema"
)

// Task is background work that one node at a time may do.
type Task struct {
	ID    int64           `json:"id"`
	Kind  string          `json:"kind"`
	Body  json.RawMessage `json:"body"`
	Needs []Need          `json:"needs,omitempty"`
	// Standing marks a task that never ends by itself, and so is not counted among those that a node has room for.
	Standing bool `json:"standing,omitempty"`

	queued schema.Revision // at which its key was created
	bytes  int64           // its charge against TaskBudget
}

// Need is a share of a limited resource. A task waits until its needs fit beside those of all the tasks before it.
type Need struct {
	Resource string `json:"resource"`
	Amount   int    `json:"amount"`
	// Of is how much there is, for all tasks together.
	Of int `json:"of"`
}

// Claim says which node has a task. It lasts no longer than that node's lease.
type Claim struct {
	// ID was made by the claiming process.
	ID   int64         `json:"id"`
	Task int64         `json:"task"`
	Node schema.NodeID `json:"node"`

	taken schema.Revision // at which its key was written
}

// Tasks lists the tasks in the order that they were queued.
func (s *Snapshot) Tasks() []Task {
	return slices.SortedFunc(maps.Values(s.tasks), func(a, b Task) int { return cmp.Or(cmp.Compare(a.queued, b.queued), cmp.Compare(a.ID, b.ID)) })
}

// Task returns a task that is queued or claimed.
func (s *Snapshot) Task(id int64) (Task, bool) {
	t, ok := s.tasks[id]
	return t, ok
}

// HasTask reports whether a task is queued or claimed.
func (s *Snapshot) HasTask(id int64) bool {
	_, ok := s.tasks[id]
	return ok
}

// Claim returns a task's claim.
func (s *Snapshot) Claim(task int64) (Claim, bool) {
	c, ok := s.claims[task]
	return c, ok
}

// ClaimHeld reports whether a claim is still in force.
func (s *Snapshot) ClaimHeld(c Claim) bool { return s.claims[c.Task] == c }

// PutTask queues a task.
func (t *Txn) PutTask(task Task) { t.raw.Put(idKey(taskKind, task.ID), encode(task)) }

// PutClaim claims a task, and fails the change if it has ended or another node has it.
func (t *Txn) PutClaim(c Claim) {
	t.raw.IfExists(idKey(taskKind, c.Task))
	t.raw.IfModifiedAt(idKey(claimKind, c.Task), 0)
	t.raw.PutLeased(idKey(claimKind, c.Task), encode(c), t.lease)
}

// RequireClaim fails the change unless a claim from a snapshot is still in force.
func (t *Txn) RequireClaim(c Claim) { t.raw.IfModifiedAt(idKey(claimKind, c.Task), c.taken) }

// EndTask deletes a task with its claim, and fails the change if it has ended already.
func (t *Txn) EndTask(id int64) {
	t.raw.IfExists(idKey(taskKind, id))
	t.raw.Delete(idKey(taskKind, id))
	t.raw.Delete(idKey(claimKind, id))
}
