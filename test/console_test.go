package test

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"hyades/test/cluster"
	"hyades/test/need"
)

var screenshots = flag.String("screenshots", "", "keep the console's screenshots in this directory")

// demo is `hyades demo`, running until the test ends.
type demo struct {
	url, console, password string
	pids                   []string
}

func startDemo(t *testing.T, prepare ...func(*exec.Cmd)) (d demo) {
	cmd := cliUser{t: t}.command("demo", "--listen", fmt.Sprint("127.0.0.1:", cliDemoPorts(t)))
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	for _, change := range prepare {
		change(cmd)
	}
	welcome := cliUser{t: t}.start(cmd).await(t, "The cluster is ready")
	t.Cleanup(func() { _ = cmd.Wait() })
	found := regexp.MustCompile(`(?s)console is at (\S+)/ \(user admin, password (\S+)\).*HYADES_URL='(\S+)'`).FindStringSubmatch(welcome)
	d.console, d.password, d.url = found[1], found[2], found[3]
	for _, match := range regexp.MustCompile(`pid (\d+)`).FindAllStringSubmatch(welcome, -1) {
		d.pids = append(d.pids, match[1])
	}
	return d
}

func TestConsoleInABrowser(t *testing.T) {
	t.Parallel()
	node, browser := need.Program(t, "node"), need.Program(t, "chromium")
	need.File(t, "the console's packages, from npm ci", "../console/node_modules/playwright-core")
	d := startDemo(t)
	if out, err := exec.CommandContext(t.Context(), node, "../console/test/browser.mjs", browser, d.console, d.password, d.pids[2], cmp.Or(*screenshots, t.TempDir())).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestSQLOverHTTP(t *testing.T) {
	t.Parallel()
	n := cluster.Start(t, 1).Nodes[0]
	const values = `SELECT 9007199254740993 AS n, '=1,"x"' AS s, NULL::int AS z, ARRAY[true] AS a`
	for _, c := range []struct {
		target, body, want string
		headers            []string
	}{
		{"", values, `200 {"columns":[{"name":"n","type":"bigint"},{"name":"s","type":"text"},{"name":"z","type":"integer"},{"name":"a","type":"boolean[]"}],"rows":[ [9007199254740993,"=1,\"x\"",null,[true]] ],"tag":"SELECT 1"}`, nil},
		{"", values, `200 n,s,z,a 9007199254740993,"=1,""x""",,{t}`, []string{"Accept", "text/csv"}},
		{"?format=csv&spreadsheet=true", "SELECT '=1' AS s, -1 AS n", "200 s,n '=1,-1", nil},
		{"?format=csv", `{"query": "SELECT $1::int + 1 AS n, $2 AS s, $3::int AS z", "params": [1, "'; --", null]}`, "200 n,s,z 2,'; --,", []string{"Content-Type", "application/json"}},
		{"?limit=1", "SELECT generate_series(1, 3) AS n", `200 {"columns":[{"name":"n","type":"integer"}],"rows":[ [1] ],"tag":"SELECT 1","truncated":true}`, nil},
		{"", "CREATE TABLE t (n int); INSERT INTO t VALUES (1)", `200 {"columns":[],"rows":[ ],"tag":"INSERT 0 1"}`, nil},
		{"", "INSERT INTO t VALUES (2); SELECT 1 / (n - 2) FROM t", `400 {"error":{"code":"22012"`, nil},
		{"", "BEGIN; INSERT INTO t VALUES (3)", `400 {"error":{"code":"25001"`, nil},
		{"", "DELETE FROM t", "403 ", []string{"Origin", "http://elsewhere.example"}},
		{"?format=csv", "TABLE t", "200 n 1", nil},
		{"?timeout=50ms", "SELECT count(*) FROM generate_series(1, 100000000000)", `503 {"error":{"code":"57014"`, nil},
		{"?format=yaml", "SELECT 1", "406 ", nil},
	} {
		response, body := request(t, n, "POST", "/sql"+c.target, c.body, c.headers...)
		if got := fmt.Sprint(response.StatusCode, " ", strings.Join(strings.Fields(string(body)), " ")); got != c.want && (response.StatusCode == http.StatusOK || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%s\n got %s\nwant %s", c.body, got, c.want)
		}
	}
	_, body := request(t, n, "POST", "/sql?format=arrow", "SELECT generate_series(1, 100000) AS n")
	rows, err := ipc.NewReader(bytes.NewReader(body))
	must(t, err)
	var count int64
	for rows.Next() {
		count += rows.RecordBatch().NumRows()
	}
	if count != 100_000 || rows.Schema().Field(0).Name != "n" {
		t.Errorf("Arrow gave %d rows of %v", count, rows.Schema())
	}

	rules, err := os.ReadFile("../deploy/alerts.yml")
	must(t, err)
	_, metrics := request(t, n, "GET", "/metrics", "")
	for _, name := range regexp.MustCompile(`hyades_\w+`).FindAllString(string(rules), -1) {
		if !bytes.Contains(metrics, []byte("\n"+name)) {
			t.Errorf("an alert reads %s, which is no metric", name)
		}
	}
}
