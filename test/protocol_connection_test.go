package test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	wire "github.com/jackc/pgx/v5/pgproto3"

	"hyades/test/cluster"
	"hyades/test/need"
)

func wireDial(t *testing.T, n *cluster.Node) *wireClient {
	t.Helper()
	socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", n.Address())
	wireMust(t, err)
	t.Cleanup(func() { socket.Close() })
	wireMust(t, socket.SetDeadline(time.Now().Add(cluster.Timeout)))
	return &wireClient{t: t, socket: socket, frontend: wire.NewFrontend(socket, socket)}
}

func (c *wireClient) start(version uint32, parameters ...string) *wireClient {
	m := &wire.StartupMessage{ProtocolVersion: version, Parameters: map[string]string{}}
	for i := 0; i < len(parameters); i += 2 {
		m.Parameters[parameters[i]] = parameters[i+1]
	}
	return c.send(m)
}

func (c *wireClient) expectByte(want byte) *wireClient {
	c.t.Helper()
	got := make([]byte, 1)
	if _, err := io.ReadFull(c.socket, got); err != nil || got[0] != want {
		c.t.Fatalf("got %q, %v; want %q", got, err, want)
	}
	return c
}

func wireCode(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return fmt.Sprint(err)
}

// wireEndless would run for hours.
const wireEndless = "select sum(g % 7) from generate_series(1, 1000000000000) g"

func wireAwaitEndless(t *testing.T, n *cluster.Node, want int) {
	t.Helper()
	conn := n.Connect(t)
	cluster.Eventually(t, fmt.Sprint(want, " endless queries"), func() error {
		var got int
		err := conn.QueryRow(t.Context(), "select count(*) from system.queries where state = 'running' and query = $1", wireEndless).Scan(&got)
		if err == nil && got != want {
			err = fmt.Errorf("there are %d", got)
		}
		return err
	})
}

