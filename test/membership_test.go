package test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"hyades/internal/base/certs"
	"hyades/internal/cluster/rpc"
	"hyades/test/cluster"
)

const voterList = "SELECT string_agg(name, ' ' ORDER BY name) FROM system.nodes WHERE voter"

func TestNodesLeaveAndOthersTakeTheirVotes(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 5, "--keep-log", "1ms")
	c.Add(t)
	conn, u := c.Nodes[5].Connect(t), cliUser{t: t, url: c.Nodes[0].URL()}
	createPair(t, conn)
	onPair(t, conn, insertRange(0, stagedRows))
	mustExec(t, conn, "CREATE TABLE single WITH (hash = 'k', copies = 1) AS SELECT k FROM generate_series(1, 5000) k")
	awaitHealthy(t, c)
	awaitText(t, conn, voterList, "n1 n2 n3 n4 n5")
	u.fails(`node "n9" does not exist`, "node", "remove", "n9")

	u.ok("node", "remove", "n1") // the leader, and the node that the client is connected to
	if err := c.Nodes[0].Wait(); err != nil {
		t.Errorf("a removed node should stop cleanly: %v", err)
	}
	awaitText(t, conn, voterList, "n2 n3 n4 n5 n6")
	wantText(t, conn, "SELECT count(*), sum(k) FROM single", "5000|12502500")

	u.url = c.Nodes[5].URL()
	c.Nodes[1].Kill()
	u.fails("no live node has table single zone", "node", "remove", "n2")
	mustExec(t, conn, "DROP TABLE single")
	u.ok("node", "remove", "n2")
	awaitText(t, conn, voterList, "n3 n4 n5 n6")
	for _, gone := range c.Nodes[:2] {
		gone.Relaunch(t)
		if gone.Wait() == nil || !strings.Contains(gone.Log(), "error: this node has been removed") {
			t.Errorf("%s should refuse to start", gone.Name)
		}
	}
	c.Nodes = c.Nodes[2:]
	awaitText(t, conn, "SELECT count(*), min(n), max(n) FROM (SELECT count(*) n FROM system.zones WHERE table_name = 'hashed' GROUP BY node) z", "4|6|6")
	awaitHealthy(t, c)
	c.Nodes[0].Kill()
	wantPair(t, c.Nodes[1:], stagedRows, stagedRows)
}

func TestALostVoterGivesUpItsVoteUntilItIsBack(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 4, "--replace-after", "1s")
	conn, lost := c.Nodes[0].Connect(t), c.Nodes[3]
	lost.Kill()
	awaitText(t, conn, voterList, "n1 n2 n3")
	lost.Relaunch(t)
	awaitText(t, conn, voterList, "n1 n2 n3 n4")
	c.Nodes[0].Kill()
	awaitText(t, lost.Connect(t), "SELECT count(*) FROM system.nodes WHERE alive", "3")
}

func TestANodeChangesRoleAndAddress(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3, "--keep-log", "1ms")
	conn, n := c.Nodes[0].Connect(t), c.Nodes[2]
	createPair(t, conn)
	onPair(t, conn, insertRange(0, stagedRows))
	restartWith := func(flags ...string) {
		must(t, n.Stop())
		n.Flags = append([]string{"--data", n.Dir}, flags...)
		n.Launch(t)
	}
	const standing = "SELECT role, voter, alive, (SELECT count(*) FROM system.zones WHERE node = name AND state = 'ready') FROM system.nodes WHERE name = 'n3'"
	restartWith("--role", "async")
	awaitText(t, conn, standing, "async|f|t|0")
	onPair(t, conn, "DELETE FROM %s WHERE k <= 10")
	restartWith("--role", "sync")
	awaitText(t, conn, standing, "sync|t|t|20")
	n.Port = cluster.FreePorts(t)
	restartWith("--listen", n.Address())
	n.AwaitReady(t)
	awaitHealthy(t, c)
	c.Nodes[0].Kill()
	wantPair(t, c.Nodes[1:], stagedRows-10, stagedRows-10)
}

func TestCopiesAvoidSharingARack(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 2, "--rack", "east", "--keep-log", "1ms")
	conn := c.Nodes[0].Connect(t)
	createPair(t, conn)
	onPair(t, conn, insertRange(0, smallRows))
	c.Add(t, "--rack", "west")
	awaitText(t, conn, "SELECT rack, count(*), count(DISTINCT zone) FROM system.zones JOIN system.nodes ON name = node WHERE table_name = 'hashed' GROUP BY 1 ORDER BY 1", "east|12|12\nwest|12|12")
}

func TestARollingRestartFailsNoQueryThatIsRetried(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	conn := c.Nodes[0].Connect(t)
	createPair(t, conn)
	onPair(t, conn, insertRange(0, stagedRows))
	mustExec(t, conn, "CREATE TABLE once (k int PRIMARY KEY)")
	url := fmt.Sprintf("postgres://admin:%s@%s,%s,%s/hyades", c.Password, c.Nodes[0].Address(), c.Nodes[1].Address(), c.Nodes[2].Address())
	ctx, stop := context.WithCancel(t.Context())
	var client sync.WaitGroup
	defer client.Wait()
	defer stop()
	client.Go(func() {
		for k := 1; ctx.Err() == nil; k++ {
			query := fmt.Sprintf("INSERT INTO once VALUES (%d) ON CONFLICT DO NOTHING; SELECT count(*), (SELECT count(*) FROM once) FROM hashed", k)
			got, err := tryText(t.Context(), conn, query)
			if err != nil { // one retry, on whichever node answers
				conn, err = pgx.Connect(t.Context(), url)
				if err == nil {
					got, err = tryText(t.Context(), conn, query)
				}
			}
			if want := fmt.Sprint(stagedRows, "|", k); got != want {
				t.Errorf("got %q and %v, want %s", got, err, want)
				return
			}
		}
	})
	for _, n := range slices.Concat(c.Nodes, c.Nodes[:1]) {
		must(t, n.Stop())
		n.Restart(t)
		awaitText(t, n.Connect(t), "SELECT count(*) FROM system.nodes WHERE stale OR NOT alive", "0")
	}
}

func TestPeersNeedAProtocolInCommon(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 1)
	keys, err := certs.NewPeer(c.Secret)
	must(t, err)
	config, err := keys.TLS()
	must(t, err)
	conn, err := grpc.NewClient(fmt.Sprint("127.0.0.1:", c.Nodes[0].Port+2), grpc.WithTransportCredentials(credentials.NewTLS(config)))
	must(t, err)
	defer conn.Close()
	for oldest, refused := range map[int]bool{rpc.Protocol: false, rpc.Protocol + 1: true} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "hyades-protocol", fmt.Sprint(oldest, "-", oldest+1))
		stream, err := flight.NewFlightServiceClient(conn).DoAction(ctx, &flight.Action{Type: "join.hello", Body: []byte("{}")})
		must(t, err)
		_, err = stream.Recv()
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "upgrade through a release that speaks both") {
			t.Errorf("a later release that speaks from protocol %d: %v", oldest, err)
		}
	}
}
