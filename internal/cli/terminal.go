package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// acts reports whether a terminal would act on r rather than show it.
func acts(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// printable spells out, as Go escapes, whatever would move a terminal's cursor or change its state.
func printable(text string) string { return escape(text, acts) }

func escape(text string, needed func(rune) bool) string {
	if !strings.ContainsFunc(text, needed) && utf8.ValidString(text) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if needed(r) || r == utf8.RuneError && size == 1 {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// screen passes on lines of data as text only. Each write must hold whole characters.
type screen struct{ io.Writer }

func (s screen) Write(p []byte) (int, error) {
	_, err := io.WriteString(s.Writer, escape(string(p), func(r rune) bool { return r != '\n' && r != '\t' && acts(r) }))
	return len(p), err
}

// interruptible reads a terminal or a pipe until its context ends. Nothing can
// interrupt such a read, so the one in flight is kept for the next caller.
type interruptible struct {
	ctx     context.Context
	in      io.Reader
	buffer  []byte
	unread  []byte
	pending chan error // not nil while a read is in flight
	n       int        // that read's count
}

func (r *interruptible) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.pending == nil {
			if r.buffer == nil {
				r.buffer = make([]byte, 64<<10)
			}
			done := make(chan error, 1)
			r.pending = done
			go func() {
				var err error
				r.n, err = r.in.Read(r.buffer)
				done <- err
			}()
		}
		select {
		case <-r.ctx.Done():
			return 0, errInterrupted
		case err := <-r.pending:
			r.pending, r.unread = nil, r.buffer[:r.n]
			if r.n == 0 {
				return 0, err
			}
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
