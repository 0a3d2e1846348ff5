package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/kv"
)

// Every node holds the cluster's state in memory, and every voter in etcd too. So whatever users can
// make grow has a limit, as a share of the smallest node's --memory. A limit refuses only growth:
// a DROP works however far past it the cluster is, as it may be after a smaller node has joined.

const (
	// maxDefinitionBytes bounds one definition, and again one object's privileges and comments.
	maxDefinitionBytes = 1 << 20
	// keyOverhead is charged for each key, and stands for its place in the indexes of etcd and of the mirror.
	keyOverhead = 512
	// roleAllowance is the size up to which a role that exists can always be changed.
	roleAllowance = 4 << 10
	// maxUncommittedCounters bounds each user's counters of sequences that no commit has made.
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

// TaskBudget bounds the tasks that are queued, and again the records that outlive them.
func (s *Snapshot) TaskBudget() int64 { return s.share(4<<20, 32<<20) }

// definitionLimit bounds DefinitionBytes, and again the placements. Those grow as rows are written,
// which must go on when the definitions are full.
func (s *Snapshot) definitionLimit() int64 { return s.share(8<<20, 64<<20) }

// isDefinition reports whether keys of a kind count towards definitionLimit.
func isDefinition(kind string) bool {
	switch kind {
	case schemaKind, tableKind, viewKind, sequenceKind, userKind, accessKind, placementKind:
		return true
	}
	return globalDecoders[schema.Class(kind)] != nil
}

func isPlacement(change kv.KV) bool { return strings.HasPrefix(change.Key, placementKind+"/") }

func chargeOf(change kv.KV) int64 {
	if change.Deleted {
		return 0
	}
	return int64(keyOverhead + len(change.Key) + len(change.Value))
}

// charge counts a change to a definition's key.
func (b *builder) charge(change kv.KV) {
	charges := writable(b, "charges", &b.charges)
	if growth := chargeOf(change) - charges[change.Key]; isPlacement(change) {
		b.placementBytes += growth
	} else {
		b.DefinitionBytes += growth
	}
	if change.Deleted {
		delete(charges, change.Key)
	} else {
		charges[change.Key] = chargeOf(change)
	}
}

// checkLimits refuses a change that would take the cluster's state past a limit.
func (t *Txn) checkLimits() error {
	var definitions []kv.KV
	for change := range t.raw.Writes() {
		var err error
		switch kind, name, _ := strings.Cut(change.Key, "/"); {
		case isDefinition(kind):
			definitions = append(definitions, change)
		case change.Deleted:
		case kind == taskKind:
			err = t.base.checkTask(change)
		case kind == counterKind && !t.raw.Puts(versionKey):
			err = t.base.checkCounter(name, change)
		}
		if err != nil {
			return err
		}
	}
	return t.base.checkDefinitions(definitions)
}

// pool is one of the two kinds of keys that definitionLimit bounds, as messages name it.
type pool string

const (
	definitionPool pool = "definitions"
	placementPool  pool = "placements of zones"
)

func (s *Snapshot) checkDefinitions(changes []kv.KV) error {
	var definitions, placements int64 // by how much they grow
	for _, change := range changes {
		growth := chargeOf(change) - s.charges[change.Key]
		switch {
		case isPlacement(change):
			placements += growth
		case growth > 0 && len(change.Value) > maxDefinitionBytes:
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "a definition of %d KiB is larger than the limit of %s", len(change.Value)>>10, mebibytes(maxDefinitionBytes)).
				WithDetail("A table's defaults and constraints are part of its definition. An object's comments and grants together have the same limit.")
		case growth > 0 && strings.HasPrefix(change.Key, userKind+"/") && s.charges[change.Key] > 0 && chargeOf(change) <= roleAllowance:
			// A password must be able to change, or to expire, in a cluster that is full.
		default:
			definitions += growth
		}
	}
	if err := s.checkPool(definitionPool, s.DefinitionBytes, definitions, changes); err != nil {
		return err
	}
	return s.checkPool(placementPool, s.placementBytes, placements, changes)
}

// checkPool refuses changes that make a pool, or a part of it, grow past its limit.
func (s *Snapshot) checkPool(p pool, size, growth int64, changes []kv.KV) error {
	limit := s.definitionLimit()
	switch {
	case growth <= 0 || size+growth <= limit/temporaryFraction:
		return nil
	case size+growth > limit:
		return errDefinitionsFull(fmt.Sprintf("the cluster's %s", p), limit)
	}
	next, err := s.advance(changes, s.Revision)
	if err != nil {
		return err
	}
	before, after := s.accounts(p), next.accounts(p)
	for a, bytes := range after {
		role := next.RoleByID(a.owner)
		if a.temporary && role != nil && bytes > max(before[a], limit/temporaryFraction) {
			return errDefinitionsFull(fmt.Sprintf("the temporary %s of role %q", p, role.Name), limit/temporaryFraction)
		}
	}
	// The last quarter is kept for superusers.
	if next.ordinaryBytes(after) > max(next.ordinaryBytes(before), limit/4*3) {
		return errDefinitionsFull(fmt.Sprintf("the %s of all roles but superusers", p), limit/4*3)
	}
	return nil
}

