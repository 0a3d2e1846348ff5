package stmt

import (
	"context"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
	"hyades/internal/sql/authz"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/dml"
	"hyades/internal/sql/session"
)

// A statement that is a transaction by itself takes a snapshot of its own. Any other reads its transaction's, which the
// first statement that reads or writes rows fixes. Privileges are always the latest, so that a REVOKE reaches an open transaction.

// Read gives the context the snapshot at which the statement reads rows, which it can until release.
// If the kind allows, that may be a dated one.
func (c *Context) Read(ctx context.Context) (release func(), err error) {
	wait := ctx
	if c.withoutQuorum && !c.awaitsQuorum {
		var cancel context.CancelFunc
		wait, cancel = c.Runner.Sessions.UntilFallBack(ctx)
		defer cancel()
	}
	if c.Autocommit {
		release, err = c.ReadLatest(wait)
	} else {
		err = c.joinTransaction(wait)
	}
	if err != nil && c.withoutQuorum {
		err = c.useDated(err)
	}
	if err != nil {
		return nil, err
	}
	c.Env.Context = ctx
	if release == nil {
		release = func() {}
	}
	return release, nil
}

// ReadLatest is Read for the database as it is now, whatever the transaction sees. It needs a quorum.
func (c *Context) ReadLatest(ctx context.Context) (release func(), err error) {
	snapshot, release, err := c.Runner.Catalog.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.use(snapshot, nil); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// ReadDefinitions is Read for a use that reads no rows, and so does not fix a transaction's snapshot. It may be dated.
func (c *Context) ReadDefinitions(ctx context.Context) error {
	if tx := c.Session.Transaction(); tx != nil && (tx.Set != nil || tx.Dated.Snapshot != nil) {
		ctx, cancel := c.Runner.Sessions.UntilFallBack(ctx)
		defer cancel()
		if err := c.joinTransaction(ctx); err != nil {
			return c.useDated(err)
		}
		return nil
	}
	snapshot, err := c.Runner.Sessions.Definitions(ctx)
	if err != nil {
		return err
	}
	return c.use(snapshot, nil)
}

// ReadOutside gives the context the latest definitions, for a statement that commits
// by itself. It refuses one that is part of a larger transaction.
func (c *Context) ReadOutside(ctx context.Context) error {
	if err := c.CheckAutocommit(); err != nil {
		return err
	}
	snapshot, err := c.Runner.Catalog.Current(ctx)
	if err != nil {
		return err
	}
	return c.use(snapshot, nil)
}

// ReadUnconfirmed gives the context the definitions that this node has, without asking whether they are the latest.
// Whatever is done with them must check their version before it takes effect.
func (c *Context) ReadUnconfirmed() error { return c.use(c.Runner.Catalog.Latest(), nil) }

// joinTransaction gives the context the snapshot and the set of a transaction that has other statements.
func (c *Context) joinTransaction(ctx context.Context) (err error) {
	tx := c.Session.Transaction()
	switch {
	case tx.Dated.Snapshot != nil:
		return catalog.ErrNoQuorum.WithDetail("The transaction began without one, and can only read extracts.")
	case tx.Set == nil:
		tx.Set, err = dml.Begin(ctx, c.Runner.DML)
	case c.Session.Login() != schema.AdminRole || c.Settings().Role() != "": // admin's privileges never change
		c.latest, err = c.Runner.Catalog.Current(ctx)
	}
	if err != nil {
		return err
	}
	if err := tx.Set.CheckAge(); err != nil {
		return err
	}
	return c.use(tx.Set.Snapshot(), tx.Set)
}

// use points the context at a snapshot, which is that of the set if there is one.
func (c *Context) use(snapshot *catalog.Snapshot, set *dml.WriteSet) error {
	var login catalog.Rights
	if set != nil && c.latest != nil {
		login = snapshot.RightsSince(set.Base(), c.latest, c.Session.Login())
	} else {
		login = snapshot.Rights(c.Session.Login())
	}
	rights, err := authz.Effective(login, c.Settings().Role())
	if err != nil {
		return err
	}
	private := c.Session.Private()
	rights.Private = private.Schema
	c.Redactor.Rights = rights
	c.Scope = ddl.NewScope(snapshot, rights, private, c.Settings().SearchPath(rights.Role.Name), c.Runner.system.byName)
	c.Set = set
	c.dated = session.Dated{}
	c.Env = c.newEnv(rights.Role, login.Role)
	return nil
}

func (c *Context) newEnv(role, login *schema.Role) *bind.Env {
	env := &bind.Env{
		// Not a method value, which would keep the scope from before the statement's own definitions.
		Relation: func(schemaName, name string) (*schema.Table, *schema.View, error) { return c.Lookup(schemaName, name) },
		Params:   c.Params, PreparedZone: c.Statement.Zone,
		Role: role.ID, User: role.Name, Login: login.Name, SearchPath: c.Named(),
		BackendPID: c.Session.ID(), Started: c.Runner.started,
		TransactionTime: c.Started, StatementTime: c.Started, Values: c.Session.Values(),
		Permit: c.permit, Setting: c.setting, TrySetting: c.trySetting, Locate: c.locate,
		Sequences: sequences{&c.Scope, c}, Catalog: c.Runner.Describer(c),
	}
	if set := c.Set; set != nil {
		env.Watched = func(t *schema.Table) []int { return set.Snapshot().Watched(t) }
	}
	if tx := c.Session.Transaction(); tx != nil {
		env.TransactionTime = tx.Started
	}
	return env
}

func (c *Context) permit(use bind.Use) error {
	if use.Within != 0 && use.Any == schema.Select && !c.Rights().Has(schema.Object{Relation: use.Relation}, schema.Select) {
		c.Redactor.ThroughView = true
	}
	return c.Permit(use)
}

func (c *Context) setting(name string) (string, bool) {
	setting, err := c.Settings().Get(name)
	return setting.Value, err == nil
}

// trySetting returns the value that an assignment would give.
func (c *Context) trySetting(a bind.Assignment) (string, error) {
	v, err := c.Session.Assigned(c.Settings(), a)
	if err != nil {
		return "", err
	}
	setting, err := v.Get(a.Name)
	return setting.Value, err
}
