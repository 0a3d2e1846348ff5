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

	"hyades/internal/session"
	"hyades/internal/sqlerr"
)

// Config is what a server runs on.
type Config struct {
	Sessions *session.Manager
	// TLS is offered to every client, and required of those off loopback.
	TLS *tls.Config
	Log *slog.Logger
	// MaxConnections bounds the clients that are logged in; 0 means 1,000.
	MaxConnections int
	// StartupTimeout bounds the time from connecting to being logged in; 0 means 30 seconds.
	StartupTimeout time.Duration
}

// maxArrivals bounds the connections that have not logged in. A newcomer
// displaces the oldest, so silent sockets cannot keep users out.
const maxArrivals = 1024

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

	mu       sync.Mutex
	arrivals list.List // of *conn, oldest first
	admitted int
	byID     map[uint32]*conn
}

// NewServer returns a server that is not yet listening.
func NewServer(cfg Config) *Server {
	cfg.Log = cmp.Or(cfg.Log, slog.Default())
	cfg.MaxConnections = cmp.Or(cfg.MaxConnections, 1000)
	cfg.StartupTimeout = cmp.Or(cfg.StartupTimeout, 30*time.Second)
	s := &Server{cfg: cfg, byID: map[uint32]*conn{}}
	s.draining, s.drain = context.WithCancelCause(context.Background())
	s.alive, s.kill = context.WithCancelCause(context.Background())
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
		socket, err := listener.Accept()
		switch {
		case err == nil:
			s.running.Go(s.arrive(socket).serve)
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

func (s *Server) arrive(socket net.Conn) *conn {
	c := newConn(s, socket)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.arrivals.Len() == maxArrivals {
		oldest := s.arrivals.Remove(s.arrivals.Front()).(*conn)
		oldest.end(sqlerr.New(sqlerr.TooManyConnections, "too many clients are logging in at once"))
	}
	c.arrival = s.arrivals.PushBack(c)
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
	s.arrivals.Remove(c.arrival)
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

func (s *Server) leave(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arrivals.Remove(c.arrival)
	if c.admitted {
		s.admitted--
	}
	if s.byID[c.id] == c {
		delete(s.byID, c.id)
	}
}

func (s *Server) cancel(id uint32, key []byte) {
	s.mu.Lock()
	c := s.byID[id]
	s.mu.Unlock()
	if c != nil && subtle.ConstantTimeCompare(key, c.cancelKey) == 1 {
		c.Interrupt(session.ErrCanceled, false)
	}
}
