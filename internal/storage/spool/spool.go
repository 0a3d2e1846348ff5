package spool

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"hyades/internal/base/batch"
	"hyades/internal/base/disk"
	"hyades/internal/base/quota"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

const (
	// maxInMemory is the most that one spool keeps in memory.
	maxInMemory = 4 << 20
	// fileSize is where a file is left for the next, so that rows that have been read give their space back.
	fileSize = 8 << 20
	// writeSize is how many bytes of frames are gathered before they are stored.
	writeSize = 1 << 20
	// headerSize is that of a frame's length.
	headerSize = 8
)

// openFiles has an element for each file that a spool has open.
var openFiles = make(chan struct{}, max(quota.Descriptors()/16, 1))

// useDescriptor waits until another file may be open.
func useDescriptor() (done func()) {
	openFiles <- struct{}{}
	return func() { <-openFiles }
}

// Spool is an Arrow stream, stored as one frame for each batch, in a list of
// segments. A file is open only while it is being read or written, so a spool
// that waits holds no descriptor. One goroutine may add while another reads.
type Spool struct {
	space  *Space
	user   schema.RoleID
	schema *arrow.Schema
	// pieceSize, unless it is 0, is about the largest batch that is stored whole.
	pieceSize int64

	// These are the adding goroutine's.
	writer *ipc.Writer
	frames bytes.Buffer // not yet stored
	rows   int64

	inMemory, onDisk atomic.Int64

	mu          sync.Mutex // guards these, and each segment's size and next
	first, last *segment
}

// segment is whole frames, in memory or in a file. Only the last of a spool can grow.
type segment struct {
	data []byte
	path string // empty if data has the frames
	size int64
	next *segment
}

// newSpool returns an empty spool, whose bytes count for a user.
func (s *Space) newSpool(user schema.RoleID, columns *arrow.Schema) *Spool {
	start := &segment{}
	sp := &Spool{space: s, user: user, schema: columns, first: start, last: start}
	sp.writer = ipc.NewWriter(&sp.frames, ipc.WithSchema(columns))
	return sp
}

// Schema returns that of the rows.
func (s *Spool) Schema() *arrow.Schema { return s.schema }

// Rows counts the rows that have been added. Only the adding goroutine may call it.
func (s *Spool) Rows() int64 { return s.rows }

// Add appends a batch whose columns have the spool's types, under any names. It fails with SQLSTATE 53100 if there is no room for it.
func (s *Spool) Add(rec arrow.RecordBatch) error {
	conformed, err := batch.Conform(rec, s.schema)
	if err != nil {
		return err
	}
	defer conformed.Release()
	return s.addExact(conformed)
}

// addExact is Add for a batch that has the spool's schema.
func (s *Spool) addExact(rec arrow.RecordBatch) error {
	size := batch.Size(rec)
	if !s.fitsInMemory(size) {
		if err := s.checkRoom(size); err != nil {
			return err
		}
	}
	return s.append(rec)
}

// fitsInMemory leaves half of the user's share for the batches that clients are reading.
func (s *Spool) fitsInMemory(size int64) bool {
	memory := s.space.memory
	return s.onDisk.Load() == 0 && s.inMemory.Load()+size <= maxInMemory && size <= memory.Room(s.user)-memory.Share()/2
}

// checkRoom refuses more bytes on disk than the user or the file system has room for.
func (s *Spool) checkRoom(size int64) error {
	if size > s.space.disk.Room(s.user) {
		return s.space.errFull()
	}
	return disk.CheckRoom(s.space.dir, size)
}

// append is addExact without the check.
func (s *Spool) append(rec arrow.RecordBatch) error {
	rows, step := rec.NumRows(), rec.NumRows()
	if s.pieceSize > 0 {
		pieces := batch.Size(rec)/s.pieceSize + 1
		step = (rows + pieces - 1) / pieces
	}
	for first := int64(0); first < rows; first += step {
		end := min(first+step, rows)
		if err := s.encode(rec, first, end); err != nil {
			return err
		}
		if end < rows && s.frames.Len() < writeSize {
			continue
		}
		if err := s.store(s.frames.Bytes()); err != nil {
			return err
		}
		s.frames.Reset()
	}
	s.rows += rows
	s.frames = bytes.Buffer{}
	return nil
}

// encode makes a frame of some rows. The first frame also has the schema.
func (s *Spool) encode(rec arrow.RecordBatch, first, end int64) error {
	piece := rec.NewSlice(first, end)
	defer piece.Release()
	start := s.frames.Len()
	s.frames.Write(make([]byte, headerSize))
	if err := s.writer.Write(piece); err != nil {
		return fmt.Errorf("spool rows: %w", err)
	}
	binary.LittleEndian.PutUint64(s.frames.Bytes()[start:], uint64(s.frames.Len()-start-headerSize))
	return nil
}

// store makes frames readable.
func (s *Spool) store(frames []byte) error {
	size := int64(len(frames))
	if s.fitsInMemory(size) {
		s.space.memory.Add(s.user, size)
		s.inMemory.Add(size)
		s.link(&segment{data: bytes.Clone(frames), size: size})
		return nil
	}
	defer useDescriptor()()
	file, err := s.openLast()
	if err != nil {
		return fileError(err)
	}
	_, err = file.WriteAt(frames, s.last.size)
	if err := errors.Join(err, file.Close()); err != nil {
		return fileError(err)
	}
	s.space.disk.Add(s.user, size)
	s.onDisk.Add(size)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last.size += size
	return nil
}

