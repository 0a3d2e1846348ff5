package session

import "hyades/internal/base/sqlerr"

// Client is the far end of a session. Its other methods are called only from within
// calls on the session, on the caller's goroutine.
type Client interface {
	// Notice passes on a message whose severity is NOTICE or WARNING.
	Notice(severity string, n *sqlerr.Error)
	// Parameter reports a setting that drivers follow, at Open and when it changes.
	Parameter(name, value string)
	// Deallocate drops a statement that was prepared through the protocol, and
	// reports whether there was one. An empty name drops every named statement.
	Deallocate(name string) bool
	// Address says where the client is.
	Address() string
	// Interrupt stops the running statement or, with end, the connection, and tells the client why. Any goroutine may call it.
	Interrupt(cause error, end bool)
}
