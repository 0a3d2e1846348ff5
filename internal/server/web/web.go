// Package web is a node's HTTP door: the console, SQL, SPARQL, probes, metrics and profiles.
// All that a user does through it is a statement of a session.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/soheilhy/cmux"
	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"

	"hyades/internal/base/certs"
	"hyades/internal/base/quota"
	"hyades/internal/cluster/catalog"
	"hyades/internal/sql/session"
	"hyades/internal/sql/stmt"
)

const (
	headerTimeout  = 10 * time.Second
	maxConnections = 1024
)

// Config is what the door opens on.
type Config struct {
	// Ready says why the node cannot answer queries, or nil.
	Ready func(context.Context) error
	// Unserved says which tables cannot be read because of this node's copies, or is nil.
	Unserved func(context.Context) error
	Sessions *session.Manager
	Runner   *stmt.Runner
	// Sealer makes cookies that every node accepts.
	Sealer  certs.Sealer
	Metrics prometheus.Gatherer
	TLS     *tls.Config
	Log     *slog.Logger
}

// Serve answers HTTP and HTTPS on one listener until ctx ends.
func Serve(ctx context.Context, listener net.Listener, cfg Config) error {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := cfg.Ready(r.Context()); err != nil && (!r.URL.Query().Has("dated") || !errors.Is(err, catalog.ErrNoQuorum) || cfg.Sessions.ServesDated() != nil) {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		if !r.URL.Query().Has("partial") && !r.URL.Query().Has("dated") {
			if err := cfg.Unserved(r.Context()); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
		}
		fmt.Fprintln(w, "ready")
	})
	routes.Handle("GET /metrics", cfg.withLogin(false, promhttp.HandlerFor(cfg.Metrics, promhttp.HandlerOpts{})))
	routes.Handle("GET /debug/pprof/", cfg.withLogin(true, http.HandlerFunc(pprof.Index)))
	routes.Handle("GET /debug/pprof/profile", cfg.withLogin(true, http.HandlerFunc(pprof.Profile)))
	routes.Handle("POST /sql", cfg.withLogin(false, cfg.withSession((*request).sql)))
	for _, path := range []string{"/sparql", "/sparql/{$}"} {
		routes.Handle(path, cfg.withLogin(false, cfg.withSession((*request).sparql)))
	}
	for _, path := range []string{"/graphs", "/graphs/"} {
		routes.Handle(path, cfg.withLogin(false, cfg.withSession((*request).graphs)))
	}
	cfg.addConsole(routes)
	var answering sync.RWMutex
	defer answering.Lock()
	server := &http.Server{
		Handler: counted(&answering, guarded(routes)), BaseContext: func(net.Listener) context.Context { return ctx }, ReadHeaderTimeout: headerTimeout, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(cfg.Log.Handler(), slog.LevelDebug),
	}

	split := cmux.New(netutil.LimitListener(listener, min(maxConnections, quota.Descriptors()/8)))
	split.SetReadTimeout(headerTimeout)
	secure, plain := tls.NewListener(split.Match(cmux.TLS()), cfg.TLS), split.Match(cmux.Any())
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return server.Serve(secure) })
	group.Go(func() error { return server.Serve(plain) })
	group.Go(split.Serve)
	<-running.Done()
	split.Close()
	_, _ = listener.Close(), server.Close()
	if err := group.Wait(); ctx.Err() == nil {
		return errors.Join(errors.New("the HTTP server stopped"), err)
	}
	return nil
}

// counted lets a node that is stopping wait for its requests, which use its engine.
func counted(running *sync.RWMutex, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !running.TryRLock() {
			http.Error(w, "the node is shutting down", http.StatusServiceUnavailable)
			return
		}
		defer running.RUnlock()
		next.ServeHTTP(w, r)
	})
}
