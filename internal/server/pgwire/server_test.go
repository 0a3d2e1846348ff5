package pgwire

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"hyades/internal/base/sqlerr"
)

// These tests cover what a node on loopback cannot be made to show. The rest are in test/.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// distant is a listener whose clients seem to be on another machine.
type distant struct{ net.Listener }

type distantConn struct{ net.Conn }

func (distantConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }

func (l distant) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	return distantConn{socket}, err
}

func listen(t *testing.T) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	return listener
}

// serve starts a server that has no sessions, and returns a way to connect to it.
func serve(t *testing.T, listener net.Listener, cfg Config) (dial func() net.Conn) {
	cfg.Log = slog.New(slog.DiscardHandler)
	server, done := NewServer(cfg), make(chan error)
	go func() { done <- server.Serve(listener) }()
	t.Cleanup(func() {
		server.Shutdown(context.WithoutCancel(t.Context()))
		must(t, <-done)
	})
	return func() net.Conn {
		socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
		must(t, err)
		t.Cleanup(func() { socket.Close() })
		return socket
	}
}

func sendStartup(t *testing.T, socket net.Conn) net.Conn {
	packet, err := (&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "admin"}}).Encode(nil)
	must(t, err)
	_, err = socket.Write(packet)
	must(t, err)
	return socket
}

func wantFatal(t *testing.T, socket net.Conn, code sqlerr.Code) {
	t.Helper()
	message, err := pgproto3.NewFrontend(socket, socket).Receive()
	must(t, err)
	if e, ok := message.(*pgproto3.ErrorResponse); !ok || e.Severity != "FATAL" || e.Code != string(code) {
		t.Fatalf("got %+v, want FATAL %s", message, code)
	}
	if rest, _ := io.ReadAll(socket); len(rest) > 0 {
		t.Fatalf("%q follows the error", rest)
	}
}

func TestAnotherMachineMustUseTLS(t *testing.T) {
	dial := serve(t, distant{listen(t)}, Config{})
	wantFatal(t, sendStartup(t, dial()), sqlerr.InvalidAuthorizationSpecification)
}

func TestASilentClientIsDropped(t *testing.T) {
	dial := serve(t, listen(t), Config{StartupTimeout: time.Millisecond})
	wantFatal(t, dial(), sqlerr.QueryCanceled)
}

func TestSilentClientsMakeWayForNewOnes(t *testing.T) {
	dial := serve(t, listen(t), Config{})
	oldest := dial()
	for range maxPending {
		dial()
	}
	wantFatal(t, oldest, sqlerr.TooManyConnections)
}

func TestAPanicEndsOnlyItsConnection(t *testing.T) {
	dial := serve(t, listen(t), Config{}) // a login dereferences the missing session manager
	wantFatal(t, sendStartup(t, dial()), sqlerr.InternalError)
	wantFatal(t, sendStartup(t, dial()), sqlerr.InternalError)
}

func TestAConnectionGivesItsPlaceBack(t *testing.T) {
	server := NewServer(Config{MaxConnections: 1})
	first, second := server.addPending(nil), server.addPending(nil)
	must(t, server.admit(first))
	if err := server.admit(second); !sqlerr.Is(err, sqlerr.TooManyConnections) {
		t.Fatalf("got %v", err)
	}
	server.remove(first)
	must(t, server.admit(second))
}

// FuzzMessages takes bytes through the reader and each message's decoder, as a connection does after login.
func FuzzMessages(f *testing.F) {
	messages := map[byte]func() pgproto3.FrontendMessage{
		'Q': func() pgproto3.FrontendMessage { return &pgproto3.Query{String: "select 1"} },
		'P': func() pgproto3.FrontendMessage {
			return &pgproto3.Parse{Query: "select $1", ParameterOIDs: []uint32{23}}
		},
		'B': func() pgproto3.FrontendMessage {
			return &pgproto3.Bind{Parameters: [][]byte{{0, 0, 0, 1}}, ParameterFormatCodes: []int16{1}}
		},
		'D': func() pgproto3.FrontendMessage { return &pgproto3.Describe{ObjectType: 'S'} },
		'E': func() pgproto3.FrontendMessage { return &pgproto3.Execute{MaxRows: 1} },
		'C': func() pgproto3.FrontendMessage { return &pgproto3.Close{ObjectType: 'P'} },
		'f': func() pgproto3.FrontendMessage { return &pgproto3.CopyFail{Message: "no"} },
		'p': func() pgproto3.FrontendMessage {
			return &pgproto3.SASLInitialResponse{AuthMechanism: plainMechanism, Data: []byte("n,,")}
		},
	}
	for _, message := range messages {
		seed, _ := message().Encode(nil)
		f.Add(append(seed, seed...))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		in := newMessageReader(bytes.NewReader(data), func(error) {})
		defer in.close()
		for {
			kind, err := in.next(t.Context())
			if message := messages[kind]; err == nil && message != nil {
				err = in.decode(t.Context(), message(), maxSmallMessage)
			}
			if err != nil && !sqlerr.Is(err, sqlerr.ProtocolViolation, sqlerr.ProgramLimitExceeded, sqlerr.ConnectionFailure) {
				t.Fatal(err)
			} else if err != nil {
				return
			}
		}
	})
}
