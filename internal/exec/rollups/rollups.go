// Package rollups keeps a node's rollups: small tables of partial aggregates, each in a file of its own,
// which answer recurring queries in place of a large table. query/rollup says what they mean.
//
// A rollup holds some zones of one generation as of one revision, and never changes. A reader at a later
// revision adds the rows that have begun since and takes away those that have ended, so it is never stale.
// To bring one up to date is to write another, and delete the first once its readers have gone.
// Nothing depends on a rollup, so any may be dropped at any time.
//
//	read.go     choosing a rollup for a query, and opening it
//	removed.go  the rows that have been deleted since
//	demand.go   what queries have wanted
//	keep.go     deciding what to build, refresh or drop, and when
//	build.go    writing one
//	file.go     the files
package rollups

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/query/rollup"
	"hyades/internal/replica"
	"hyades/internal/storage/duckdb"
	"hyades/internal/storage/store"
)

// MinRows is the size from which a table gets rollups.
const MinRows = 100_000

// ListCall returns a node's rollups.
var ListCall = rpc.Call[struct{}, []Rollup]("rollups.list")

// Config connects a manager to the rest of its node.
type Config struct {
	Dir string
	// Release is the program's version. Another may compute an expression otherwise, so its rollups are dropped.
	Release string
	// MaxFiles bounds the number of rollups.
	MaxFiles int
	Engine   *duckdb.Engine
	Catalog  *catalog.Catalog
	Replica  *replica.Replica
	Store    *store.Store
	Mesh     *rpc.Mesh
	Log      *slog.Logger
}

// Rollup describes one, and is stored as JSON beside its rows.
type Rollup struct {
	// ID stays the same when the rollup is refreshed or built again.
	ID      int64
	Release string

	Table      schema.RelationID
	Generation schema.GenerationID
	Zones      []schema.Zone
	// Revision is the table's head when it was read.
	Revision schema.Revision
	// Columns has the stored name of each column that the table had then.
	Columns map[schema.ColumnID]string
	Shape   rollup.Shape
	// Wide is set if some sum needs more than 64 bits.
	Wide bool

	Rows, Bytes int64
	Built       time.Time
	// Cost is how long it took to write.
	Cost time.Duration
	Usage
}

// Usage is what a rollup has been good for.
type Usage struct {
	Uses     int64
	LastUsed time.Time
	// LastWanted also counts the queries that it would have served, had it been up to date.
	LastWanted time.Time
	// ScanTime is what its queries took without it, and Saved the sum of what they have taken less.
	ScanTime, Saved time.Duration
}

// Name is what EXPLAIN and system.rollups call it.
func (r Rollup) Name() string { return "r" + strconv.FormatInt(r.ID, 10) }

// Manager has the rollups of one node.
type Manager struct {
	Config

	// mu also guards what changes in a file or a demand. Only Run adds or drops a file.
	mu      sync.Mutex
	files   []*file
	demands *simplelru.LRU[string, *demand]
	// wants counts the queries that have looked for a rollup.
	wants       int64
	removals    []*removal
	lastRemoval int64

	// These belong to Run.
	lastSerial int64
	// dropped has the files that still had readers.
	dropped []*file
}

// New returns a manager, which has no rollups until it runs.
func New(cfg Config) *Manager {
	m := &Manager{Config: cfg}
	m.demands, _ = simplelru.NewLRU[string, *demand](maxDemands, nil) // fails only for a count below 1
	ListCall.Handle(cfg.Mesh, func(context.Context, struct{}) ([]Rollup, error) { return m.list(), nil })
	return m
}

func (m *Manager) list() (all []Rollup) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, f := range m.files {
		all = append(all, f.Rollup)
	}
	return all
}

// within reports whether every one of some zones is among others.
func within(zones, others []schema.Zone) bool {
	return !slices.ContainsFunc(zones, func(z schema.Zone) bool {
		_, found := slices.BinarySearch(others, z)
		return !found
	})
}
