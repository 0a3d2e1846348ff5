package pgwire

import (
	"context"

	"github.com/jackc/pgx/v5/pgproto3"

	"hyades/internal/format/pgvalue"
	"hyades/internal/query/parse"
)

func (c *conn) simpleQuery() error {
	var query pgproto3.Query
	var last pgproto3.BackendMessage
	err := c.receive(&query, maxMessage)
	if c.ctx.Err() != nil {
		return err
	}
	if err == nil {
		c.closeStatement("")
		c.closePortal("")
		last, err = c.runAll(query.String)
	}
	if err != nil {
		c.session.Fail()
		c.report(c.sync())
		return err
	}
	// The last tag waits for the commit, so that it never announces one that then fails.
	if err := c.sync(); err != nil {
		return err
	}
	c.send(last)
	return nil
}

// runAll runs each statement, and returns the message that completes the last.
func (c *conn) runAll(text string) (last pgproto3.BackendMessage, err error) {
	statements, err := c.parse(text)
	if err != nil || len(statements) == 0 {
		return &pgproto3.EmptyQueryResponse{}, err
	}
	for i, st := range statements {
		if i > 0 {
			c.send(last)
		}
		if i == len(statements)-1 {
			c.session.Final()
		}
		p := &portal{statement: &statement{parsed: &st}, selfDescribing: true}
		c.portals[""] = p
		last, err = c.execute(p, 0)
		c.closePortal("")
		if err != nil {
			return nil, err
		}
	}
	return last, nil
}

func (c *conn) parse(text string) (statements []parse.Statement, err error) {
	if err := pgvalue.CheckText([]byte(text)); err != nil {
		return nil, err
	}
	c.query = text
	err = c.cancellable(func(ctx context.Context) error {
		statements, err = c.server.cfg.Runner.Parse(ctx, c.session, text)
		return err
	})
	return statements, err
}
