package backup

import (
	"strings"
	"testing"

	"hyades/internal/feature/extract"
)

func TestASourceWithoutItsCredentialsStillChecksCertificates(t *testing.T) {
	for address, want := range map[string]string{
		"postgres://db.invalid/shop": "postgres://db.invalid/shop?sslmode=verify-full", "mysql://127.0.0.1/shop": "mysql://127.0.0.1/shop", "s3://data/lake": "s3://data/lake",
	} {
		options, err := unseal([]*extract.Source{{Address: address}}, nil)
		if err != nil || !strings.Contains(string(options[0]), `"`+want+`"`) {
			t.Errorf("%s: got %s and %v, want %s", address, options, err, want)
		}
	}
}