func TestProtocolConnections(t *testing.T) {
	c := cluster.Start(t, 1)
	n := c.Nodes[0]
	const v30 = wire.ProtocolVersion30
	const offer = "R SCRAM-SHA-256"
	wireLogin(t, n.URL()).query("create table t (a int, b text)").expect("C CREATE TABLE; Z I")

	t.Run("ways to log in", func(t *testing.T) {
		for _, options := range []string{
			"sslmode=disable", "sslmode=require&channel_binding=require", "sslmode=require&channel_binding=disable",
			"sslmode=require&sslnegotiation=direct&channel_binding=require", "min_protocol_version=3.2&max_protocol_version=3.2",
		} {
			wireLogin(t, n.URL()+"?"+options).query("select current_user::text as u").expect("T u:25; D admin; C SELECT 1; Z I")
		}
	})

	t.Run("refused logins", func(t *testing.T) {
		for url, want := range map[string]string{
			strings.Replace(n.URL(), c.Password, "wrong", 1): "28P01", strings.Replace(n.URL(), "admin", "nobody", 1): "28P01",
			n.URL() + "x": "3D000", n.URL() + "?timezone=Nowhere": "22023",
		} {
			if _, err := pgconn.Connect(t.Context(), url); wireCode(err) != want {
				t.Errorf("%s: got %v, want %s", url, err, want)
			}
		}
		salt := func(user string) string {
			client := wireDial(t, n).start(v30, "user", user).expect(offer)
			client.send(&wire.SASLInitialResponse{AuthMechanism: "SCRAM-SHA-256", Data: []byte("n,,n=,r=nonce")})
			challenge, err := client.frontend.Receive()
			wireMust(t, err)
			_, factors, _ := strings.Cut(string(challenge.(*wire.AuthenticationSASLContinue).Data), ",")
			return factors
		}
		if first := salt("nobody"); first != salt("nobody") || first == salt("anybody") || len(first) != len(salt("admin")) {
			t.Errorf("the challenge %s gives away that the user is unknown", first)
		}
	})

	t.Run("negotiation", func(t *testing.T) {
		wireDial(t, n).send(&wire.GSSEncRequest{}).expectByte('N').start(v30, "user", "admin").expect(offer)
		wireDial(t, n).start(v30+9, "user", "admin").expect("v 3.2 []; " + offer)
		wireDial(t, n).start(v30, "user", "admin", "_pq_.future", "on").expect("v 3.0 [_pq_.future]; " + offer)
		wireDial(t, n).start(4<<16, "user", "admin").expect("FATAL 0A000; closed")
		wireDial(t, n).start(v30, "database", "hyades").expect("FATAL 28000; closed")
		wireDial(t, n).send(&wire.GSSEncRequest{}).expectByte('N').send(&wire.GSSEncRequest{}).expect("FATAL 08P01; closed")
		wireDial(t, n).write("GET / HTTP/1.1\r\n\r\n").expect("FATAL 08P01; closed")
		// Plain text that follows the request is never taken for a part of the encrypted session.
		wireDial(t, n).send(&wire.SSLRequest{}, &wire.StartupMessage{ProtocolVersion: v30, Parameters: map[string]string{"user": "admin"}}).expectByte('S').expect("closed")
		wireDial(t, n).start(v30, "user", "admin").expect(offer).query("select 1").expect("FATAL 08P01; closed")
		wireDial(t, n).start(v30, "user", "admin").expect(offer).write("p\x00\x10\x00\x00").expect("FATAL 54000; closed")
		wireDial(t, n).start(v30, "user", "admin").expect(offer).
			send(&wire.SASLInitialResponse{AuthMechanism: "SCRAM-SHA-256", Data: []byte("rubbish")}).expect("FATAL 08P01; closed")
	})

	t.Run("a broken message ends only its connection", func(t *testing.T) {
		bystander := wireLogin(t, n.URL())
		for data, want := range map[string]string{
			"?\x00\x00\x00\x04": "08P01", "Q\x00\x00\x00\x03": "08P01", "Q\xff\xff\xff\xff": "08P01", "Q\x00\x00\x00\x05x": "08P01",
			"B\x00\x00\x00\x0a\x00\x00\x00\x00\xff\xff": "08P01", "S\x00\x00\x00\x05x": "08P01",
			"Q\x7f\xff\xff\xff" + strings.Repeat("x", 1<<20): "54000", "E\x00\x10\x00\x00": "54000",
		} {
			wireLogin(t, n.URL()).write(data).expect("FATAL " + want + "; closed")
		}
		wireLogin(t, n.URL()).query("copy t from stdin").expect("G").send(&wire.CopyData{Data: []byte("1\ta\n")}).query("select 1").expect("FATAL 08P01; closed")
		bystander.query("select count(*) from t").expect("T count:20; D 0; C SELECT 1; Z I")
	})

	t.Run("portals are bounded", func(t *testing.T) {
		client := wireLogin(t, n.URL()).send(&wire.Parse{Query: "select 1"})
		for i := range 257 {
			client.send(&wire.Bind{DestinationPortal: fmt.Sprint(i)})
		}
		client.sync().expect("1; " + strings.Repeat("2; ", 256) + "ERROR 54000; Z I")
		client.send(&wire.Bind{}).sync().expect("2; Z I")
	})

	t.Run("cancel", func(t *testing.T) {
		client := wireLogin(t, n.URL()+"?max_protocol_version=3.2")
		cancel := func(key []byte) {
			wireDial(t, n).send(&wire.CancelRequest{ProcessID: client.id, SecretKey: key}).expect("closed")
		}
		cancel(client.key) // while idle, which must not touch the next statement
		client.run(wireEndless).sync()
		wireAwaitEndless(t, n, 1)
		cancel(client.key[:4])
		cancel(make([]byte, len(client.key)))
		wireAwaitEndless(t, n, 1)
		cancel(client.key)
		client.expect("1; 2; ERROR 57014; Z I")

		// Half of a CopyData message is outstanding, and the connection must still find its place.
		client.query("copy t from stdin").expect("G").write("d\x00\x00\x00\x0c1\ta\n")
		cancel(client.key)
		client.expect("ERROR 57014; Z I").write("2\tb\n").send(&wire.CopyDone{})
		client.query("select count(*) from t").expect("T count:20; D 0; C SELECT 1; Z I")

		// These rows would fill terabytes, so they arrive only if they are streamed.
		client.query("select g from generate_series(1, 1000000000000) g").expect("T g:20; D 1; D 2")
		cancel(client.key)
		last := client.receive()
		for strings.HasPrefix(last, "D ") {
			last = client.receive()
		}
		client.expect("Z I")
		if last != "ERROR 57014" {
			t.Errorf("the rows ended with %s", last)
		}
	})

	t.Run("a stalled copy times out", func(t *testing.T) {
		wireLogin(t, n.URL()+"?statement_timeout=2000").query("copy t from stdin").expect("G; ERROR 57014; Z I")
	})

	t.Run("a disconnect cancels the statement", func(t *testing.T) {
		client := wireLogin(t, n.URL()).query(wireEndless)
		wireAwaitEndless(t, n, 1)
		wireMust(t, client.socket.Close())
		wireAwaitEndless(t, n, 0)
		if log := n.Log(); strings.Contains(log, "level=ERROR") {
			t.Errorf("a client's leaving is no fault of the node's:\n%s", log)
		}
	})

	t.Run("psql", func(t *testing.T) {
		psql := exec.CommandContext(t.Context(), need.Program(t, "psql"), "-XAt", n.URL()+"?sslmode=require&channel_binding=require")
		psql.Stdin = strings.NewReader("create table p (a int, b text);\ncopy p from stdin csv;\n1,\"x,y\"\n2,\n\\.\n" +
			"\\copy (select * from p order by a) to stdout\nselect 'é', nothing from p;\nselect a, b from p where a = 1;\n")
		out, err := psql.CombinedOutput()
		want := "CREATE TABLE\nCOPY 2\n1\tx,y\n2\t\\N\n" +
			"ERROR:  column \"nothing\" does not exist\nLINE 1: select 'é', nothing from p;\n                    ^\n1|x,y\n"
		if err != nil || string(out) != want {
			t.Errorf("got %v:\n%s\nwant:\n%s", err, out, want)
		}
	})

	t.Run("shutdown lets a statement finish", func(t *testing.T) {
		idle, arriving := wireLogin(t, n.URL()), wireDial(t, n).start(v30, "user", "admin").expect(offer)
		busy := wireLogin(t, n.URL()).query("copy t from stdin").expect("G")
		stopped := make(chan error, 1)
		go func() { stopped <- n.Stop() }()
		idle.expect("FATAL 57P01; closed")
		arriving.expect("FATAL 57P01; closed")
		busy.send(&wire.CopyData{Data: []byte("1\ta\n")}, &wire.CopyDone{}).expect("C COPY 1; Z I; FATAL 57P01; closed")
		wireMust(t, <-stopped)
	})
}
