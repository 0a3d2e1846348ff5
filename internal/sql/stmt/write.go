package stmt

import (
	"context"

	"hyades/internal/base/schema"
	"hyades/internal/query/bind"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/dml"
)

// Write calls evaluate to add to the transaction's changes, with the context's Set open. For an autocommit
// statement it also commits them, and calls evaluate again at a new snapshot after a lost conflict.
func (c *Context) Write(ctx context.Context, evaluate func() error) error {
	if err := c.CheckReadWrite(c.Command); err != nil {
		return err
	}
	attempt := func() error {
		c.notices = nil
		c.Env.Context = ctx
		return evaluate()
	}
	var revoking bool
	var err error
	if c.Autocommit {
		err = dml.Run(ctx, c.Runner.DML, func(set *dml.WriteSet) error {
			if err := c.use(set.Snapshot(), set); err != nil {
				return err
			}
			if err := Guard(attempt); err != nil {
				return err
			}
			revoking = revokes(set)
			return c.beforeCommit(ctx, set)
		})
	} else {
		err = c.joinTransaction(ctx)
		if err == nil {
			err = attempt()
		}
	}
	if err != nil {
		return err
	}
	for _, n := range c.notices {
		c.Notice(n)
	}
	if revoking {
		c.Runner.pushRevocation(ctx, c.Session)
	}
	return nil
}

// WriteDefinitions is Write for a statement that only calls Define.
func (c *Context) WriteDefinitions(ctx context.Context, evaluate func(*ddl.Definer) error) error {
	return c.Write(ctx, func() error { return c.Define(ctx, evaluate) })
}

// Writer changes rows in the context's Set.
func (c *Context) Writer() dml.Writer {
	c.followSet()
	return dml.Writer{Set: c.Set, Env: c.Env, TimeZone: c.Settings().TimeZone(), Request: c.committedRequest}
}

// followSet lets the context see the definitions that have been added to its set.
func (c *Context) followSet() {
	if c.Set != nil {
		c.Snapshot = c.Set.Snapshot()
	}
}

// Definer returns a definer at the context's snapshot. What it works out is discarded, unless it is Define's.
func (c *Context) Definer() *ddl.Definer {
	c.Private = c.Session.ClaimTempSchema()
	env := *c.Env
	d := &ddl.Definer{Scope: c.Scope, Env: &env, NewID: c.Runner.Catalog.NewID}
	env.Sequences = sequences{&d.Scope, c}
	env.Relation = d.Relation
	env.Permit = func(use bind.Use) error { return d.Permit(use) }
	return d
}

// Define adds what a definer works out to the context's Set, and does what that needs to the rows.
func (c *Context) Define(ctx context.Context, evaluate func(*ddl.Definer) error) error {
	c.followSet()
	d := c.Definer()
	d.NewID = c.Set.NewID
	d.AddedColumn = func(column schema.Column, value *bind.Query) (schema.Column, bool, error) {
		return c.Writer().AddedColumn(ctx, column, value)
	}
	if err := evaluate(d); err != nil {
		return err
	}
	c.notices = append(c.notices, d.Notices...)
	steps := d.Steps()
	if err := d.CheckLifetimes(); err != nil {
		return err
	}
	for _, step := range steps {
		if err := c.applyStep(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

func (c *Context) applyStep(ctx context.Context, step ddl.Step) error {
	w := c.Writer()
	if step.Rewrite == nil {
		c.Set.Define(step.Delta)
	} else if err := w.Rewrite(ctx, step.Rewrite.Query, step.Rewrite.Table, step.Delta); err != nil {
		return err
	}
	c.followSet()
	for _, index := range step.Fill {
		if err := w.FillIndex(ctx, index); err != nil {
			return err
		}
	}
	for _, v := range step.Validations {
		if err := validate(ctx, w, v); err != nil {
			return err
		}
	}
	return nil
}

func validate(ctx context.Context, w dml.Writer, v ddl.Validation) error {
	switch {
	case v.NotNull != nil:
		return w.ValidateNotNull(ctx, v.Table, *v.NotNull)
	case v.Key != nil:
		return w.ValidateKey(ctx, v.Table, *v.Key)
	case v.Check != nil:
		return w.ValidateCheck(ctx, v.Table, *v.Check)
	}
	return w.ValidateForeignKey(ctx, v.Table, *v.ForeignKey)
}
