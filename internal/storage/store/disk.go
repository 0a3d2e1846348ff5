package store

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"hyades/internal/base/sqlerr"
)

// Room is the space on a file system.
type Room struct {
	Free int64
	// Reserve is what new rows may not take, so that etcd and the commits that are under way can go on writing.
	Reserve int64
}

// RoomAt returns the space on the file system of a path.
func RoomAt(path string) (Room, error) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(path, &stat)
	size := int64(stat.Bsize) //nolint:unconvert // the types differ between systems
	return Room{Free: int64(stat.Bavail) * size, Reserve: min(256<<20, int64(stat.Blocks)*size/8)}, err
}

// Full reports whether only the reserve is left.
func (r Room) Full() bool { return r.Free < r.Reserve }

// Exhausted reports whether so little is left that only etcd may write.
func (r Room) Exhausted() bool { return r.Free < r.Reserve/4 }

// ErrFull refuses rows for want of space.
var ErrFull = sqlerr.New(sqlerr.DiskFull, "a node's disk is full, so it takes no more rows").WithHint("Free some space, or drop a table.")

// CheckRoom refuses to write some bytes beside a path if that would eat into the reserve.
func CheckRoom(path string, size int64) error {
	room, err := RoomAt(path)
	room.Free -= size
	if err == nil && room.Full() {
		return ErrFull
	}
	return err
}

// Room returns the space for table files.
func (s *Store) Room() (Room, error) { return RoomAt(s.cfg.Dir) }

// DraftSuffix ends the name of a file that WriteFile has not finished.
const DraftSuffix = ".new"

// WriteFile replaces a file atomically and durably, readable only by its owner.
func WriteFile(path string, data []byte) error { return CopyFile(path, bytes.NewReader(data)) }

// CopyFile is WriteFile for a stream.
func CopyFile(path string, data io.Reader) error {
	f, err := os.OpenFile(path+DraftSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		_ = os.Remove(f.Name())
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// SyncDir makes the names in a directory durable.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
