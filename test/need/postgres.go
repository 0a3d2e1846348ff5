package need

import (
	"path/filepath"
	"strings"
	"testing"

	"hyades/test/postgres"
)

// Postgres starts a fresh PostgreSQL 18 server until the test ends, and returns its
// superuser's URL. Earlier releases lack some functions, and word some answers differently.
func Postgres(t testing.TB) string {
	t.Helper()
	ask(t, "PostgreSQL 18")
	bin, err := postgres.Find()
	if err != nil {
		absent(t, "%v", err)
	}
	if version := postgres.Version(t.Context(), bin); !strings.HasPrefix(version, "18.") {
		absent(t, "needs PostgreSQL 18, and %s has %q: set HYADES_TEST_POSTGRES_BIN", bin, version)
	}
	Starting(t, "PostgreSQL")
	server, err := postgres.Start(t.Context(), bin, "fsync=off")
	must(t, err)
	t.Cleanup(server.Stop)
	return server.URL
}

// PostgresProgram returns the path of a client program that came with that server.
func PostgresProgram(t testing.TB, name string) string {
	t.Helper()
	ask(t, "PostgreSQL's "+name)
	bin, err := postgres.Find()
	if err != nil {
		absent(t, "%v", err)
	}
	return Program(t, filepath.Join(bin, name))
}
