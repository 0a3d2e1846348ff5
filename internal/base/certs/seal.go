package certs

import (
	"crypto/aes"
	"crypto/cipher"
	"fmt"

	"hyades/internal/base/schema"
)

// Sealer encrypts the options of sources. What it seals for one source does not open for another.
type Sealer struct{ aead cipher.AEAD }

// NewSealer takes a key of 32 bytes.
func NewSealer(key []byte) (s Sealer, err error) {
	block, err := aes.NewCipher(key)
	if err == nil {
		s.aead, err = cipher.NewGCMWithRandomNonce(block)
	}
	return s, err
}

// Seal encrypts.
func (s Sealer) Seal(id schema.GlobalID, plain []byte) []byte {
	return s.aead.Seal(nil, nil, plain, fmt.Append(nil, id))
}

// Open undoes Seal.
func (s Sealer) Open(id schema.GlobalID, sealed []byte) ([]byte, error) {
	return s.aead.Open(nil, nil, sealed, fmt.Append(nil, id))
}
