// Package disk measures the free space of file systems, and replaces small files durably.
// It knows nothing of what the files hold.
package disk

import (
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
