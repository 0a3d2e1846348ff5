package pgwire

import (
	"context"
	"encoding/binary"
	"io"
	"slices"
	"sync"

	"hyades/internal/base/sqlerr"
)

const (
	chunkSize   = 16 << 10
	chunksAhead = 8
)

var errDisconnected = sqlerr.New(sqlerr.ConnectionFailure, "the client has disconnected")

type chunk struct {
	data [chunkSize]byte
	size int
}

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// messageReader splits a client's bytes into messages. Its own goroutine reads the
// socket, so that a disconnect is seen while a statement runs, and so that a
// wait can be cancelled anywhere without losing the place in the stream.
type messageReader struct {
	end   context.CancelCauseFunc // of the connection
	ahead chan *chunk             // closed when the socket fails

	current   *chunk
	unread    []byte // of current
	header    []byte // what has come of the next header
	remaining int    // bytes of the present message that are not yet taken
}

func newMessageReader(socket io.Reader, end context.CancelCauseFunc) *messageReader {
	in := &messageReader{end: end, ahead: make(chan *chunk, chunksAhead)}
	go func() {
		defer close(in.ahead)
		for {
			next := chunks.Get().(*chunk)
			var err error
			next.size, err = socket.Read(next.data[:])
			if next.size > 0 {
				in.ahead <- next
			}
			if err != nil {
				end(errDisconnected)
				return
			}
		}
	}()
	return in
}

// close discards input until the socket fails, and so waits for the goroutine.
func (in *messageReader) close() {
	for next := range in.ahead {
		chunks.Put(next)
	}
}

// fill waits for at least one unread byte.
func (in *messageReader) fill(ctx context.Context) error {
	if len(in.unread) > 0 {
		return nil
	}
	if in.current != nil {
		chunks.Put(in.current)
		in.current = nil
	}
	select {
	case in.current = <-in.ahead:
		if in.current == nil {
			return errDisconnected
		}
		in.unread = in.current.data[:in.current.size]
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// readPart returns from 1 to limit bytes of the present message, which must have
// some left. They are valid until the next call.
func (in *messageReader) readPart(ctx context.Context, limit int) ([]byte, error) {
	if err := in.fill(ctx); err != nil {
		return nil, err
	}
	part := in.unread[:min(limit, in.remaining, len(in.unread))]
	in.unread, in.remaining = in.unread[len(part):], in.remaining-len(part)
	return part, nil
}

// peek skips the rest of the present message and returns the type of the next.
func (in *messageReader) peek(ctx context.Context) (byte, error) {
	const headerSize = 5
	for in.remaining > 0 {
		if _, err := in.readPart(ctx, in.remaining); err != nil {
			return 0, err
		}
	}
	for len(in.header) < headerSize {
		if err := in.fill(ctx); err != nil {
			return 0, err
		}
		n := min(headerSize-len(in.header), len(in.unread))
		in.header, in.unread = append(in.header, in.unread[:n]...), in.unread[n:]
	}
	return in.header[0], nil
}

// next moves to the next message and returns its type.
func (in *messageReader) next(ctx context.Context) (byte, error) {
	kind, err := in.peek(ctx)
	if err != nil {
		return 0, err
	}
	length := int32(binary.BigEndian.Uint32(in.header[1:]))
	if length < 4 {
		return 0, in.violation("invalid message length %d", length)
	}
	in.header, in.remaining = in.header[:0], int(length)-4
	return kind, nil
}

// decode reads the present message. Memory grows with what arrives, not with what is announced.
func (in *messageReader) decode(ctx context.Context, message interface{ Decode([]byte) error }, limit int) error {
	if in.remaining > limit {
		err := sqlerr.New(sqlerr.ProgramLimitExceeded, "a message of %d bytes is over the limit of %d", in.remaining, limit)
		in.end(err)
		return err
	}
	var body []byte
	for in.remaining > 0 {
		part, err := in.readPart(ctx, in.remaining)
		if err != nil {
			return err
		}
		if len(body)+len(part) > cap(body) {
			body = slices.Grow(body, len(part)+min(in.remaining, len(body)))
		}
		body = append(body, part...)
	}
	if err := message.Decode(body); err != nil {
		return in.violation("invalid message format: %v", err)
	}
	return nil
}

// violation ends a connection whose bytes can no longer be trusted.
func (in *messageReader) violation(format string, args ...any) error {
	err := sqlerr.New(sqlerr.ProtocolViolation, format, args...)
	in.end(err)
	return err
}
