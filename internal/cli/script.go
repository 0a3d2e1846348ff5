package cli

import (
	"bufio"
	"errors"
	"io"
	"regexp"
	"strings"
)

// statement is one statement of a script, or a backslash command.
type statement struct {
	text   string
	origin string // the script's file, if it has one
	line   int    // on which text starts
}

// script cuts a stream into statements as it arrives, so that a dump of any
// size, with COPY data between its statements, needs little memory.
type script struct {
	in     *bufio.Reader
	origin string
	// prompt, if set, is called before each line is read.
	prompt func(continued bool)
	rest   string // of the current line
	line   int
}

// lexer is the state of a statement between lines.
type lexer struct {
	closer   string // ends the open string or quoted name
	escapes  bool   // the open string is an E'' string
	comments int
	parens   int
	started  bool // something other than spaces and comments has been seen
}

// next returns the next statement, or io.EOF.
func (s *script) next() (statement, error) {
	var text strings.Builder
	var state lexer
	found := statement{origin: s.origin}
	for {
		if s.rest == "" {
			if s.prompt != nil {
				s.prompt(state.started || state.comments > 0)
			}
			line, err := s.in.ReadString('\n')
			if err != nil && !errors.Is(err, io.EOF) {
				return statement{}, err
			}
			if line == "" {
				found.text = text.String()
				if !state.started && state.comments == 0 {
					return statement{}, io.EOF
				}
				return found, nil
			}
			s.rest = line
			s.line++
		}
		if !state.started && state.comments == 0 {
			text.Reset()
			found.line = s.line
			if command := strings.TrimSpace(s.rest); strings.HasPrefix(command, `\`) {
				found.text, s.rest = command, ""
				return found, nil
			}
		}
		n, ended := state.scan(s.rest)
		text.WriteString(s.rest[:n])
		s.rest = s.rest[n:]
		if ended && state.started {
			found.text = text.String()
			return found, nil
		}
	}
}

var dollarQuote = regexp.MustCompile(`^\$([A-Za-z_\x{80}-\x{10ffff}][\w\x{80}-\x{10ffff}]*)?\$`)

func isWordByte(b byte) bool {
	return b == '_' || b >= 0x80 || b-'0' <= 9 || b|0x20-'a' < 26
}

// scan reads a line up to the semicolon that ends the statement, if it has one.
func (l *lexer) scan(line string) (n int, ended bool) {
	for i := 0; i < len(line); i++ {
		switch rest, b := line[i:], line[i]; {
		case l.closer != "":
			if l.escapes && (b == '\\' || strings.HasPrefix(rest, "''")) {
				i++
			} else if strings.HasPrefix(rest, l.closer) {
				i += len(l.closer) - 1
				l.closer, l.escapes = "", false
			}
		case strings.HasPrefix(rest, "/*"):
			l.comments++
			i++
		case l.comments > 0:
			if strings.HasPrefix(rest, "*/") {
				l.comments--
				i++
			}
		case strings.HasPrefix(rest, "--"):
			return len(line), false
		case b == ';' && l.parens == 0:
			return i + 1, true
		case b > ' ':
			l.started = true
			i += l.token(rest) - 1
		}
	}
	return len(line), false
}

// token notes what the start of text opens or closes, and returns its length.
func (l *lexer) token(text string) int {
	switch b := text[0]; {
	case b == '\'' || b == '"':
		l.closer = text[:1]
	case b == '(':
		l.parens++
	case b == ')':
		l.parens = max(0, l.parens-1)
	case b == '$':
		l.closer = dollarQuote.FindString(text)
		return max(1, len(l.closer))
	case b|0x20 == 'e' && strings.HasPrefix(text[1:], "'"):
		l.closer, l.escapes = "'", true
		return 2
	case isWordByte(b):
		n := 1
		for n < len(text) && (isWordByte(text[n]) || text[n] == '$') {
			n++
		}
		return n
	}
	return 1
}

// inlineData is the lines that follow a COPY in a script, up to one that holds only `\.`.
type inlineData struct {
	script *script
	unread string
	ended  bool
}

func (d *inlineData) Read(p []byte) (n int, err error) {
	for n < len(p) && !d.ended {
		if d.unread == "" {
			if n > 0 && d.script.in.Buffered() == 0 {
				break
			}
			d.unread, err = d.script.in.ReadString('\n')
			if err != nil && !errors.Is(err, io.EOF) {
				return n, err
			}
			d.script.line++
			d.ended = d.unread == "" || strings.TrimRight(d.unread, "\r\n") == `\.`
			if d.ended {
				break
			}
		}
		copied := copy(p[n:], d.unread)
		d.unread, n = d.unread[copied:], n+copied
	}
	if n == 0 && d.ended {
		return 0, io.EOF
	}
	return n, nil
}
