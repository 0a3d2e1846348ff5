package test

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	wire "github.com/jackc/pgx/v5/pgproto3"

	"hyades/test/cluster"
	"hyades/test/need"
)

// wireClient exchanges raw protocol messages.
type wireClient struct {
	t        *testing.T
	socket   net.Conn
	frontend *wire.Frontend
	id       uint32
	key      []byte
}

func wireMust(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wireLogin(t *testing.T, url string) *wireClient {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), url)
	wireMust(t, err)
	wireMust(t, conn.SyncConn(t.Context())) // after a slow write, pgconn's own reader would take the next message
	raw, err := conn.Hijack()
	wireMust(t, err)
	t.Cleanup(func() { raw.Conn.Close() })
	wireMust(t, raw.Conn.SetDeadline(time.Now().Add(cluster.Timeout)))
	return &wireClient{t, raw.Conn, wire.NewFrontend(raw.Conn, raw.Conn), raw.PID, raw.SecretKey}
}

func (c *wireClient) send(messages ...wire.FrontendMessage) *wireClient {
	c.t.Helper()
	for _, m := range messages {
		c.frontend.Send(m)
	}
	wireMust(c.t, c.frontend.Flush())
	return c
}

func (c *wireClient) write(data string) *wireClient {
	c.t.Helper()
	_, err := c.socket.Write([]byte(data))
	wireMust(c.t, err)
	return c
}

// expect reads as many messages as are wanted, each spelled as by receive.
func (c *wireClient) expect(want string) *wireClient {
	c.t.Helper()
	var got []string
	for _, next := range strings.Split(want, "; ") {
		got = append(got, c.receive())
		if got[len(got)-1] != next {
			c.t.Fatalf("\n got %s\nwant %s", strings.Join(got, "; "), want)
		}
	}
	return c
}

// receive spells the next message as its type byte and what matters in it.
func (c *wireClient) receive() string {
	message, err := c.frontend.Receive()
	if err != nil {
		if timeout, ok := err.(net.Error); ok && timeout.Timeout() { //nolint:errorlint // passed on as it is
			return "silence"
		}
		return "closed"
	}
	encoded, _ := message.Encode(nil)
	text := string(encoded[:1])
	switch m := message.(type) {
	case *wire.RowDescription:
		for _, f := range m.Fields {
			text += fmt.Sprintf(" %s:%d%s", f.Name, f.DataTypeOID, strings.Repeat("b", int(f.Format)))
		}
	case *wire.DataRow:
		for _, value := range m.Values {
			if value == nil {
				value = []byte("NULL")
			}
			text += " " + string(value)
		}
	case *wire.ErrorResponse:
		text = m.Severity + " " + m.Code
		if m.Position > 0 && m.Code == "42601" {
			text += fmt.Sprint(" at ", m.Position)
		}
		c.t.Logf("%s: %s", text, m.Message)
	case *wire.ParameterDescription:
		text += fmt.Sprint(" ", m.ParameterOIDs)
	case *wire.CommandComplete:
		text += " " + string(m.CommandTag)
	case *wire.CopyData:
		text += " " + string(m.Data)
	case *wire.ReadyForQuery:
		text += " " + string(m.TxStatus)
	case *wire.ParameterStatus:
		text += " " + m.Name + "=" + m.Value
	case *wire.NegotiateProtocolVersion:
		text += fmt.Sprint(" 3.", m.NewestMinorProtocol&0xffff, " ", m.UnrecognizedOptions)
	case *wire.AuthenticationSASL:
		text += " " + strings.Join(m.AuthMechanisms, " ")
	}
	return text
}

func (c *wireClient) query(text string) *wireClient {
	c.t.Helper()
	return c.send(&wire.Query{String: text})
}

// run sends the messages that run an unnamed statement, without Sync.
func (c *wireClient) run(text string) *wireClient {
	c.t.Helper()
	return c.send(&wire.Parse{Query: text}, &wire.Bind{}, &wire.Execute{})
}

func (c *wireClient) sync() *wireClient { return c.send(&wire.Sync{}) }

func wireValues(values ...string) (params [][]byte) {
	for _, v := range values {
		params = append(params, []byte(v))
	}
	return params
}

