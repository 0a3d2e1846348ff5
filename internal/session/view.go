package session

import (
	"context"
	"fmt"
	"strings"

	"hyades/internal/batch"
	"hyades/internal/catalog"
	"hyades/internal/dialect"
	"hyades/internal/exec"
	"hyades/internal/schema"
	"hyades/internal/session/change"
	"hyades/internal/session/ddl"
	"hyades/internal/sql"
	"hyades/internal/sqlerr"
)

// view is the database as a statement sees it.
type view struct {
	ddl.Scope
	env *dialect.Env
	// set is the transaction's changes; nil for a read that is a transaction by itself.
	set *change.Set
	// notices are sent once the statement can no longer be retried.
	notices []*sqlerr.Error
}

func (c *call) newView(snapshot *catalog.Snapshot, set *change.Set) *view {
	v := &view{Scope: ddl.NewScope(snapshot, c.settings.SearchPath(), c.manager.system), set: set}
	v.env = &dialect.Env{
		// Not a method value, which would keep the scope from before the statement's own definitions.
		Relation: func(schemaName, name string) (*schema.Table, *schema.View, error) { return v.Lookup(schemaName, name) },
		Params:   c.params,
		User:     c.user, SearchPath: v.Path, BackendPID: c.id,
		Setting: func(name string) (string, bool) {
			setting, err := c.settings.Get(name)
			return setting.Value, err == nil
		},
		TransactionTime: c.started, StatementTime: c.started, Values: c.Values(),
	}
	if c.tx != nil {
		v.env.TransactionTime = c.tx.started
	}
	return v
}

// read returns a view whose rows can be read until release.
func (c *call) read(ctx context.Context) (v *view, release func(), err error) {
	if !c.alone {
		v, err = c.join(ctx)
		return v, func() {}, err
	}
	snapshot, release, err := c.manager.cfg.Catalog.Acquire(ctx)
	if err != nil {
		return nil, nil, err
	}
	return c.newView(snapshot, nil), release, nil
}

// join returns the view of a transaction that has other statements.
func (c *call) join(ctx context.Context) (v *view, err error) {
	if c.tx.set == nil {
		if c.tx.set, err = change.Begin(ctx, c.manager.changes); err != nil {
			return nil, err
		}
	}
	return c.newView(c.tx.set.Snapshot(), c.tx.set), nil
}

// write calls evaluate to add to the transaction's changes. For a statement that
// is alone it also commits them, and calls evaluate again after a lost conflict.
func (c *call) write(ctx context.Context, command string, evaluate func(*view) error) error {
	err := c.checkReadWrite(command)
	if err != nil {
		return err
	}
	var v *view
	if c.alone {
		err = change.Run(ctx, c.manager.changes, func(set *change.Set) error {
			v = c.newView(set.Snapshot(), set)
			return guard(func() error { return evaluate(v) })
		})
	} else if v, err = c.join(ctx); err == nil {
		err = evaluate(v)
	}
	if err != nil {
		return err
	}
	for _, n := range v.notices {
		c.notice("NOTICE", n)
	}
	return nil
}

func (v *view) definer() *ddl.Definer {
	return &ddl.Definer{Scope: v.Scope, Env: v.env, NewID: v.set.NewID}
}

// apply makes a definer's outcome part of the transaction, and of this view.
func (v *view) apply(d *ddl.Definer) {
	v.notices = append(v.notices, d.Notices...)
	if d.Changed() {
		v.set.Define(d.Delta)
		v.Snapshot = v.set.Snapshot()
	}
}

// request prepares a translated query for the executor.
func (c *call) request(v *view, q *dialect.Query) (exec.Request, error) {
	req := exec.Request{
		Snapshot: v.Snapshot, TimeZone: c.settings.TimeZone(), Volatile: q.Volatile,
		Cache: c.settings.Cache() && !q.Volatile && !q.Clock,
	}
	if v.set != nil {
		req.Snapshot = v.set.Base()
	}
	empty := map[string]string{}
	for _, t := range q.Tables {
		switch {
		case ddl.IsSystem(t.ID):
			if req.Local == nil {
				req.Local = map[schema.RelationID]func(context.Context) (batch.Reader, error){}
			}
			req.Local[t.ID] = func(ctx context.Context) (batch.Reader, error) { return c.manager.systemRows[t.ID](ctx, v.Snapshot) }
			req.Cache = false
		case v.set == nil:
		case v.set.Wrote(t):
			return req, sqlerr.Unsupported("reading table %q in a transaction that has written to it", t.Name).
				WithDetail("UPDATE and DELETE read their table, and statements that are sent together are one transaction.").
				WithHint("COMMIT first, or send the statements one at a time.")
		case v.set.Fresh(t):
			empty[t.ID.Hole()] = noRows(t)
			continue
		}
		req.Tables = append(req.Tables, t)
	}
	req.SQL = sql.Template(q.SQL.Fill(func(hole string) string {
		if relation, ok := empty[hole]; ok {
			return relation
		}
		return sql.Hole(hole)
	}))
	return req, nil
}

// noRows stands in for a table that the transaction has created or truncated, and that no node has yet.
func noRows(t *schema.Table) string {
	var list strings.Builder
	for _, column := range t.Columns {
		fmt.Fprintf(&list, "CAST(NULL AS %s) AS %s, ", column.Type.Physical(), column.ID.Physical())
	}
	return fmt.Sprintf("(SELECT %s0::INTEGER AS %s, 0::BIGINT AS %s, 0::BIGINT AS %s WHERE false)",
		list.String(), schema.ZoneColumn, schema.CommitColumn, schema.OrdinalColumn)
}
