package session

import (
	"context"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/exec"
	"hyades/internal/query/bind"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/dml"
)

// view is the database as a statement sees it.
type view struct {
	ddl.Scope
	call *call
	env  *bind.Env
	// set is the transaction's changes; nil for a read that is a transaction by itself.
	set *dml.Set
	// notices are sent once the statement can no longer be retried.
	notices []*sqlerr.Error
	// dated has a snapshot if the view was made without a quorum.
	dated dated
}

func (c *call) newView(snapshot *catalog.Snapshot, set *dml.Set) (*view, error) {
	rights, login, err := c.rightsAt(snapshot, set)
	if err != nil {
		return nil, err
	}
	rights.Private = c.private.Schema
	c.rights = rights
	v := &view{Scope: ddl.NewScope(snapshot, rights, c.private, c.settings.SearchPath(rights.Role.Name), c.manager.system), call: c, set: set}
	v.env = &bind.Env{
		// Not a method value, which would keep the scope from before the statement's own definitions.
		Relation: func(schemaName, name string) (*schema.Table, *schema.View, error) { return v.Lookup(schemaName, name) },
		Params:   c.params,
		Role:     rights.Role.ID, User: rights.Role.Name, Login: login.Name, SearchPath: v.Path, BackendPID: c.id, Started: c.manager.started,
		Permit: v.permit, TrySetting: c.trySetting,
		Setting: func(name string) (string, bool) {
			setting, err := c.settings.Get(name)
			return setting.Value, err == nil
		},
		TransactionTime: c.started, StatementTime: c.started, Values: c.Values(),
	}
	v.env.Sequences = sequences{&v.Scope, c}
	v.env.Locate = v.locate
	v.env.Catalog = c.manager.cfg.Describe(Viewer{v})
	if set != nil {
		v.env.Watched = func(t *schema.Table) []int { return set.Snapshot().Watched(t) }
	}
	if c.tx != nil {
		v.env.TransactionTime = c.tx.started
	}
	return v, nil
}

// describingView returns a view for a use that reads no rows, and so does not fix a transaction's snapshot.
func (c *call) describingView(ctx context.Context) (*view, error) {
	if c.tx != nil && (c.tx.set != nil || c.tx.dated.snapshot != nil) {
		ctx, cancel := c.manager.untilFallBack(ctx)
		defer cancel()
		v, err := c.join(ctx)
		if err != nil {
			return c.readDated(err)
		}
		return v, nil
	}
	snapshot, err := c.manager.definitions(ctx)
	if err != nil {
		return nil, err
	}
	return c.newView(snapshot, nil)
}

// read returns a view whose rows can be read until release. It may be dated.
func (c *call) read(ctx context.Context) (v *view, release func(), err error) {
	statement := ctx
	if !c.awaitsQuorum {
		var cancel context.CancelFunc
		ctx, cancel = c.manager.untilFallBack(ctx)
		defer cancel()
	}
	if c.alone {
		v, release, err = c.acquire(ctx)
	} else {
		v, err = c.join(ctx)
	}
	if err != nil {
		v, err = c.readDated(err)
	}
	if err == nil {
		v.env.Context = statement
	}
	if release == nil {
		release = func() {}
	}
	return v, release, err
}

// acquire returns the view of a read that is a transaction by itself.
func (c *call) acquire(ctx context.Context) (*view, func(), error) {
	snapshot, release, err := c.manager.cfg.Catalog.Acquire(ctx)
	if err != nil {
		return nil, nil, err
	}
	v, err := c.newView(snapshot, nil)
	if err != nil {
		release()
		return nil, nil, err
	}
	return v, release, nil
}

// join returns the view of a transaction that has other statements.
func (c *call) join(ctx context.Context) (v *view, err error) {
	if c.tx.dated.snapshot != nil {
		return nil, catalog.ErrNoQuorum.WithDetail("The transaction began without one, and can only read extracts.")
	}
	if c.tx.set == nil {
		c.tx.set, err = dml.Begin(ctx, c.manager.changes)
		if err != nil {
			return nil, err
		}
	} else if c.login != schema.AdminRole || c.settings.Role() != "" {
		c.latest, err = c.manager.cfg.Catalog.Current(ctx)
		if err != nil {
			return nil, err
		}
	}
	if err := c.tx.set.CheckAge(); err != nil {
		return nil, err
	}
	return c.newView(c.tx.set.Snapshot(), c.tx.set)
}

// write calls evaluate to add to the transaction's changes. For a statement that
// is alone it also commits them, and calls evaluate again after a lost conflict.
func (c *call) write(ctx context.Context, command string, evaluate func(*view) error) error {
	err := c.checkReadWrite(command)
	if err != nil {
		return err
	}
	var v *view
	var revoking bool
	if c.alone {
		err = dml.Run(ctx, c.manager.changes, func(set *dml.Set) (err error) {
			v, err = c.newView(set.Snapshot(), set)
			if err != nil {
				return err
			}
			v.env.Context = ctx
			if err := Guard(func() error { return evaluate(v) }); err != nil {
				return err
			}
			revoking = revokes(set)
			return c.endTransaction(ctx, set)
		})
	} else {
		v, err = c.join(ctx)
		if err == nil {
			v.env.Context = ctx
			err = evaluate(v)
		}
	}
	if err != nil {
		return err
	}
	for _, n := range v.notices {
		c.notice("NOTICE", n)
	}
	if revoking {
		c.spreadRevocation(ctx)
	}
	return nil
}

// request prepares a translated query for the executor.
func (c *call) request(ctx context.Context, v *view, q *bind.Query) (exec.Request, error) {
	req := v.committedRequest(q)
	if v.dated.snapshot != nil {
		if err := c.admitDated(v, q.Tables); err != nil {
			return req, err
		}
	}
	if v.set == nil {
		return req, nil
	}
	err := v.set.Show(ctx, &req)
	return req, err
}

// committedRequest is a request that does not yet see the transaction's own rows.
func (v *view) committedRequest(q *bind.Query) exec.Request {
	c := v.call
	req := exec.Request{
		Snapshot: v.Snapshot, SQL: q.SQL, Tables: q.Tables, Zones: q.Zones, TimeZone: c.settings.TimeZone(), Volatile: q.Volatile,
		Fallback: q.Fallback, Cache: c.settings.Cache() && !q.Volatile && !q.Clock,
	}
	for _, t := range q.Tables {
		if !ddl.IsSystem(t.ID) {
			continue
		}
		if req.Local == nil {
			req.Local = map[schema.RelationID]func(context.Context) (batch.Reader, error){}
		}
		req.Local[t.ID] = func(ctx context.Context) (batch.Reader, error) { return c.manager.systemRows[t.ID](ctx, Viewer{v}) }
		req.Cache = false
	}
	return req
}

// writer changes rows in the view's transaction.
func (v *view) writer() dml.Writer {
	return dml.Writer{Set: v.set, Env: v.env, TimeZone: v.call.settings.TimeZone(), Request: v.committedRequest}
}
