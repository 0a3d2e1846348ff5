// Package flight implements rpc.Transport with Arrow Flight over mutual TLS. A Call is
// Flight's DoAction, a Fetch its DoGet, and a Send its DoPut. The names of the headers,
// the form of a command and the encoding of errors are shared with other releases.
package flight

import "time"

// The headers of every call.
const (
	protocolHeader = "hyades-protocol"
	clusterHeader  = "hyades-cluster"
	nodeHeader     = "hyades-node" // who the caller expects at this address
)

const (
	// A silent peer is pinged after pingInterval, the least that gRPC allows. A caller gives up when a ping, or
	// any packet, goes unanswered for answerTime: a peer that only this node cannot reach keeps its lease.
	pingInterval = 10 * time.Second
	answerTime   = 4 * time.Second
	// streamWindow bounds what one stream buffers for a slow reader. The
	// connection's window is far larger, so that a stalled stream stalls no other.
	streamWindow     = 4 << 20
	connectionWindow = 1 << 30
)

// StrangerPrefix starts the names of the calls that a node may make before it has a cluster.
const StrangerPrefix = "join."
