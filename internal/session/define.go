package session

import (
	"context"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/session/ddl"
	"hyades/internal/sql"
	"hyades/internal/sqlerr"
)

// definition runs CREATE, ALTER, DROP and TRUNCATE, and refuses any other statement.
func (c *call) definition(ctx context.Context, st sql.Statement) (*Result, error) {
	switch n := st.Node.GetNode().(type) {
	case *pg_query.Node_CreateSchemaStmt:
		return c.define(ctx, "CREATE SCHEMA", func(d *ddl.Definer) error { return d.CreateSchema(n.CreateSchemaStmt) })
	case *pg_query.Node_CreateStmt:
		return c.define(ctx, "CREATE TABLE", func(d *ddl.Definer) error { return d.CreateTable(n.CreateStmt) })
	case *pg_query.Node_ViewStmt:
		return c.define(ctx, "CREATE VIEW", func(d *ddl.Definer) error { return d.CreateView(n.ViewStmt) })
	case *pg_query.Node_TruncateStmt:
		return c.define(ctx, "TRUNCATE TABLE", func(d *ddl.Definer) error { return d.Truncate(n.TruncateStmt) })
	case *pg_query.Node_DropStmt:
		switch n.DropStmt.RemoveType {
		case pg_query.ObjectType_OBJECT_SCHEMA:
			return c.define(ctx, "DROP SCHEMA", func(d *ddl.Definer) error { return d.DropSchemas(n.DropStmt) })
		case pg_query.ObjectType_OBJECT_TABLE:
			return c.define(ctx, "DROP TABLE", func(d *ddl.Definer) error { return d.DropRelations(n.DropStmt, "table") })
		case pg_query.ObjectType_OBJECT_VIEW:
			return c.define(ctx, "DROP VIEW", func(d *ddl.Definer) error { return d.DropRelations(n.DropStmt, "view") })
		}
	}
	return nil, sqlerr.Unsupported("%s", commandName(st))
}

// define runs a statement that changes only the catalog.
func (c *call) define(ctx context.Context, command string, evaluate func(*ddl.Definer) error) (*Result, error) {
	return tagged(command), c.write(ctx, command, func(v *view) error { return v.define(evaluate) })
}

func (v *view) define(evaluate func(*ddl.Definer) error) error {
	d, env := v.definer(), *v.env
	env.Params, d.Env = nil, &env // a definition outlives the values of parameters
	if err := evaluate(d); err != nil {
		return err
	}
	v.apply(d)
	return nil
}
