package datafile

import (
	"bytes"
	"fmt"
	"io"
	"slices"
)

const chunkSize = 512 << 10

// chunker cuts text into runs of whole records.
type chunker struct {
	file *file
	in   *content
	// boundary returns the offset after the last record that certainly ends in data, or 0.
	boundary func(data []byte) int
	rest     []byte // read and not yet handed out; starts a record
	line     int64  // of rest's first byte
	offset   int64  // the same, in the text
	drained  bool
}

// chunk is whole records, each with its line end.
type chunk struct {
	data []byte
	line int64
	last bool
}

// newChunker opens a text file and passes over the lines that the user asked to skip.
func (f *file) newChunker() (*chunker, error) {
	in, err := f.text()
	if err != nil {
		return nil, f.failure(err)
	}
	c := &chunker{file: f, in: in, line: 1}
	for range f.options.Skip {
		line, err := c.peekLine()
		if err != nil {
			in.Close()
			return nil, err
		}
		if len(line) == 0 {
			break
		}
		c.advance(len(line))
	}
	return c, nil
}

// fill at least doubles rest, so that a long record is read in linear time.
func (c *chunker) fill() error {
	if len(c.rest) > maxRecord {
		return fmt.Errorf("%s: the record that starts here is longer than %d MB; is a quote left open?", c.file.at(c.line), maxRecord>>20)
	}
	room := int64(chunkSize)
	if !c.in.compressed { // a byte in any encoding is at most three in UTF-8
		room = min(room, 3*c.file.size+4096)
	}
	buffer := make([]byte, min(len(c.rest)*2, maxRecord)+int(room)+1)
	n := copy(buffer, c.rest)
	for n < len(buffer)-1 && !c.drained {
		read, err := c.in.Read(buffer[n : len(buffer)-1])
		n += read
		c.drained = err == io.EOF //nolint:errorlint // as io.Reader defines it
		if err != nil && !c.drained {
			return c.file.failure(err)
		}
	}
	c.rest = buffer[:n]
	if c.drained && n > 0 && !isLineEnd(buffer[n-1]) {
		c.rest = append(c.rest, '\n')
	}
	return nil
}

// peekLine returns the next line with its end, or nothing at the end of the file.
func (c *chunker) peekLine() ([]byte, error) {
	for {
		if i := indexLineEnd(c.rest); i >= 0 && (i+1 < len(c.rest) || c.drained) {
			return c.rest[:afterLineEnd(c.rest, i)], nil
		}
		if c.drained {
			return nil, nil
		}
		if err := c.fill(); err != nil {
			return nil, err
		}
	}
}

func (c *chunker) advance(n int) {
	c.line += countLines(c.rest[:n])
	c.offset += int64(n)
	c.rest = c.rest[n:]
}

// advanceTo passes over the text before an offset that an earlier pass found.
func (c *chunker) advanceTo(offset int64) error {
	for c.offset < offset {
		if len(c.rest) == 0 {
			if err := c.fill(); err != nil {
				return err
			}
		}
		if len(c.rest) == 0 {
			return c.file.failure(errChanged)
		}
		c.advance(int(min(offset-c.offset, int64(len(c.rest)))))
	}
	return nil
}

func (c *chunker) next() (chunk, error) {
	for {
		n := c.boundary(c.rest)
		if n == 0 && c.drained {
			n = len(c.rest)
			if n == 0 {
				return chunk{}, io.EOF
			}
		}
		if n > 0 {
			piece := chunk{data: c.rest[:n:n], line: c.line}
			c.advance(n)
			piece.last = c.drained && len(c.rest) == 0
			return piece, nil
		}
		if err := c.fill(); err != nil {
			return chunk{}, err
		}
	}
}

func indexLineEnd(data []byte) int { return slices.IndexFunc(data, isLineEnd) }

func isLineEnd(b byte) bool { return b == '\n' || b == '\r' }

// afterLineEnd returns the offset after the line end that starts at i.
func afterLineEnd(data []byte, i int) int {
	if data[i] == '\r' && i+1 < len(data) && data[i+1] == '\n' {
		return i + 2
	}
	return i + 1
}

// afterLastLine returns the offset after data's last line end, or 0.
func afterLastLine(data []byte) int {
	n := len(data)
	for n > 0 && !isLineEnd(data[n-1]) {
		n--
	}
	return n
}

func countLines(data []byte) int64 {
	n := bytes.Count(data, []byte("\n"))
	if returns := bytes.Count(data, []byte("\r")); returns > 0 {
		n += returns - bytes.Count(data, []byte("\r\n"))
	}
	return int64(n)
}
