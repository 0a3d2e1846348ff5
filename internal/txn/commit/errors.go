package commit

import (
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/txn/conflict"
)

var (
	errDefinitionsChanged = serializationFailure("a concurrent change of definitions")
	errIntentDeleted      = serializationFailure("this node having been out of touch, during which its staged rows were discarded")
	errHolderRemoved      = serializationFailure("the removal of a node that held its staged rows")
	errHoldersDraining    = serializationFailure("the draining of the nodes that hold its staged rows")
	// errRecheck is the verdict conflict.Recheck. A client sees it only if the write set cannot check its keys again.
	errRecheck = serializationFailure("a concurrent write that may have used the same keys")

	errContended = sqlerr.New(sqlerr.Unavailable, "the commit could not be placed in the cluster's log").WithHint("Nothing was written. Try again.")
	errStopped   = sqlerr.New(sqlerr.Unavailable, "the node is stopping").WithHint("Nothing was written.")
	errLogFull   = sqlerr.New(sqlerr.Unavailable, "the cluster's log is full, because some zones have had too few copies for too long").
			WithHint("Start the nodes that are down.")
)

func serializationFailure(format string, args ...any) error {
	return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to "+format, args...).
		WithHint("Nothing was written. Run the transaction again.")
}

func tableChanged(t *schema.Table) error {
	return serializationFailure("a concurrent change of table %s", t.Name)
}

// conflictError words a decision whose verdict is conflict.Conflict.
func conflictError(d conflict.Decision) error {
	switch d.Reason {
	case conflict.RewriteOutdated:
		return serializationFailure("a concurrent write to table %s", d.Table.Name)
	case conflict.SameRow:
		return serializationFailure("a concurrent update of table %s", d.Table.Name)
	case conflict.SameKey:
		return serializationFailure("a concurrent write of the same key in table %s", d.Table.Name)
	default:
		return tableChanged(d.Table)
	}
}

// TooManyZones refuses one more zone for a table.
func TooManyZones(t *schema.Table) error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "table %q would have more than %d zones", t.Name, schema.MaxZones).
		WithHint("Use a zone expression with fewer values, or a hash key.")
}
