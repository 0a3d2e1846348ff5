// Package control looks after the cluster's shared state: it moves copies until
// every zone has enough, truncates the log, and clears away what dead processes
// left. Copies move themselves once the map says so; it knows nothing of how.
package control

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv"
	"hyades/internal/cluster/rpc"
	"hyades/internal/replica"
)

const (
	roundInterval = 500 * time.Millisecond
	// restInterval is the time between rounds while nothing changes and no copy is behind.
	restInterval = 2 * time.Second
	pollTimeout  = 3 * time.Second
	// sweepInterval is the time between sweeps of old outcomes and counters.
	sweepInterval = 10 * time.Second
	// abandonAge is how long a node must be dead before its staging is given up.
	abandonAge = time.Minute
)

// Config is what a balancer works with.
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

// New returns a balancer.
func New(cfg Config) *Controller {
	return &Controller{cfg, promauto.With(cfg.Metrics).NewCounter(prometheus.CounterOpts{
		Name: "hyades_scrub_failures_total", Help: "Checks of a table that found damage which no other copy can mend.",
	})}
}

// keeper does the work, on the node that leads etcd. Each of its changes is
// conditional on what it rests on, so two keepers at once do no harm.
type keeper struct {
	Config
	clock     clock
	horizon   schema.Revision
	deadSince map[schema.NodeID]time.Time
	// balanced is the maps and the members for which there was last nothing to move.
	balanced string
	// rest is the last round, if it left nothing to wait for.
	rest reading
	// swept is when outcomes were last swept, and how far.
	swept reading
}

// Run acts as the keeper whenever this node leads, until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	k := keeper{Config: c.cfg, deadSince: map[schema.NodeID]time.Time{}}
	for catalog.Sleep(ctx, roundInterval) == nil {
		// Every node keeps the time, so that a new leader need not start again.
		k.clock.note(time.Now(), k.Catalog.Latest().Revision, max(k.LogAge, catalog.OutcomeLife))
		if !k.State.Leading() {
			clear(k.deadSince)
		} else if k.rest.revision == k.Catalog.Latest().Revision && time.Since(k.rest.time) < restInterval {
			continue
		} else if err := k.round(ctx); err != nil && ctx.Err() == nil {
			k.Log.Debug("the keeper's round failed", "error", err)
		}
	}
}

func (k *keeper) round(ctx context.Context) error {
	s, err := k.Catalog.Current(ctx)
	if err != nil {
		return err
	}
	var reports reports
	reports, k.horizon = poll(ctx, k.Mesh, s, k.horizon)
	k.rest = reading{time.Now(), s.Revision}
	for _, n := range s.Nodes() {
		if !reports.currentEverywhere(s, n.ID) || n.Draining != "" {
			k.rest = reading{}
		}
		if n.Alive {
			delete(k.deadSince, n.ID)
		} else if k.deadSince[n.ID].IsZero() {
			k.deadSince[n.ID] = time.Now()
		}
	}
	// Truncation rests on the maps as they were polled, so it goes first.
	txns := append(k.truncations(s, reports), k.moves(s, reports)...)
	for _, txn := range append(txns, k.leftovers(s, reports)) {
		if _, err := k.Catalog.ApplyPastLimits(ctx, txn); err != nil {
			return err
		}
	}
	return errors.Join(k.tendMembers(ctx, s, reports), k.sweep(ctx, s))
}

// poll asks every live node how far it is, and tells it the horizon. It returns the next horizon.
func poll(ctx context.Context, mesh *rpc.Mesh, s *catalog.Snapshot, horizon schema.Revision) (reports, schema.Revision) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	all, next := reports{}, s.Revision
	for _, answer := range replica.ProgressCall.DoAll(ctx, mesh, s.Nodes(), replica.Poll{Revision: s.Revision, GCWatermark: horizon}) {
		if answer.Err == nil {
			all.add(answer.Node.ID, answer.Reply.Behind)
			next = min(next, answer.Reply.Oldest)
		} else if answer.Node.Alive {
			next = min(next, horizon) // it may be reading anything since we last knew
		}
	}
	return all, next
}

// leftovers clears the marks of nodes that have caught up, and the intents of processes that are gone.
func (k *keeper) leftovers(s *catalog.Snapshot, reports reports) *catalog.Txn {
	txn := k.Catalog.Begin(s)
	for _, n := range s.Nodes() {
		if n.Stale && reports.currentEverywhere(s, n.ID) {
			txn.SetStale(n.ID, false)
		}
	}
	for _, intent := range s.Intents() {
		owner, _ := s.Node(intent.Node)
		since, dead := k.deadSince[owner.ID]
		if owner.Epoch != catalog.Epoch(intent.Commit) || dead && time.Since(since) > abandonAge {
			txn.DeleteIntent(intent.Commit)
		}
	}
	return txn
}

// sweep deletes the keys that no transaction can still need.
func (k *keeper) sweep(ctx context.Context, s *catalog.Snapshot) error {
	now := time.Now()
	if now.Sub(k.swept.time) < sweepInterval {
		return nil
	}
	k.swept.time = now
	if before := k.clock.at(now.Add(-catalog.OutcomeLife)); before > k.swept.revision {
		if err := k.Catalog.Sweep(ctx, before); err != nil {
			return err
		}
		k.swept.revision = before
	}
	txn := k.Catalog.Begin(s)
	txn.DeleteAbandonedCounters()
	_, err := k.Catalog.Apply(ctx, txn)
	return err
}

// clock remembers which revision the cluster had reached at recent times.
type clock []reading

type reading struct {
	time     time.Time
	revision schema.Revision
}

func (c *clock) note(now time.Time, revision schema.Revision, keep time.Duration) {
	for len(*c) > 1 && now.Sub((*c)[1].time) > keep {
		*c = (*c)[1:]
	}
	*c = append(*c, reading{now, revision})
}

// at returns a revision that had been reached by a time; 0 if that is too long ago to know.
func (c clock) at(t time.Time) (revision schema.Revision) {
	for _, r := range c {
		if !r.time.After(t) {
			revision = r.revision
		}
	}
	return revision
}
