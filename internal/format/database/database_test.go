package database

import (
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"hyades/internal/base/sqlerr"
)

func TestAWantOfDescriptorsIsNotTheSourcesFault(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "app.db")
	must(os.WriteFile(path, nil, 0o600))
	var usual syscall.Rlimit
	must(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	must(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 0, Max: usual.Max}))
	_, err := Open(t.Context(), Config{URL: &url.URL{Scheme: "sqlite", Path: path}, File: func(path string) (string, error) { return path, nil }})
	must(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual))
	if !sqlerr.Is(err, sqlerr.InsufficientResources) {
		t.Fatalf("got %v", err)
	}
}
