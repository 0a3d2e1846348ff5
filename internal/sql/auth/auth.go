// Package auth makes and checks SCRAM-SHA-256 password verifiers, in
// PostgreSQL's text form. It knows nothing of users, or of where verifiers are kept.
package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/xdg-go/scram"

	"hyades/internal/base/sqlerr"
)

// These are PostgreSQL's defaults.
const (
	iterations = 4096
	saltSize   = 16
)

// NewVerifier returns a verifier of the password, with a fresh salt.
func NewVerifier(password string) (string, error) {
	if password == "" {
		return "", errors.New("a password must not be empty")
	}
	salt := make([]byte, saltSize)
	rand.Read(salt)
	c, err := derive(password, scram.KeyFactors{Salt: string(salt), Iters: iterations})
	if err != nil {
		return "", err
	}
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s", c.Iters, encode(salt), encode(c.StoredKey), encode(c.ServerKey)), nil
}

// maxIterations keeps a verifier that a user supplies from making each login costly.
const maxIterations = 100_000

// VerifierFor is NewVerifier for what follows PASSWORD, which a client may have made into a verifier already.
func VerifierFor(password string) (string, error) {
	switch given := verifierForm.MatchString(password); {
	case md5Form.MatchString(password):
		return "", sqlerr.Unsupported("an MD5 password").WithHint("Give the password itself, or its SCRAM-SHA-256 verifier.")
	case given && Credentials(password, "").Iters > maxIterations:
		return "", sqlerr.New(sqlerr.ProgramLimitExceeded, "a verifier can have at most %d iterations", maxIterations)
	case given:
		return password, nil
	}
	return NewVerifier(password)
}

var md5Form = regexp.MustCompile(`^md5[0-9a-f]{32}$`)

// CheckPassword reports whether the verifier was made from the password. With
// no valid verifier it takes as long, so that time does not tell who exists.
func CheckPassword(verifier, password string) bool {
	want := Credentials(verifier, "")
	got, err := derive(password, want.KeyFactors)
	return err == nil && hmac.Equal(got.StoredKey, want.StoredKey)
}

func derive(password string, factors scram.KeyFactors) (scram.StoredCredentials, error) {
	client, err := scram.SHA256.NewClient("", password, "")
	if err != nil {
		// PostgreSQL's clients use a password as it is when SASLprep refuses it.
		client, err = scram.SHA256.NewClientUnprepped("", password, "")
		if err != nil {
			return scram.StoredCredentials{}, err
		}
	}
	return client.GetStoredCredentialsWithError(factors)
}

var verifierForm = regexp.MustCompile(`^SCRAM-SHA-256\$([1-9]\d{0,6}):([^$]+)\$([^:]+):(.+)$`)

// Credentials returns what a server needs for a SCRAM exchange. For a missing or
// damaged verifier it returns a decoy that no password fits, whose salt depends
// only on the seed. A seed must be secret, and the same whenever one name is tried.
func Credentials(verifier, seed string) scram.StoredCredentials {
	if parts := verifierForm.FindStringSubmatch(verifier); parts != nil {
		count, _ := strconv.Atoi(parts[1])
		salt, err1 := base64.StdEncoding.DecodeString(parts[2])
		stored, err2 := base64.StdEncoding.DecodeString(parts[3])
		server, err3 := base64.StdEncoding.DecodeString(parts[4])
		if errors.Join(err1, err2, err3) == nil && len(stored) == sha256.Size && len(server) == sha256.Size {
			return scram.StoredCredentials{KeyFactors: scram.KeyFactors{Salt: string(salt), Iters: count}, StoredKey: stored, ServerKey: server}
		}
	}
	salt, key := sha256.Sum256([]byte(seed)), make([]byte, sha256.Size)
	rand.Read(key)
	return scram.StoredCredentials{KeyFactors: scram.KeyFactors{Salt: string(salt[:saltSize]), Iters: iterations}, StoredKey: key, ServerKey: key}
}
