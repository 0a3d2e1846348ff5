// Package spool keeps rows for later: a few in memory, and the rest in temporary
// files. It knows nothing of where rows come from, or of who reads them.
package spool

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize"

	"hyades/internal/base/quota"
	"hyades/internal/base/sqlerr"
)

// Space is the memory and the disk that some spools share.
type Space struct {
	dir          string
	memory, disk *quota.Pool
}

// NewSpace returns a space of so many bytes, whose files are in dir. Whoever starts the node empties dir.
func NewSpace(dir string, memory, disk int64) *Space {
	return &Space{dir: dir, memory: quota.New(memory), disk: quota.New(disk)}
}

// Scratch returns a spool for the rows that a running statement sets aside, which only the disk's size bounds.
func Scratch(dir string, columns *arrow.Schema) *Spool {
	return NewSpace(dir, math.MaxInt64, math.MaxInt64).newSpool(0, columns)
}

// MemoryUsed returns the bytes of rows that are in memory.
func (s *Space) MemoryUsed() int64 { return s.memory.Used() }

// DiskUsed returns the bytes in files.
func (s *Space) DiskUsed() int64 { return s.disk.Used() }

func (s *Space) errFull() *sqlerr.Error {
	return sqlerr.New(sqlerr.DiskFull, "the rows that wait to be fetched need more temporary disk space than the node allows").
		WithDetail("One user's results may take at most %s, which is half of the node's --result-space.", humanize.Bytes(uint64(s.disk.Share()))).
		WithHint("Fetch the rows without long pauses, ask for fewer, or close other cursors.")
}
