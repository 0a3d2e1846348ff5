package node

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"hyades/internal/base/certs"
	"hyades/internal/base/disk"
	"hyades/internal/base/schema"
	"hyades/internal/sql/auth"
)

// The files in tlsDir.
const (
	peerCAFile     = "peer-ca.pem"
	peerCertFile   = "peer.pem"
	peerKeyFile    = "peer-key.pem"
	serverCertFile = "server.pem"
	serverKeyFile  = "server-key.pem"
)

// loadOrStoreSecret stores a secret, making one if none is given, and says where it went.
func (n *node) loadOrStoreSecret(file, given, what string) (string, error) {
	secret := given
	if given == "" {
		secret = rand.Text()
		n.log.Info("made "+what, "file", n.dir.path(file))
	}
	return secret, disk.WriteFile(n.dir.path(file), []byte(secret+"\n"))
}

// firstUser returns the admin of a new cluster. A password that was given is not stored.
func (n *node) firstUser() (*schema.Role, error) {
	password := n.cfg.AdminPassword
	var err error
	if password == "" {
		password, err = n.loadOrStoreSecret(passwordFile, "", "the password of user admin")
		if err != nil {
			return nil, err
		}
	}
	verifier, err := auth.NewVerifier(password)
	return &schema.Role{Name: schema.AdminUser, Verifier: verifier}, err
}

// peerTLS returns this node's credentials among its peers, and leaves them in files for etcd.
func (n *node) peerTLS() (*tls.Config, error) {
	// Space at the ends is an accident of how the secret was pasted or read from a file.
	secret := strings.TrimSpace(n.cfg.ClusterSecret)
	if n.id.Admitted {
		stored, err := os.ReadFile(n.dir.path(secretFile))
		if err != nil && secret == "" {
			return nil, fmt.Errorf("set HYADES_CLUSTER_SECRET, since the stored one cannot be read: %w", err)
		}
		if kept := strings.TrimSpace(string(stored)); err == nil && secret != "" && secret != kept {
			return nil, fmt.Errorf("data directory %s belongs to a cluster with another secret than HYADES_CLUSTER_SECRET", n.dir.root)
		} else if err == nil {
			secret = kept
		}
	} else if secret == "" && len(n.id.Options.Join) > 0 {
		return nil, errors.New("joining needs HYADES_CLUSTER_SECRET: it is in the file cluster.secret in any node's data directory")
	}
	secret, err := n.loadOrStoreSecret(secretFile, secret, "the secret that other nodes join with")
	if err != nil {
		return nil, err
	}
	peer, err := certs.NewPeer(secret)
	if err == nil {
		err = savePeer(n.dir.path(tlsDir), peer)
	}
	if err == nil {
		n.sealer, err = certs.NewSealer(peer.SealKey)
	}
	if err != nil {
		return nil, err
	}
	return peer.TLS()
}

func savePeer(dir string, peer certs.Peer) (err error) {
	for file, data := range map[string][]byte{peerCAFile: peer.CA, peerCertFile: peer.Cert, peerKeyFile: peer.Key} {
		err = errors.Join(err, disk.WriteFile(filepath.Join(dir, file), data))
	}
	return err
}

// clientTLS returns what clients meet: the user's certificate, or else a self-signed one that lasts across restarts.
func (n *node) clientTLS() (*tls.Config, error) {
	o := n.id.Options
	if o.TLSCert != "" {
		return certs.Server(o.TLSCert, o.TLSKey, n.log)
	}
	certPath, keyPath := n.dir.path(tlsDir, serverCertFile), n.dir.path(tlsDir, serverKeyFile)
	host := o.address().Host
	if pair, err := tls.LoadX509KeyPair(certPath, keyPath); err != nil || pair.Leaf.VerifyHostname(host) != nil {
		cert, key, err := certs.SelfSigned(host, "localhost", "127.0.0.1", "::1")
		if err != nil {
			return nil, err
		}
		if err := errors.Join(disk.WriteFile(keyPath, key), disk.WriteFile(certPath, cert)); err != nil {
			return nil, err
		}
	}
	return certs.Server(certPath, keyPath, n.log)
}
