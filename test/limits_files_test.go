package test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/internal/base/quote"
	"hyades/internal/storage/duckdb"
	"hyades/test/cluster"
)

func withDescriptors(limit int) []string {
	return []string{"sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, limit), "sh"}
}

// fingerprints has a digest of each file under a directory.
func fingerprints(t *testing.T, dir string) map[string][sha256.Size]byte {
	t.Helper()
	sums := map[string][sha256.Size]byte{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "ballast" {
			return err
		}
		data, err := os.ReadFile(path)
		sums[path] = sha256.Sum256(data)
		return err
	}))
	return sums
}

func createNumbered(t *testing.T, conn *pgx.Conn, tables int) {
	for i := range tables {
		mustExec(t, conn, fmt.Sprintf("CREATE TABLE t%d AS SELECT %[1]d AS v", i))
	}
}

func wantNumbered(t *testing.T, conn *pgx.Conn, tables int) {
	t.Helper()
	for i := range tables {
		wantText(t, conn, fmt.Sprint("SELECT v FROM t", i), fmt.Sprint(i))
	}
}

func wantNothingSetAside(t *testing.T, n *cluster.Node) {
	t.Helper()
	if aside, _ := filepath.Glob(filepath.Join(n.Dir, "tables", "*.damaged")); len(aside) > 0 {
		t.Fatalf("intact files were set aside: %q", aside)
	}
}

func TestFewDescriptorsCostNoFile(t *testing.T) {
	t.Parallel()
	const tables = 60
	n := cluster.Start(t, 1, "--keep-log", "1ms").Nodes[0]
	createNumbered(t, n.Connect(t), tables)
	for _, wrapper := range [][]string{withDescriptors(64), nil, withDescriptors(64)} {
		n.Wrapper = wrapper
		n.Restart(t)
		wantNumbered(t, n.Connect(t), tables)
		wantNothingSetAside(t, n)
	}

	// A dry run writes nothing, even with logs to replay and a file that really is damaged.
	cluster.Eventually(t, "the rows to leave the cluster's log", func() error { return wantMetric(t, n, "hyades_log_bytes", 0) })
	n.Kill()
	must(t, os.WriteFile(n.TableFiles(t)[0], []byte(strings.Repeat("not a table file", 1000)), 0o600))
	before := fingerprints(t, n.Dir)
	dry := cliUser{t: t}.command("recover", "--data", n.Dir)
	dry.Args = append(withDescriptors(64), dry.Args...)
	dry.Path = "/bin/sh"
	out, _ := dry.CombinedOutput()
	if !strings.Contains(string(out), "nothing was changed") || strings.Count(string(out), "loses") != 1 {
		t.Fatalf("%s", out)
	}
	if after := fingerprints(t, n.Dir); !maps.Equal(before, after) {
		maps.DeleteFunc(after, func(path string, sum [sha256.Size]byte) bool { return before[path] == sum })
		t.Fatalf("the dry run removed files, or wrote %q", slices.Collect(maps.Keys(after)))
	}
}

func TestSixHundredTablesNeedFewDescriptors(t *testing.T) {
	t.Parallel()
	const tables = 600
	c := cluster.Start(t, 0)
	n := c.NewNode(t)
	n.Wrapper = withDescriptors(1024)
	n.Launch(t)
	n.AwaitReady(t)
	createNumbered(t, n.Connect(t), tables)
	n.Restart(t)
	wantNumbered(t, n.Connect(t), tables)
	if open := n.Metric(t, "hyades_process_open_fds"); open > 512 {
		t.Errorf("%v descriptors are open", open)
	}
}

func awaitUnserved(t *testing.T, n *cluster.Node, table string) {
	t.Helper()
	cluster.Eventually(t, "the node to report the table", func() error {
		status, body, err := n.Get(t.Context(), "/readyz")
		if err == nil && (status != http.StatusServiceUnavailable || !strings.Contains(body, "table "+table)) {
			err = fmt.Errorf("status %d: %s", status, body)
		}
		return err
	})
	must(t, wantMetric(t, n, "hyades_tables_unserved", 1))
	if status, body, err := n.Get(t.Context(), "/readyz?partial"); status != http.StatusOK {
		t.Fatalf("status %d: %s, %v", status, body, err)
	}
}

