package pgwire

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/sql/auth"
)

const (
	plainMechanism = "SCRAM-SHA-256"
	boundMechanism = "SCRAM-SHA-256-PLUS"
)

// authenticate runs a SCRAM exchange, in which an unknown user looks like a wrong password.
func (c *conn) authenticate(user string, certificate *tls.Certificate) error {
	credentials, err := c.credentials(user)
	if err != nil {
		return sqlerr.From(err)
	}
	server, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return credentials, nil })
	if err != nil {
		return sqlerr.From(err)
	}
	binding := channelBinding(certificate)
	exchange, offered := server.NewConversationWithChannelBinding(binding), []string{plainMechanism}
	if binding.IsSupported() {
		offered = []string{boundMechanism, plainMechanism}
	}

	var first pgproto3.SASLInitialResponse
	if err := c.challenge(&pgproto3.AuthenticationSASL{AuthMechanisms: offered}, &first); err != nil {
		return err
	}
	if !slices.Contains(offered, first.AuthMechanism) || strings.HasPrefix(string(first.Data), "p=") != (first.AuthMechanism == boundMechanism) {
		return sqlerr.New(sqlerr.ProtocolViolation, "client selected an invalid SASL authentication mechanism")
	}
	reply, err := exchange.Step(string(first.Data))
	if err != nil {
		return sqlerr.New(sqlerr.ProtocolViolation, "malformed SCRAM message").WithDetail("%v", err)
	}
	var final pgproto3.SASLResponse
	if err := c.challenge(&pgproto3.AuthenticationSASLContinue{Data: []byte(reply)}, &final); err != nil {
		return err
	}
	err = c.server.cfg.Sessions.Attempt(c.raw.RemoteAddr().String(), user, func() bool {
		reply, err = exchange.Step(string(final.Data))
		return err == nil && exchange.Valid()
	})
	if reply == scram.ErrChannelBindingsDontMatch {
		return sqlerr.New(sqlerr.InvalidAuthorizationSpecification, "SCRAM channel binding check failed").
			WithHint("Something between the client and the node holds another TLS certificate.")
	}
	if err != nil {
		return err
	}
	c.send(&pgproto3.AuthenticationSASLFinal{Data: []byte(reply)})
	c.send(&pgproto3.AuthenticationOk{})
	return nil
}

func (c *conn) credentials(user string) (scram.StoredCredentials, error) {
	sessions := c.server.cfg.Sessions
	// Every node knows this secret, so all give one unknown name the same salt.
	secret, err := sessions.Verifier(c.ctx, schema.AdminUser)
	if err != nil {
		return scram.StoredCredentials{}, err
	}
	verifier, err := sessions.Verifier(c.ctx, user)
	return auth.Credentials(verifier, secret+"\x00"+user), err
}

func (c *conn) challenge(question pgproto3.BackendMessage, answer pgproto3.FrontendMessage) error {
	c.send(question)
	if err := c.flush(); err != nil {
		return err
	}
	switch kind, err := c.in.next(c.ctx); {
	case err != nil:
		return err
	case kind == 'X':
		return errDisconnected
	case kind != 'p':
		return c.in.violation("expected SASL response, got message type %d", kind)
	}
	return c.in.decode(c.ctx, answer, maxSmallMessage)
}

// channelBinding ties a login to the certificate, so that even a client that
// cannot verify a self-signed one is safe from a relay. Some kinds of
// certificate, such as Ed25519, allow none.
func channelBinding(certificate *tls.Certificate) (binding scram.ChannelBinding) {
	if certificate == nil {
		return binding
	}
	if leaf, err := x509.ParseCertificate(certificate.Certificate[0]); err == nil {
		binding, _ = scram.NewTLSServerEndpointBinding(&tls.ConnectionState{PeerCertificates: []*x509.Certificate{leaf}})
	}
	return binding
}
