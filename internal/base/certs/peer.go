// Package certs makes and loads TLS certificates: those by which peers admit each
// other, and the one that clients see. It knows nothing of what the connections carry.
package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"time"
)

// PeerName is the name in every peer's certificate. Knowing the secret is what
// admits a peer, whatever its address.
const PeerName = "peer.hyades.invalid"

// A certificate is valid at any time that a wrong clock may show.
var (
	dawn = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	dusk = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
)

// Peer is one node's credentials, in PEM.
type Peer struct {
	CA, Cert, Key []byte
	// SealKey is the same on every node, for the secrets that the cluster stores.
	SealKey []byte
}

// NewPeer issues credentials from the authority that the join secret stands for.
// Every node derives the same authority, so there is none to hand out. Anyone who
// can reach a peer port can test guesses of the secret offline, so deriving is slow.
func NewPeer(secret string) (Peer, error) {
	const rounds = 600_000
	seed, err := pbkdf2.Key(sha256.New, secret, []byte("hyades peer authority 1"), rounds, ed25519.SeedSize)
	if err != nil {
		return Peer{}, err
	}
	sealKey, err := hkdf.Expand(sha256.New, seed, "hyades sealed secrets 1", 32)
	if err != nil {
		return Peer{}, err
	}
	caKey := ed25519.NewKeyFromSeed(seed)
	ca := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "Hyades peer authority"}, NotBefore: dawn, NotAfter: dusk,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	caDER, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	if err != nil {
		return Peer{}, err
	}
	cert, key, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: PeerName}, DNSNames: []string{PeerName},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, ca, caKey)
	return Peer{CA: encodePEM("CERTIFICATE", caDER), Cert: cert, Key: key, SealKey: sealKey}, err
}

// TLS returns the configuration for both ends of a peer connection.
func (p Peer) TLS() (*tls.Config, error) {
	cert, err := tls.X509KeyPair(p.Cert, p.Key)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(p.CA)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{cert}, ServerName: PeerName,
		RootCAs: pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
	}, nil
}

// issue makes a key and its certificate, which signs itself if there is no parent.
func issue(template, parent *x509.Certificate, parentKey crypto.Signer) (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template.NotBefore, template.NotAfter, template.KeyUsage = dawn, dusk, x509.KeyUsageDigitalSignature
	if parent == nil {
		parent, parentKey = template, key
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		return nil, nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	return encodePEM("CERTIFICATE", certDER), encodePEM("PRIVATE KEY", keyDER), err
}

func encodePEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
