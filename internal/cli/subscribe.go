package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"hyades/internal/base/quote"
	"hyades/internal/base/sqlerr"
)

// SubscribeCommand is `hyades subscribe`.
type SubscribeCommand struct {
	Cluster     `embed:""`
	Stream      string `arg:"" help:"The stream, as it is written in SQL."`
	From        string `placeholder:"START" help:"An offset, next or oldest. Default: where the name given by --as stopped, or else next."`
	As          string `placeholder:"NAME" help:"Have the cluster remember, under this name, which rows have been printed."`
	Where       string `placeholder:"CONDITION" help:"Print only the rows that meet this."`
	Limit       int64  `default:"-1" placeholder:"N" help:"Stop after this many rows."`
	Format      string `enum:"csv,json" default:"csv" help:"csv, or json for an object on each line."`
	Spreadsheet bool   `help:"In CSV, put an apostrophe before text that a spreadsheet would run as a formula."`
}

// reconnectFor is how long a subscription looks for a node that will go on with it.
const reconnectFor = time.Minute

// subscriber counts From and Limit on as rows arrive, so that the same statement resumes on any node.
type subscriber struct {
	SubscribeCommand
	out     *bufio.Writer
	printer printer
	// receipts is nil without a name.
	receipts *receipts
	// lost is when the last connection that had subscribed ended.
	lost time.Time
}

// Run prints rows until the limit or an interrupt, each once, whichever nodes die.
func (c *SubscribeCommand) Run(ctx context.Context) error {
	const buffer = 64 << 10
	if c.As == "" {
		return (&subscriber{SubscribeCommand: *c, out: bufio.NewWriterSize(os.Stdout, buffer)}).run(ctx)
	}
	r := &receipts{out: os.Stdout, handled: -1}
	finish := c.startAcknowledging(ctx, r)
	err := (&subscriber{SubscribeCommand: *c, out: bufio.NewWriterSize(r, buffer), receipts: r}).run(ctx)
	return cmp.Or(err, finish())
}

func (s *subscriber) run(ctx context.Context) error {
	for {
		conn, err := s.connectWith(ctx, s.notice)
		if err == nil {
			err = s.follow(ctx, conn)
			disconnect(conn)
			if !lostConnection(err) && !cannotAnswer(err) {
				return explain(ctx, err)
			}
		}
		if ctx.Err() != nil || time.Since(s.lost) > reconnectFor {
			return explain(ctx, err)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// cannotAnswer reports whether a node cannot answer for now.
func cannotAnswer(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (strings.HasPrefix(e.Code, "57P") || strings.HasPrefix(e.Code, "08") || e.Code == string(sqlerr.SerializationFailure))
}

func (s *subscriber) notice(conn *pgconn.PgConn, n *pgconn.Notice) {
	if n.Code == string(sqlerr.Subscribed) {
		s.From = n.Message[strings.LastIndexByte(n.Message, ' ')+1:]
		s.As = "" // or resuming would move the place to rows that have been received, and perhaps not handled
	}
	showNotice(conn, n)
}

func (s *subscriber) statement() string {
	text := "SUBSCRIBE " + s.Stream
	if s.As != "" {
		text += " AS " + quote.Ident(s.As)
	}
	if s.From != "" {
		text += " FROM " + s.From
	}
	if s.Where != "" {
		text += " WHERE (" + s.Where + "\n)"
	}
	if s.Limit >= 0 {
		text += fmt.Sprint(" LIMIT ", s.Limit)
	}
	return text
}

func (s *subscriber) follow(ctx context.Context, conn *pgconn.PgConn) error {
	rows := conn.ExecParams(ctx, s.statement(), nil, nil, nil, nil)
	if fields := rows.FieldDescriptions(); fields != nil {
		defer func() { s.lost = time.Now() }()
		s.start(fields)
	}
	for first := true; s.printer != nil; first = false {
		if first || conn.Frontend().ReadBufferLen() == 0 {
			if err := errors.Join(s.printer.finish(), s.out.Flush()); err != nil {
				return err
			}
		}
		if !rows.NextRow() {
			break
		}
		offset, err := strconv.ParseInt(string(rows.Values()[0]), 10, 64)
		err = errors.Join(err, s.printer.row(rows.Values()))
		if err != nil {
			return err
		}
		if s.receipts != nil {
			s.receipts.printed(offset, s.out.Buffered())
		}
		s.From, s.Limit = strconv.FormatInt(offset+1, 10), s.Limit-1
	}
	_, err := rows.Close()
	return errors.Join(err, s.out.Flush())
}

func (s *subscriber) start(fields []pgconn.FieldDescription) {
	var out io.Writer = s.out
	switch {
	case s.printer != nil:
	case s.Format == "json":
		s.printer = jsonLines{newJSONPrinter(out, fields)}
	case isTerminal(os.Stdout):
		out = screen{out}
		fallthrough
	default:
		s.printer = newCSVPrinter(out, fields, s.Spreadsheet)
	}
}
