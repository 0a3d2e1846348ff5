package node

import (
	"cmp"
	"context"
	"errors"
	"time"

	"hyades/internal/cluster/catalog"
	"hyades/internal/server/pgwire"
	"hyades/internal/server/web"
)

// drainTime is how long running statements have to finish when the node is told to stop.
const drainTime = 15 * time.Second

// serve runs the node until ctx ends or a worker fails.
func (n *node) serve(ctx context.Context) error {
	o := n.id.Options
	a, err := n.assemble(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err) // being stopped while starting is no failure
	}
	defer a.close()
	clients := pgwire.NewServer(pgwire.Config{Sessions: a.sessions, Runner: a.runner, TLS: n.clients, Log: n.log})

	// The workers outlive ctx, because statements that are finishing need them.
	workers := newWorkers(context.WithoutCancel(ctx))
	defer workers.stop()
	workers.start(n.catalog.Mirror)
	workers.startAll(n.quorumMonitor())
	workers.startAll(n.mesh.Run, n.watchDisk, a.tasks.Run)
	workers.startAll(a.copies.Run, a.copies.KeepManifest, a.copies.PullRights)
	workers.startAll(a.executor.KeepRollups)
	workers.startAll(a.committer.Serve, a.controller.Run, a.controller.Scrub)
	workers.startAll(a.extracts.Schedule, a.streams.Retain, a.scripts.Maintain, a.runner.DropOrphanedTempSchemas)
	workers.start(func(ctx context.Context) error {
		defer context.AfterFunc(ctx, func() {
			n.peerServer.Stop()
			n.mesh.Close()
		})()
		return n.peerServer.Serve(n.listeners.peer)
	})
	workers.start(func(ctx context.Context) error {
		return web.Serve(ctx, n.listeners.http, web.Config{
			Ready: n.ready, Unserved: func(ctx context.Context) error { return errors.Join(n.unserved(ctx, a.copies)...) },
			Sessions: a.sessions, Runner: a.runner, Sealer: n.sealer, Metrics: n.metrics, TLS: n.clients, Log: n.log,
		})
	})
	workers.start(func(context.Context) error { return clients.Serve(n.listeners.postgres) })
	self := n.id.Node
	workers.start(func(ctx context.Context) error {
		if err := n.register(ctx); err != nil {
			return err
		}
		n.log.Info("serving", "address", o.address().String(), "role", n.id.Role, "voter", n.id.Voter, "version", n.cfg.Version)
		n.history.served = true
		workers.start(n.followCluster)
		n.catalog.KeepAlive(ctx, self)
		return nil
	})

	drain := time.Duration(0)
	select {
	case <-ctx.Done():
		err, drain = context.Cause(ctx), drainTime
		n.log.Info("stopping")
	case err = <-workers.failed:
		if errors.Is(err, errNewRole) {
			drain = drainTime
		}
	case <-a.engine.Fatal():
		err = errEngineFatal
	case <-n.state.Stopped():
		err = errVoteRemoved
	}
	n.stopping.Store(true)
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drain)
	defer cancel()
	clients.Shutdown(draining)
	return err
}

// ready says why the node cannot answer queries, or nil.
func (n *node) ready(ctx context.Context) error {
	if n.stopping.Load() {
		return errors.New("the node is stopping")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Second, catalog.ErrNoQuorum)
	defer cancel()
	s, err := n.catalog.Current(ctx)
	if err == nil && !s.Alive(n.mesh.Self()) {
		err = errors.New("the node has not renewed its lease")
	}
	return err
}
