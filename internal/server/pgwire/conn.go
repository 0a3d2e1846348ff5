package pgwire

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"hyades/internal/base/sqlerr"
	"hyades/internal/sql/session"
)

const (
	// maxMessage bounds Query, Parse and Bind. CopyData is streamed, and may have any size.
	maxMessage = 64 << 20
	// maxSmallMessage bounds every other message, and all before login.
	maxSmallMessage = 10_000
	// flushSize is how much output gathers before it is written.
	flushSize = 64 << 10
	// closeTimeout is how long a client has to take the error that ends its connection.
	closeTimeout = time.Second
)

// A connection alternates between waiting for a query and answering one. A simple Query is answered whole. The extended
// protocol sends Parse, Bind, Describe and Execute in any number, and then Sync; all that they run outside a block is one
// transaction, which Sync commits. After an error the rest is skipped up to that Sync. Either way the answer ends with
// ReadyForQuery, and only there does a node that is shutting down end the connection before its time for draining is up.
//
// Three things can interrupt, from other goroutines: a cancel request ends the running statement, and a disconnect or a
// session's timeout ends the connection's context. Each only cancels a context. All state is the serving goroutine's.

// conn is one client. One goroutine serves it.
type conn struct {
	server *Server
	raw    net.Conn
	socket net.Conn       // raw, or TLS over it
	in     *messageReader // nil until the start-up packet has been read
	out    []byte         // whole messages
	// writing gives the outcome of a write that has not been waited for; nil if there is none.
	writing chan error

	// ctx ends with the connection. A cause that is a *sqlerr.Error goes to the client.
	ctx context.Context
	end context.CancelCauseFunc
	// running cancels what the connection is doing now.
	running atomic.Pointer[context.CancelCauseFunc]

	pendingEntry *list.Element // guarded by the server's mutex, as is admitted
	admitted     bool
	id           uint32
	cancelKey    []byte

	session    *session.Session
	changed    map[string]string // settings to report just before ReadyForQuery, as PostgreSQL does
	statements map[string]*statement
	parked     *session.Spare[statement] // the unnamed statement, while it is not among those
	portals    map[string]*portal
	charged    int    // bytes of text in statements and portals
	query      string // the text to which an error's position refers
}

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{server: s, raw: socket, socket: socket, changed: map[string]string{}, statements: map[string]*statement{}, portals: map[string]*portal{}}
	c.ctx, c.end = context.WithCancelCause(s.alive)
	return c
}

func (c *conn) serve() {
	defer c.closeSocket()
	defer c.server.remove(c)
	// The deadline frees a goroutine that is blocked on the socket.
	defer context.AfterFunc(c.ctx, func() {
		_ = c.raw.SetWriteDeadline(time.Now().Add(closeTimeout))
		_ = c.raw.SetReadDeadline(time.Now().Add(closeTimeout))
	})()
	c.recoverFrom(func() {
		if err := c.start(); err != nil {
			c.end(err)
			return
		}
		c.end(c.messageLoop())
	})
	c.recoverFrom(c.closePortals)
	if c.session != nil {
		c.recoverFrom(c.closeStatements)
		c.recoverFrom(c.session.Close)
	}
}

// recoverFrom makes a panic end only this connection.
func (c *conn) recoverFrom(work func()) {
	defer func() {
		if problem := recover(); problem != nil {
			c.server.cfg.Log.Error("panic while serving a client", "panic", problem, "stack", string(debug.Stack()))
			c.out = nil // it may end in half a message
			c.end(sqlerr.New(sqlerr.InternalError, "internal error; the node's log has the details"))
		}
	}()
	work()
}

