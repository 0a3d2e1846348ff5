package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/rivo/uniseg"
)

// Exit codes other than 0.
const (
	exitFailed      = 1
	exitDegraded    = 2
	exitUnavailable = 3
	exitInterrupted = 130
)

// failure is an error that is ready for a terminal.
type failure struct {
	text string
	code int
}

func (f *failure) Error() string { return f.text }

// ExitCode is the process's exit status.
func (f *failure) ExitCode() int { return f.code }

var errInterrupted = &failure{"interrupted", exitInterrupted}

// explain words any error as one line that is safe to print. It passes nil through.
func explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	f := &failure{err.Error(), exitFailed}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		f.text = serverLine(e, e.Where)
	} else if ctx.Err() != nil {
		return errInterrupted
	} else if lostConnection(err) {
		f.text = "lost the connection to the node: " + cause(err)
	}
	if ctx.Err() != nil {
		f.code = exitInterrupted
	}
	f.text = printable(f.text)
	return f
}

func lostConnection(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
}

// serverLine joins the parts of a server's error.
func serverLine(e *pgconn.PgError, place string) string {
	text := fmt.Sprintf("%s (SQLSTATE %s)", e.Message, e.Code)
	if place != "" {
		text = place + ": " + text
	}
	for _, more := range []string{e.Detail, e.Hint} {
		if more != "" {
			text = strings.TrimSuffix(text, ".") + ". " + more
		}
	}
	return text
}

// explainStatement is explain for a statement of a script, with the place of the fault.
func explainStatement(ctx context.Context, err error, s statement) error {
	if err == nil {
		return nil
	}
	f := *explain(ctx, err).(*failure) //nolint:errorlint // explain returns nothing else
	line := s.line
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Position > 0 {
		runes := []rune(s.text)
		at := min(int(e.Position)-1, len(runes))
		before, after := string(runes[:at]), string(runes[at:])
		line += strings.Count(before, "\n")
		after, _, _ = strings.Cut(after, "\n")
		f.text += "\n" + pointAt(fmt.Sprintf("LINE %d: ", line), before[strings.LastIndexByte(before, '\n')+1:], strings.TrimRight(after, "\r"))
	} else if !ok && lostConnection(err) {
		f.text += "; if the statement was a write, it may or may not have been committed"
	}
	if s.origin != "" {
		f.text = fmt.Sprintf("%s, line %d: %s", printable(s.origin), line, f.text)
	}
	return &f
}

// pointAt returns a line of text, and below it a caret between before and after.
func pointAt(label, before, after string) string {
	const margin = 60
	if runes := []rune(before); len(runes) > margin {
		before = "..." + string(runes[len(runes)-margin:])
	}
	if runes := []rune(after); len(runes) > margin {
		after = string(runes[:margin]) + "..."
	}
	show := func(text string) string { return printable(strings.ReplaceAll(text, "\t", " ")) }
	before = label + show(before)
	return before + show(after) + "\n" + strings.Repeat(" ", uniseg.StringWidth(before)) + "^"
}
