package need

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"testing"
)

// MySQL returns the path of MySQL's own server: $HYADES_TEST_MYSQLD, or else mysqld on PATH, unless that is MariaDB's.
func MySQL(t testing.TB) string {
	t.Helper()
	server := Program(t, cmp.Or(os.Getenv("HYADES_TEST_MYSQLD"), "mysqld"))
	version, err := exec.CommandContext(t.Context(), server, "--version").Output()
	if err != nil || bytes.Contains(version, []byte("MariaDB")) {
		absent(t, "needs MySQL, and %s is %q: set HYADES_TEST_MYSQLD", server, version)
	}
	return server
}
