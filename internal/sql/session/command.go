package session

import (
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/query/parse"
)

// leadsOn lists the keywords after which a command's name goes on.
var leadsOn = strings.Fields(`ACCESS ALTER CONSTRAINT CREATE DATA DEFAULT DROP EVENT FOREIGN IMPORT LARGE MATERIALIZED
	OR REASSIGN REFRESH REPLACE SEARCH SECURITY SET TEMP TEMPORARY TEXT UNIQUE UNLOGGED`)

// commandName returns a statement's opening keywords, such as "CREATE UNIQUE INDEX".
func commandName(st parse.Statement) string {
	scanned, _ := pg_query.Scan(st.Text) // it has been parsed
	var words []string
	for _, token := range scanned.GetTokens() {
		if token.Token == pg_query.Token_SQL_COMMENT || token.Token == pg_query.Token_C_COMMENT {
			continue
		}
		if token.KeywordKind == pg_query.KeywordKind_NO_KEYWORD {
			break
		}
		words = append(words, strings.ToUpper(st.Text[token.Start:token.End]))
		if !slices.Contains(leadsOn, words[len(words)-1]) {
			break
		}
	}
	return strings.Join(words, " ")
}

// publicText returns what system.queries shows of a statement. A statement of
// any kind that could hold a password shows only its name.
func publicText(st parse.Statement) string {
	switch n := st.Node.GetNode().(type) {
	case *pg_query.Node_SelectStmt, *pg_query.Node_InsertStmt, *pg_query.Node_UpdateStmt, *pg_query.Node_DeleteStmt,
		*pg_query.Node_CreateStmt, *pg_query.Node_CreateTableAsStmt, *pg_query.Node_ViewStmt, *pg_query.Node_CreateSchemaStmt,
		*pg_query.Node_IndexStmt, *pg_query.Node_AlterTableStmt, *pg_query.Node_RenameStmt, *pg_query.Node_AlterObjectSchemaStmt,
		*pg_query.Node_CreateSeqStmt, *pg_query.Node_AlterSeqStmt,
		*pg_query.Node_DropStmt, *pg_query.Node_TruncateStmt, *pg_query.Node_ExplainStmt, *pg_query.Node_TransactionStmt,
		*pg_query.Node_VariableShowStmt, *pg_query.Node_DiscardStmt, *pg_query.Node_PrepareStmt, *pg_query.Node_DeallocateStmt,
		*pg_query.Node_GrantStmt, *pg_query.Node_GrantRoleStmt, *pg_query.Node_DeclareCursorStmt, *pg_query.Node_FetchStmt, *pg_query.Node_ClosePortalStmt:
		return st.Text
	case *pg_query.Node_CopyStmt:
		if n.CopyStmt.Filename == "" {
			return st.Text
		}
	case *pg_query.Node_ExecuteStmt:
		return "EXECUTE " + n.ExecuteStmt.Name
	case *pg_query.Node_VariableSetStmt:
		if isReset(n.VariableSetStmt) {
			return st.Text
		}
		return "SET " + n.VariableSetStmt.Name
	}
	switch own := st.Own.(type) {
	case nil:
		return commandName(st)
	case *parse.RunScript:
		return own.Command() + " " + own.Options.Get("name")
	case *parse.CreateSource, *parse.AlterSource, *parse.Backup, *parse.Restore:
		return own.Command()
	}
	return st.Text
}

// commandLabel sorts statements into the few kinds that metrics tell apart.
func commandLabel(st parse.Statement) string {
	switch st.Node.GetNode().(type) {
	case *pg_query.Node_SelectStmt:
		return "select"
	case *pg_query.Node_InsertStmt:
		return "insert"
	case *pg_query.Node_UpdateStmt:
		return "update"
	case *pg_query.Node_DeleteStmt:
		return "delete"
	case *pg_query.Node_CopyStmt:
		return "copy"
	}
	return "other"
}
