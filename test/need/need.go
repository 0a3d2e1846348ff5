// Package need gives tests the things that lie outside the repository. Where
// one is absent the test is skipped with the reason, or fails if CI is set. A
// test must ask for all of them before it starts anything. The package knows nothing of Hyades.
package need

import (
	"cmp"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Shared returns the path of rel in the directory "shared" beside the repository.
func Shared(t testing.TB, rel string) string {
	t.Helper()
	ask(t, "shared/"+rel)
	path := filepath.Join(repositoryRoot(t), "..", "shared", filepath.FromSlash(rel))
	if _, err := os.Stat(path); err != nil {
		absent(t, "needs outside test data: %v", err)
	}
	return path
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	ask(t, name)
	path, err := exec.LookPath(name)
	if err != nil {
		absent(t, "needs %s: %v", name, err)
	}
	return path
}

func absent(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

func repositoryRoot(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	must(t, err)
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			t.Fatal("the test does not run inside the repository")
		}
		dir = filepath.Dir(dir)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// File returns the first file that matches one of some patterns.
func File(t testing.TB, what string, patterns ...string) string {
	t.Helper()
	ask(t, what)
	for _, pattern := range patterns {
		if found, _ := filepath.Glob(pattern); len(found) > 0 {
			return found[0]
		}
	}
	absent(t, "needs %s, and there is none at %q", what, patterns)
	return ""
}

// Python returns an interpreter that has some modules: that named by a variable, or else python3.
func Python(t testing.TB, variable string, modules ...string) string {
	t.Helper()
	ask(t, "Python's "+strings.Join(modules, ", "))
	python := Program(t, cmp.Or(os.Getenv(variable), "python3"))
	if exec.CommandContext(t.Context(), python, "-c", "import "+strings.Join(modules, ", ")).Run() != nil {
		absent(t, "needs a Python with %q: set %s", modules, variable)
	}
	return python
}

// NodeWith returns Node.js, if it can load a module.
func NodeWith(t testing.TB, module string) string {
	t.Helper()
	ask(t, "the npm package "+module)
	node := Program(t, "node")
	if exec.CommandContext(t.Context(), node, "-e", "require(process.argv[1])", module).Run() != nil {
		absent(t, "needs the npm package %s: set NODE_PATH", module)
	}
	return node
}

// Loopback requires a loopback address other than 127.0.0.1, which not every system has.
func Loopback(t testing.TB, address string) {
	t.Helper()
	ask(t, "the address "+address)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address+":0")
	if err != nil {
		absent(t, "needs a second loopback address: %v", err)
	}
	must(t, listener.Close())
}
