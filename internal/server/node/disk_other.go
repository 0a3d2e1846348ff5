//go:build !linux

package node

import "os"

// allocate makes a file that takes up space.
func allocate(path string, size int64) error { return os.WriteFile(path, make([]byte, size), 0o600) }
