package catalog

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"hyades/internal/schema"
	"hyades/internal/sqlerr"
	"hyades/internal/state"
)

// Every node holds the cluster's state in memory, and every voter in etcd too. So whatever users can
// make grow has a limit, as a share of the smallest node's --memory. A limit refuses only growth:
// a DROP works however far past it the cluster is, as it may be after a smaller node has joined.

const (
	// maxDefinitionBytes bounds one definition, and again one object's privileges and comments.
	maxDefinitionBytes = 1 << 20
	// keyOverhead is charged for each key, and stands for its place in the indexes of etcd and of the mirror.
	keyOverhead = 512
	// maxUncommittedCounters bounds the counters of sequences that no commit has made.
	maxUncommittedCounters = 10_000
	// maxErrorBytes bounds each part of an error that is kept in a record.
	maxErrorBytes = 2 << 10
)

// share returns a thirty-second of the smallest node's memory, within bounds.
func (s *Snapshot) share(least, most int64) int64 {
	if s.leastMemory == 0 {
		return most
	}
	return min(max(s.leastMemory/32, least), most)
}

// LogBudget is the size of log past which records carry no rows. It is also the budget of etcd's history.
func (s *Snapshot) LogBudget() int64 { return s.share(4<<20, 32<<20) }

// TaskBudget bounds the tasks that are queued, and again the records of jobs that have ended.
func (s *Snapshot) TaskBudget() int64 { return s.share(4<<20, 32<<20) }

// definitionLimit bounds DefinitionBytes.
func (s *Snapshot) definitionLimit() int64 { return s.share(8<<20, 64<<20) }

// isDefinition reports whether keys of a kind count towards DefinitionBytes.
func isDefinition(kind string) bool {
	switch kind {
	case schemaKind, tableKind, viewKind, sequenceKind, sourceKind, userKind, accessKind, mapKind:
		return true
	}
	return false
}

func chargeOf(kv state.KV) int64 {
	if kv.Deleted {
		return 0
	}
	return int64(keyOverhead + len(kv.Key) + len(kv.Value))
}

// charge counts a change to a definition's key.
func (b *builder) charge(kv state.KV) {
	charges := own(b, "charges", &b.charges)
	b.DefinitionBytes += chargeOf(kv) - charges[kv.Key]
	if kv.Deleted {
		delete(charges, kv.Key)
	} else {
		charges[kv.Key] = chargeOf(kv)
	}
}

// checkLimits refuses a change that would take the cluster's state past a limit.
func (t *Txn) checkLimits() error {
	var definitions []state.KV
	for kv := range t.raw.Writes() {
		var err error
		switch kind, name, _ := strings.Cut(kv.Key, "/"); {
		case isDefinition(kind):
			definitions = append(definitions, kv)
		case kv.Deleted:
		case kind == taskKind:
			err = t.base.checkTask(kv)
		case kind == counterKind && !t.raw.Puts(versionKey):
			err = t.base.checkCounter(name)
		}
		if err != nil {
			return err
		}
	}
	return t.base.checkDefinitions(definitions)
}

func (s *Snapshot) checkDefinitions(changes []state.KV) error {
	total, limit := s.DefinitionBytes, s.definitionLimit()
	for _, kv := range changes {
		growth := chargeOf(kv) - s.charges[kv.Key]
		if growth > 0 && len(kv.Value) > maxDefinitionBytes && !strings.HasPrefix(kv.Key, mapKind) {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "a definition of %d KiB is larger than the limit of %s", len(kv.Value)>>10, mebibytes(maxDefinitionBytes)).
				WithDetail("A table's defaults and constraints are part of its definition. An object's comments and grants together have the same limit.")
		}
		total += growth
	}
	switch {
	case total <= s.DefinitionBytes || total <= limit/temporaryFraction:
		return nil
	case total > limit:
		return errDefinitionsFull("the cluster's definitions", limit)
	}
	next, err := s.advance(changes, s.Revision)
	if err != nil {
		return err
	}
	before := s.accounts()
	for a, bytes := range next.accounts() {
		role := next.RoleByID(a.owner)
		switch {
		case bytes <= before[a] || role == nil:
		case a.temporary && bytes > limit/temporaryFraction:
			return errDefinitionsFull(fmt.Sprintf("the temporary definitions of role %q", role.Name), limit/temporaryFraction)
		case !role.IsSuperuser() && bytes > limit/4*3:
			return errDefinitionsFull(fmt.Sprintf("the definitions of role %q", role.Name), limit/4*3)
		}
	}
	return nil
}

