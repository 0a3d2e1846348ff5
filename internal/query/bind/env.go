// Package bind turns PostgreSQL's parse tree into a query tree that has PostgreSQL's
// meaning when the engine runs it. It resolves every name and knows the type of every
// expression. The tree has only generated aliases, checked constants and functions from
// the table of rules, so no text of a user's reaches the engine. The package does no I/O,
// and knows nothing of where rows live.
package bind

import (
	"context"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/sqltext"
	"hyades/internal/query/tree"
)

// Env is what a statement may see of its session.
type Env struct {
	// Context ends a translation early. It may be nil.
	Context context.Context
	// Relation finds a table or a view; an empty schemaName means the search
	// path. Both results are nil when there is none. Its errors pass through.
	Relation func(schemaName, name string) (*schema.Table, *schema.View, error)
	// Watched lists the columns whose old values UPDATE and DELETE must give. It may be nil.
	Watched func(*schema.Table) []int
	Params  []Param
	// Sequences is nil where no sequence may be used.
	Sequences Sequences
	// Describe says that Params have no values: only the types are wanted.
	Describe bool
	// Parameterize says that the Query will be kept for other values of Params, and other times: see Query.WithParams.
	// Those are then left as tree.Params, and the caller must pass Query.Args on with the SQL. It is for Select.
	Parameterize bool

	// PreparedZone, if set, is the zone in which the statement's own literals are read. PostgreSQL reads them when it prepares.
	PreparedZone *time.Location

	// Permit refuses what the user may not do. Without it everything is allowed.
	Permit func(Use) error
	// Catalog is nil where definitions may not be asked about.
	Catalog Catalog

	// Role is the one whose privileges apply, User its name, and Login the name that logged in.
	Role        schema.RoleID
	User, Login string
	SearchPath  []string
	Setting     func(name string) (string, bool)
	// TrySetting returns the value that a setting would have, and changes nothing.
	TrySetting func(Assignment) (string, error)
	BackendPID int32
	// Started is when the node did.
	Started time.Time
	// Locate gives the addresses of the nodes that hold a key of a table.
	Locate func(t *schema.Table, key []Param) ([]string, error)

	TransactionTime, StatementTime time.Time
	Values                         pgvalue.Settings
}

// Param is the value of a $n, as PostgreSQL's input text.
type Param struct {
	// Type is inferred from the statement when its Kind is empty.
	Type schema.Type
	Text string
	Null bool
}

// Query is a translated query.
type Query struct {
	// Tree is the query, and SQL is that printed.
	Tree   tree.Relation
	SQL    sqltext.Text
	Fields []schema.Field
	// Args has the value of each tree.Param, by its index. Some may not be used.
	Args []*tree.Constant
	// Tables lists once each table that Tree scans.
	Tables []*schema.Table
	// Zones has, for some of them, the only zones that SQL reads.
	Zones map[schema.RelationID][]schema.Zone
	// Params are the types of $1, $2 and so on.
	Params []schema.Type
	// Volatile means that two evaluations may differ, as with random(). Clock
	// means that SQL or Args hold the time, or something else that passes.
	Volatile, Clock bool
	Assignments     []Assignment
	// Fallback is set if SQL may raise 22003 where PostgreSQL has an answer. It gives a slower
	// query that does not, whose NUMERIC columns may come in another Arrow type.
	// It takes a context because a query may be kept, and run after Env.Context has ended.
	Fallback func(context.Context) (*Query, error)

	binding *binding
}
