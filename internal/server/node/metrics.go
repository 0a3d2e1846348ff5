package node

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"hyades/internal/base/disk"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
	"hyades/internal/replica"
	"hyades/internal/storage/duckdb"
	"hyades/internal/storage/store"
)

func (n *node) registerMetrics(e *duckdb.Engine, copies *replica.Replica, files *store.Store, memory int64) {
	prometheus.WrapRegistererWithPrefix("hyades_", n.metrics).MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gauge := func(name, help string, value func(*catalog.Snapshot) int64) {
		promauto.With(n.metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value(n.catalog.Latest())) })
	}
	gauge("hyades_revision", "The latest revision that this node has seen.", func(s *catalog.Snapshot) int64 { return int64(s.Revision) })
	gauge("hyades_log_bytes", "Size of the commit records that have not been truncated.", func(s *catalog.Snapshot) int64 { return s.LogBytes })
	gauge("hyades_staging_commits", "Change sets that are being staged in the cluster.", func(s *catalog.Snapshot) int64 { return int64(len(s.Intents())) })
	gauge("hyades_copies_behind", "This node's zone copies that have not applied their table's last commit.", func(s *catalog.Snapshot) int64 { return int64(len(copies.Behind(s))) })
	gauge("hyades_tables_failing", "Tables whose copies on this node cannot be read, or cannot apply their commits.", func(s *catalog.Snapshot) int64 { return int64(len(copies.Failing(s))) })
	gauge("hyades_tables_unserved", "Those of the failing tables that no other node can answer for either.", func(*catalog.Snapshot) int64 { return int64(len(n.unserved(context.Background(), copies))) })
	gauge("hyades_open_table_files", "Table files that the engine has open.", func(*catalog.Snapshot) int64 { return int64(files.OpenFiles()) })
	counter := func(name, help string, value func() int64) {
		promauto.With(n.metrics).NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
	}
	counter("hyades_reopened_files_total", "Times that a table file was read from disk again, because a write to it had failed.", files.Reopened)
	counter("hyades_evicted_queries_total", "Queries that were stopped because a write needed their memory.", e.Evictions)
	gauge("hyades_zones_short", "Zones of the cluster that have a copy which is down or not yet ready.", func(s *catalog.Snapshot) (short int64) {
		for _, zones := range s.Placements() {
			for _, entry := range zones {
				if slices.ContainsFunc(entry.Copies, func(c placement.Copy) bool { return !c.Ready || !s.Alive(c.Node) }) {
					short++
				}
			}
		}
		return short
	})
	gauge("hyades_memory_limit_bytes", "This node's --memory.", func(*catalog.Snapshot) int64 { return memory })
	gauge("hyades_disk_free_bytes", "Room on this node's disk, beyond its reserve.", func(*catalog.Snapshot) int64 {
		room, _ := disk.RoomAt(n.dir.root) // or else there is none
		return room.Free - room.Reserve
	})
	gauge("hyades_table_bytes", "Size of this node's table files.", func(*catalog.Snapshot) (bytes int64) {
		for _, size := range files.Sizes() {
			bytes += size
		}
		return bytes
	})
	gauge("hyades_memory_table_bytes", "Rows that memory tables hold here.", func(*catalog.Snapshot) int64 { return files.InMemory() })
	gauge("hyades_nodes", "Members of the cluster.", func(s *catalog.Snapshot) int64 { return int64(len(s.Nodes())) })
	gauge("hyades_nodes_alive", "Members that hold their lease.", func(s *catalog.Snapshot) (alive int64) {
		for _, node := range s.Nodes() {
			if node.Alive {
				alive++
			}
		}
		return alive
	})
}
