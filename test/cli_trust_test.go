package test

import (
	"crypto/tls"
	"io"
	"net"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"hyades/test/cluster"
)

// falseServer takes one connection, with a certificate that is not the node's, and returns the
// URL that reaches it. The result of serve is what it learned, and comes once the client has gone.
func falseServer(t *testing.T, password string, serve func(client net.Conn) string) (url string, learned <-chan string) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	result := make(chan string, 1)
	go func() {
		defer close(result)
		conn, err := listener.Accept()
		_ = listener.Close()
		if err != nil {
			return
		}
		defer conn.Close()
		const sslRequestSize = 8
		_, _ = io.CopyN(io.Discard, conn, sslRequestSize)
		_, _ = conn.Write([]byte("S"))
		result <- serve(tls.Server(conn, &tls.Config{Certificates: donor.TLS.Certificates}))
	}()
	return "postgres://admin:" + password + "@" + listener.Addr().String(), result
}

// answering sends some messages after the client's first, and learns the start of whatever follows.
func answering(messages ...pgproto3.BackendMessage) func(net.Conn) string {
	return func(client net.Conn) string {
		backend := pgproto3.NewBackend(client, client)
		_, _ = backend.ReceiveStartupMessage()
		for _, m := range messages {
			backend.Send(m)
		}
		_ = backend.Flush()
		next := make([]byte, 1024)
		n, _ := client.Read(next)
		return string(next[:n])
	}
}

// relaying passes everything to a node, and learns the node's answers.
func relaying(n *cluster.Node, withTLS bool) func(net.Conn) string {
	return func(client net.Conn) string {
		node, err := net.Dial("tcp", n.Address()) //nolint:noctx // it is on loopback
		if err != nil {
			return err.Error()
		}
		if withTLS {
			node = tls.Client(node, &tls.Config{InsecureSkipVerify: true, NextProtos: []string{"postgresql"}})
		}
		go func() {
			_, _ = io.Copy(node, client)
			_ = node.Close()
		}()
		var answers strings.Builder
		_, _ = io.Copy(io.MultiWriter(client, &answers), node)
		return answers.String()
	}
}

func TestTheClientIsNotFooledByAFalseServer(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 1)
	node, query := c.Nodes[0], []string{"sql", "-c", "SELECT 'pri' || 'vate'"}
	// Off loopback, the client behaves as with this option.
	const insist = "?sslmode=require"
	cliUser{t: t, url: node.URL() + insist}.ok(query...)

	for name, serve := range map[string]func(net.Conn) string{
		"asks for the password": answering(&pgproto3.AuthenticationCleartextPassword{}),
		"asks for its MD5":      answering(&pgproto3.AuthenticationMD5Password{}),
		"skips the login":       answering(&pgproto3.AuthenticationOk{}, &pgproto3.ReadyForQuery{TxStatus: 'I'}),
	} {
		for _, options := range []string{"?sslmode=prefer", insist} {
			url, learned := falseServer(t, c.Password, serve)
			cliUser{t: t, url: url + options}.fails("cannot connect", query...)
			if got := <-learned; got != "" {
				t.Errorf("a server that %s was sent %q", name, got)
			}
		}
	}

	for _, withTLS := range []bool{false, true} {
		url, learned := falseServer(t, c.Password, relaying(node, withTLS))
		cliUser{t: t, url: url + insist}.fails("it may be a false server", query...)
		if got := <-learned; strings.Contains(got, "private") {
			t.Errorf("a relay saw the result: %q", got)
		}
	}
	url, learned := falseServer(t, c.Password, relaying(node, false))
	cliUser{t: t, url: url + insist + "&channel_binding=disable"}.ok(query...)
	if got := <-learned; !strings.Contains(got, "private") {
		t.Errorf("a proxy that the client was told to allow passed on %q", got)
	}
}
