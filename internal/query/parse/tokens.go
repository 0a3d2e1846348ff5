package parse

import (
	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/pganalyze/pg_query_go/v6/parser"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"hyades/internal/base/sqlerr"
)

type token struct {
	kind       pg.Token
	keyword    pg.KeywordKind
	start, end int32
}

var errTooDeep = sqlerr.New(sqlerr.StatementTooComplex, "the statement is nested more deeply than the limit of %d levels", MaxDepth)

// scan returns the tokens without the comments. It decodes them one at a time,
// because pg.Scan would build every one before their number could be refused.
func scan(text string) ([]token, error) {
	encoded, err := parser.ScanToProtobuf(text)
	if err != nil {
		return nil, syntaxError(text, err)
	}
	var tokens []token
	var t pg.ScanToken
	for len(encoded) > 0 {
		_, wire, header := protowire.ConsumeTag(encoded)
		size := protowire.ConsumeFieldValue(0, wire, encoded[header:])
		value := encoded[header : header+size]
		encoded = encoded[header+size:]
		if wire != protowire.BytesType {
			continue // the parser's version
		}
		value, _ = protowire.ConsumeBytes(value)
		if err := proto.Unmarshal(value, &t); err != nil {
			return nil, err
		}
		if len(tokens) == MaxTokens {
			return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the query text has more than the limit of %d tokens", MaxTokens).
				WithHint("Use COPY for bulk data.")
		}
		if t.Token != pg.Token_SQL_COMMENT && t.Token != pg.Token_C_COMMENT {
			tokens = append(tokens, token{t.Token, t.KeywordKind, t.Start, t.End})
		}
	}
	return tokens, nil
}

// statementLength counts the tokens before the first semicolon.
func statementLength(tokens []token) int {
	for i, t := range tokens {
		if t.kind == pg.Token_ASCII_59 {
			return i
		}
	}
	return len(tokens)
}

// bracket tallies the depth of the tree between a pair of brackets, or CASE and END.
type bracket struct {
	isCase  bool
	between bool // the next AND belongs to a BETWEEN
	links   int  // joins and set operations, which chain across list items
	chain   int  // operators in the current list item
	inner   int  // the deepest bracket in the current list item
	deepest int  // among the earlier list items
}

func (b *bracket) depth() int { return 1 + b.links + max(b.deepest, b.chain+b.inner) }

func (b *bracket) nextItem() {
	b.deepest, b.chain, b.inner = max(b.deepest, b.chain+b.inner), 0, 0
}

// checkDepth bounds the depth of a statement's tree before it is built. The C
// parser walks its tree recursively with no check on the stack, and a chain such
// as 1+1+1 is as deep as it is long.
func checkDepth(tokens []token) error {
	stack := []bracket{{}}
	pop := func() {
		closed := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		top := &stack[len(stack)-1]
		top.inner = max(top.inner, closed.depth())
	}
	for i, t := range tokens {
		top := &stack[len(stack)-1]
		kind := t.kind
		if i > 0 && t.keyword != pg.KeywordKind_NO_KEYWORD && tokens[i-1].kind == pg.Token_ASCII_46 {
			kind = pg.Token_IDENT
		}
		switch kind {
		case pg.Token_IDENT, pg.Token_ICONST, pg.Token_FCONST, pg.Token_SCONST, pg.Token_PARAM, pg.Token_ASCII_46:
		case pg.Token_ASCII_40, pg.Token_ASCII_91, pg.Token_CASE:
			stack = append(stack, bracket{isCase: kind == pg.Token_CASE})
		case pg.Token_END_P:
			if top.isCase {
				pop()
			}
		case pg.Token_ASCII_41, pg.Token_ASCII_93:
			for stack[len(stack)-1].isCase { // CASE was a column's label
				pop()
			}
			if len(stack) > 1 {
				pop()
			}
		case pg.Token_UNION, pg.Token_INTERSECT, pg.Token_EXCEPT, pg.Token_JOIN:
			top.links++
			top.nextItem()
		case pg.Token_ASCII_44, pg.Token_OR, pg.Token_WHEN:
			top.nextItem()
		case pg.Token_AND:
			if !top.between {
				top.nextItem()
			}
			top.between = false
		default:
			top.between = top.between || kind == pg.Token_BETWEEN
			top.chain++
		}
		if len(stack)-1+stack[len(stack)-1].depth() > MaxDepth {
			return errTooDeep.At(t.start)
		}
	}
	for len(stack) > 1 {
		pop()
	}
	if stack[0].depth() > MaxDepth {
		return errTooDeep
	}
	return nil
}