func (c *conn) closeSocket() {
	_ = c.raw.SetDeadline(time.Now().Add(closeTimeout))
	if cause, ok := errors.AsType[*sqlerr.Error](context.Cause(c.ctx)); ok && cause != errDisconnected {
		c.send(describeError("FATAL", cause, ""))
		_ = c.flush()
		if cause.Code != sqlerr.AdminShutdown {
			c.server.cfg.Log.Info("ended a client's connection", "client", c.raw.RemoteAddr().String(), "error", cause.Message)
			c.linger()
		}
	}
	_ = c.socket.Close()
	_ = c.awaitWrite(context.Background())
	if c.in != nil {
		c.in.close()
	}
}

// linger discards input until the client hangs up. Closing with input unread
// would reset the connection, and could lose the error that was just sent.
func (c *conn) linger() {
	if c.server.shortOfSockets() {
		return
	}
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	if c.in == nil {
		c.in = newMessageReader(c.socket, c.end)
	}
	c.in.close()
}

// messageLoop answers messages until the connection ends.
func (c *conn) messageLoop() error {
	idle, stop := context.WithCancelCause(c.ctx)
	defer stop(nil)
	defer context.AfterFunc(c.server.draining, func() { stop(errShutdown) })()
	// After an error in an extended query, messages are skipped until Sync.
	skipping := false
	for waiting := idle; waiting.Err() == nil; {
		kind, err := c.in.next(waiting)
		if err != nil {
			return err
		}
		c.query = ""
		switch {
		case kind == 'X':
			return errDisconnected
		case kind == 'd' || kind == 'c' || kind == 'f': // the rest of a COPY that failed
		case strings.IndexByte("SQFPBDECH", kind) < 0:
			return c.in.violation("invalid frontend message type %d", kind)
		case skipping && kind != 'S':
		case kind == 'S' || kind == 'Q' || kind == 'F':
			err := c.complete(kind)
			c.session.Answered()
			c.report(err)
			c.ready()
			waiting, skipping = idle, false
		default:
			err := c.extended(kind)
			c.session.Answered()
			c.report(err)
			waiting, skipping = c.ctx, err != nil
		}
	}
	return context.Cause(idle)
}

// receive reads the present message. Until all of it has come, the client is still idle.
func (c *conn) receive(message pgproto3.FrontendMessage, limit int) error {
	defer c.session.Busy()
	if size := c.in.remaining; size > maxSmallMessage && size <= limit {
		if err := c.cancellable(func(ctx context.Context) error { return c.session.Receive(ctx, int64(size)) }); err != nil {
			return err // and the message is skipped
		}
	}
	return c.in.decode(c.ctx, message, limit)
}

// complete answers a message after which the client awaits ReadyForQuery.
func (c *conn) complete(kind byte) error {
	switch kind {
	case 'Q':
		return c.simpleQuery()
	case 'S':
		if err := c.receive(new(pgproto3.Sync), maxSmallMessage); err != nil {
			return err
		}
		return c.sync()
	}
	return sqlerr.Unsupported("the fast-path function call")
}

// sync ends the implicit transaction.
func (c *conn) sync() error {
	if c.session.Status() == session.NotInBlock {
		c.closePortals()
	}
	return c.cancellable(func(ctx context.Context) error { return c.server.cfg.Runner.Sync(ctx, c.session) })
}

func (c *conn) ready() {
	if c.ctx.Err() != nil {
		return
	}
	c.query = ""
	c.parkUnnamed()
	c.session.Idle()
	c.reportSettings()
	c.send(&pgproto3.ReadyForQuery{TxStatus: c.session.Status()})
	_ = c.flush()
}

func (c *conn) reportSettings() {
	for name, value := range c.changed {
		c.send(&pgproto3.ParameterStatus{Name: name, Value: value})
	}
	clear(c.changed)
}

// cancellable runs work that a cancel request may stop.
func (c *conn) cancellable(work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(c.ctx)
	defer cancel(nil)
	c.running.Store(&cancel)
	defer c.running.Store(nil)
	return withCause(ctx, work(ctx))
}

// withCause replaces a bare cancellation by its reason.
func withCause(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return context.Cause(ctx)
	}
	return err
}

