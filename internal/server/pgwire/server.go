// Package pgwire speaks the PostgreSQL protocol: messages in, session calls out.
// It knows nothing of what a statement means or where its rows come from.
package pgwire

import (
	"cmp"
	"container/list"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"hyades/internal/base/quota"
	"hyades/internal/base/sqlerr"
	"hyades/internal/sql/session"
	"hyades/internal/sql/stmt"
)

// Config is what a server runs on.
type Config struct {
	Sessions *session.Manager
	Runner   *stmt.Runner
	// TLS is offered to every client, and required of those off loopback.
	TLS *tls.Config
	Log *slog.Logger
	// MaxConnections bounds the clients that are logged in; 0 means 1,000, or fewer if descriptors are short.
	MaxConnections int
	// StartupTimeout bounds the time from connecting to being logged in; 0 means 30 seconds.
	StartupTimeout time.Duration
}

// maxPending bounds the connections that have not logged in. A newcomer
// displaces the oldest, so silent sockets cannot keep users out.
const maxPending = 1024

// reservedConnections lets an operator in when a pool has taken the rest.
const reservedConnections = 3

var errShutdown = sqlerr.New(sqlerr.AdminShutdown, "terminating connection because the node is shutting down")

// Server accepts clients.
type Server struct {
	cfg Config

	// When draining ends, so does each connection once it is idle. When alive ends, all do.
	draining, alive context.Context
	drain, kill     context.CancelCauseFunc
	running         sync.WaitGroup
	// sockets has an element for each that is open, so that clients leave the node descriptors for its files.
	sockets chan struct{}

	mu       sync.Mutex
	pending  list.List // of *conn, oldest first
	admitted int
	byID     map[uint32]*conn
}

// NewServer returns a server that is not yet listening.
func NewServer(cfg Config) *Server {
	cfg.Log = cmp.Or(cfg.Log, slog.Default())
	sockets := quota.Descriptors() * 3 / 8
	cfg.MaxConnections = cmp.Or(cfg.MaxConnections, min(1000, sockets*3/4))
	cfg.StartupTimeout = cmp.Or(cfg.StartupTimeout, 30*time.Second)
	s := &Server{cfg: cfg, sockets: make(chan struct{}, sockets), byID: map[uint32]*conn{}}
	s.draining, s.drain = context.WithCancelCause(context.Background())
	s.alive, s.kill = context.WithCancelCause(context.Background())
	if cfg.Sessions != nil {
		cfg.Sessions.HandleCancels(s.cancelHere)
	}
	return s
}

// Serve accepts clients until Shutdown, when it returns nil. It closes the listener.
func (s *Server) Serve(listener net.Listener) error {
	defer listener.Close()
	if !s.begin() {
		return nil
	}
	defer s.running.Done()
	defer context.AfterFunc(s.draining, func() { _ = listener.Close() })()
	for {
		socket, err := s.accept(listener)
		switch {
		case err == nil:
			c := s.addPending(socket)
			s.running.Go(func() {
				c.serve()
				<-s.sockets
			})
		case s.draining.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // out of descriptors, most likely, which passes
			s.cfg.Log.Warn("cannot accept a client", "error", err)
			select {
			case <-time.After(100 * time.Millisecond):
			case <-s.draining.Done():
			}
		}
	}
}

// accept waits until another socket may be open, and then for a client.
func (s *Server) accept(listener net.Listener) (net.Conn, error) {
	select {
	case s.sockets <- struct{}{}:
	case <-s.draining.Done():
		return nil, errShutdown
	}
	socket, err := listener.Accept()
	if err != nil {
		<-s.sockets
	}
	return socket, err
}

// shortOfSockets reports whether a socket should be closed without waiting for its client to take an error.
func (s *Server) shortOfSockets() bool { return len(s.sockets) > cap(s.sockets)*15/16 }

func (s *Server) begin() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining.Err() != nil {
		return false
	}
	s.running.Add(1)
	return true
}

// Shutdown stops accepting, ends idle connections, and lets running statements
// finish until ctx ends. It returns when every connection is gone.
func (s *Server) Shutdown(ctx context.Context) {
	s.mu.Lock()
	s.drain(errShutdown)
	s.mu.Unlock()
	defer context.AfterFunc(ctx, func() { s.kill(errShutdown) })()
	s.running.Wait()
}

func (s *Server) addPending(socket net.Conn) *conn {
	c := newConn(s, socket)
	s.mu.Lock()
	defer s.mu.Unlock()
	// Some sockets are left for those that are being closed, so that accept never waits long.
	if s.pending.Len() >= max(min(maxPending, cap(s.sockets)*7/8-s.admitted), 1) {
		oldest := s.pending.Remove(s.pending.Front()).(*conn)
		oldest.end(sqlerr.New(sqlerr.TooManyConnections, "too many clients are logging in at once"))
		if s.shortOfSockets() {
			_ = oldest.raw.Close()
		}
	}
	c.pendingEntry = s.pending.PushBack(c)
	return c
}

// admit gives a place to a client that has proved who it is.
func (s *Server) admit(c *conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if reserved := min(reservedConnections, s.cfg.MaxConnections/10); s.admitted == s.cfg.MaxConnections || s.admitted >= s.cfg.MaxConnections-reserved && !c.session.Superuser() {
		return sqlerr.New(sqlerr.TooManyConnections, "sorry, too many clients already").
			WithDetail("This node takes %d connections, of which %d are kept for superusers.", s.cfg.MaxConnections, reserved)
	}
	s.pending.Remove(c.pendingEntry)
	s.admitted++
	c.admitted = true
	return nil
}

// register lets cancel requests find a connection.
func (s *Server) register(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byID[c.id] = c
}

func (s *Server) remove(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending.Remove(c.pendingEntry)
	if c.admitted {
		s.admitted--
	}
	if s.byID[c.id] == c {
		delete(s.byID, c.id)
	}
}

// cancel carries out a client's request, wherever its session is.
func (s *Server) cancel(id uint32, key []byte) {
	req := session.CancelRequest{Session: int32(id), Key: key}
	s.cancelHere(req)
	if s.cfg.Sessions != nil {
		s.cfg.Sessions.ForwardCancel(s.alive, req)
	}
}

func (s *Server) cancelHere(req session.CancelRequest) {
	s.mu.Lock()
	c := s.byID[uint32(req.Session)]
	s.mu.Unlock()
	if c != nil && subtle.ConstantTimeCompare(req.Key, c.cancelKey) == 1 {
		c.Interrupt(session.ErrCanceled, false)
	}
}
