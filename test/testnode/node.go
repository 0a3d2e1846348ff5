// Package testnode wires a node's write path, with a real engine and real files, on any etcd and
// any transport. The simulation builds its processes from it, and Cluster runs a few nodes on the
// in-memory twins for the unit tests of the committer and the replica. It knows no SQL of users.
package testnode

import (
	"context"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv"
	"hyades/internal/cluster/rpc"
	"hyades/internal/control"
	"hyades/internal/replica"
	"hyades/internal/storage/duckdb"
	"hyades/internal/storage/store"
	"hyades/internal/txn/commit"
)

// A node's settings are small, so that a short run with few rows reaches what they bound.
const (
	// reserve has a commit of a few thousand rows applied in pieces.
	reserve      = 256 << 10
	writeBuffer  = 1 << 20
	keepLog      = 2 * time.Second
	replaceAfter = 15 * time.Second
	// blockRows has a table of a few dozen rows sorted.
	blockRows = 8
	// inlineColumns has every insert into a table of more columns staged.
	inlineColumns = 2
)

// Address is for the record of a node, which must have a valid one. The in-memory network goes by ids.
var Address = schema.Address{Host: "unused.invalid", Port: 1}

// Config is a node's identity and surroundings.
type Config struct {
	ID         schema.NodeID // and its name
	Role       catalog.Role
	Dir        string
	State      kv.Store
	Membership kv.Membership
	Transport  rpc.Transport
	Log        *slog.Logger
	// BeforeWrite is the store's; it may be nil.
	BeforeWrite func(schema.GenerationID) store.CommitHook
}

// Node is the parts of one process, none of which runs yet.
type Node struct {
	Engine     *duckdb.Engine
	Files      *store.Store
	Catalog    *catalog.Catalog
	Mesh       *rpc.Mesh
	Replica    *replica.Replica
	Committer  *commit.Committer
	Controller *control.Controller
	Metrics    prometheus.Gatherer
}

// Assemble wires a node as package server/node does. The caller closes its mesh and its engine.
func Assemble(ctx context.Context, cfg Config) (*Node, error) {
	engine, err := duckdb.Open(duckdb.Config{Threads: 1, Dirs: []string{cfg.Dir}})
	if err != nil {
		return nil, err
	}
	files, err := store.Open(ctx, store.Config{
		Engine: engine, Dir: cfg.Dir, Reserve: reserve, PieceBytes: writeBuffer, OpenFiles: 16, BlockRows: blockRows, Log: cfg.Log, BeforeWrite: cfg.BeforeWrite,
	})
	if err != nil {
		engine.Close()
		return nil, err
	}
	metrics := prometheus.NewRegistry()
	n := &Node{Engine: engine, Files: files, Catalog: catalog.New(cfg.State, cfg.Log), Metrics: metrics}
	n.Mesh = rpc.New(rpc.Config{Self: cfg.ID, Catalog: n.Catalog, Transport: cfg.Transport, Log: cfg.Log, Explain: duckdb.Explain})
	n.Replica = replica.New(replica.Config{
		Self: cfg.ID, Name: string(cfg.ID), Role: cfg.Role, MoveRate: 1 << 20, StageBytes: writeBuffer, Catalog: n.Catalog, Store: files, Mesh: n.Mesh,
		Manifest: filepath.Join(cfg.Dir, "manifest"), Log: cfg.Log, Metrics: metrics,
	})
	n.Committer = commit.New(commit.Config{
		Self: cfg.ID, Catalog: n.Catalog, Mesh: n.Mesh, Buffer: writeBuffer, InlineColumns: inlineColumns, Threads: 1, Log: cfg.Log, Metrics: metrics,
	})
	n.Controller = control.New(control.Config{
		Catalog: n.Catalog, State: cfg.Membership, Mesh: n.Mesh, LogAge: keepLog, ReplaceAfter: replaceAfter, Log: cfg.Log, Metrics: metrics,
	})
	return n, nil
}