// report sends an error, if there is one and the connection outlives it.
func (c *conn) report(err error) {
	if err == nil {
		return
	}
	e := sqlerr.From(err)
	if c.ctx.Err() != nil {
		if e.Code == sqlerr.TransactionResolutionUnknown { // this matters more than why the connection ends
			c.send(describeError("ERROR", e, ""))
		}
		return
	}
	if e.Code == sqlerr.InternalError {
		c.server.cfg.Log.Error("statement failed", "session", c.id, "error", err)
	}
	c.session.Fail()
	c.send(describeError("ERROR", e, c.query))
	_ = c.flush()
}

// printable keeps a field of an error from breaking the message or the client's decoder.
func printable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

func describeError(severity string, e *sqlerr.Error, query string) *pgproto3.ErrorResponse {
	response := &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: string(e.Code), Message: printable(e.Message),
		Detail: printable(e.Detail), Hint: printable(e.Hint), Where: printable(e.Where), ColumnName: printable(e.Column),
		SchemaName: printable(e.Schema), TableName: printable(e.Table), ConstraintName: printable(e.Constraint),
	}
	if e.Where == "" && e.Row > 0 {
		response.Where = fmt.Sprintf("row %d", e.Row)
	}
	if e.Position > 0 && e.Position-1 <= len(query) {
		response.Position = int32(utf8.RuneCountInString(query[:e.Position-1]) + 1)
	}
	if e == errResultChanged {
		response.Routine = "RevalidateCachedQuery" // on which JDBC prepares the statement again
	}
	return response
}

func (c *conn) send(message pgproto3.BackendMessage) {
	out, err := message.Encode(c.out)
	if err != nil {
		c.end(sqlerr.New(sqlerr.ProgramLimitExceeded, "cannot send a message: %v", err))
		return
	}
	c.out = out
	_ = c.flushIfFull()
}

func (c *conn) flushIfFull() error {
	if len(c.out) < flushSize {
		return nil
	}
	return c.flush()
}

// flush fails if the connection or the running statement has ended, so only a loop needs its result.
//
// A statement must be able to end while its client is not reading, but a write cannot be
// given up halfway without losing the connection. So during a statement another goroutine
// writes. If the statement ends first, that write goes on, and the next flush waits for it.
func (c *conn) flush() error {
	var statement context.Context
	if c.session != nil {
		statement = c.session.Running()
	}
	if err := c.awaitWrite(cmp.Or(statement, context.Background())); err != nil {
		return err
	}
	var err error
	out := c.out
	if statement == nil {
		err = c.write(out)
	} else {
		done := make(chan error, 1)
		c.writing = done
		go func() { done <- c.write(out) }()
		err = c.awaitWrite(statement)
	}
	c.out = out[:0]
	if c.writing != nil || cap(out) > 2*flushSize {
		c.out = nil
	}
	return err
}

func (c *conn) awaitWrite(ctx context.Context) error {
	if c.writing == nil {
		return nil
	}
	select {
	case err := <-c.writing:
		c.writing = nil
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *conn) write(out []byte) error {
	if _, err := c.socket.Write(out); err != nil {
		c.end(errDisconnected)
		_ = c.raw.Close() // nothing may follow half a message
		return errDisconnected
	}
	return nil
}

// Notice implements session.Client.
func (c *conn) Notice(severity string, n *sqlerr.Error) {
	c.send((*pgproto3.NoticeResponse)(describeError(severity, n, c.query)))
	_ = c.flush()
}

// Parameter implements session.Client.
func (c *conn) Parameter(name, value string) { c.changed[name] = value }

// Address implements session.Client.
func (c *conn) Address() string { return c.raw.RemoteAddr().String() }

// Interrupt implements session.Client.
func (c *conn) Interrupt(cause error, end bool) {
	if cancel := c.running.Load(); end {
		c.end(cause)
	} else if cancel != nil {
		(*cancel)(cause)
	}
}
