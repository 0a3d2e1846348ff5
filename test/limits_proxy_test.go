package test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/test/cluster"
	"hyades/test/need"
)

func dialerAt(ip string) *net.Dialer {
	return &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}}
}

// connectFrom logs in from a loopback address, after sending a preamble.
func connectFrom(t *testing.T, ip, url, preamble string) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig(url)
	must(t, err)
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := dialerAt(ip).DialContext(ctx, network, address)
		if err == nil {
			_, err = socket.Write([]byte(preamble))
		}
		return socket, err
	}
	conn, err := pgx.ConnectConfig(t.Context(), config)
	if err == nil {
		t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
	}
	return conn, err
}

func TestHAProxyGivesOneAddress(t *testing.T) {
	t.Parallel()
	const proxy, guesser, honest = "127.0.0.9", "127.0.0.2", "127.0.0.3"
	haproxy := need.Program(t, "haproxy")
	need.Loopback(t, proxy)
	c := cluster.Start(t, 3, "--trusted-proxies", proxy+",127.0.9.0/24")
	example, err := os.ReadFile("../deploy/haproxy.cfg")
	must(t, err)
	dir, port := t.TempDir(), cluster.FreePorts(t)
	front, webFront := fmt.Sprint("127.0.0.1:", port), fmt.Sprint("127.0.0.1:", port+1)
	ours := []string{"bind :5432", "bind " + front, "bind :5433", "bind " + webFront, "mode tcp", "mode tcp\n    source " + proxy}
	for i, n := range c.Nodes {
		ours = append(ours, fmt.Sprintf("db%d.example.com:7432 check port 7433", i+1), fmt.Sprint(n.Address(), " check port ", n.Port+1),
			fmt.Sprintf("db%d.example.com:7433", i+1), fmt.Sprint(n.Host, ":", n.Port+1))
	}
	must(t, os.WriteFile(filepath.Join(dir, "haproxy.cfg"), []byte(strings.NewReplacer(ours...).Replace(string(example))), 0o600))
	startServer(t, dir, haproxy, "-db", "-f", "haproxy.cfg")
	direct := c.Nodes[1]
	admin := direct.Connect(t)
	mustExec(t, admin, "CREATE USER ana PASSWORD 'right'", "CREATE USER web PASSWORD 'right'")
	through := func(user, password string) string {
		return strings.Replace(urlAs(direct, user, password), direct.Address(), front, 1) + "?sslmode=require"
	}
	u := cliUser{t: t, url: through("admin", c.Password)}
	reaches := func(want string) {
		cluster.Eventually(t, "connections to reach "+want, func() error {
			seen := map[string]bool{}
			for range 4 {
				seen[strings.TrimSpace(strings.TrimPrefix(u.run("", "sql", "--format", "csv", "-c", "SHOW hyades.node").out, "hyades.node"))] = true
			}
			if got := fmt.Sprint(seen); got != want {
				return fmt.Errorf("they reached %s", got)
			}
			return nil
		})
	}
	reaches("map[n1:true n2:true n3:true]")
	const ownAddress = "SELECT split_part(address, ':', 1) FROM system.sessions WHERE pid = pg_backend_pid()"

	t.Run("failed logins lock out only their own address", func(t *testing.T) {
		throttled := 0
		for range 60 { // ten for each node, and more
			if _, err := connectFrom(t, guesser, through("ana", "wrong"), ""); strings.Contains(pgError(err).Message, "too many failed logins") {
				throttled++
			}
		}
		if throttled == 0 {
			t.Error("the guesser was never throttled")
		}
		for range 3 {
			conn, err := connectFrom(t, honest, through("ana", "right"), "")
			must(t, err)
			wantText(t, conn, ownAddress, honest)
		}
	})

	t.Run("and over HTTP", func(t *testing.T) {
		statuses := func(ip, password string, times int) map[int]int {
			client := http.Client{Transport: &http.Transport{
				DialContext: dialerAt(ip).DialContext, DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
			}}
			seen := map[int]int{}
			for range times {
				r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+webFront+"/sql", strings.NewReader("SELECT 1"))
				must(t, err)
				r.SetBasicAuth("web", password)
				response, err := client.Do(r)
				must(t, err)
				must(t, response.Body.Close())
				seen[response.StatusCode]++
			}
			return seen
		}
		if seen := statuses(guesser, "wrong", 45); seen[http.StatusTooManyRequests] == 0 {
			t.Errorf("the guesser got %v", seen)
		}
		if seen := statuses(honest, "right", 3); seen[http.StatusOK] != 3 {
			t.Errorf("the user got %v", seen)
		}
	})

	t.Run("a cancel request finds its node", func(t *testing.T) {
		for range 3 {
			conn, err := connectFrom(t, honest, through("ana", "right"), "")
			must(t, err)
			result := conn.PgConn().Exec(t.Context(), "SELECT pg_sleep(80)")
			awaitText(t, admin, fmt.Sprint("SELECT state FROM system.sessions WHERE pid = ", conn.PgConn().PID()), "active")
			must(t, conn.PgConn().CancelRequest(t.Context()))
			if err := result.Close(); sqlState(err) != "57014" {
				t.Fatalf("got %v", err)
			}
		}
	})

	t.Run("only a proxy may send a header, and it must", func(t *testing.T) {
		const header = "PROXY TCP4 192.0.2.7 192.0.2.1 4000 5432\r\n"
		secure := direct.URL() + "?sslmode=require"
		conn, err := connectFrom(t, "127.0.9.4", secure, header)
		must(t, err)
		wantText(t, conn, ownAddress, "192.0.2.7")
		if _, err := connectFrom(t, proxy, direct.URL()+"?sslmode=disable", header); !strings.Contains(pgError(err).Message, "must use TLS") {
			t.Errorf("a distant client without TLS got %v", err)
		}
		if _, err := connectFrom(t, honest, secure, header); err == nil {
			t.Error("a header was taken from an address that is no proxy's")
		}
		if _, err := connectFrom(t, proxy, secure, ""); err == nil {
			t.Error("a proxy's connection needed no header")
		}
	})

	c.Nodes[0].Kill()
	reaches("map[n2:true n3:true]")
}
