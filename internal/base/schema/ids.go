// Package schema holds plain definitions: types, tables, views and the numbers
// that name them. It does no I/O and knows nothing of SQL text or of where rows live.
//
// The JSON forms of these definitions are a storage format.
package schema

import "math"

// Database is the name of the one database.
const Database = "hyades"

// Well-known schemas.
const (
	PublicSchema = "public"
	SystemSchema = "system"

	CatalogSchema     = "pg_catalog"
	InformationSchema = "information_schema"
)

// IsBuiltIn reports whether a schema is one of those that the catalog does not hold, and no statement can change.
func IsBuiltIn(name string) bool {
	return name == SystemSchema || name == CatalogSchema || name == InformationSchema
}

// Revision is a tick of the cluster's clock: the revision of an etcd transaction.
type Revision int64

// Never is later than every revision: the end version of a live row.
const Never Revision = math.MaxInt64

// NodeID is the random identity in a node's data directory.
type NodeID string

// RelationID names a table or view for life, whatever it is renamed to.
type RelationID int64

// GenerationID names one physical incarnation of a table. TRUNCATE and rewrites start a new one.
type GenerationID int64

// ColumnID names a column within its table for life.
type ColumnID int32

// CommitID names a write set. With an ordinal it identifies a row on every copy.
type CommitID int64

// Zone numbers a slice of a table, from 1.
type Zone int32
