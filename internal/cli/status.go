package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// StatusCommand is `hyades status`.
type StatusCommand struct {
	Cluster `embed:""`
	JSON    bool `name:"json" help:"Print one JSON object."`
}

type health string

const (
	healthy     health = "healthy"
	degraded    health = "degraded"    // everything answers, with fewer copies or nodes than it should have
	unavailable health = "unavailable" // some zone has no good copy
)

type clusterStatus struct {
	Health   health        `json:"health"`
	Problems []string      `json:"problems"`
	Nodes    []nodeStatus  `json:"nodes"`
	Tables   []tableStatus `json:"tables"`
}

type nodeStatus struct {
	Name     string `json:"name"`
	Role     string `json:"role"`
	Alive    bool   `json:"alive"`
	Voter    bool   `json:"voter"`
	Leader   bool   `json:"leader"`
	Address  string `json:"address"`
	Version  string `json:"version"`
	Draining bool   `json:"draining"`
	DiskFull bool   `json:"disk_full"`
}

type tableStatus struct {
	Name      string `json:"name"`
	Placement string `json:"placement"`
	Rows      int64  `json:"rows"`
	Zones     int    `json:"zones"`
	// Copies counts the copies of all zones; GoodCopies, those that are ready on a live node.
	Copies     int    `json:"copies"`
	GoodCopies int    `json:"good_copies"`
	Health     health `json:"health"`
	// LostZones have no good copy.
	LostZones []string `json:"lost_zones,omitempty"`
}

// Run prints the cluster's state. Its error's exit code tells the health.
func (c *StatusCommand) Run(ctx context.Context) error {
	conn, err := c.connect(ctx)
	if err != nil {
		return explain(ctx, err)
	}
	defer disconnect(conn)
	status, err := readStatus(ctx, conn)
	if err != nil {
		return explain(ctx, err)
	}
	if c.JSON {
		var text []byte
		text, err = json.MarshalIndent(status, "", "  ")
		if err == nil {
			_, err = fmt.Printf("%s\n", escapeJSON(text))
		}
	} else {
		err = status.print(os.Stdout)
	}
	if err != nil || status.Health == healthy {
		return explain(ctx, err)
	}
	code := exitDegraded
	if status.Health == unavailable {
		code = exitUnavailable
	}
	return &failure{printable(fmt.Sprintf("the cluster is %s: %s", status.Health, strings.Join(status.Problems, "; "))), code}
}

func readStatus(ctx context.Context, conn *pgconn.PgConn) (*clusterStatus, error) {
	nodes, err := fetch(ctx, conn, "SELECT name, role, alive, voter, leader, address, version, draining, disk_full FROM system.nodes ORDER BY name")
	if err != nil {
		return nil, err
	}
	tables, err := fetch(ctx, conn, "SELECT table_name, placement, row_count FROM system.tables ORDER BY table_name")
	if err != nil {
		return nil, err
	}
	copies, err := fetch(ctx, conn, "SELECT table_name, zone, node, state FROM system.zones ORDER BY table_name, zone")
	if err != nil {
		return nil, err
	}
	return judge(nodes, tables, copies), nil
}

// judge sums up the rows of readStatus's queries.
func judge(nodes, tables, copies [][]string) *clusterStatus {
	s := &clusterStatus{Health: healthy, Problems: []string{}, Tables: []tableStatus{}}
	// A copy is down as soon as its node fails to answer, which is before the node's lease ends.
	alive, silent := map[string]bool{}, map[string]bool{}
	for _, row := range copies {
		silent[row[2]] = silent[row[2]] || row[3] == "down"
	}
	for _, row := range nodes {
		n := nodeStatus{row[0], row[1], row[2] == "t" && !silent[row[0]], row[3] == "t", row[4] == "t", row[5], row[6], row[7] == "t", row[8] == "t"}
		s.Nodes, alive[n.Name] = append(s.Nodes, n), n.Alive
		if !n.Alive {
			s.Health, s.Problems = degraded, append(s.Problems, "node "+n.Name+" is down")
		} else if n.DiskFull {
			s.Health, s.Problems = degraded, append(s.Problems, "the disk of node "+n.Name+" is full")
		}
	}
	byTable := map[string][][]string{}
	for _, row := range copies {
		byTable[row[0]] = append(byTable[row[0]], row)
	}
	var short int64
	lost := false
	for _, row := range tables {
		t := tableStatus{Name: row[0], Placement: row[1], Health: healthy}
		t.Rows, _ = strconv.ParseInt(row[2], 10, 64)
		t.countCopies(byTable[t.Name], alive)
		if t.LostZones != nil {
			t.Health, lost = unavailable, true
			s.Problems = append(s.Problems, fmt.Sprintf("table %s has no good copy of zone %s", t.Name, strings.Join(t.LostZones, ", ")))
		} else if t.GoodCopies < t.Copies {
			t.Health = degraded
			short++
		}
		s.Tables = append(s.Tables, t)
	}
	if short > 0 {
		s.Health, s.Problems = degraded, append(s.Problems, "some copies of "+plural(short, "table")+" are not ready")
	}
	if lost {
		s.Health = unavailable
	}
	return s
}

// countCopies takes the table's rows of system.zones, ordered by zone.
func (t *tableStatus) countCopies(copies [][]string, alive map[string]bool) {
	good := 0
	for i, row := range copies {
		t.Copies++
		if (row[3] == "ready" || row[3] == "leaving") && alive[row[2]] {
			good++
		}
		if i+1 == len(copies) || copies[i+1][1] != row[1] {
			if good == 0 {
				t.LostZones = append(t.LostZones, row[1])
			}
			t.Zones, t.GoodCopies, good = t.Zones+1, t.GoodCopies+good, 0
		}
	}
}

func (s *clusterStatus) print(out io.Writer) error {
	nodes := newTable(out, []string{"node", "state", "role", "consensus", "address", "version"}, make([]bool, 6))
	var err error
	for _, n := range s.Nodes {
		state, vote := "down", "-"
		if n.Alive {
			state = "up"
		}
		if n.Draining {
			state += ", draining"
		}
		if n.Leader {
			vote = "leader"
		} else if n.Voter {
			vote = "voter"
		}
		err = errors.Join(err, nodes.add(n.Name, state, n.Role, vote, n.Address, n.Version))
	}
	err = errors.Join(err, nodes.flush())
	if len(s.Tables) > 0 {
		fmt.Fprintln(out)
		tables := newTable(out, []string{"table", "placement", "rows", "zones", "good copies", "health"}, []bool{false, false, true, true, true, false})
		for _, t := range s.Tables {
			err = errors.Join(err, tables.add(t.Name, t.Placement, fmt.Sprint(t.Rows), fmt.Sprint(t.Zones), fmt.Sprintf("%d of %d", t.GoodCopies, t.Copies), string(t.Health)))
		}
		err = errors.Join(err, tables.flush())
	}
	if s.Health == healthy {
		fmt.Fprintln(out, "\nThe cluster is healthy.")
	}
	return err
}
