package test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	wire "github.com/jackc/pgx/v5/pgproto3"

	"hyades/test/cluster"
)

// resultsEndless would fill terabytes.
const resultsEndless = "SELECT g, g, g, g FROM generate_series(1, 1000000000000) g"

// resultsAwaitSpooled waits until rows are on a node's disk, and no node has a statement open in its engine.
func resultsAwaitSpooled(t *testing.T, on *cluster.Node, all []*cluster.Node) {
	t.Helper()
	cluster.Eventually(t, "rows to wait on disk", func() error {
		if on.Metric(t, "hyades_query_results_disk_bytes") == 0 {
			return os.ErrNotExist
		}
		return nil
	})
	queryAwaitIdle(t, all)
}

func resultsAwaitFreed(t *testing.T, n *cluster.Node) {
	t.Helper()
	queryAwaitMetric(t, n, "results_disk_bytes", 0)
	queryAwaitMetric(t, n, "results_memory_bytes", 0)
	if files, _ := filepath.Glob(filepath.Join(n.Dir, "tmp", "spool-*")); len(files) > 0 {
		t.Errorf("left the files %v", files)
	}
}

// resultsCount reads rows whose first column counts up from first, and returns the message after them and the next number.
func resultsCount(t *testing.T, c *wireClient, first int) (end string, next int) {
	t.Helper()
	for next = first; ; next++ {
		message := c.receive()
		if !strings.HasPrefix(message, "D ") && !strings.HasPrefix(message, "d ") {
			return message, next
		}
		if got := strings.Fields(message)[1]; got != fmt.Sprint(next) {
			t.Fatalf("got row %s, want %d", got, next)
		}
	}
}

// stalledRequest sends a query over HTTP, and never reads the answer.
func stalledRequest(t *testing.T, c *cluster.Cluster, n *cluster.Node, parameters, query string) net.Conn {
	t.Helper()
	address := fmt.Sprintf("%s:%d", n.Host, n.Port+1)
	socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	must(t, err)
	t.Cleanup(func() { socket.Close() })
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+"/sql"+parameters, strings.NewReader(query))
	must(t, err)
	request.SetBasicAuth("admin", c.Password)
	must(t, request.Write(socket))
	return socket
}

