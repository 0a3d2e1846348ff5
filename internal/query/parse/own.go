package parse

import (
	pg "github.com/pganalyze/pg_query_go/v6"
)

// Own is a statement that PostgreSQL's grammar lacks.
type Own interface {
	// Command returns the statement's opening keywords.
	Command() string
}

// PlaceZone is ALTER TABLE t PLACE ZONE 1, 3, 5 ON 'n1', 'n2'.
type PlaceZone struct {
	Table *pg.RangeVar
	Zones []int
	Nodes []string
}

// Command implements Own.
func (*PlaceZone) Command() string { return "ALTER TABLE" }

// ownGrammars each return nil for a statement that is not theirs. Once one has
// seen its keywords it returns its statement, and leaves any error in the cursor.
var ownGrammars = []func(*cursor) Own{placeZone, grantStatement, streamStatement, sourceStatement, extractStatement, clusterStatement, scriptStatement, rdfStatement}

func parseOwn(text string, tokens []token) (Own, error) {
	for _, grammar := range ownGrammars {
		c := &cursor{text: text, tokens: tokens}
		if own := grammar(c); own != nil {
			if c.next < len(tokens) {
				c.fail()
			}
			return own, c.err
		}
	}
	return nil, nil
}

func placeZone(c *cursor) Own {
	if !c.accept("alter", "table") {
		return nil
	}
	s := &PlaceZone{Table: c.relation()}
	if !c.accept("place") {
		return nil
	}
	c.expect("zone")
	s.Zones = list(c, c.integer)
	c.expect("on")
	s.Nodes = list(c, c.string)
	return s
}
