package sql

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// Grant is GRANT or REVOKE ... ON SOURCE or ON EXTRACT. Its tree is that of the same statement ON TABLE.
type Grant struct {
	*pg.GrantStmt
	OnSources bool
}

// Command implements Own.
func (g *Grant) Command() string {
	if g.IsGrant {
		return "GRANT"
	}
	return "REVOKE"
}

func grantStatement(c *cursor) Own {
	if !c.accept("grant") && !c.accept("revoke") {
		return nil
	}
	for c.next < len(c.tokens) && !c.accept("on") {
		c.next++
	}
	at := c.next
	// A table may have such a word as its name.
	if at+1 >= len(c.tokens) || c.tokens[at+1].kind == pg.Token_TO || c.tokens[at+1].kind == pg.Token_FROM ||
		!c.acceptBeforeName("source") && !c.acceptBeforeName("extract") {
		return nil
	}
	first, word, last := c.tokens[0], c.tokens[at], c.tokens[len(c.tokens)-1]
	// Spaces keep the tree's locations those of the whole text.
	text := strings.Repeat(" ", int(first.start)) + c.text[first.start:word.start] + strings.Repeat(" ", int(word.end-word.start)) + c.text[word.end:last.end]
	g := &Grant{GrantStmt: &pg.GrantStmt{}, OnSources: strings.EqualFold(c.spelling(at), "source")}
	tree, err := pg.Parse(text)
	switch {
	case err != nil:
		c.err = syntaxError(text, err)
	case tree.Stmts[0].Stmt.GetGrantStmt().GetTargtype() != pg.GrantTargetType_ACL_TARGET_OBJECT || tree.Stmts[0].Stmt.GetGrantStmt().Objtype != pg.ObjectType_OBJECT_TABLE:
		c.fail()
	default:
		g.GrantStmt, c.next = tree.Stmts[0].Stmt.GetGrantStmt(), len(c.tokens)
	}
	return g
}
