package node

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"hyades/internal/batch"
	"hyades/internal/catalog"
	"hyades/internal/placement"
	"hyades/internal/replica"
	"hyades/internal/schema"
	"hyades/internal/session"
	"hyades/internal/store"
)

var (
	nodeFields = session.Fields("name text, role text, alive bool, voter bool, leader bool, address text, id text, version text, " +
		"stale bool, rack text, draining bool, disk_full bool")
	zoneFields = session.Fields("table_name text, zone int4, node text, state text, row_count int8, applied int8")
)

func (n *node) registerSystemTables(sessions *session.Manager) {
	sessions.RegisterSystemTable("nodes", nodeFields, n.nodeRows)
	sessions.RegisterSystemTable("zones", zoneFields, n.zoneRows)
}

func (n *node) nodeRows(ctx context.Context, viewer session.Viewer) (batch.Reader, error) {
	s := viewer.Snapshot()
	leader := n.leader(ctx, s)
	var rows [][]string
	for _, node := range s.Nodes() {
		rows = append(rows, []string{
			node.Name, string(node.Role), strconv.FormatBool(node.Alive), strconv.FormatBool(node.Voter),
			strconv.FormatBool(node.ID == leader), node.Address.String(), string(node.ID), node.Version, strconv.FormatBool(node.Stale),
			cmp.Or(node.Rack, session.Null), strconv.FormatBool(node.Draining != ""), strconv.FormatBool(node.Full),
		})
	}
	return session.TextRows(nodeFields, rows)
}

// leader asks this node's member who leads or, if it has none, the first voter that answers.
func (n *node) leader(ctx context.Context, s *catalog.Snapshot) schema.NodeID {
	if n.state.Embedded() {
		return schema.NodeID(n.state.Leader())
	}
	for _, node := range s.Nodes() {
		if node.Voter {
			if leader, err := leaderCall.Do(ctx, n.mesh, node.ID, struct{}{}); err == nil {
				return leader
			}
		}
	}
	return ""
}

type copyKey struct {
	generation schema.GenerationID
	zone       schema.Zone
}

// zoneRows asks every node about its copies, so that a copy is called ready only on its own word.
func (n *node) zoneRows(ctx context.Context, viewer session.Viewer) (batch.Reader, error) {
	s := viewer.Snapshot()
	reports := map[schema.NodeID]map[copyKey]replica.Copy{}
	for _, answer := range replica.CopiesCall.DoAll(ctx, n.mesh, s.Nodes(), s.Revision) {
		if answer.Err != nil {
			continue
		}
		report := map[copyKey]replica.Copy{}
		for _, c := range answer.Reply {
			report[copyKey{c.Generation, c.Zone}] = c
		}
		reports[answer.Node.ID] = report
	}
	var rows [][]string
	for _, t := range viewer.Tables() {
		for _, entry := range s.ZoneMap(t) {
			for _, c := range entry.Copies {
				report, answered := reports[c.Node]
				held, has := report[copyKey{t.Generation, entry.Zone}]
				node, _ := s.Node(c.Node)
				row := []string{t.Name.String(), strconv.Itoa(int(entry.Zone)), node.Name, copyState(c, answered, held.Applied >= s.Head(t.Generation).Revision), session.Null, session.Null}
				if has {
					row[4], row[5] = strconv.FormatInt(held.Rows, 10), strconv.FormatInt(int64(held.Applied), 10)
				}
				rows = append(rows, row)
			}
		}
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return session.TextRows(zoneFields, rows)
}

// sizes returns the bytes of one copy of each table: those on the nodes that answer, scaled by the zones that they hold.
func (n *node) sizes(s *catalog.Snapshot) map[schema.GenerationID]int64 {
	ctx, cancel := context.WithTimeout(context.Background(), catalog.Patience)
	defer cancel()
	total, held := map[schema.GenerationID]int64{}, map[schema.Layout]int{}
	for _, node := range s.Members() {
		if !node.Alive {
			continue
		}
		sizes, err := replica.SizesCall.Do(ctx, n.mesh, node.ID, struct{}{})
		for generation, size := range sizes {
			total[generation] += size
		}
		for layout, m := range s.ZoneMaps() {
			if err == nil {
				held[layout] += m.Load()[node.ID]
			}
		}
	}
	for _, t := range s.Tables() {
		total[t.Generation] = total[t.Generation] * int64(len(s.ZoneMap(t))) / int64(max(1, held[t.Layout]))
	}
	return total
}

func copyState(c placement.Copy, answered, current bool) string {
	switch {
	case !answered:
		return "down"
	case !c.Ready:
		return "joining"
	case !current:
		return "stale"
	case c.Leaving:
		return "leaving"
	}
	return "ready"
}

func (n *node) registerMetrics(copies *replica.Replica, files *store.Store, memory int64) {
	prometheus.WrapRegistererWithPrefix("hyades_", n.metrics).MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gauge := func(name, help string, value func(*catalog.Snapshot) int64) {
		promauto.With(n.metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value(n.catalog.Latest())) })
	}
	gauge("hyades_revision", "The latest revision that this node has seen.", func(s *catalog.Snapshot) int64 { return int64(s.Revision) })
	gauge("hyades_log_bytes", "Size of the commit records that have not been truncated.", func(s *catalog.Snapshot) int64 { return s.LogBytes })
	gauge("hyades_staging_commits", "Change sets that are being staged in the cluster.", func(s *catalog.Snapshot) int64 { return int64(len(s.Intents())) })
	gauge("hyades_copies_behind", "This node's zone copies that have not applied their table's last commit.", func(s *catalog.Snapshot) int64 { return int64(len(copies.Behind(s))) })
	gauge("hyades_zones_short", "Zones of the cluster that have a copy which is down or not yet ready.", func(s *catalog.Snapshot) (short int64) {
		for _, zones := range s.ZoneMaps() {
			for _, entry := range zones {
				if slices.ContainsFunc(entry.Copies, func(c placement.Copy) bool { return !c.Ready || !s.Alive(c.Node) }) {
					short++
				}
			}
		}
		return short
	})
	gauge("hyades_extracts_failing", "Extracts whose last refresh failed.", func(s *catalog.Snapshot) int64 {
		return int64(len(slices.DeleteFunc(slices.Clone(s.Extracts()), func(t *schema.Table) bool { return s.Freshness(t.ID).Failures == 0 })))
	})
	gauge("hyades_memory_limit_bytes", "This node's --memory.", func(*catalog.Snapshot) int64 { return memory })
	gauge("hyades_disk_free_bytes", "Room on this node's disk, beyond its reserve.", func(*catalog.Snapshot) int64 {
		room, _ := store.RoomAt(n.dir.root) // or else there is none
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
