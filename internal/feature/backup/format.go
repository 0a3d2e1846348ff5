package backup

import (
	"encoding/json"
	"fmt"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/feature/extract"
	"hyades/internal/feature/stream"
)

// Format is the version of a backup: its Contents, and its files of rows.
const Format = 1

// KeySize is the length of Request.Key.
const KeySize = 32

// Request is the argument of either statement. The data of each is MIME multipart.
type Request struct {
	Boundary string `json:"boundary"`
	// Key seals the options of sources in the backup. A restore without one keeps only their addresses.
	Key []byte `json:"key,omitempty"`
	// Base is an earlier backup, whose rows need not be sent again.
	Base *Snapshot `json:"base,omitempty"`
}

// The kinds of part. A backup ends with its contents, and a restore starts with them.
const (
	// RowsPart is an Arrow stream: in a backup, _commit, _ordinal and a table's columns; in a restore, only the columns.
	RowsPart = "rows"
	// SurvivorsPart lists a table's live rows, in order: _commit, _ordinal / WordBits, and a bit for each ordinal there.
	SurvivorsPart = "survivors"
	ContentsPart  = "contents"
)

// WordBits is how many rows one entry of a SurvivorsPart speaks for.
const WordBits = 62

// PartName names a part of a table, or of none.
func PartName(kind string, table schema.RelationID) string { return fmt.Sprint(kind, " ", table) }

// ParsePartName undoes PartName.
func ParsePartName(name string) (kind string, table schema.RelationID) {
	_, _ = fmt.Sscan(name, &kind, &table) // an unknown kind is refused
	return kind, table
}

// Contents is all of a backup but its rows. Its JSON is a storage format.
type Contents struct {
	Format int       `json:"format"`
	Taken  time.Time `json:"taken"`
	Snapshot
	Definitions Definitions `json:"definitions"`
}

// CheckFormat refuses a backup from a later release.
func (c Contents) CheckFormat() error {
	if c.Format > Format {
		return sqlerr.New(sqlerr.FeatureNotSupported, "the backup has format %d, and this release reads up to %d: use a later release", c.Format, Format)
	}
	return nil
}

// Snapshot says which rows a backup has.
type Snapshot struct {
	Cluster  string                      `json:"cluster"`
	Revision schema.Revision             `json:"revision"`
	Tables   map[schema.RelationID]Holds `json:"tables"`
}

// Holds describes the rows of one table. Indexes have none in a backup.
type Holds struct {
	// Shape differs if an earlier backup's rows are of no use: the generation, or the columns.
	Shape string `json:"shape"`
	Rows  int64  `json:"rows"`
	// Continues says that the parts that were sent add to the base's.
	Continues bool `json:"continues,omitempty"`
}

// Definitions is the catalog, without nodes or placements.
type Definitions struct {
	Schemas   []string          `json:"schemas"`
	Tables    []Table           `json:"tables"`
	Views     []*schema.View    `json:"views"`
	Sequences []Sequence        `json:"sequences"`
	Sources   []*extract.Source `json:"sources"`
	Roles     []*schema.Role    `json:"users"`
	Access    []*schema.Access  `json:"access,omitempty"`

	Subscriptions []stream.Subscription `json:"subscriptions,omitempty"`
}

// Table is a table, an index or an extract.
type Table struct {
	*schema.Table
	tableState
}

// tableState is the members that a backup adds to a table's definition.
type tableState struct {
	Freshness extract.Freshness `json:"freshness,omitzero"`
	Tail      catalog.Tail      `json:"tail,omitzero"`
	Progress  *stream.Progress  `json:"progress,omitempty"`
}

// MarshalJSON writes the definition and the state as one object.
func (t Table) MarshalJSON() ([]byte, error) {
	members := map[string]json.RawMessage{}
	for _, part := range []any{t.Table, t.tableState} {
		data, err := json.Marshal(part)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(data, &members); err != nil {
			return nil, err
		}
	}
	return json.Marshal(members)
}

// UnmarshalJSON undoes MarshalJSON.
func (t *Table) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, &t.Table); err != nil {
		return err
	}
	return json.Unmarshal(data, &t.tableState)
}

// Sequence is a sequence, and how far it had got.
type Sequence struct {
	*schema.Sequence
	Counter catalog.Counter `json:"counter"`
}