// ordinaryBytes sums the accounts of the roles that are not superusers.
func (s *Snapshot) ordinaryBytes(accounts map[account]int64) (sum int64) {
	for a, bytes := range accounts {
		if role := s.RoleByID(a.owner); role != nil && !role.IsSuperuser() {
			sum += bytes
		}
	}
	return sum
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

func (s *Snapshot) accounts(p pool) map[account]int64 {
	if p == placementPool {
		return s.placementAccounts()
	}
	accounts := map[account]int64{}
	add := func(o schema.Object, schemaName, key string) {
		accounts[s.accountOf(o, schemaName)] += s.charges[key] + s.charges[nameKey(accessKind, o.Key())]
	}
	for name := range s.schemas {
		add(schema.Object{Schema: name}, name, nameKey(schemaKind, name))
	}
	for o := range s.globals {
		add(o, "", globalKey(o))
	}
	for id, v := range s.views {
		add(schema.Object{Relation: id}, v.Name.Schema, idKey(viewKind, id))
	}
	for id, q := range s.sequences {
		add(schema.Object{Relation: cmp.Or(q.Table, id)}, q.Name.Schema, idKey(sequenceKind, id))
	}
	for id, t := range s.tables {
		add(ownedAs(t), t.Name.Schema, idKey(tableKind, id))
	}
	for name, r := range s.roles {
		accounts[account{owner: r.ID}] += max(s.charges[nameKey(userKind, name)]-roleAllowance, 0)
	}
	return accounts
}

// placementAccounts charges a map that tables share to the oldest of them.
func (s *Snapshot) placementAccounts() map[account]int64 {
	oldest := map[schema.Layout]*schema.Table{}
	for _, t := range s.tables {
		if other := oldest[t.Layout]; other == nil || t.ID < other.ID {
			oldest[t.Layout] = t
		}
	}
	accounts := map[account]int64{}
	for layout, t := range oldest {
		accounts[s.accountOf(ownedAs(t), t.Name.Schema)] += s.charges[placementKey(layout)]
	}
	return accounts
}

func (s *Snapshot) accountOf(o schema.Object, schemaName string) account {
	return account{s.Access(o).Owner, schema.TempID(schemaName) != 0}
}

// ownedAs returns the object whose owner owns a table or an index.
func ownedAs(t *schema.Table) schema.Object {
	if t.Kind == schema.IndexTable {
		return schema.Object{Relation: t.Index.Base}
	}
	return schema.Object{Relation: t.ID}
}

// checkTask refuses a large task while the queue is full. Small ones, such as a commit's permit, are bounded by their number.
func (s *Snapshot) checkTask(change kv.KV) error {
	if len(change.Value) <= keyOverhead {
		return nil
	}
	total := chargeOf(change)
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
func (s *Snapshot) checkCounter(name string, change kv.KV) error {
	id, _ := strconv.ParseInt(name, 10, 64) // PutCounter wrote it
	if _, exists := s.counters[schema.GenerationID(id)]; exists || len(s.counters) < maxUncommittedCounters {
		return nil
	}
	var fresh Counter
	if err := json.Unmarshal(change.Value, &fresh); err != nil {
		return err
	}
	committed, uncommitted := s.sequenceGenerations(), 0
	for generation, c := range s.counters {
		if c.User == fresh.User && !committed[generation] {
			uncommitted++
		}
	}
	if uncommitted < maxUncommittedCounters || committed[schema.GenerationID(id)] {
		return nil
	}
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "this user has used %d sequences in transactions that did not commit them", maxUncommittedCounters).
		WithHint("Commit the sequence before drawing from it. The others are forgotten after %v.", abandonedCounterAge)
}

// ClipError returns an error that is short enough to keep in a record: a message may quote a value of any size.
func ClipError(e *sqlerr.Error) *sqlerr.Error {
	if e == nil {
		return nil
	}
	c := *e
	c.Message, c.Detail, c.Hint, c.Where = Clip(c.Message), Clip(c.Detail), Clip(c.Hint), Clip(c.Where)
	return &c
}

// Clip is ClipError for one message.
func Clip(text string) string {
	if len(text) <= maxErrorBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxErrorBytes-len("...")], "") + "..."
}
