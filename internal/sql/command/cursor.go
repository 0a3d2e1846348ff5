package command

import (
	"context"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/sql/activity"
	"hyades/internal/sql/session"
	"hyades/internal/sql/stmt"
)

// The bits of DECLARE's options.
const (
	binaryCursor = 1 << 0
	scrollCursor = 1 << 1
	holdCursor   = 1 << 5
)

func declare(ctx context.Context, c *stmt.Context, st *pg_query.DeclareCursorStmt) error {
	text := c.Statement.Text
	k := &session.Cursor{
		Name: st.Portalname, Text: activity.Shorten(text), Hold: st.Options&holdCursor != 0, Declared: c.Started,
		Size: c.Size + session.IdleResultSize(int64(len(text))+session.ParamBytes(c.Params)),
	}
	switch {
	case st.Options&scrollCursor != 0:
		return sqlerr.Unsupported("a SCROLL cursor")
	case st.Options&binaryCursor != 0:
		return sqlerr.Unsupported("a BINARY cursor").WithHint("Ask for binary results when binding FETCH.")
	case c.Autocommit && !k.Hold:
		return c.Session.CheckInBlock(c.Command)
	}
	return c.Session.OpenCursor(ctx, k, func(ctx context.Context) (batch.Reader, error) {
		// The query outlasts this statement, and so has a context of its own.
		inner := c.Runner.NewContext(c.Session, c.Params)
		result, err := query(ctx, inner, st.Query.GetSelectStmt())
		c.Redactor = inner.Redactor
		if err != nil {
			inner.End()
			return nil, err
		}
		k.Query = session.Query{Fields: result.Fields, Redactor: inner.Redactor, Release: inner.End}
		return result.Rows, nil
	})
}

func describeDeclare(ctx context.Context, c *stmt.Context, st *pg_query.DeclareCursorStmt, declared []schema.Type) (stmt.Description, error) {
	d, err := describeNode(ctx, c, st.Query, declared)
	return stmt.Description{Params: d.Params}, err
}

func describeFetch(_ context.Context, c *stmt.Context, st *pg_query.FetchStmt, declared []schema.Type) (stmt.Description, error) {
	d := stmt.Undescribed(declared)
	if k := c.Session.Cursor(st.Portalname); k != nil {
		d.Fields = k.Fields
	}
	return d, nil
}

// fetch reads a page whole, so that the next FETCH may start while a portal still has this one's rows.
func fetch(ctx context.Context, c *stmt.Context, st *pg_query.FetchStmt) (*stmt.Result, error) {
	result := &stmt.Result{Materialized: true, Tag: stmt.RowsSent(c.Command)}
	err := readCursor(ctx, c, st, func(page batch.Reader) (err error) {
		result.Fields = c.Session.Cursor(st.Portalname).Fields
		result.Rows, _, err = c.Session.Materialize(page)
		return err
	})
	return result, err
}

func move(ctx context.Context, c *stmt.Context, st *pg_query.FetchStmt) (*stmt.Result, error) {
	var count int64
	err := readCursor(ctx, c, st, func(page batch.Reader) (err error) {
		count, err = batch.Count(page)
		return err
	})
	return stmt.Counted(c.Command, count), err
}

// readCursor gives consume the rows that a FETCH or a MOVE names.
func readCursor(ctx context.Context, c *stmt.Context, st *pg_query.FetchStmt, consume func(batch.Reader) error) error {
	k := c.Session.Cursor(st.Portalname)
	switch {
	case k == nil:
		return noCursor(st.Portalname)
	case k.Failed():
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "portal %q cannot be run", k.Name)
	}
	c.Redactor = k.Redactor
	skip, count := int64(0), st.HowMany
	switch st.Direction {
	case pg_query.FetchDirection_FETCH_BACKWARD:
		count = -count
	case pg_query.FetchDirection_FETCH_ABSOLUTE:
		skip, count = st.HowMany-k.Position()-1, 1
	case pg_query.FetchDirection_FETCH_RELATIVE:
		skip, count = st.HowMany-1, 1
	}
	if skip < 0 || count <= 0 {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "cursor can only scan forward")
	}
	return k.Read(ctx, skip, count, consume)
}

func closeTag(st *pg_query.ClosePortalStmt) string {
	if st.Portalname == "" {
		return "CLOSE CURSOR ALL"
	}
	return "CLOSE CURSOR"
}

func closeCursor(_ context.Context, c *stmt.Context, st *pg_query.ClosePortalStmt) error {
	if st.Portalname == "" {
		c.Session.CloseCursors()
		return nil
	}
	k := c.Session.Cursor(st.Portalname)
	if k == nil {
		return noCursor(st.Portalname)
	}
	c.Session.CloseCursor(k)
	return nil
}

func noCursor(name string) error {
	return sqlerr.New(sqlerr.InvalidCursorName, "cursor %q does not exist", name)
}
