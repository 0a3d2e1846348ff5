package certs

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
)

// SelfSigned returns a certificate for the given names and addresses, and its key, in PEM.
func SelfSigned(hosts ...string) (cert, key []byte, err error) {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: hosts[0]}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return issue(template, nil, nil)
}

// Server returns the configuration that clients meet. It reads the files at each
// handshake, which costs far less than the handshake, so a renewal needs no
// restart. While the files do not make a pair, the last good one serves.
func Server(certFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("load the TLS certificate %s and key %s: %w", certFile, keyFile, err)
	}
	var good atomic.Pointer[tls.Certificate]
	var broken atomic.Bool
	good.Store(&first)
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			cert, err := tls.LoadX509KeyPair(certFile, keyFile)
			if err == nil {
				good.Store(&cert)
			}
			if wasBroken := broken.Swap(err != nil); err != nil && !wasBroken {
				log.Warn("keeping the previous TLS certificate", "file", certFile, "error", err)
			}
			return good.Load(), nil
		},
	}, nil
}
