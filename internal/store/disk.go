package store

import (
	"syscall"

	"hyades/internal/sqlerr"
)

// diskReserve is the space that staging leaves free, so that etcd can go on writing.
const diskReserve = 256 << 20

// FreeSpace returns the bytes that may still be written on the file system of a path.
func FreeSpace(path string) (int64, error) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(path, &stat)
	return int64(stat.Bavail) * int64(stat.Bsize), err //nolint:unconvert // the types differ between systems
}

func (f *File) checkRoom() error {
	free, err := FreeSpace(f.path)
	if err == nil && free < diskReserve {
		return sqlerr.New(sqlerr.DiskFull, "a node has less than %d MiB of free disk space, so it takes no large writes", diskReserve>>20)
	}
	return err
}
