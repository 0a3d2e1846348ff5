package database

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// tlsParameters are those of a kind of database's URLs. Each driver's own default would accept any certificate.
type tlsParameters struct {
	// mode says whether to use TLS. With the value verified the certificate and its name are checked, and with off there is none.
	mode, verified, off string
	// authority names a file of certificates to trust.
	authority string
	// hosts name servers beside, or in place of, the URL's own.
	hosts []string
}

var (
	postgresTLS  = tlsParameters{mode: "sslmode", verified: "verify-full", off: "disable", authority: "sslrootcert", hosts: []string{"host"}}
	mySQLTLS     = tlsParameters{mode: "tls", verified: "true", off: "false", authority: "ssl-ca"}
	sqlServerTLS = tlsParameters{mode: "encrypt", verified: "true", off: "disable", authority: "certificate", hosts: []string{"server", "failoverpartner"}}

	tlsByScheme = map[string]tlsParameters{
		"postgres": postgresTLS, "postgresql": postgresTLS, "mysql": mySQLTLS, "mariadb": mySQLTLS, "sqlserver": sqlServerTLS,
	}
)

// LacksTLS reports whether a URL leaves TLS to its driver, though it names another machine or an authority.
func LacksTLS(u *url.URL) bool {
	p, networked := tlsByScheme[u.Scheme]
	if !networked {
		return false
	}
	hosts, hasAuthority := u.Host, false
	for name, values := range u.Query() {
		name = strings.ToLower(name)
		switch {
		case name == p.mode && !slices.Contains(values, ""):
			return false
		case name == p.authority:
			hasAuthority = true
		case slices.Contains(p.hosts, name):
			hosts += "," + strings.Join(values, ",")
		}
	}
	return hasAuthority || slices.ContainsFunc(strings.Split(hosts, ","), isRemote)
}

// isRemote goes by the spelling alone, because what a name resolves to may change, or be forged.
func isRemote(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	address, _ := netip.ParseAddr(host)
	isSocket := strings.HasPrefix(host, "/")
	return !isSocket && !address.IsLoopback() && !strings.EqualFold(host, "localhost")
}

// WithTLS returns a URL that LacksTLS with the parameter that requires TLS and checks the certificate.
func WithTLS(u url.URL) *url.URL {
	p, query := tlsByScheme[u.Scheme], u.Query()
	query.Set(p.mode, p.verified)
	u.RawQuery = query.Encode()
	return &u
}

// tlsFailures are the drivers' words for a certificate that fails its check, or a server that has none. Not all have a type.
var tlsFailures = []string{"x509: ", "server refused TLS connection", mysql.ErrNoTLS.Error(), "server does not support encryption"}

// tlsAdvice returns what to add to the error of a connection, if TLS was its cause.
func tlsAdvice(scheme string, err error) string {
	if !slices.ContainsFunc(tlsFailures, func(words string) bool { return strings.Contains(err.Error(), words) }) {
		return ""
	}
	p := tlsByScheme[scheme]
	return "; to trust a private authority, give the URL " + p.authority + "=FILE.pem, a file under --source-dir; to do without TLS, give it " + p.mode + "=" + p.off
}
