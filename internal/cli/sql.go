package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"hyades/internal/feature/stream"
	"hyades/internal/query/parse"
	"hyades/internal/server/node"
)

// SQLCommand is `hyades sql`.
type SQLCommand struct {
	Cluster     `embed:""`
	Command     []string `short:"c" sep:"none" xor:"input" placeholder:"SQL" help:"Run these statements. May be repeated."`
	File        []string `short:"f" sep:"none" xor:"input" placeholder:"FILE" help:"Run this script. May be repeated. Without -c or -f, statements come from standard input."`
	Format      string   `enum:"table,csv,json" default:"table" help:"How to print rows: table, csv or json."`
	Spreadsheet bool     `help:"In CSV, put an apostrophe before text that a spreadsheet would run as a formula."`
}

// runner runs statements on one connection and prints their results.
type runner struct {
	*SQLCommand
	conn  *pgconn.PgConn
	stdin *interruptible
	out   *bufio.Writer
	data  io.Writer // out, for rows that are not escaped by their format
}

// Run runs the statements, each in its own commit, and stops at the first that fails.
func (c *SQLCommand) Run(ctx context.Context) error {
	conn, err := c.connect(ctx)
	if err != nil {
		return explain(ctx, err)
	}
	r := &runner{SQLCommand: c, conn: conn, stdin: &interruptible{ctx: ctx, in: os.Stdin}, out: bufio.NewWriterSize(os.Stdout, 64<<10)}
	defer func() { disconnect(r.conn) }()
	r.data = r.out
	if isTerminal(os.Stdout) {
		r.data = screen{r.out}
	}
	return explain(ctx, r.runAll(ctx))
}

func (r *runner) runAll(ctx context.Context) error {
	for _, text := range r.Command {
		if err := r.runScript(ctx, &script{in: bufio.NewReader(strings.NewReader(text))}); err != nil {
			return err
		}
	}
	for _, name := range r.File {
		if err := r.runFile(ctx, name); err != nil {
			return err
		}
	}
	switch {
	case r.Command != nil || r.File != nil:
		return nil
	case isTerminal(os.Stdin):
		return r.converse(ctx)
	}
	return r.runFile(ctx, "-")
}

func (r *runner) runFile(ctx context.Context, name string) error {
	var in io.Reader = r.stdin
	if name == "-" {
		name = "standard input"
	} else {
		f, err := os.Open(name)
		if err != nil {
			return err
		}
		defer f.Close()
		in = &interruptible{ctx: ctx, in: f}
	}
	return r.runScript(ctx, &script{in: bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), 64<<10), origin: name})
}

var errQuit = errors.New("quit")

func (r *runner) runScript(ctx context.Context, s *script) error {
	for {
		next, err := s.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		err = r.run(ctx, s, next)
		if errors.Is(err, errQuit) {
			return nil
		}
		if err != nil {
			return explainStatement(ctx, err, next)
		}
	}
}

func (r *runner) run(ctx context.Context, from *script, s statement) (err error) {
	defer func() {
		clearStatus()
		if flushed := r.out.Flush(); flushed != nil {
			err = flushed
		}
	}()
	if strings.HasPrefix(s.text, `\`) {
		s.text, err = expand(s.text)
		if err != nil || s.text == "" {
			return err
		}
	}
	if strings.Contains(s.text, "\x00") {
		return errors.New("the statement holds a NUL character")
	}
	switch copyDirection(s.text) {
	case endless:
		return errors.New("a subscription without a LIMIT never ends: run it with `hyades subscribe`")
	case copyOut:
		_, err = r.conn.CopyTo(ctx, r.data, s.text)
		return err
	case copyIn:
		var data io.Reader = &inlineData{script: from}
		if r.Command != nil {
			data = r.stdin
		} else if from.prompt != nil {
			fmt.Fprintln(os.Stderr, `Type the rows, then a line with \. alone.`)
		}
		tag, err := r.conn.CopyFrom(ctx, data, s.text)
		if err == nil {
			r.printTag(tag)
		}
		return err
	}
	return r.query(ctx, s.text)
}

type direction int

const (
	notCopy direction = iota
	copyIn
	copyOut
	endless
)

// copyDirection tells whether a statement moves data through the client, since the driver must know beforehand.
func copyDirection(text string) direction {
	if lower := strings.ToLower(text); !strings.Contains(lower, "copy") && !strings.Contains(lower, "subscribe") {
		return notCopy
	}
	parsed, err := parse.Parse(text, node.Grammars()...)
	if err != nil || len(parsed) != 1 {
		return notCopy // the server words the error
	}
	c := parsed[0].Node.GetCopyStmt()
	s, subscribes := parsed[0].Own.(*stream.Subscribe)
	if subscribes {
		c = s.Copy
	}
	switch {
	case subscribes && s.Rest.LimitCount == nil:
		return endless
	case c == nil || c.Filename != "":
		return notCopy
	case c.IsFrom:
		return copyIn
	}
	return copyOut
}

func (r *runner) query(ctx context.Context, text string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := r.conn.Exec(ctx, text)
	for results.NextResult() {
		if err := r.print(results.ResultReader()); err != nil {
			if _, fromServer := errors.AsType[*pgconn.PgError](err); !fromServer {
				cancel() // nobody takes the remaining rows
			}
			_ = results.Close()
			return err
		}
	}
	return results.Close()
}

func (r *runner) print(rows *pgconn.ResultReader) error {
	var printer printer
	fields := rows.FieldDescriptions()
	switch {
	case len(fields) == 0:
	case r.Format == "csv":
		printer = newCSVPrinter(r.data, fields, r.Spreadsheet)
	case r.Format == "json":
		printer = newJSONPrinter(r.out, fields)
	default:
		printer = newTablePrinter(r.out, fields)
	}
	for printer != nil && rows.NextRow() {
		if err := printer.row(rows.Values()); err != nil {
			return err
		}
	}
	tag, err := rows.Close()
	switch {
	case err != nil:
		return err
	case printer != nil:
		return printer.finish()
	}
	r.printTag(tag)
	return nil
}

// printTag keeps a tag out of output that a program will parse.
func (r *runner) printTag(tag pgconn.CommandTag) {
	clearStatus()
	var out io.Writer = os.Stderr
	if r.Format == "table" {
		out = r.out
	}
	fmt.Fprintln(out, printable(tag.String()))
}
