package command

import (
	"cmp"
	"context"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/sql/authz"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/stmt"
)

// definitionStatements create, alter and drop schemas and relations. Where PostgreSQL has one
// node for many kinds of object, the last entry refuses those that Hyades does not have.
var definitionStatements = []stmt.Entry{
	&stmt.Kind[*pg_query.CreateSchemaStmt]{Tag: "CREATE SCHEMA", Define: (*ddl.Definer).CreateSchema},
	&stmt.Kind[*pg_query.CreateStmt]{Tag: "CREATE TABLE", Define: (*ddl.Definer).CreateTable},
	&stmt.Kind[*pg_query.ViewStmt]{Tag: "CREATE VIEW", Define: (*ddl.Definer).CreateView},
	&stmt.Kind[*pg_query.IndexStmt]{Tag: "CREATE INDEX", Define: (*ddl.Definer).CreateIndex},
	&stmt.Kind[*pg_query.CreateSeqStmt]{Tag: "CREATE SEQUENCE", Define: (*ddl.Definer).CreateSequence},
	&stmt.Kind[*pg_query.AlterSeqStmt]{Tag: "ALTER SEQUENCE", Define: (*ddl.Definer).AlterSequence},
	&stmt.Kind[*pg_query.TruncateStmt]{Tag: "TRUNCATE TABLE", Define: (*ddl.Definer).Truncate},
	&stmt.Kind[*pg_query.CommentStmt]{Tag: "COMMENT", Secret: true, Define: (*ddl.Definer).Comment},

	onObjects("ALTER", ownerChangeOf, (*ddl.Definer).SetRelationOwner),
	&stmt.Kind[*pg_query.AlterTableStmt]{When: altersTable, Tag: "ALTER TABLE", Define: (*ddl.Definer).AlterTable},
	stmt.Unsupported[*pg_query.AlterTableStmt](),

	&stmt.Kind[*pg_query.RenameStmt]{When: renamesRole, Tag: "ALTER ROLE", Define: onRoles((*authz.Editor).RenameRole)},
	onObjects("ALTER", renameOf, (*ddl.Definer).Rename),
	stmt.Unsupported[*pg_query.RenameStmt](),

	onObjects("ALTER", func(st *pg_query.AlterObjectSchemaStmt) string { return ddl.Keyword(st.ObjectType) }, (*ddl.Definer).SetSchema),
	stmt.Unsupported[*pg_query.AlterObjectSchemaStmt](),

	&stmt.Kind[*pg_query.DropStmt]{When: dropsSchemas, Tag: "DROP SCHEMA", Define: (*ddl.Definer).DropSchemas},
	onObjects("DROP", func(st *pg_query.DropStmt) string { return ddl.Keyword(st.RemoveType) }, (*ddl.Definer).DropRelations),
	stmt.Unsupported[*pg_query.DropStmt](),

	&stmt.Kind[*ddl.Share]{Grammar: parseShare, Tag: "SHARE", Writes: true, Do: share},
	&stmt.Kind[*pg_query.VacuumStmt]{When: (*pg_query.VacuumStmt).GetIsVacuumcmd, Tag: "VACUUM", Secret: true, Do: vacuum},
	&stmt.Kind[*pg_query.VacuumStmt]{Tag: "ANALYZE", Secret: true, Do: vacuum},
	&stmt.Kind[*pg_query.CreatedbStmt]{Tag: "CREATE DATABASE", Secret: true, Do: refuseDatabase[*pg_query.CreatedbStmt]},
	&stmt.Kind[*pg_query.DropdbStmt]{Tag: "DROP DATABASE", Secret: true, Do: refuseDatabase[*pg_query.DropdbStmt]},
}

// onObjects returns the entry of a statement whose tag has the keyword for its kind of object. Without a keyword it does not match.
func onObjects[T comparable](verb string, keyword func(T) string, define func(*ddl.Definer, T) error) *stmt.Kind[T] {
	return &stmt.Kind[T]{
		When:   func(st T) bool { return keyword(st) != "" },
		TagOf:  func(st T) string { return verb + " " + keyword(st) },
		Define: define,
	}
}

func ownerChangeOf(st *pg_query.AlterTableStmt) string {
	if ddl.Keyword(st.Objtype) == "" || ddl.OwnerChange(st) == nil {
		return ""
	}
	return ddl.Keyword(st.Objtype)
}

func renameOf(st *pg_query.RenameStmt) string {
	if st.RenameType == pg_query.ObjectType_OBJECT_TABCONSTRAINT {
		return "TABLE"
	}
	return cmp.Or(ddl.Keyword(st.RenameType), ddl.Keyword(st.RelationType))
}

func altersTable(st *pg_query.AlterTableStmt) bool {
	return st.Objtype == pg_query.ObjectType_OBJECT_TABLE
}

func renamesRole(st *pg_query.RenameStmt) bool {
	return st.RenameType == pg_query.ObjectType_OBJECT_ROLE
}

func dropsSchemas(st *pg_query.DropStmt) bool {
	return st.RemoveType == pg_query.ObjectType_OBJECT_SCHEMA
}

// vacuum is VACUUM and ANALYZE, which loaders send. Both happen by themselves, so it only checks the names.
func vacuum(ctx context.Context, c *stmt.Context, st *pg_query.VacuumStmt) error {
	if err := c.ReadDefinitions(ctx); err != nil {
		return err
	}
	for _, node := range st.Rels {
		if _, err := c.Table(node.GetVacuumRelation().Relation); err != nil {
			return err
		}
	}
	return nil
}

func refuseDatabase[T any](_ context.Context, c *stmt.Context, _ T) error {
	return sqlerr.Unsupported("%s", c.Command).WithHint("The one database is %q. Use schemas within it.", schema.Database)
}
