package parse

import (
	"reflect"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// Tree is a statement's syntax tree: a pointer to one of PostgreSQL's statement nodes, or what a Grammar has made.
type Tree any

// TreeOf returns the statement node that one of PostgreSQL's nodes wraps.
func TreeOf(node *pg.Node) Tree {
	if node.GetNode() == nil {
		return node
	}
	// Each variant of the protobuf oneof is a struct whose one field is the node.
	return reflect.ValueOf(node.Node).Elem().Field(0).Interface()
}

// Grammar parses a statement that PostgreSQL lacks, and returns nil for any that is not its own. Once
// it has seen its keywords it returns its tree, and leaves any error in the cursor. Tokens left over are an error.
type Grammar func(*Cursor) Tree

// parseOwn returns nil if no grammar knows the statement.
func parseOwn(text string, tokens []token, grammars []Grammar) (Tree, error) {
	if len(grammars) == 0 {
		return nil, nil
	}
	c := new(Cursor)
	for _, grammar := range grammars {
		*c = Cursor{text: text, tokens: tokens}
		if own := grammar(c); own != nil {
			if c.next < len(tokens) {
				c.Fail()
			}
			return own, c.err
		}
	}
	return nil, nil
}

// leadingKeywords lists those after which a command's name goes on.
var leadingKeywords = strings.Fields(`ACCESS ALTER CONSTRAINT CREATE DATA DEFAULT DROP EVENT FOREIGN IMPORT LARGE MATERIALIZED
	OR REASSIGN REFRESH REPLACE SEARCH SECURITY SET TEMP TEMPORARY TEXT UNIQUE UNLOGGED`)

// OpeningKeywords returns those that name one of PostgreSQL's statements, such as "CREATE UNIQUE INDEX".
func OpeningKeywords(text string) string {
	tokens, _ := scan(text) // it has been parsed
	var words []string
	for _, t := range tokens {
		if t.keyword == pg.KeywordKind_NO_KEYWORD {
			break
		}
		word := strings.ToUpper(text[t.start:t.end])
		words = append(words, word)
		if !slices.Contains(leadingKeywords, word) {
			break
		}
	}
	return strings.Join(words, " ")
}
