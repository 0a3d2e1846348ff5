// Package parse parses PostgreSQL's SQL, and has the tools for the grammars of the statements that Hyades adds to it.
// It knows none of those statements, and nothing of the catalog or of what a statement means.
package parse

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/pganalyze/pg_query_go/v6/parser"

	"hyades/internal/base/sqlerr"
)

// Limits on the text of one query message.
const (
	MaxBytes  = 16 << 20
	MaxTokens = 2_000_000
	// MaxDepth bounds brackets and chains of operators, joins and set operations together.
	MaxDepth = 1000
)

// Statement is one statement of a query text. Locations in its tree are byte
// offsets into the whole text.
type Statement struct {
	// Text is this statement alone, without its semicolon.
	Text string
	Node *pg.Node
	// Own is set instead of Node for a statement that PostgreSQL lacks.
	Own Tree
	// Tokens counts those of Text.
	Tokens int
	// Zone is set for a prepared statement. It is the session's time zone when it was prepared.
	Zone *time.Location

	start int
}

// Tree returns the statement's syntax tree, whichever parser made it.
func (s Statement) Tree() Tree {
	if s.Own != nil {
		return s.Own
	}
	return TreeOf(s.Node)
}

// Parse splits text into statements and parses them all. One that none of the grammars knows is PostgreSQL's.
func Parse(text string, grammars ...Grammar) ([]Statement, error) {
	return ParseIf(text, grammars, func(int, int) error { return nil })
}

// MostTokens returns a bound on the tokens of a text, without the memory that scanning it takes.
func MostTokens(text string) (n int) {
	inWord := false
	for i := range len(text) {
		c := text[i]
		word := c >= utf8.RuneSelf || c == '_' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		if c > ' ' && (!word || !inWord) {
			n++
		}
		inWord = word
	}
	return n
}

// ParseIf is Parse, but first shows admit the number of tokens, in all and in the longest statement,
// which may refuse them.
func ParseIf(text string, grammars []Grammar, admit func(tokens, longest int) error) ([]Statement, error) {
	if len(text) > MaxBytes {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the query text is longer than the limit of %d MiB", MaxBytes>>20).
			WithHint("Use COPY for bulk data.")
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
	}
	tokens, err := scan(text)
	if err != nil {
		return nil, err
	}
	if err := admit(len(tokens), longestStatement(tokens)); err != nil {
		return nil, err
	}
	all := tokens
	var statements []Statement
	for len(tokens) > 0 {
		n := statementLength(tokens)
		if err := checkDepth(tokens[:n]); err != nil {
			return nil, err
		}
		own, err := parseOwn(text, tokens[:n], grammars)
		if err != nil {
			return nil, err
		}
		if own != nil {
			start, end := int(tokens[0].start), int(tokens[n-1].end)
			statements = append(statements, Statement{Text: text[start:end], Own: own, Tokens: n, start: start})
		}
		tokens = tokens[min(n+1, len(tokens)):]
	}
	rest := blankOut(text, statements)
	tree, err := pg.Parse(rest)
	if err != nil {
		return nil, syntaxError(rest, err)
	}
	for _, raw := range tree.Stmts {
		start, end := int(raw.StmtLocation), len(rest)
		if raw.StmtLen > 0 {
			end = start + int(raw.StmtLen)
		}
		count := tokensBefore(all, end) - tokensBefore(all, start)
		statements = append(statements, Statement{Text: strings.TrimSpace(rest[start:end]), Node: raw.Stmt, Tokens: count, start: start})
	}
	slices.SortFunc(statements, func(a, b Statement) int { return cmp.Compare(a.start, b.start) })
	return statements, nil
}

func longestStatement(tokens []token) (longest int) {
	for len(tokens) > 0 {
		n := statementLength(tokens)
		longest = max(longest, n)
		tokens = tokens[min(n+1, len(tokens)):]
	}
	return longest
}

func tokensBefore(tokens []token, offset int) int {
	n, _ := slices.BinarySearchFunc(tokens, offset, func(t token, offset int) int { return cmp.Compare(int(t.start), offset) })
	return n
}

// blankOut hides our own statements from PostgreSQL's parser and moves nothing else.
func blankOut(text string, own []Statement) string {
	if len(own) == 0 {
		return text
	}
	rest := []byte(text)
	for _, s := range own {
		copy(rest[s.start:], strings.Repeat(" ", len(s.Text)))
	}
	return string(rest)
}

func syntaxError(text string, err error) error {
	failure, ok := errors.AsType[*parser.Error](err)
	if !ok || strings.HasPrefix(failure.Message, "memory exhausted") || strings.HasPrefix(failure.Message, "stack depth") {
		return errTooDeep
	}
	e := sqlerr.New(sqlerr.SyntaxError, "%s", failure.Message)
	if strings.HasPrefix(failure.Message, "invalid byte sequence") {
		e.Code = sqlerr.CharacterNotInRepertoire
	}
	if failure.Cursorpos > 0 {
		// The parser counts characters.
		offset := 0
		for range failure.Cursorpos - 1 {
			_, size := utf8.DecodeRuneInString(text[offset:])
			offset += size
		}
		e.Position = offset + 1
	}
	return e
}

// ParseExpression parses a stored expression, such as a column's default.
func ParseExpression(text string) (*pg.Node, error) {
	statements, err := Parse("SELECT " + text)
	if err != nil {
		e := *sqlerr.From(err)
		e.Position = 0 // it is not in the text that the client sent
		return nil, &e
	}
	if len(statements) == 1 {
		targets := statements[0].Node.GetSelectStmt().GetTargetList()
		if len(targets) == 1 {
			// Any other clause would show in the whole statement's text.
			value := targets[0].GetResTarget().GetVal()
			whole, errWhole := Deparse(statements[0].Node)
			alone, errAlone := DeparseExpression(value)
			if errWhole == nil && errAlone == nil && whole == "SELECT "+alone {
				return value, nil
			}
		}
	}
	return nil, sqlerr.New(sqlerr.SyntaxError, "%q is not a single expression", text)
}

// Deparse writes a statement back as PostgreSQL's SQL.
func Deparse(statement *pg.Node) (string, error) {
	tree, err := pg.Parse("") // for the version of its nodes
	if err != nil {
		return "", err
	}
	tree.Stmts = []*pg.RawStmt{{Stmt: statement}}
	return pg.Deparse(tree)
}

// DeparseExpression writes an expression back as PostgreSQL's SQL.
func DeparseExpression(expression *pg.Node) (string, error) {
	text, err := Deparse(&pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: &pg.SelectStmt{
		TargetList:  []*pg.Node{pg.MakeResTargetNodeWithVal(expression, -1)},
		Op:          pg.SetOperation_SETOP_NONE,
		LimitOption: pg.LimitOption_LIMIT_OPTION_DEFAULT,
	}}})
	return strings.TrimPrefix(text, "SELECT "), err
}
