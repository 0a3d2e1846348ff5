//go:build !linux

package cli

import "os"

// unreadInPipe cannot be told from a pipe's writing end on this system.
func unreadInPipe(*os.File) int64 { return 0 }
