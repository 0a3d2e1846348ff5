package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"go.starlark.net/syntax"

	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/base/sqlerr"
)

// RunCommand is `hyades run`.
type RunCommand struct {
	Cluster    `embed:""`
	MaxCompute string   `default:"10 minutes" placeholder:"INTERVAL" help:"End a script or task that computes for so long without a query or another call on the cluster."`
	Script     []string `arg:"" optional:"" passthrough:"partial" help:"The file, and then its arguments, which it has as args. With - or nothing, standard input, or a prompt on a terminal."`
}

// Run runs the script, and prints what it prints.
func (c *RunCommand) Run(ctx context.Context) error {
	var out io.Writer = os.Stdout
	if isTerminal(os.Stdout) {
		out = screen{out}
	}
	conn, err := c.connectWith(ctx, func(conn *pgconn.PgConn, n *pgconn.Notice) {
		if n.Code == string(sqlerr.Printed) {
			fmt.Fprintln(out, n.Message)
		} else {
			showNotice(conn, n)
		}
	})
	if err != nil {
		return explain(ctx, err)
	}
	defer disconnect(conn)
	if c.Script == nil && isTerminal(os.Stdin) {
		return c.converse(ctx, conn)
	}
	name, in := "stdin", io.Reader(&interruptible{ctx: ctx, in: os.Stdin})
	if c.Script != nil && c.Script[0] != "-" {
		file, err := os.Open(c.Script[0])
		if err != nil {
			return err
		}
		defer file.Close()
		name, in = filepath.Base(c.Script[0]), file
	}
	source, err := readText(in)
	if err == nil {
		err = c.send(ctx, conn, source, "name = "+quote.String(name))
	}
	return explain(ctx, err)
}

func (c *RunCommand) send(ctx context.Context, conn *pgconn.PgConn, source, options string) error {
	text := fmt.Sprintf("RUN SCRIPT %s WITH (%s, max_compute = %s)", quote.String(source), options, quote.String(c.MaxCompute))
	if len(c.Script) > 1 {
		text += " USING " + strings.Join(lists.Map(c.Script[1:], quote.String), ", ")
	}
	return conn.Exec(ctx, text).Close()
}

// converse is the prompt. Ctrl-C ends a statement and not the program.
func (c *RunCommand) converse(ctx context.Context, conn *pgconn.PgConn) error {
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	fmt.Fprintf(os.Stderr, "Connected to %s. End a block with an empty line. Ctrl-C stops a statement, and Ctrl-D quits.\n", conn.Conn().RemoteAddr())
	editing := newEditor("script")
	defer editing.close()
	in := &interruptible{in: editing}
	for lines := bufio.NewReader(in); ctx.Err() == nil; {
		turn, stop := signal.NotifyContext(ctx, os.Interrupt)
		in.ctx = turn
		source, err := readBlock(lines, editing)
		if err == nil {
			err = explain(turn, c.send(turn, conn, source, "name = 'line', prompt"))
		}
		stop()
		switch {
		case errors.Is(err, io.EOF):
			fmt.Fprintln(os.Stderr)
			return nil
		case conn.IsClosed():
			return err
		case err != nil:
			fmt.Fprintln(os.Stderr, "error:", err)
		}
	}
	return errInterrupted
}

// readBlock reads lines until they are a whole statement, or a wrong one.
func readBlock(lines *bufio.Reader, editing *editor) (source string, err error) {
	_, _ = new(syntax.FileOptions).ParseCompoundStmt("", func() ([]byte, error) { // the cluster words any error
		editing.prompt = ">>> "
		if source != "" {
			editing.prompt = "... "
		}
		var line string
		line, err = lines.ReadString('\n')
		source += line
		return []byte(line), err
	})
	return source, err
}