// openLast opens the last segment's file, after starting a new segment if that one takes no more.
func (s *Spool) openLast() (*os.File, error) {
	if s.last.path != "" && s.last.size < fileSize {
		return os.OpenFile(s.last.path, os.O_WRONLY, 0)
	}
	file, err := os.CreateTemp(s.space.dir, "spool-")
	if err == nil {
		s.link(&segment{path: file.Name()})
	}
	return file, err
}

func (s *Spool) link(next *segment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last.next = next
	s.last = next
}

func fileError(err error) error {
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return disk.ErrFull
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return sqlerr.New(sqlerr.InsufficientResources, "the node has too many open files to use a temporary one")
	}
	return fmt.Errorf("use a temporary file: %v", err) //nolint:errorlint // an early io.EOF must not pass for the end of the rows
}

// dropFirst frees the first segment.
func (s *Spool) dropFirst() {
	s.mu.Lock()
	gone := s.first
	s.first = gone.next
	s.mu.Unlock()
	if gone.path == "" {
		s.inMemory.Add(-gone.size)
		s.space.memory.Add(s.user, -gone.size)
		return
	}
	_ = os.Remove(gone.path) // or else it goes at the node's next start
	s.onDisk.Add(-gone.size)
	s.space.disk.Add(s.user, -gone.size)
}

// Close frees the rows, once nothing adds or reads them. It may be called twice.
func (s *Spool) Close() {
	for s.first != nil {
		s.dropFirst()
	}
	s.last = nil
}

// Reader returns the rows that have been added. There may be any number of readers.
func (s *Spool) Reader() batch.Reader { return &reader{spool: s, at: s.first} }

// consumer returns the only reader, which frees the segments that it has passed.
func (s *Spool) consumer() *reader { return &reader{spool: s, at: s.first, consumes: true} }

type reader struct {
	spool    *Spool
	consumes bool
	at       *segment // nil once closed
	offset   int64
	frame    bytes.Reader
	decoder  *ipc.Reader // nil until the first frame
}

func (r *reader) Schema() *arrow.Schema { return r.spool.schema }

// more reports whether a frame is there to be read, and moves to its segment.
func (r *reader) more() bool {
	for r.at != nil {
		r.spool.mu.Lock()
		size, next := r.at.size, r.at.next
		r.spool.mu.Unlock()
		if r.offset < size || next == nil {
			return r.offset < size
		}
		r.at, r.offset = next, 0
		if r.consumes {
			r.spool.dropFirst()
		}
	}
	return false
}

func (r *reader) Next() (rec arrow.RecordBatch, err error) {
	if !r.more() {
		return nil, io.EOF
	}
	frame, err := r.at.frame(r.offset)
	if err != nil {
		return nil, fileError(err)
	}
	r.offset += headerSize + int64(len(frame))
	r.frame.Reset(frame)
	defer r.frame.Reset(nil)
	if r.decoder == nil {
		r.decoder, err = ipc.NewReader(&r.frame)
	}
	if err == nil {
		rec, err = r.decoder.Read()
	}
	if err != nil {
		return nil, fileError(err)
	}
	return rec, nil
}

func (r *reader) Close() {
	if r.decoder != nil {
		r.decoder.Release()
	}
	r.at, r.decoder = nil, nil
}

// frame returns the frame that starts at an offset.
func (s *segment) frame(offset int64) ([]byte, error) {
	if s.path == "" {
		return s.data[offset+headerSize:][:binary.LittleEndian.Uint64(s.data[offset:])], nil
	}
	defer useDescriptor()()
	file, err := os.Open(s.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var header [headerSize]byte
	if _, err := file.ReadAt(header[:], offset); err != nil {
		return nil, err
	}
	frame := make([]byte, binary.LittleEndian.Uint64(header[:]))
	_, err = file.ReadAt(frame, offset+headerSize)
	return frame, err
}

// pieceSize is about how much of a spooled result its reader holds, however long it is idle.
// Each column costs as much as some rows do, so a wide result has larger pieces.
func pieceSize(columns *arrow.Schema) int64 { return max(32<<10, int64(columns.NumFields())<<9) }

// forResult returns a spool whose rows may wait long for their reader.
func (s *Space) forResult(user schema.RoleID, columns *arrow.Schema) *Spool {
	sp := s.newSpool(user, columns)
	sp.pieceSize = pieceSize(columns)
	return sp
}

// Hold reads rows to their end and closes them. It returns a reader of the same rows that depends on nothing, and their number.
func (s *Space) Hold(user schema.RoleID, rows batch.Reader) (batch.Reader, int64, error) {
	sp := s.forResult(user, rows.Schema())
	if err := batch.Each(rows, sp.addExact); err != nil {
		sp.Close()
		return nil, 0, err
	}
	return batch.OnClose(sp.consumer(), sp.Close), sp.rows, nil
}