func TestResultsWaitOnDisk(t *testing.T) {
	t.Parallel()
	const rows = 120_000
	c := cluster.Start(t, 2, "--memory", "512MB", "--result-space", "1GB")
	n, conn := c.Nodes[0], c.Nodes[0].Connect(t)
	mustExec(t, conn, "CREATE USER ana PASSWORD 'ana'",
		fmt.Sprintf("CREATE TABLE big AS SELECT id, md5(id::text) AS v FROM generate_series(1, %d) id", rows), "GRANT SELECT ON big TO ana",
		"CREATE TABLE far (z int, id int, v text) WITH (zone = 'z', copies = 1)", "ALTER TABLE far PLACE ZONE 1 ON 'n2'", "INSERT INTO far SELECT 1, * FROM big")
	const sorted = "SELECT id, repeat(v, 10) FROM big ORDER BY id"
	wantRest := func(t *testing.T, client *wireClient, first int, want string) {
		t.Helper()
		if end, next := resultsCount(t, client, first); end != want || next != rows+1 {
			t.Fatalf("got %s before row %d, want %s after them all", end, next, want)
		}
	}

	t.Run("seven idle cursors hold nothing in the engine", func(t *testing.T) {
		reader := wireLogin(t, n.URL()).query("BEGIN").expect("C BEGIN; Z T")
		for i := range 7 {
			reader.query(fmt.Sprintf("DECLARE c%d CURSOR FOR %s; MOVE 1 FROM c%[1]d", i, sorted)).expect("C DECLARE CURSOR; C MOVE 1; Z T")
		}
		resultsAwaitSpooled(t, n, c.Nodes)
		mustExec(t, conn, "UPDATE big SET id = -id WHERE id = 7")
		wantRest(t, reader.query("FETCH ALL FROM c3").expect("T id:23 repeat:25"), 2, fmt.Sprint("C FETCH ", rows-1))
		reader.expect("Z T").query("COMMIT").expect("C COMMIT; Z I")
		mustExec(t, conn, "UPDATE big SET id = 7 WHERE id = -7")
		resultsAwaitFreed(t, n)
	})

	t.Run("a suspended portal on another node's rows", func(t *testing.T) {
		client := wireLogin(t, n.URL()).send(&wire.Parse{Query: strings.Replace(sorted, "big", "far", 1)}, &wire.Bind{}, &wire.Execute{MaxRows: 1}, &wire.Flush{})
		if end, _ := resultsCount(t, client.expect("1; 2"), 1); end != "s" {
			t.Fatalf("got %s, want the portal suspended", end)
		}
		resultsAwaitSpooled(t, n, c.Nodes)
		wantRest(t, client.send(&wire.Execute{}).sync(), 2, fmt.Sprint("C SELECT ", rows-1))
		resultsAwaitFreed(t, n)
	})

	t.Run("stalled sockets", func(t *testing.T) {
		client := wireLogin(t, n.URL()).query("COPY (" + sorted + ") TO STDOUT")
		resultsAwaitSpooled(t, n, c.Nodes)
		wantRest(t, client.expect("H"), 1, "c")
		resultsAwaitFreed(t, n)

		socket := stalledRequest(t, c, n, "", sorted)
		resultsAwaitSpooled(t, n, c.Nodes)
		must(t, socket.Close())
		resultsAwaitFreed(t, n)
	})

	t.Run("a late error follows the rows before it", func(t *testing.T) {
		mustExec(t, conn, "BEGIN", "DECLARE c CURSOR FOR SELECT g, 1 / (5000000 - g) FROM generate_series(1, 5000000) g")
		resultsAwaitSpooled(t, n, c.Nodes)
		wantText(t, conn, "FETCH ABSOLUTE 1000000 FROM c", "1000000|0")
		wantError(t, conn, "MOVE ALL FROM c", "22012", "division by zero")
		mustExec(t, conn, "ROLLBACK")
		resultsAwaitFreed(t, n)
	})

	t.Run("hundreds of idle cursors hold little memory and no descriptors", func(t *testing.T) {
		before := n.Metric(t, "process_open_fds")
		mustExec(t, conn, "BEGIN")
		for i := range 250 {
			mustExec(t, conn, fmt.Sprintf("DECLARE c%d CURSOR FOR SELECT g, repeat('x', 400) FROM generate_series(1, 2100) g; FETCH 1 FROM c%[1]d", i))
		}
		resultsAwaitSpooled(t, n, c.Nodes)
		if more, held := n.Metric(t, "process_open_fds")-before, n.Metric(t, "hyades_query_results_memory_bytes"); more > 50 || held > 16e6 {
			t.Errorf("they hold %v descriptors and %v bytes", more, held)
		}
		wantText(t, conn, "FETCH ABSOLUTE 2100 FROM c249", "2100|"+strings.Repeat("x", 400))
		mustExec(t, conn, "COMMIT")
		resultsAwaitFreed(t, n)
	})

	t.Run("an endless result takes a part of the disk, and then ends", func(t *testing.T) {
		ana := mustLogIn(t, n, "ana", "ana")
		mustExec(t, ana, "BEGIN", "DECLARE c CURSOR FOR "+resultsEndless)
		resultsAwaitSpooled(t, n, c.Nodes)
		if used := n.Metric(t, "hyades_query_results_disk_bytes"); used > 340e6 {
			t.Errorf("it takes %v bytes, which is more than a third", used)
		}
		mustExec(t, conn, "DECLARE other CURSOR WITH HOLD FOR "+sorted, "CLOSE other")
		wantError(t, mustLogIn(t, n, "ana", "ana"), "DECLARE more CURSOR WITH HOLD FOR "+resultsEndless, "53100", "temporary disk space")
		wantText(t, ana, "FETCH ABSOLUTE 1000000 FROM c", "1000000|1000000|1000000|1000000")
		wantError(t, ana, "MOVE ALL FROM c", "53100", "temporary disk space")
		resultsAwaitFreed(t, n)
	})
}
