package pgcopy

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"
)

const binarySignature = "PGCOPY\n\xff\r\n\x00"

var be = binary.BigEndian

// binarySource splits PostgreSQL's binary format into rows.
type binarySource struct {
	*target
	in     *bufio.Reader
	buf    []byte // the present row
	fields [][]byte
}

func newBinarySource(in io.Reader, t *target) *binarySource {
	return &binarySource{target: t, in: bufio.NewReaderSize(in, readSize), buf: []byte{}, fields: make([][]byte, len(t.columns))}
}

// appendExactly reads n bytes, and takes memory only as they arrive.
func appendExactly(dst []byte, in io.Reader, n int) ([]byte, error) {
	for end := len(dst) + n; len(dst) < end; {
		if len(dst) == cap(dst) {
			dst = slices.Grow(dst, min(end-len(dst), max(len(dst), 4<<20)))
		}
		got, err := in.Read(dst[len(dst):min(end, cap(dst))])
		dst = dst[:len(dst)+got]
		if isEnd(err) && len(dst) < end {
			return nil, badFormat("unexpected EOF in COPY data")
		} else if err != nil && !isEnd(err) {
			return nil, err
		}
	}
	return dst, nil
}

// expectEnd refuses input after a format's own end.
func expectEnd(in io.Reader) error {
	_, err := io.ReadFull(in, make([]byte, 1))
	if err == nil {
		return badFormat("received copy data after EOF marker")
	}
	return err
}

func (s *binarySource) readBytes(n int) ([]byte, error) {
	if len(s.buf)+n > maxRow {
		return nil, rowTooLong()
	}
	buf, err := appendExactly(s.buf, s.in, n)
	if err != nil {
		return nil, err
	}
	s.buf = buf
	return buf[len(buf)-n:], nil
}

func (s *binarySource) readHeader() error {
	if start, err := s.in.Peek(len(binarySignature)); err != nil && !isEnd(err) {
		return err
	} else if string(start) != binarySignature {
		return badFormat("COPY file signature not recognized")
	}
	header, err := s.readBytes(len(binarySignature) + 8)
	if err != nil {
		return err
	}
	flags, extension := be.Uint32(header[len(binarySignature):]), int32(be.Uint32(header[len(binarySignature)+4:]))
	switch {
	case flags>>16 != 0:
		return badFormat("unrecognized critical flags in COPY file header")
	case extension < 0:
		return badFormat("invalid COPY file header (missing length)")
	}
	_, err = s.readBytes(int(extension))
	return err
}

func (s *binarySource) next() ([][]byte, error) {
	if s.row == 0 {
		if err := s.readHeader(); err != nil {
			return nil, err
		}
	}
	s.row++
	s.line++
	s.buf = s.buf[:0]
	if s.splitBuffered() {
		return s.fields, nil
	}
	if err := s.readCount(); isEnd(err) {
		return nil, err
	} else if err != nil {
		return nil, s.atLine(err, nil)
	}
	for i := range s.fields {
		var err error
		s.fields[i], err = s.readField()
		if err != nil {
			return nil, s.atColumn(err, i, nil)
		}
	}
	return s.fields, nil
}

// splitBuffered takes a row where it lies in the buffer, if it is all there and well formed.
func (s *binarySource) splitBuffered() bool {
	buffered, _ := s.in.Peek(s.in.Buffered())
	if len(buffered) < 2 || int(int16(be.Uint16(buffered))) != len(s.fields) {
		return false
	}
	rest := buffered[2:]
	for i := range s.fields {
		if len(rest) < 4 {
			return false
		}
		switch size := int(int32(be.Uint32(rest))); {
		case size == -1:
			s.fields[i] = nil
			rest = rest[4:]
		case size < 0 || size > len(rest)-4:
			return false
		default:
			s.fields[i] = rest[4 : 4+size : 4+size]
			rest = rest[4+size:]
		}
	}
	_, _ = s.in.Discard(len(buffered) - len(rest)) // they are buffered
	return true
}

// readCount starts a row. The trailer is optional: some drivers leave it out.
func (s *binarySource) readCount() error {
	if _, err := s.in.Peek(1); err != nil {
		return err
	}
	word, err := s.readBytes(2)
	if err != nil {
		return err
	}
	switch count := int(int16(be.Uint16(word))); count {
	case -1:
		return expectEnd(s.in)
	case len(s.columns):
		return nil
	default:
		return badFormat("row field count is %d, expected %d", count, len(s.columns))
	}
}

func (s *binarySource) readField() ([]byte, error) {
	word, err := s.readBytes(4)
	if err != nil {
		return nil, err
	}
	switch size := int32(be.Uint32(word)); {
	case size == -1:
		return nil, nil
	case size < 0:
		return nil, badFormat("invalid field size")
	default:
		return s.readBytes(int(size))
	}
}
