package cluster

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// TableFiles lists the node's table files.
func (n *Node) TableFiles(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(n.Dir, "tables", "*.duckdb"))
	must(t, err)
	return paths
}

// FlipByte inverts the byte at a fraction of a file's length, unless the file has gone or is empty.
func FlipByte(t testing.TB, path string, fraction float64) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, os.ErrNotExist) {
		return
	}
	must(t, err)
	defer f.Close()
	info, err := f.Stat()
	must(t, err)
	at, b := int64(fraction*float64(info.Size())), []byte{0}
	if _, err := f.ReadAt(b, at); err == nil {
		_, err = f.WriteAt([]byte{^b[0]}, at)
		must(t, err)
	}
}
