// Package web is a node's HTTP door: the probes, metrics and profiles. It knows
// nothing of how a node decides that it is ready.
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
	"net/netip"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/soheilhy/cmux"
	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"

	"hyades/internal/auth"
	"hyades/internal/catalog"
)

const (
	headerTimeout  = 10 * time.Second
	maxConnections = 1024
)

// Config is what the door opens on.
type Config struct {
	// Ready says why the node cannot answer queries, or nil.
	Ready func(context.Context) error
	// Dated says why it could not answer from its extracts without a quorum, or nil.
	Dated func() error
	// Login checks a password, and says whether the user is a superuser.
	Login   func(address, user, password string) (superuser bool, err error)
	Metrics prometheus.Gatherer
	TLS     *tls.Config
	Log     *slog.Logger
}

// Serve answers HTTP and HTTPS on one listener until ctx ends.
func Serve(ctx context.Context, listener net.Listener, cfg Config) error {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := cfg.Ready(r.Context()); err != nil && (!r.URL.Query().Has("dated") || !errors.Is(err, catalog.ErrNoQuorum) || cfg.Dated() != nil) {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	routes.Handle("GET /metrics", cfg.withLogin(false, promhttp.HandlerFor(cfg.Metrics, promhttp.HandlerOpts{})))
	routes.Handle("GET /debug/pprof/", cfg.withLogin(true, http.HandlerFunc(pprof.Index)))
	routes.Handle("GET /debug/pprof/profile", cfg.withLogin(true, http.HandlerFunc(pprof.Profile)))
	server := &http.Server{
		Handler: routes, ReadHeaderTimeout: headerTimeout, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(cfg.Log.Handler(), slog.LevelDebug),
	}

	split := cmux.New(netutil.LimitListener(listener, maxConnections))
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

func (cfg Config) withLogin(privileged bool, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if client, _ := netip.ParseAddrPort(r.RemoteAddr); r.TLS == nil && !client.Addr().IsLoopback() {
			http.Error(w, "use https:// on this port: a password may not cross the network in the clear", http.StatusForbidden)
			return
		}
		var superuser bool
		user, password, given := r.BasicAuth()
		err := errors.New("a user name and password are needed")
		if given {
			superuser, err = cfg.Login(r.RemoteAddr, user, password)
		}
		switch {
		case errors.Is(err, auth.ErrThrottled):
			http.Error(w, err.Error(), http.StatusTooManyRequests)
		case err != nil:
			w.Header().Set("WWW-Authenticate", `Basic realm="hyades", charset="UTF-8"`)
			http.Error(w, err.Error(), http.StatusUnauthorized)
		case privileged && !superuser:
			http.Error(w, "only a superuser may see this", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
