package session

import (
	"context"
	"io"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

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

// Copier carries the data of a COPY statement.
type Copier interface {
	// In asks the client for data. The reader may be read from another thread,
	// though never after Execute has returned, and must end with ctx.
	In(ctx context.Context, binary bool, columns int) (io.Reader, error)
	// Out announces data, and returns the function that sends each row. Given nil, it sends what has gathered.
	Out(binary bool, columns int) (emit func([]byte) error, err error)
}

// Result is the outcome of a statement.
type Result struct {
	Fields []schema.Field
	// Rows is nil for a statement that returns none. Close it.
	Rows batch.Reader
	// Live says that the next rows may be long in coming, so those before should be sent at once.
	Live bool
	// Tag gives the command tag, such as "INSERT 0 3".
	Tag func(rowsSent int64) string

	changed int64    // rows written or copied
	held    bool     // Rows have all been computed, and do not need the transaction
	run     *running // nil without Rows
}

// Suspend says that the client has put the rows aside, which it may for any time.
func (r *Result) Suspend() {
	if r.run != nil {
		r.run.suspend()
	}
}

// Resume says that the client wants more of them.
func (r *Result) Resume() {
	if r.run != nil {
		r.run.resume()
	}
}
