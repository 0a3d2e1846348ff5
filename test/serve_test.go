package test

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/internal/base/certs"
	"hyades/test/cluster"
)

func serveWrite(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestServeRefusesBadStartsInOneLine(t *testing.T) {
	t.Parallel()
	c, foreign := cluster.Start(t, 1), cluster.Start(t, 1)
	running, stopped := c.Nodes[0], foreign.Nodes[0]
	if err := stopped.Stop(); err != nil {
		t.Fatal(err)
	}
	twin := &cluster.Cluster{Password: "x", Secret: c.Secret}
	sameSecret := twin.Add(t)
	if err := sameSecret.Stop(); err != nil {
		t.Fatal(err)
	}
	port := cluster.FreePorts(t)
	address := func(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address(port+8))
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	dirWith := func(name, text string) string {
		return filepath.Dir(serveWrite(t, filepath.Join(t.TempDir(), name), text))
	}
	config := func(text string) string { return serveWrite(t, filepath.Join(t.TempDir(), "hyades.toml"), text) }

	for _, test := range []struct {
		want, secret string
		flags        []string
	}{
		{running.Address() + " is already in use", "", []string{"--listen", running.Address()}},
		{address(port+8) + " is already in use", "", []string{"--listen", address(port + 5)}},
		{"in use by another process", "", []string{"--data", running.Dir}},
		{"not that cluster's secret", "wrong", []string{"--join", running.Address()}},
		{"joining needs HYADES_CLUSTER_SECRET", "", []string{"--join", running.Address()}},
		{"a live node is already named n1", c.Secret, []string{"--join", running.Address(), "--name", "n1"}},
		{"belongs to a cluster with another secret", c.Secret, []string{"--data", stopped.Dir, "--join", running.Address()}},
		{"belongs to another cluster", "", []string{"--data", stopped.Dir, "--join", running.Address()}},
		{"belongs to another cluster", c.Secret, []string{"--data", sameSecret.Dir, "--join", running.Address()}},
		{"the last sync node cannot become async", "", []string{"--data", stopped.Dir, "--role", "async"}},
		{"neither empty nor a node's data directory", "", []string{"--data", dirWith("notes.txt", "mine")}},
		{"has format 99", "", []string{"--data", dirWith("node.json", `{"format": 99, "node": 5}`)}},
		{"node.json is damaged", "", []string{"--data", dirWith("node.json", `{"form`)}},
		{"an async node cannot found", "", []string{"--role", "async"}},
		{"add --advertise", "", []string{"--listen", "0.0.0.0:" + strconv.Itoa(port)}},
		{"is not HOST:PORT", "", []string{"--listen", "7432"}},
		{"is not an amount", "", []string{"--memory", "lots"}},
		{"--memory must be at least", "", []string{"--memory", "4"}},
		{"go together", "", []string{"--tls-cert", "cert.pem"}},
		{`"memroy" is not a flag`, "", []string{"--config", config("memroy = '1GB'\n")}},
		{"hyades.toml line 2", "", []string{"--config", config("name = 'a'\nmemory = 1GB\n")}},
	} {
		cmd := exec.CommandContext(t.Context(), cluster.Binary(t), append([]string{"serve"}, test.flags...)...)
		cmd.Env = []string{"HYADES_DATA=" + t.TempDir(), "HYADES_LISTEN=" + address(port), "HYADES_CLUSTER_SECRET=" + test.secret, "HYADES_LOG_LEVEL=error"}
		out, err := cmd.CombinedOutput()
		if err == nil || !bytes.Contains(out, []byte(test.want)) || bytes.Count(out, []byte("\n")) != 1 {
			t.Errorf("%v: %v, with\n%swant one line with %q", test.flags, err, out, test.want)
		}
	}
	// None of that has harmed either cluster.
	wantText(t, running.Connect(t), "SELECT name FROM system.nodes", "n1")
	stopped.Restart(t)
	wantText(t, stopped.Connect(t), "SELECT address FROM system.nodes", stopped.Address())
}

func TestServeMakesItsOwnSecretsAndTakesAFile(t *testing.T) {
	t.Parallel()
	c := new(cluster.Cluster)
	n := c.NewNode(t)
	// As a Windows editor saves it. The variable beats the file, and the flag beats both.
	text := fmt.Sprintf("\ufeffdata = %q\r\nlisten = %q\r\nname = 'file'\r\nthreads = 1\r\nlog_format = 'text'\r\nkeep-log = '5s'\r\n", n.Dir, n.Address())
	n.Env = []string{"HYADES_CONFIG=" + serveWrite(t, filepath.Join(t.TempDir(), "hyades.toml"), text), "HYADES_NAME=variable", "HYADES_LOG_FORMAT=text"}
	n.Flags = []string{"--log-format", "json"}
	n.Launch(t)
	n.AwaitReady(t)
	for file, into := range map[string]*string{"admin.password": &c.Password, "cluster.secret": &c.Secret} {
		path := filepath.Join(n.Dir, file)
		data, err := os.ReadFile(path)
		if info, _ := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || len(data) < 20 {
			t.Fatalf("%s: %v, %d bytes", file, err, len(data))
		}
		*into = strings.TrimSpace(string(data))
		if !strings.Contains(n.Log(), path) || strings.Contains(n.Log(), *into) {
			t.Errorf("the log must name %s and not quote it:\n%s", file, n.Log())
		}
	}
	for line := range strings.Lines(n.Log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
	second := c.Add(t)
	wantText(t, second.Connect(t), "SELECT name FROM system.nodes ORDER BY 1", "n2\nvariable")

	// A founder that is restarted with --join rejoins, here on other ports.
	if err := n.Stop(); err != nil {
		t.Fatal(err)
	}
	n.Port = cluster.FreePorts(t)
	n.Flags = []string{"--listen", n.Address(), "--join", second.Address()}
	n.Launch(t)
	n.AwaitReady(t)
	mustExec(t, n.Connect(t), "CREATE TABLE t AS SELECT k FROM generate_series(1, 20000) k")
	wantText(t, second.Connect(t), "SELECT address FROM system.nodes WHERE name = 'variable'", n.Address())
}

func TestServeLetsAStatementFinishWhenStopped(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	n := c.Nodes[0]
	conn := n.Connect(t)
	mustExec(t, conn, "CREATE TABLE t (k int)")
	data, feed := net.Pipe()
	copied := make(chan error, 1)
	go func() {
		_, err := conn.PgConn().CopyFrom(t.Context(), data, "COPY t FROM STDIN")
		copied <- err
	}()
	fmt.Fprintln(feed, 1)
	other := c.Nodes[1].Connect(t)
	awaitText(t, other, "SELECT count(*) FROM system.queries WHERE query LIKE 'COPY t%'", "1")
	stopped := make(chan error, 1)
	go func() { stopped <- n.Stop() }()
	cluster.Eventually(t, "the node to stop being ready", func() error {
		if status, _, _ := n.Get(t.Context(), "/readyz"); status != http.StatusServiceUnavailable {
			return fmt.Errorf("status %d", status)
		}
		return nil
	})
	fmt.Fprintln(feed, 2)
	_ = feed.Close()
	if err := errors.Join(<-copied, <-stopped); err != nil {
		t.Fatal(err)
	}
	wantText(t, other, "SELECT sum(k) FROM t", "3")
	awaitText(t, other, "SELECT name FROM system.nodes WHERE NOT alive", "n1")
}

func TestServeGuardsItsPorts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	certFile, keyFile := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	renew := func() []byte {
		cert, key, err := certs.SelfSigned("127.0.0.1")
		if err != nil {
			t.Fatal(err)
		}
		serveWrite(t, certFile, string(cert))
		serveWrite(t, keyFile, string(key))
		block, _ := pem.Decode(cert)
		return block.Bytes
	}
	first := renew()
	c := cluster.Start(t, 1, "--tls-cert", certFile, "--tls-key", keyFile)
	n := c.Nodes[0]
	presented := func() []byte {
		conn, err := pgx.Connect(t.Context(), n.URL()+"?sslmode=require")
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close(t.Context())
		return conn.PgConn().Conn().(*tls.Conn).ConnectionState().PeerCertificates[0].Raw
	}
	if !bytes.Equal(presented(), first) {
		t.Error("the given certificate was not used")
	}
	serveWrite(t, keyFile, "half written")
	if !bytes.Equal(presented(), first) {
		t.Error("a broken renewal replaced the certificate")
	}
	if second := renew(); !bytes.Equal(presented(), second) {
		t.Error("the renewed certificate was not used")
	}

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	get := func(url string) int {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		resp, err := client.Do(req)
		if err != nil {
			return 0
		}
		_ = resp.Body.Close()
		return resp.StatusCode
	}
	for url, want := range map[string]int{
		fmt.Sprintf("http://127.0.0.1:%d/readyz", n.Port+1):                        http.StatusOK,
		fmt.Sprintf("http://127.0.0.1:%d/metrics", n.Port+1):                       http.StatusUnauthorized,
		fmt.Sprintf("http://admin:wrong@127.0.0.1:%d/metrics", n.Port+1):           http.StatusUnauthorized,
		fmt.Sprintf("http://nobody:decoy@127.0.0.1:%d/metrics", n.Port+1):          http.StatusUnauthorized,
		fmt.Sprintf("https://admin:%s@127.0.0.1:%d/metrics", c.Password, n.Port+1): http.StatusOK,
		// The peer ports speak to nobody without a certificate.
		fmt.Sprintf("https://127.0.0.1:%d/", n.Port+2):        0,
		fmt.Sprintf("https://127.0.0.1:%d/members", n.Port+3): 0,
		fmt.Sprintf("http://127.0.0.1:%d/members", n.Port+3):  0,
	} {
		if got := get(url); got != want {
			t.Errorf("%s: status %d, want %d", url, got, want)
		}
	}
	_, metrics, _ := n.Get(t.Context(), "/metrics")
	for line := range strings.Lines(metrics) {
		if !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "hyades_") {
			t.Errorf("a metric without our prefix: %s", line)
		}
	}
}
