package command

import (
	"context"

	"hyades/internal/base/schema"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/dml"
	"hyades/internal/sql/stmt"
)

func parseShare(c *parse.Cursor) *ddl.Share {
	if !c.Accept("share") {
		return nil
	}
	s := &ddl.Share{Table: c.Relation()}
	c.Expect("as")
	s.Name = c.Relation()
	s.ReadOnly = c.Accept("read", "only")
	s.Options = c.WithOptions()
	s.ReadOnly = s.ReadOnly || c.Accept("read", "only")
	return s
}

func share(ctx context.Context, c *stmt.Context, st *ddl.Share) error {
	return c.Write(ctx, func() error {
		var own, shared *schema.Table
		err := c.Define(ctx, func(d *ddl.Definer) (err error) {
			own, shared, err = d.Share(st)
			return err
		})
		if err != nil {
			return err
		}
		if own.ID != shared.ID {
			if err := addShard(ctx, c, own, shared); err != nil {
				return withoutPosition(err)
			}
		}
		// This has no effect unless the statement commits, because until then the temporary table has the name.
		c.Private.Shared[st.Table.Relname] = shared.ID
		return nil
	})
}

// addShard moves the rows of a session's table into a shared one.
func addShard(ctx context.Context, c *stmt.Context, own, shared *schema.Table) error {
	insert, drop, err := ddl.AddShard(own, shared)
	if err != nil {
		return err
	}
	w, err := bind.Insert(insert, c.Env)
	if err != nil {
		return err
	}
	if _, err := c.Writer().Modify(ctx, dml.Insert, w); err != nil {
		return err
	}
	return c.Define(ctx, func(d *ddl.Definer) error { return d.DropRelations(drop) })
}
