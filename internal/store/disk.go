package store

import (
	"errors"
	"os"
	"path/filepath"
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

// CheckRoom refuses to write some bytes beside a path if that would eat into the reserve.
func CheckRoom(path string, bytes int64) error {
	free, err := FreeSpace(path)
	if err == nil && free-bytes < diskReserve {
		return sqlerr.New(sqlerr.DiskFull, "a node would have less than %d MiB of free disk space, so it takes no large writes", diskReserve>>20)
	}
	return err
}

// DraftSuffix ends the name of a file that WriteFile has not finished.
const DraftSuffix = ".new"

// WriteFile replaces a file atomically and durably, readable only by its owner.
func WriteFile(path string, data []byte) error {
	f, err := os.OpenFile(path+DraftSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}
