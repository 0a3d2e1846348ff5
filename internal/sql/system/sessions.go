package system

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"hyades/internal/sql/activity"
	"hyades/internal/sql/stmt"
)

var (
	sessionFields = stmt.Fields("node text, pid int4, user_name text, application_name text, address text, opened timestamptz, state text, started timestamptz, query text")
	queryFields   = stmt.Fields("node text, id int8, pid int4, user_name text, application_name text, state text, started timestamptz, duration_ms float8, row_count int8, " +
		"sqlstate text, error text, query text")
)

func sessionRows(ctx context.Context, c *stmt.Context) ([][]string, error) {
	var rows [][]string
	for _, s := range c.VisibleSessions(ctx) {
		rows = append(rows, []string{s.Node, strconv.Itoa(int(s.ID)), s.User, s.Application, s.Address, stmt.Instant(s.Opened), s.State, stmt.Instant(s.Started), s.Text})
	}
	return rows, nil
}

func queryRows(ctx context.Context, c *stmt.Context) ([][]string, error) {
	answers := c.Runner.Sessions.Activity(ctx, c.Snapshot)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	var rows [][]string
	for _, answer := range answers {
		node := answer.Node
		if answer.Err != nil {
			c.Runner.Log.Warn("system.queries lacks a node that did not answer", "node", node.Name, "error", answer.Err)
		}
		for _, e := range slices.DeleteFunc(answer.Reply, func(e activity.Entry) bool { return !c.Rights().Inherits(e.Role) }) {
			count := stmt.Null
			if e.State == activity.Done {
				count = strconv.FormatInt(e.Rows, 10)
			}
			rows = append(rows, []string{
				node.Name, strconv.FormatInt(e.ID, 10), strconv.Itoa(int(e.Session)), e.User, e.Application,
				string(e.State), stmt.Instant(e.Started), strconv.FormatFloat(e.Duration.Seconds()*1000, 'f', 3, 64), count,
				cmp.Or(string(e.Code), stmt.Null), cmp.Or(e.Message, stmt.Null), e.Text,
			})
		}
	}
	return rows, nil
}
