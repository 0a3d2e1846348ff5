package rpc

import (
	"context"
	"encoding/json"
	"errors"

	"hyades/internal/base/batch"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

// Protocol is the version of the calls between nodes, and OldestProtocol the earliest whose
// calls this release still makes and answers. A cluster can be upgraded node by node within that span.
const Protocol, OldestProtocol = 1, 1

// Transport carries a node's calls to its peers, where it hands them to the Serve methods of the peer's Mesh.
type Transport interface {
	// Dial returns a connection to a node. It does not wait for the node, and reconnects by itself.
	Dial(node catalog.Node) (Conn, error)
}

// Conn is a connection to one peer. A call is delivered at most once, and may have been
// handled although it fails. Its error is the cause of its context's end, the handler's
// error as a sqlerr.Error, or what Unreachable or Refused returns.
type Conn interface {
	// Call sends a request and returns its reply.
	Call(ctx context.Context, name string, request []byte) ([]byte, error)
	// Fetch sends a request, and returns its rows once the handler has. The handler runs until ctx ends.
	Fetch(ctx context.Context, name string, request []byte) (batch.Reader, error)
	// Send sends a request with rows, and returns its reply. If the rows fail, it returns their error.
	Send(ctx context.Context, name string, request []byte, rows batch.Reader) ([]byte, error)
	// Close fails the calls in progress.
	Close()
}

// These are the failures of a Mesh's Serve methods that are not a handler's.
var (
	ErrUnknownCall = errors.New("it does not know the call")
	ErrStopping    = errors.New("it is stopping")
)

// Unreachable is the error of a call that did not get to the named node, or whose answer did not get back.
func Unreachable(node, reason string) error {
	return sqlerr.New(sqlerr.Unavailable, "node %s cannot be reached", node).WithDetail("%s", reason)
}

// Refused is the error of a call that the named node would not take.
func Refused(node, reason string) error {
	return sqlerr.New(sqlerr.Unavailable, "node %s refused the call: %s", node, reason)
}

// SenderStopped ends the rows of a Send, for its handler, if the sender did not send them all.
func SenderStopped(reason string) error {
	return sqlerr.New(sqlerr.Unavailable, "the sending node stopped: %s", reason)
}

// EncodeError returns a handler's error as it crosses to the caller.
func EncodeError(e *sqlerr.Error) string {
	text, _ := json.Marshal(e) //nolint:errchkjson // plain data
	return string(text)
}

// DecodeError is the inverse of EncodeError. It returns nil for any other text.
func DecodeError(text string) error {
	e := new(sqlerr.Error)
	if json.Unmarshal([]byte(text), e) != nil {
		return nil //nolint:nilerr // the text is not an error of ours
	}
	return e
}
