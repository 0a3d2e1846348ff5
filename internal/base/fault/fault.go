// Package fault names the steps at which a test may crash a node or fail a call.
// A binary built without the tag "faults" has none of the machinery.
package fault

// Step is a point on the write path.
type Step string

// The steps of a commit, in order.
const (
	IntentWritten Step = "intent-written" // a large change set is announced
	ChunkStaged   Step = "chunk-staged"   // a holder has fsynced part of it
	Staged        Step = "staged"         // every zone is on enough holders
	Validated     Step = "validated"      // the etcd transaction is about to be sent
	Committed     Step = "committed"      // etcd has answered
	Applying      Step = "applying"       // a copy has changed its rows, but not yet its range
	Applied       Step = "applied"        // a copy has applied the record
	Acknowledging Step = "acknowledging"  // the client is about to be told
)

// The steps of a refresh, before its commit.
const (
	Extracted  Step = "extracted"  // a node has read and staged an extract's rows
	Publishing Step = "publishing" // the refresh's owner has every extract's
)

// Forgetting, if it fails, has a commit acknowledged and not made. It shows that the tests would notice.
const Forgetting Step = "forgetting"

// DirVariable names the directory that a test arms steps in: a file named after
// the step, holding Crash or Fail, fires once.
const DirVariable = "HYADES_FAULT_DIR"

// StateQuota names a variable of the environment that replaces etcd's quota, in bytes.
const StateQuota = "HYADES_FAULT_STATE_QUOTA"

// What an armed step does.
const (
	Crash = "crash"
	Fail  = "fail"
)
