package quota

import "syscall"

// Descriptors returns how many files and sockets the process may have open.
func Descriptors() int {
	const plenty = 1 << 20
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return plenty
	}
	return int(min(limit.Cur, plenty))
}
