package node

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv/etcd"
	"hyades/internal/cluster/rpc"
	"hyades/internal/cluster/rpc/flight"
)

// shrinkCall has a voter shrink its member's file, and returns when it has. It goes by address
// and not by node, because no node can register or take a lease while etcd is over its quota.
var shrinkCall = rpc.Call[shrinkRequest, struct{}](flight.StrangerPrefix + "shrink")

type shrinkRequest struct {
	Cluster string
	// OverQuota asks for all the space that there is. Otherwise only a file that is mostly free is rewritten.
	OverQuota bool
}

const (
	spaceInterval = 250 * time.Millisecond
	// The voters are asked to shrink every shrinkInterval, and as often as shrinkPause allows while the leader's own file is mostly free.
	shrinkInterval = time.Minute
	shrinkPause    = 10 * time.Second
	// shrinkTimeout is how long one voter may keep the next waiting.
	shrinkTimeout = 5 * time.Second
)

// compactor keeps etcd's files small, as internal/cluster/kv/etcd/space.go describes. It acts on the node that leads.
type compactor struct {
	node    *node
	cluster string
	address schema.Address
	alarms  prometheus.Counter
	// recent is the bytes of etcd's history, which tell how busy the cluster is.
	recent atomic.Int64
}

func (n *node) newCompactor() *compactor {
	metrics := promauto.With(n.metrics)
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "hyades_state_file_bytes", Help: "Size of this voter's copy of the cluster's state, with its history and free space.",
	}, func() float64 { return float64(n.state.FileBytes()) })
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "hyades_definition_bytes", Help: "Size of the cluster's definitions, as their limit counts it.",
	}, func() float64 { return float64(n.catalog.Latest().DefinitionBytes) })
	k := &compactor{node: n, cluster: n.id.Cluster, address: n.id.Options.address(), alarms: metrics.NewCounter(prometheus.CounterOpts{
		Name: "hyades_state_quota_alarms_total", Help: "Times that this node, as the leader, brought the cluster's state back from over its quota.",
	})}
	shrinkCall.Handle(n.mesh, func(ctx context.Context, request shrinkRequest) (struct{}, error) {
		k.shrinkOwn(ctx, request)
		return struct{}{}, nil
	})
	return k
}

// compact bounds etcd's history until ctx ends. Every node takes readings, so that a new leader need not start again.
func (k *compactor) compact(ctx context.Context) {
	n := k.node
	var history etcd.History
	for catalog.Sleep(ctx, spaceInterval) == nil {
		before := history.Note(n.state.Reading(), n.catalog.Latest().LogBudget())
		k.recent.Store(history.Bytes())
		if before == 0 || !n.state.Leading() {
			continue
		}
		if err := n.state.Compact(ctx, before); err != nil {
			n.log.Debug("compaction failed", "error", err) // the next one covers it
		}
	}
}

// shrink has the voters defragment, and clears the quota's alarm, until ctx ends.
func (k *compactor) shrink(ctx context.Context) {
	n := k.node
	last := time.Now()
	for catalog.Sleep(ctx, 2*spaceInterval) == nil {
		switch waited := time.Since(last); {
		case !n.state.Leading():
		case n.state.OverQuota():
			n.log.Warn("the cluster's state is over its quota: writes wait while it is compacted", "bytes", n.state.FileBytes())
			k.shrinkAll(ctx, true)
			if n.state.Disarm(ctx) == nil { // or else in the next round
				k.alarms.Inc()
			}
		case waited > shrinkInterval || waited > shrinkPause && k.mostlyFree():
			k.shrinkAll(ctx, false)
			last = time.Now()
		}
	}
}

// mostlyFree leaves the file the room that a busy log and its history would soon take again.
func (k *compactor) mostlyFree() bool {
	const leastSlack = 2 << 20
	return k.node.state.MostlyFree(min(max(4*k.recent.Load(), leastSlack), 2*k.node.catalog.Latest().LogBudget()))
}

// shrinkAll goes through the voters one at a time, this one last, so that the others are always at work.
func (k *compactor) shrinkAll(ctx context.Context, overQuota bool) {
	n := k.node
	request := shrinkRequest{k.cluster, overQuota}
	for _, address := range voters(n.catalog.Latest()) {
		if address == k.address {
			continue
		}
		call, cancel := context.WithTimeout(ctx, shrinkTimeout)
		_, err := flight.AsStranger(call, shrinkCall, n.peers, address, request)
		cancel()
		if err != nil {
			n.log.Debug("a voter did not shrink its state", "address", address.String(), "error", err)
		}
	}
	k.shrinkOwn(ctx, request)
}

func (k *compactor) shrinkOwn(ctx context.Context, request shrinkRequest) {
	n := k.node
	var err error
	switch {
	case request.Cluster != k.cluster || !n.state.Embedded():
	case request.OverQuota:
		err = n.state.Reclaim(ctx)
	case k.mostlyFree():
		err = n.state.Defragment()
	}
	if err != nil {
		n.log.Warn("cannot shrink this node's copy of the cluster's state", "error", err)
	}
}