func TestAFileThatCannotBeOpenedIsLeftAsItIs(t *testing.T) {
	t.Parallel()
	n := cluster.Start(t, 1, "--keep-log", "1ms").Nodes[0]
	createNumbered(t, n.Connect(t), 1)
	path := n.TableFiles(t)[0]
	mustExec(t, n.Connect(t), "CREATE TABLE other AS SELECT 7 AS v")
	must(t, n.Stop())
	// Permissions would not stop a test that runs as root, and a loop of links stops anyone.
	must(t, os.Rename(path, path+".away"))
	must(t, os.Symlink(path, path))
	n.Relaunch(t)
	awaitUnserved(t, n, "t0")
	wantText(t, n.Connect(t), "SELECT v FROM other", "7")
	wantNothingSetAside(t, n)

	must(t, os.Rename(path+".away", path))
	n.AwaitReady(t)
	wantNumbered(t, n.Connect(t), 1)

	must(t, n.Stop())
	must(t, errors.Join(os.Remove(path), os.Symlink(path, path)))
	n.Relaunch(t)
	awaitUnserved(t, n, "t0")
	mustExec(t, n.Connect(t), "DROP TABLE t0")
	cluster.Eventually(t, "the dropped table's file to go", func() error {
		if slices.Contains(n.TableFiles(t), path) {
			return os.ErrExist
		}
		return nil
	})
}

// tamper runs a statement on the only table file of a stopped node, which it calls f.
func tamper(t *testing.T, n *cluster.Node, statement string) {
	t.Helper()
	e, err := duckdb.Open(duckdb.Config{AnyFile: true})
	must(t, err)
	defer e.Close()
	_, err = e.Exec(t.Context(), "ATTACH "+quote.String(n.TableFiles(t)[0])+" AS f; "+statement+"; CHECKPOINT f")
	must(t, err)
}

func TestLostRowsAreFoundByTheirCount(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 2, "--keep-log", "1ms")
	mustExec(t, c.Nodes[0].Connect(t), "CREATE TABLE t AS SELECT g AS v FROM generate_series(1, 100) g")
	awaitHealthy(t, c)
	restart := func(nodes []*cluster.Node, statement string) {
		for _, n := range nodes {
			must(t, n.Stop())
			tamper(t, n, statement)
		}
		for _, n := range nodes {
			n.Relaunch(t)
		}
	}
	const lose = "DELETE FROM f.rows WHERE _ordinal = (SELECT max(_ordinal) FROM f.rows)"

	// One copy's loss is never seen, and is mended from the other.
	restart(c.Nodes[1:], lose)
	c.AwaitReady(t)
	wantText(t, c.Nodes[1].Connect(t), "SELECT count(*) FROM t", "100")
	cluster.Eventually(t, "the repair", func() error { return wantMetric(t, c.Nodes[1], "hyades_repairs_total", 1) })
	wantSound(t, c)

	// Copies that have the same loss, and agree with their own counts, still disagree with the commits.
	restart(c.Nodes, lose+"; UPDATE f.zones SET live = live - 1 WHERE live > 0")
	c.AwaitReady(t)
	wantError(t, c.Nodes[0].Connect(t), "CHECK TABLE t", "XX001", "has 99 rows, and its commits recorded 100")

	restart(c.Nodes, lose)
	awaitUnserved(t, c.Nodes[0], "t")
	conn := c.Nodes[0].Connect(t)
	if _, err := tryText(t.Context(), conn, "SELECT count(*) FROM t"); !strings.Contains(fmt.Sprint(err, pgError(err).Detail), "other rows than its commits recorded") {
		t.Fatalf("got %v", err)
	}
	mustExec(t, conn, "DROP TABLE t")
	c.AwaitReady(t)
}
