package session

import (
	"context"

	"hyades/internal/cluster/rpc"
)

// CancelRequest is the protocol's request to stop a session's statement. It comes
// on a new connection, which a load balancer may give to another node than the session's.
type CancelRequest struct {
	Session int32  `json:"session"`
	Key     []byte `json:"key"`
}

var cancelStatement = rpc.Call[CancelRequest, struct{}]("session.cancel")

// HandleCancels sets what checks and carries out the requests that other nodes forward. Call it before the node serves its peers.
func (m *Manager) HandleCancels(cancel func(CancelRequest)) {
	cancelStatement.Handle(m.cfg.Mesh, func(_ context.Context, req CancelRequest) (struct{}, error) {
		cancel(req)
		return struct{}{}, nil
	})
}

// ForwardCancel passes a request to the node that gave out its session's id, if that is another. The protocol has no answer to it.
func (m *Manager) ForwardCancel(ctx context.Context, req CancelRequest) {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	for _, n := range m.cfg.Catalog.Latest().Nodes() {
		if n.Alive && n.ID != m.cfg.Self && idPrefix(n.Epoch)>>idBits == req.Session>>idBits {
			_, _ = cancelStatement.Do(ctx, m.cfg.Mesh, n.ID, req)
		}
	}
}