func errDefinitionsFull(what string, limit int64) error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "%s would be larger than the limit of %s", what, mebibytes(limit)).
		WithDetail("Every node holds them in memory, so the limit follows the smallest node's --memory.").
		WithHint("Drop what is no longer needed.")
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.3g MiB", float64(bytes)/(1<<20)) }

// account is the part of the definitions that one role answers for, so that no role can take all the room.
type account struct {
	owner     schema.RoleID
	temporary bool
}

// temporaryFraction of the limit is open to each role's temporary definitions, which any user may make.
const temporaryFraction = 8

func (s *Snapshot) accounts() map[account]int64 {
	accounts := map[account]int64{}
	add := func(o schema.Object, schemaName, key string) account {
		a := account{s.Access(o).Owner, schema.TempID(schemaName) != 0}
		accounts[a] += s.charges[key] + s.charges[nameKey(accessKind, o.Key())]
		return a
	}
	for name := range s.schemas {
		add(schema.Object{Schema: name}, name, nameKey(schemaKind, name))
	}
	for id := range s.sources {
		add(schema.Object{Source: id}, "", idKey(sourceKind, id))
	}
	for id, v := range s.views {
		add(schema.Object{Relation: id}, v.Name.Schema, idKey(viewKind, id))
	}
	for id, q := range s.sequences {
		add(schema.Object{Relation: cmp.Or(q.Table, id)}, q.Name.Schema, idKey(sequenceKind, id))
	}
	oldest := map[schema.Layout]*schema.Table{} // which answers for a map that tables share
	for _, t := range s.tables {
		if other := oldest[t.Layout]; other == nil || t.ID < other.ID {
			oldest[t.Layout] = t
		}
	}
	for id, t := range s.tables {
		owned := id
		if t.Index != nil {
			owned = t.Index.Base
		}
		a := add(schema.Object{Relation: owned}, t.Name.Schema, idKey(tableKind, id))
		if oldest[t.Layout] == t {
			accounts[a] += s.charges[mapKey(t.Layout)]
		}
	}
	for name, r := range s.roles {
		accounts[account{owner: r.ID}] += s.charges[nameKey(userKind, name)]
	}
	return accounts
}

// checkTask refuses a large task while the queue is full. Small ones, such as a commit's permit, are bounded by their number.
func (s *Snapshot) checkTask(kv state.KV) error {
	if len(kv.Value) <= keyOverhead {
		return nil
	}
	total := chargeOf(kv)
	for _, t := range s.tasks {
		total += t.bytes
	}
	if total > s.TaskBudget() {
		return sqlerr.New(sqlerr.InsufficientResources, "the jobs and refreshes that wait or run would be larger than the limit of %s", mebibytes(s.TaskBudget())).
			WithHint("system.jobs and system.refreshes list them.")
	}
	return nil
}

// checkCounter bounds the counters that transactions leave when they make a sequence, draw from it and roll back.
func (s *Snapshot) checkCounter(name string) error {
	if len(s.counters) < len(s.sequences)+maxUncommittedCounters {
		return nil
	}
	id, _ := strconv.ParseInt(name, 10, 64) // PutCounter wrote it
	generation := schema.GenerationID(id)
	if _, exists := s.counters[generation]; exists || s.sequenceGenerations()[generation] {
		return nil
	}
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "%d sequences have been used in transactions that did not commit them", maxUncommittedCounters).
		WithHint("Commit the sequence before drawing from it. The others are forgotten after %v.", abandonedCounterAge)
}

// clipped returns an error that is short enough to keep in a record: a message may quote a value of any size.
func clipped(e *sqlerr.Error) *sqlerr.Error {
	if e == nil {
		return nil
	}
	c := *e
	c.Message, c.Detail, c.Hint, c.Where = clip(c.Message), clip(c.Detail), clip(c.Hint), clip(c.Where)
	return &c
}

func clip(text string) string {
	if len(text) <= maxErrorBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxErrorBytes-len("...")], "") + "..."
}
