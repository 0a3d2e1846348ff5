package pgwire

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
)

// What may stand in a start-up packet instead of a protocol version.
const (
	cancelRequest = 80877102
	sslRequest    = 80877103
	gssRequest    = 80877104
)

// tlsRecord is the first byte from a client that starts TLS without asking.
const tlsRecord = 0x16

// start takes a client from its first byte to its first ReadyForQuery.
func (c *conn) start() error {
	limit := c.server.cfg.StartupTimeout
	defer time.AfterFunc(limit, func() {
		c.end(sqlerr.New(sqlerr.QueryCanceled, "the client did not log in within %s", limit))
	}).Stop()
	defer context.AfterFunc(c.server.draining, func() { c.end(errShutdown) })()

	packet, certificate, err := c.negotiate()
	if err != nil {
		return err
	}
	startup, err := c.readStartup(packet)
	if err != nil {
		return err
	}
	c.in = newMessageReader(c.socket, c.end)
	user := startup.Parameters["user"]
	if err := c.authenticate(user, certificate); err != nil {
		return err
	}
	c.session, err = c.server.cfg.Sessions.Open(c.ctx, user, startup.Parameters, c)
	if err != nil {
		return sqlerr.From(err)
	}
	if err := c.server.admit(c); err != nil {
		return err
	}
	c.id, c.cancelKey = uint32(c.session.ID()), make([]byte, 32)
	rand.Read(c.cancelKey)
	if startup.ProtocolVersion < pgproto3.ProtocolVersion32 {
		c.cancelKey = c.cancelKey[:4]
	}
	c.server.register(c)
	c.reportSettings()
	c.send(&pgproto3.BackendKeyData{ProcessID: c.id, SecretKey: c.cancelKey})
	c.ready()
	return nil
}

// negotiate answers requests for encryption, and returns the start-up packet
// and the certificate that was served, if any. It reads nothing ahead, so that
// bytes sent before a handshake cannot pass for encrypted ones.
func (c *conn) negotiate() (packet []byte, certificate *tls.Certificate, err error) {
	var asked []uint32
	for {
		var header [4]byte
		if _, err := io.ReadFull(c.socket, header[:]); err != nil {
			return nil, nil, err
		}
		if header[0] == tlsRecord && asked == nil && c.server.cfg.TLS != nil {
			asked = []uint32{sslRequest, gssRequest}
			certificate, err = c.startTLS(replay{c.raw, io.MultiReader(bytes.NewReader(header[:]), c.raw)})
			if err != nil {
				return nil, nil, err
			}
			continue
		}
		length := binary.BigEndian.Uint32(header[:])
		if length < 8 || length > maxSmallMessage {
			return nil, nil, sqlerr.New(sqlerr.ProtocolViolation, "invalid length of startup packet").
				WithHint("This port speaks the PostgreSQL protocol.")
		}
		packet = make([]byte, length-4)
		if _, err := io.ReadFull(c.socket, packet); err != nil {
			return nil, nil, err
		}
		code := binary.BigEndian.Uint32(packet)
		switch {
		case code == cancelRequest:
			var request pgproto3.CancelRequest
			if request.Decode(packet) == nil {
				c.server.cancel(request.ProcessID, request.SecretKey)
			}
			return nil, nil, errDisconnected
		case code != sslRequest && code != gssRequest:
			return packet, certificate, nil
		case slices.Contains(asked, code):
			return nil, nil, sqlerr.New(sqlerr.ProtocolViolation, "encryption was negotiated already")
		case code == sslRequest && c.server.cfg.TLS != nil:
			asked, c.out = []uint32{sslRequest, gssRequest}, append(c.out, 'S')
			err = c.flush()
			if err == nil {
				certificate, err = c.startTLS(c.raw)
			}
		default:
			asked, c.out = append(asked, code), append(c.out, 'N')
			err = c.flush()
		}
		if err != nil {
			return nil, nil, err
		}
	}
}

// replay is a connection whose first bytes have been read once already.
type replay struct {
	net.Conn
	reader io.Reader
}

func (r replay) Read(p []byte) (int, error) { return r.reader.Read(p) }

func (c *conn) startTLS(socket net.Conn) (served *tls.Certificate, err error) {
	base := c.server.cfg.TLS
	config := base.Clone()
	config.NextProtos = []string{"postgresql"}
	// Channel binding needs this connection's certificate, which resumption would hide.
	config.SessionTicketsDisabled = true
	if base.GetCertificate != nil {
		config.GetCertificate = func(hello *tls.ClientHelloInfo) (_ *tls.Certificate, err error) {
			served, err = base.GetCertificate(hello)
			return served, err
		}
	} else if len(base.Certificates) == 1 {
		served = &base.Certificates[0]
	}
	secured := tls.Server(socket, config)
	c.socket = secured
	if err := secured.HandshakeContext(c.ctx); err != nil {
		c.server.cfg.Log.Info("a client's TLS handshake failed", "client", c.raw.RemoteAddr().String(), "error", err)
		return nil, err
	}
	return served, nil
}

func (c *conn) readStartup(packet []byte) (*pgproto3.StartupMessage, error) {
	wanted := binary.BigEndian.Uint32(packet)
	if wanted>>16 != 3 {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "unsupported frontend protocol %d.%d: server supports 3.0 to 3.2", wanted>>16, wanted&0xffff)
	}
	if _, secured := c.socket.(*tls.Conn); !secured && !isLoopback(c.raw.RemoteAddr()) {
		return nil, sqlerr.New(sqlerr.InvalidAuthorizationSpecification, "a connection from another machine must use TLS").
			WithHint("Connect with sslmode=require.")
	}
	version := uint32(pgproto3.ProtocolVersion30)
	if wanted >= pgproto3.ProtocolVersion32 {
		version = pgproto3.ProtocolVersion32
	}
	binary.BigEndian.PutUint32(packet, version)
	startup := new(pgproto3.StartupMessage)
	if err := startup.Decode(packet); err != nil {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "invalid startup packet layout")
	}
	var unknown []string
	for name, value := range startup.Parameters {
		if err := pgvalue.CheckText([]byte(name + value)); err != nil {
			return nil, err
		}
		if strings.HasPrefix(name, "_pq_.") {
			unknown = append(unknown, name)
			delete(startup.Parameters, name)
		}
	}
	slices.Sort(unknown)
	if version != wanted || unknown != nil {
		c.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: version, UnrecognizedOptions: unknown})
	}
	if startup.Parameters["user"] == "" {
		return nil, sqlerr.New(sqlerr.InvalidAuthorizationSpecification, "no user name specified in startup packet")
	}
	return startup, nil
}

func isLoopback(address net.Addr) bool {
	tcp, ok := address.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}
