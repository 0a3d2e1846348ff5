package session

import (
	"cmp"
	"context"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
)

// definition runs CREATE, ALTER, DROP and TRUNCATE, and refuses any other statement.
func (c *call) definition(ctx context.Context, st parse.Statement) (*Result, error) {
	command, evaluate := definitionOf(st.Node)
	if evaluate == nil {
		return nil, sqlerr.Unsupported("%s", commandName(st))
	}
	return c.defineAs(ctx, command, evaluate)
}

func (c *call) defineAs(ctx context.Context, command string, evaluate func(*ddl.Definer) error) (*Result, error) {
	return tagged(command), c.write(ctx, command, func(v *view) error { return v.define(ctx, evaluate) })
}

// vacuum is VACUUM and ANALYZE, which loaders send. Both happen by themselves, so it only checks the names.
func (c *call) vacuum(ctx context.Context, st *pg_query.VacuumStmt) (*Result, error) {
	v, err := c.describingView(ctx)
	for i := 0; err == nil && i < len(st.Rels); i++ {
		_, err = v.Table(st.Rels[i].GetVacuumRelation().Relation)
	}
	if st.IsVacuumcmd {
		return tagged("VACUUM"), err
	}
	return tagged("ANALYZE"), err
}

// definitionOf returns a statement's tag and its work; nil if it is not a definition that can be run.
func definitionOf(node *pg_query.Node) (string, func(*ddl.Definer) error) {
	switch n := node.GetNode().(type) {
	case *pg_query.Node_CreateSchemaStmt:
		return "CREATE SCHEMA", on((*ddl.Definer).CreateSchema, n.CreateSchemaStmt)
	case *pg_query.Node_CreateStmt:
		return "CREATE TABLE", on((*ddl.Definer).CreateTable, n.CreateStmt)
	case *pg_query.Node_ViewStmt:
		return "CREATE VIEW", on((*ddl.Definer).CreateView, n.ViewStmt)
	case *pg_query.Node_IndexStmt:
		return "CREATE INDEX", on((*ddl.Definer).CreateIndex, n.IndexStmt)
	case *pg_query.Node_CreateSeqStmt:
		return "CREATE SEQUENCE", on((*ddl.Definer).CreateSequence, n.CreateSeqStmt)
	case *pg_query.Node_AlterSeqStmt:
		return "ALTER SEQUENCE", on((*ddl.Definer).AlterSequence, n.AlterSeqStmt)
	case *pg_query.Node_TruncateStmt:
		return "TRUNCATE TABLE", on((*ddl.Definer).Truncate, n.TruncateStmt)
	case *pg_query.Node_CommentStmt:
		return "COMMENT", on((*ddl.Definer).Comment, n.CommentStmt)
	case *pg_query.Node_AlterTableStmt:
		if keyword := ddl.Keyword(n.AlterTableStmt.Objtype); keyword != "" && ddl.OwnerChange(n.AlterTableStmt) != nil {
			return "ALTER " + keyword, on((*ddl.Definer).SetRelationOwner, n.AlterTableStmt)
		}
		if n.AlterTableStmt.Objtype == pg_query.ObjectType_OBJECT_TABLE {
			return "ALTER TABLE", on((*ddl.Definer).AlterTable, n.AlterTableStmt)
		}
	case *pg_query.Node_RenameStmt:
		of := n.RenameStmt.RenameType
		if of == pg_query.ObjectType_OBJECT_ROLE {
			return "ALTER ROLE", on((*ddl.Definer).RenameRole, n.RenameStmt)
		}
		if of == pg_query.ObjectType_OBJECT_TABCONSTRAINT {
			of = pg_query.ObjectType_OBJECT_TABLE
		}
		if keyword := cmp.Or(ddl.Keyword(of), ddl.Keyword(n.RenameStmt.RelationType)); keyword != "" {
			return "ALTER " + keyword, on((*ddl.Definer).Rename, n.RenameStmt)
		}
	case *pg_query.Node_AlterObjectSchemaStmt:
		if keyword := ddl.Keyword(n.AlterObjectSchemaStmt.ObjectType); keyword != "" {
			return "ALTER " + keyword, on((*ddl.Definer).SetSchema, n.AlterObjectSchemaStmt)
		}
	case *pg_query.Node_DropStmt:
		if n.DropStmt.RemoveType == pg_query.ObjectType_OBJECT_SCHEMA {
			return "DROP SCHEMA", on((*ddl.Definer).DropSchemas, n.DropStmt)
		}
		if keyword := ddl.Keyword(n.DropStmt.RemoveType); keyword != "" {
			return "DROP " + keyword, on((*ddl.Definer).DropRelations, n.DropStmt)
		}
	}
	return accessDefinitionOf(node)
}

