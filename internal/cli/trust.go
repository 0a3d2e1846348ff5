package cli

import (
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// A node's certificate is self-signed unless its operator gave it one, so by default the client has
// no authority to check it by. The password stands in for that. In SCRAM the server proves that it
// has the password's verifier, and with channel binding the proof covers the certificate that the
// client was shown. A false server cannot make the proof, and one that relays the login to a real
// node shows another certificate than the node's. That holds only if the client insists on all of
// it: libpq's defaults let the server ask for the password itself, skip the login, or decline binding.

// distrustServer tightens what the URL's query and the environment have left to libpq's defaults.
func distrustServer(config *pgconn.Config, query string) {
	if config.RequireAuth == "" {
		config.RequireAuth = "scram-sha-256" // a node offers nothing else
	}
	if config.TLSConfig == nil {
		return
	}
	if !isLoopback(config.Host) {
		config.Fallbacks = nil // which would go on without TLS
	}
	options, _ := url.ParseQuery(strings.TrimPrefix(query, "?")) // pgconn has parsed it
	bindingChosen := options.Has("channel_binding") || os.Getenv("PGCHANNELBINDING") != ""
	// With verify-ca, any certificate from the authority would pass.
	verifiesHost := !config.TLSConfig.InsecureSkipVerify
	if len(config.Fallbacks) == 0 && !verifiesHost && !bindingChosen {
		config.ChannelBinding = "require"
	}
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// bindingAdvice says what to do about a server that may be honest, and yet cannot bind a login. pgconn has only words for that error.
func bindingAdvice(err error) string {
	if !strings.Contains(err.Error(), "channel binding") {
		return ""
	}
	return "; it may be a false server. If a proxy ends TLS there, or the node's certificate is neither RSA nor ECDSA, " +
		"add ?sslmode=verify-full&sslrootcert=FILE&channel_binding=disable to the URL"
}
