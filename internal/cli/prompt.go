package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

const promptHelp = `End a statement with a semicolon. Ctrl-C cancels it. \d lists the tables, \d NAME describes one, and \q or Ctrl-D quits.`

// expand returns the query that a backslash command stands for, if any.
func expand(command string) (string, error) {
	word, argument, _ := strings.Cut(strings.TrimSuffix(command, ";"), " ")
	argument = strings.TrimSpace(argument)
	switch {
	case word == `\q`:
		return "", errQuit
	case word == `\?`:
		fmt.Fprintln(os.Stderr, promptHelp)
		return "", nil
	case word != `\d` && word != `\dt`:
		return "", fmt.Errorf(`%s is not a command; there are \d, \d NAME and \q`, word)
	case argument == "":
		return "SELECT table_name, placement, hash_key, zones, copies, row_count FROM system.tables ORDER BY 1", nil
	}
	name, err := parseTableName(argument)
	return `SELECT column_name, type, not_null, "default" FROM system.columns WHERE ` + name.filter() + " ORDER BY position", err
}

// converse is the interactive prompt. Ctrl-C ends a statement and not the
// program, so it heeds the signals itself instead of its caller's context.
func (r *runner) converse(ctx context.Context) error {
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	fmt.Fprintf(os.Stderr, "Connected to %s. %s\n", r.conn.Conn().RemoteAddr(), promptHelp)
	lines := newEditor("sql")
	defer lines.close()
	r.stdin.in = lines
	s := &script{in: bufio.NewReader(r.stdin), prompt: func(continued bool) {
		lines.prompt = "hyades> "
		if continued {
			lines.prompt = "   ...> "
		}
	}}
	for ctx.Err() == nil {
		err := r.turn(ctx, s)
		switch {
		case errors.Is(err, errQuit):
			return nil
		case errors.Is(err, errInterrupted):
		case err != nil:
			s.rest = ""
			fmt.Fprintln(os.Stderr, "error:", err)
		}
		if r.conn.IsClosed() {
			conn, err := r.connect(ctx)
			if err != nil {
				return explain(ctx, err)
			}
			r.conn = conn
			fmt.Fprintf(os.Stderr, "Connected to %s, in a new session.\n", conn.Conn().RemoteAddr())
		}
	}
	return errInterrupted
}

// turn reads and runs one statement.
func (r *runner) turn(ctx context.Context, s *script) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	r.stdin.ctx = ctx
	next, err := s.next()
	if errors.Is(err, errInterrupted) {
		return err
	}
	if err != nil { // Ctrl-D, or the terminal has gone
		if errors.Is(err, io.EOF) {
			fmt.Fprintln(os.Stderr)
		}
		return errQuit
	}
	err = r.run(ctx, s, next)
	if errors.Is(err, errQuit) {
		return err
	}
	next.line = 1
	return explainStatement(ctx, err, next)
}
