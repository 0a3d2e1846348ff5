package task

// State is how far a task has got, for a record of it that outlives the task. The values are stored, and shown to users.
type State string

// The states.
const (
	Queued    State = "queued"
	Running   State = "running"
	Done      State = "done"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)