// wireDialogues each start with a table t (a int) that holds 1, 2 and 3.
var wireDialogues = map[string]func(c *wireClient){
	"simple queries": func(c *wireClient) {
		c.query("select 1 as a, null::text as b; select a from t where a > 5").expect("T a:23 b:25; D 1 NULL; C SELECT 1; T a:23; C SELECT 0; Z I")
		c.query(" ; -- nothing").expect("I; Z I")
		c.query("select 'é', from").expect("ERROR 42601 at 13; Z I")
		c.query("select '\xff'").expect("ERROR 22021; Z I")
		c.query("insert into t values (4); select * from absent; select 1").expect("C INSERT 0 1; ERROR 42P01; Z I")
		c.query("select count(*) from t").expect("T count:20; D 3; C SELECT 1; Z I")
	},
	"notices and parameters": func(c *wireClient) {
		c.query("drop table if exists absent").expect("N; C DROP TABLE; Z I")
		c.query("set timezone = 'Asia/Tokyo'").expect("C SET; S TimeZone=Asia/Tokyo; Z I")
	},
	"a named statement": func(c *wireClient) {
		c.send(&wire.Parse{Name: "s", Query: "select a, $2 as b from t where a = $1", ParameterOIDs: []uint32{0, 20}}, &wire.Describe{ObjectType: 'S', Name: "s"}, &wire.Flush{})
		c.expect("1; t [23 20]; T a:23 b:20")
		c.send(&wire.Bind{PreparedStatement: "s", Parameters: wireValues("\x00\x00\x00\x02", "7"), ParameterFormatCodes: []int16{1, 0}, ResultFormatCodes: []int16{1, 0}})
		c.send(&wire.Describe{ObjectType: 'P'}, &wire.Execute{}).sync().expect("2; T a:23b b:20; D \x00\x00\x00\x02 7; C SELECT 1; Z I")
		c.send(&wire.Bind{PreparedStatement: "s", Parameters: [][]byte{[]byte("3"), nil}}, &wire.Execute{}).sync().expect("2; D 3 NULL; C SELECT 1; Z I")
		c.send(&wire.Parse{Name: "s", Query: "select 1"}).sync().expect("ERROR 42P05; Z I")
		c.send(&wire.Close{ObjectType: 'S', Name: "s"}, &wire.Close{ObjectType: 'P', Name: "absent"}, &wire.Bind{PreparedStatement: "s"}).sync().expect("3; 3; ERROR 26000; Z I")
		c.send(&wire.Parse{Name: "s", Query: "select 1"}).query("deallocate s").expect("1; C DEALLOCATE; Z I")
		c.send(&wire.Bind{PreparedStatement: "s"}).sync().expect("ERROR 26000; Z I")
	},
	"statements without rows": func(c *wireClient) {
		c.send(&wire.Parse{}, &wire.Describe{ObjectType: 'S'}, &wire.Bind{}, &wire.Execute{}).sync().expect("1; t []; n; 2; I; Z I")
		c.send(&wire.Parse{Query: "insert into t values ($1)"}, &wire.Describe{ObjectType: 'S'}, &wire.Bind{Parameters: wireValues("4")}, &wire.Execute{}, &wire.Execute{})
		c.sync().expect("1; t [23]; n; 2; C INSERT 0 1; ERROR 55000; Z I")
		c.query("select count(*) from t").expect("T count:20; D 3; C SELECT 1; Z I")
		c.send(&wire.Bind{Parameters: wireValues("4")}).sync().expect("ERROR 26000; Z I") // a simple query drops the unnamed statement
	},
	"bad messages that the connection survives": func(c *wireClient) {
		c.send(&wire.Parse{Query: "select 1; select 2"}).sync().expect("ERROR 42601; Z I")
		c.send(&wire.Parse{Query: "select $1::int, $2::text"}, &wire.Bind{}).sync().expect("1; ERROR 08P01; Z I")
		c.send(&wire.Bind{Parameters: wireValues("1", "a"), ParameterFormatCodes: []int16{0, 0, 0}}).sync().expect("ERROR 08P01; Z I")
		c.send(&wire.Bind{Parameters: wireValues("1", "a"), ParameterFormatCodes: []int16{2}}).sync().expect("ERROR 22023; Z I")
		c.send(&wire.Bind{Parameters: wireValues("12345", "a"), ParameterFormatCodes: []int16{1}}).sync().expect("ERROR 22P03; Z I")
		c.send(&wire.Bind{Parameters: wireValues("1", "a\x00")}).sync().expect("ERROR 22021; Z I")
		c.send(&wire.Bind{Parameters: wireValues("1", "a"), ResultFormatCodes: []int16{0, 0, 0}}).sync().expect("ERROR 08P01; Z I")
		c.send(&wire.Execute{Portal: "absent"}).sync().expect("ERROR 34000; Z I")
		c.send(&wire.Describe{ObjectType: 'X'}).sync().expect("ERROR 08P01; Z I")
		c.send(&wire.CopyData{Data: []byte("x")}, &wire.CopyDone{}).sync().expect("Z I")
	},
	"row limits": func(c *wireClient) {
		c.query("begin").expect("C BEGIN; Z T")
		c.send(&wire.Parse{Query: "select a from t order by a"}, &wire.Bind{DestinationPortal: "p"}, &wire.Bind{DestinationPortal: "q"})
		c.send(&wire.Execute{Portal: "p", MaxRows: 2}, &wire.Execute{Portal: "q", MaxRows: 1}).sync().expect("1; 2; 2; D 1; D 2; s; D 1; s; Z T")
		c.send(&wire.Execute{Portal: "p", MaxRows: 1}, &wire.Execute{Portal: "p", MaxRows: 1}, &wire.Execute{Portal: "p"}).sync().expect("D 3; s; C SELECT 0; C SELECT 0; Z T")
		c.send(&wire.Bind{DestinationPortal: "q"}).sync().expect("ERROR 42P03; Z E")
		c.send(&wire.Execute{Portal: "q"}).sync().expect("ERROR 25P02; Z E")
		c.query("rollback").expect("C ROLLBACK; Z I")
		c.send(&wire.Execute{Portal: "q"}).sync().expect("ERROR 34000; Z I")
		c.send(&wire.Parse{Query: "select a from t order by a"}, &wire.Bind{}, &wire.Execute{MaxRows: 1}).sync().expect("1; 2; D 1; s; Z I")
		c.send(&wire.Execute{}).sync().expect("ERROR 34000; Z I")
	},
	"a pipeline is one transaction until Sync": func(c *wireClient) {
		c.run("insert into t values (4)").run("select * from absent").run("insert into t values (5)").query("insert into t values (6)").sync()
		c.run("insert into t values (7)").run("insert into t values (8)").sync().query("select sum(a) from t")
		c.expect("1; 2; C INSERT 0 1; ERROR 42P01; Z I; 1; 2; C INSERT 0 1; 1; 2; C INSERT 0 1; Z I; T sum:20; D 21; C SELECT 1; Z I")
	},
	"a changed result type": func(c *wireClient) {
		c.send(&wire.Parse{Name: "s", Query: "select * from t"}).query("drop table t; create table t (a text)").expect("1; C DROP TABLE; C CREATE TABLE; Z I")
		c.send(&wire.Bind{PreparedStatement: "s"}, &wire.Execute{}).sync()
		if first := c.receive(); first == "2" { // PostgreSQL finds out at Bind
			c.expect("ERROR 0A000")
		} else if first != "ERROR 0A000" {
			c.t.Errorf("got %s", first)
		}
		c.expect("Z I")
	},
	"copy": func(c *wireClient) {
		data := func(s string) *wire.CopyData { return &wire.CopyData{Data: []byte(s)} }
		c.query("copy t from stdin").expect("G").send(data("1"), data(""), &wire.Flush{}, data("0\n2"), &wire.Sync{}, data("0\n"), &wire.CopyDone{}).expect("C COPY 2; Z I")
		c.run("copy t from stdin").sync().expect("1; 2; G").send(data("30\n"), &wire.CopyDone{}).sync().expect("C COPY 1; Z I")
		c.query("copy t from stdin").expect("G").send(data("40\n\\.\n"), &wire.CopyFail{Message: "no"}).expect("ERROR 57014; Z I")
		c.query("copy t from stdin").expect("G").send(data("50\nx\n")).expect("ERROR 22P02; Z I").send(data("60\n"), &wire.CopyDone{})
		c.run("copy t from stdin").sync().expect("1; 2; G").send(data("x\nx\n"), data("70\n"), &wire.CopyDone{}).sync().expect("ERROR 22P02; Z I")
		c.query("copy (select a from t where a > 3 order by a) to stdout (header)").expect("H; d a\n; d 10\n; d 20\n; d 30\n; c; C COPY 3; Z I")
	},
}

func wireConverse(t *testing.T, url string) {
	for name, dialogue := range wireDialogues {
		t.Run(name, func(t *testing.T) {
			conn, err := pgconn.Connect(t.Context(), url)
			wireMust(t, err)
			defer conn.Close(t.Context())
			_, err = conn.Exec(t.Context(), "drop table if exists t; create table t (a int); insert into t values (1), (2), (3)").ReadAll()
			wireMust(t, err)
			dialogue(wireLogin(t, url))
		})
	}
}

func TestProtocolDialogues(t *testing.T) { wireConverse(t, cluster.Start(t, 1).Nodes[0].URL()) }

// This shows that the dialogues expect what PostgreSQL does.
func TestProtocolDialoguesOnPostgres(t *testing.T) { wireConverse(t, need.Postgres(t)) }
