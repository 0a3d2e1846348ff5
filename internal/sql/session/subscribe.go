package session

import (
	"context"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/format/pgcopy"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
)

// Subscriber runs SUBSCRIBE. To describe it, it gives no rows.
type Subscriber func(ctx context.Context, st Statement, subscribe *parse.Subscribe, describe bool) ([]schema.Field, batch.Reader, error)

// RegisterSubscriber sets what runs SUBSCRIBE. Call it before the first Open.
func (m *Manager) RegisterSubscriber(s Subscriber) { m.subscriber = s }

// Latest returns the database as it is now, whatever the transaction sees. Its rows can be read until release.
func (s Statement) Latest(ctx context.Context) (_ ddl.Scope, _ *bind.Env, release func(), err error) {
	snapshot, release, err := s.call.manager.cfg.Catalog.Acquire(ctx)
	if err != nil {
		return ddl.Scope{}, nil, nil, err
	}
	v, err := s.call.newView(snapshot, nil)
	if err != nil {
		release()
		return ddl.Scope{}, nil, nil, err
	}
	return v.Scope, v.env, release, nil
}

func (c *call) subscribe(ctx context.Context, st *parse.Subscribe) (*Result, error) {
	options, err := pgcopy.ParseOptions(st.Copy.GetOptions())
	if err == nil && st.Copy != nil {
		err = checkCopy(st.Copy)
	}
	if err != nil {
		return nil, err
	}
	result := &Result{Live: true, Tag: rowsSent("SELECT")}
	result.Fields, result.Rows, err = c.manager.subscriber(ctx, Statement{c, st.Command()}, st, false)
	if err != nil || st.Copy == nil {
		return result, err
	}
	n, err := c.send(result, options)
	return counted("COPY", n), err
}
