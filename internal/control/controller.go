// Package control looks after the cluster's shared state. It moves copies until every zone has
// enough, truncates the log, advances the GC watermark, changes the membership, scrubs tables, and
// deletes what dead processes left. It only edits the catalog: copies move themselves once the
// placement says so, and it knows nothing of how.
//
// The node that leads etcd acts as the controller, in rounds. A round takes a snapshot, polls every
// node, decides, and writes. The decisions are pure functions of the snapshot, the polls and the
// time, each in the file that explains it; round.go is the shell around them. A write is conditional
// on what its decision read, or else harmless if late, so two controllers at once do no harm, and
// one that dies leaves nothing half done. What it remembers between rounds only saves work or delays it.
package control

import (
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv"
	"hyades/internal/cluster/rpc"
)

// Config is what a controller works with.
type Config struct {
	Catalog *catalog.Catalog
	State   kv.Membership
	Mesh    *rpc.Mesh
	// LogAge is how long a record is kept after its copies have applied it. Within
	// that time a transaction's conflicts are judged row by row.
	LogAge time.Duration
	// ReplaceAfter is how long a node may be down before its copies are made again elsewhere.
	ReplaceAfter time.Duration
	// ScrubEvery is how often each table's copies are compared.
	ScrubEvery time.Duration
	Log        *slog.Logger
	Metrics    prometheus.Registerer
}

// Controller is this node's part in looking after the cluster.
type Controller struct {
	cfg      Config
	unmended prometheus.Counter
}

// New returns a controller.
func New(cfg Config) *Controller {
	return &Controller{cfg, promauto.With(cfg.Metrics).NewCounter(prometheus.CounterOpts{
		Name: "hyades_scrub_failures_total", Help: "Checks of a table that found damage which no other copy can mend.",
	})}
}