// accessDefinitionOf is definitionOf for roles, owners and privileges.
func accessDefinitionOf(node *pg_query.Node) (string, func(*ddl.Definer) error) {
	verb := map[bool]string{true: "GRANT", false: "REVOKE"}
	switch n := node.GetNode().(type) {
	case *pg_query.Node_CreateRoleStmt:
		return "CREATE ROLE", on((*ddl.Definer).CreateRole, n.CreateRoleStmt)
	case *pg_query.Node_AlterRoleStmt:
		return "ALTER ROLE", on((*ddl.Definer).AlterRole, n.AlterRoleStmt)
	case *pg_query.Node_DropRoleStmt:
		return "DROP ROLE", on((*ddl.Definer).DropRoles, n.DropRoleStmt)
	case *pg_query.Node_GrantRoleStmt:
		return verb[n.GrantRoleStmt.IsGrant] + " ROLE", on((*ddl.Definer).GrantRole, n.GrantRoleStmt)
	case *pg_query.Node_GrantStmt:
		return verb[n.GrantStmt.IsGrant], on((*ddl.Definer).Grant, n.GrantStmt)
	case *pg_query.Node_AlterDefaultPrivilegesStmt:
		return "ALTER DEFAULT PRIVILEGES", on((*ddl.Definer).AlterDefaultPrivileges, n.AlterDefaultPrivilegesStmt)
	case *pg_query.Node_ReassignOwnedStmt:
		return "REASSIGN OWNED", on((*ddl.Definer).ReassignOwned, n.ReassignOwnedStmt)
	case *pg_query.Node_DropOwnedStmt:
		return "DROP OWNED", on((*ddl.Definer).DropOwned, n.DropOwnedStmt)
	case *pg_query.Node_AlterOwnerStmt:
		if of := n.AlterOwnerStmt.ObjectType; of == pg_query.ObjectType_OBJECT_SCHEMA || of == pg_query.ObjectType_OBJECT_DATABASE {
			return "ALTER " + strings.TrimPrefix(of.String(), "OBJECT_"), on((*ddl.Definer).SetOwner, n.AlterOwnerStmt)
		}
	}
	return "", nil
}

func on[Statement any](method func(*ddl.Definer, Statement) error, st Statement) func(*ddl.Definer) error {
	return func(d *ddl.Definer) error { return method(d, st) }
}

func (v *view) definer(newID func() int64) *ddl.Definer {
	v.Private = v.call.ownSchema()
	env := *v.env
	d := &ddl.Definer{Scope: v.Scope, Env: &env, NewID: newID}
	env.Sequences = sequences{&d.Scope, v.call}
	env.Relation = d.Relation
	env.Permit = func(use bind.Use) error { return d.Permit(use) }
	return d
}

// define makes what a definer works out part of the transaction, and of this view.
func (v *view) define(ctx context.Context, evaluate func(*ddl.Definer) error) error {
	d := v.definer(v.set.NewID)
	d.AddedColumn = func(c schema.Column, value *bind.Query) (schema.Column, bool, error) {
		return v.writer().AddedColumn(ctx, c, value)
	}
	if err := evaluate(d); err != nil {
		return err
	}
	v.notices = append(v.notices, d.Notices...)
	steps := d.Steps()
	if err := d.CheckLifetimes(); err != nil {
		return err
	}
	for _, step := range steps {
		if err := v.take(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

func (v *view) take(ctx context.Context, step ddl.Step) (err error) {
	w := v.writer()
	if step.Rewrite != nil {
		err = w.Rewrite(ctx, step.Rewrite.Query, step.Rewrite.Table, step.Delta)
	} else {
		v.set.Define(step.Delta)
	}
	v.Snapshot = v.set.Snapshot()
	for _, index := range step.Fill {
		if err == nil {
			err = w.FillIndex(ctx, index)
		}
	}
	for _, claim := range step.Claims {
		switch {
		case err != nil:
		case claim.NotNull != nil:
			err = w.ValidateNotNull(ctx, claim.Table, *claim.NotNull)
		case claim.Key != nil:
			err = w.ValidateKey(ctx, claim.Table, *claim.Key)
		case claim.Check != nil:
			err = w.ValidateCheck(ctx, claim.Table, *claim.Check)
		default:
			err = w.ValidateForeignKey(ctx, claim.Table, *claim.ForeignKey)
		}
	}
	return err
}
