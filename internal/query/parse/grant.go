package parse

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// Grant is GRANT or REVOKE ... ON SOURCE, EXTRACT, STREAM or ENGINE. Its tree is that of the same statement ON TABLE.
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
		!slices.ContainsFunc([]string{"source", "extract", "stream", "engine"}, c.acceptBeforeName) {
		return nil
	}
	g := &Grant{c.parseAs(at, "", [2]int{0, at}, [2]int{at + 1, len(c.tokens)}).GetGrantStmt(), strings.EqualFold(c.spelling(at), "source")}
	if g.GetTargtype() != pg.GrantTargetType_ACL_TARGET_OBJECT || g.Objtype != pg.ObjectType_OBJECT_TABLE {
		c.fail()
	}
	c.next = len(c.tokens)
	return g
}
