package node

import (
	"context"
	"sync"
	"sync/atomic"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/rpc/flight"
)

// quorumMonitor returns the worker that notices the loss of the quorum. Call it before the node's identity can change.
func (n *node) quorumMonitor() func(context.Context) {
	id := n.id
	return func(ctx context.Context) {
		n.catalog.MonitorQuorum(ctx, func(ctx context.Context) bool {
			addresses := voters(n.catalog.Latest())
			if len(addresses) == 0 { // the node has had no quorum since it started
				addresses = id.Voters
			}
			return len(addresses) == 0 || 2*n.countAnswering(ctx, id, addresses) > len(addresses)
		})
	}
}

// countAnswering calls nodes by address, because without a quorum the mirror does not say which are alive.
func (n *node) countAnswering(ctx context.Context, id identity, addresses []schema.Address) int {
	var answers atomic.Int32
	var calls sync.WaitGroup
	for _, address := range addresses {
		if address == id.Options.address() {
			answers.Add(1)
			continue
		}
		calls.Go(func() {
			theirs, err := flight.AsStranger(ctx, helloCall, n.peers, address, struct{}{})
			if err == nil && theirs == id.Cluster {
				answers.Add(1)
			}
		})
	}
	calls.Wait()
	return int(answers.Load())
}
