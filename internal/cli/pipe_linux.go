package cli

import (
	"os"

	"golang.org/x/sys/unix"
)

// unreadInPipe returns how many bytes the reader has yet to take, or 0 if the file is no pipe.
func unreadInPipe(f *os.File) int64 {
	info, err := f.Stat()
	if err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return 0
	}
	n, _ := unix.IoctlGetInt(int(f.Fd()), unix.TIOCINQ) // every pipe answers
	return int64(n)
}
