package database

import (
	"net"
	"net/url"
	"strings"
	"testing"

	"hyades/internal/base/sqlerr"
)

func parse(t *testing.T, text string) *url.URL {
	t.Helper()
	u, err := url.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestOnlyLoopbackDoesWithoutTLS(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://db.invalid/x":                          "sslmode=verify-full",
		"postgresql://192.0.2.1:5432/x?sslmode=":           "sslmode=verify-full",
		"postgres://localhost.invalid/x":                   "sslmode=verify-full",
		"postgres://localhost:1,db.invalid:2/x":            "sslmode=verify-full",
		"postgres://localhost/x?host=db.invalid":           "host=db.invalid&sslmode=verify-full",
		"postgres://localhost/x?sslrootcert=a":             "sslmode=verify-full&sslrootcert=a",
		"mysql://[2001:db8::1]:3306/x":                     "tls=true",
		"mariadb://db.invalid/x":                           "tls=true",
		"sqlserver://db.invalid/instance":                  "encrypt=true",
		"sqlserver://localhost?FailoverPartner=db.invalid": "FailoverPartner=db.invalid&encrypt=true",

		"postgres://localhost/x": "", "postgres://127.0.0.2:1/x": "", "mysql://[::1]:3306/x": "", "postgres://localhost/x?host=/run/postgresql": "", "sqlite:a.db": "",
		"postgres://db.invalid/x?sslmode=require": "", "mysql://db.invalid/x?tls=false": "", "sqlserver://db.invalid?Encrypt=disable": "",
	} {
		u, got := parse(t, text), ""
		if LacksTLS(u) {
			got = WithTLS(*u).RawQuery
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

// Each server says in its first packet that it has no TLS.
func TestAServerWithoutTLSIsRefused(t *testing.T) {
	const mySQLGreeting = "\x0a9.6.0\x00\x01\x00\x00\x0012345678\x00\x00\x82\xff\x02\x00\x00\x00\x15" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00123456789012\x00"
	for scheme, c := range map[string]struct{ packet, authority, without string }{
		"postgres":  {"N", "sslrootcert=", "sslmode=disable"},
		"mysql":     {string(rune(len(mySQLGreeting))) + "\x00\x00\x00" + mySQLGreeting, "ssl-ca=", "tls=false"},
		"sqlserver": {"\x04\x01\x00\x0f\x00\x00\x01\x00" + "\x01\x00\x06\x00\x01\xff\x02", "certificate=", "encrypt=disable"},
	} {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			if conn, err := listener.Accept(); err == nil {
				_, _ = conn.Write([]byte(c.packet))
				<-t.Context().Done()
				conn.Close()
			}
		}()
		_, err = Open(t.Context(), Config{URL: WithTLS(*parse(t, scheme+"://u:p@"+listener.Addr().String()))})
		listener.Close()
		if !sqlerr.Is(err, sqlerr.UnableToConnect) || !strings.Contains(err.Error(), c.authority) || !strings.Contains(err.Error(), c.without) {
			t.Errorf("%s: got %v", scheme, err)
		}
	}
}
