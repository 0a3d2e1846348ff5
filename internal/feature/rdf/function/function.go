// Package function gives SPARQL's operators and functions their meaning, for the SQL that a query
// becomes. Each is pure. An error of SPARQL's is the empty term, which SQL sees as NULL.
package function

import (
	"encoding/json"
	"strconv"
	"strings"
	"sync"

	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
)

// The names by which SQL calls them. Their arguments are tokens, with "" for one that is unbound.
const (
	// Evaluate takes an Expr as JSON, and then the values of its variables ?1, ?2 and so on.
	Evaluate = "rdf_evaluate"
	// Identify gives a token's id.
	Identify = "rdf_id"
	// Rank gives text that sorts as ORDER BY has its term.
	Rank = "rdf_rank"
	// Addend gives a number's place in the order of promotion as a digit, and then its value.
	Addend = "rdf_addend"
)

// All are the functions that an engine needs.
var All = map[string]func(args []string) (result string, ok bool, err error){
	Evaluate: evaluate,
	Identify: func(args []string) (string, bool, error) {
		if t, _, isID := term.Token(args[0]); !isID {
			return strconv.FormatInt(int64(t.ID()), 10), t != "", nil
		}
		return args[0], true, nil
	},
	Rank: func(args []string) (string, bool, error) { return rank(read(args[0])), true, nil },
	Addend: func(args []string) (string, bool, error) {
		n, ok := numberOf(read(args[0]))
		return n.addend(), ok, nil
	},
}

// read returns a token's term. For a bare id it makes up one of the same kind, which is
// enough for the operators that the compiler gives one to. No two ids get the same.
func read(token string) term.Term {
	t, id, isID := term.Token(token)
	switch {
	case !isID || t != "":
		return t
	case term.IRIs.Has(id):
		return term.IRI(" " + token)
	case term.Blanks.Has(id):
		return term.Term("_ " + token)
	case term.Tags.Has(id):
		return term.Tagged(token, " ")
	}
	return term.Text("\xff" + token)
}

// bareID undoes read, for a term that it made up.
func bareID(t term.Term) (id term.ID, madeUp bool) {
	if strings.HasPrefix(string(t[1:]), " ") && !t.IsSimple() || strings.HasPrefix(string(t), "\"\xff") {
		_, id, madeUp = term.Token(strings.TrimPrefix(strings.TrimPrefix(t.Value(), " "), "\xff"))
	}
	return id, madeUp
}

// sameTerm goes by ids only for a term that was made up. The compiler lets none meet a computed one.
func sameTerm(a, b term.Term) bool {
	if a == b {
		return true
	}
	if id, madeUp := bareID(a); madeUp {
		return id == b.ID()
	}
	id, madeUp := bareID(b)
	return madeUp && id == a.ID()
}

// memo remembers what some texts compile to.
type memo[T any] struct {
	mu    sync.RWMutex
	known map[string]T
	bytes int
}

func (m *memo[T]) get(text string, compile func(string) T) T {
	m.mu.RLock()
	value, ok := m.known[text]
	m.mu.RUnlock()
	if ok {
		return value
	}
	text = strings.Clone(text)
	value = compile(text)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bytes += len(text) + 1024
	if m.known == nil || m.bytes > 1<<20 {
		m.known = map[string]T{}
		m.bytes = 0
	}
	m.known[text] = value
	return value
}

var programs memo[*syntax.Expr]

func evaluate(args []string) (string, bool, error) {
	program := programs.get(args[0], func(text string) (e *syntax.Expr) {
		_ = json.Unmarshal([]byte(text), &e) // we wrote it
		return e
	})
	s := solution{tokens: args}
	t := s.value(program)
	if s.tooLong {
		return "", false, sqlerr.New(sqlerr.ProgramLimitExceeded, "a computed term is longer than the limit of %d MiB", syntax.MaxToken>>20)
	}
	return string(t), t != "", nil
}

type solution struct {
	tokens  []string
	tooLong bool
}

// overflow stands for a string that would be too long.
const overflow term.Term = "!"

func (s *solution) value(e *syntax.Expr) term.Term {
	switch e.Op {
	case "":
		if !e.Term.IsVariable() {
			return e.Term
		}
		i, _ := strconv.Atoi(e.Term.Value())
		return read(s.tokens[i])
	case "BOUND":
		return term.Bool(s.value(e.Args[0]) != "")
	case "IF":
		switch truth(s.value(e.Args[0])) {
		case term.True:
			return s.value(e.Args[1])
		case term.False:
			return s.value(e.Args[2])
		}
		return ""
	case "COALESCE":
		for _, arg := range e.Args {
			if t := s.value(arg); t != "" {
				return t
			}
		}
		return ""
	case "||", "&&":
		return decide(term.Bool(e.Op == "||"), e.Args, func(arg *syntax.Expr) term.Term { return truth(s.value(arg)) })
	case "IN":
		left := s.value(e.Args[0])
		return decide(term.True, e.Args[1:], func(arg *syntax.Expr) term.Term { return equal(left, s.value(arg)) })
	}
	args := make([]term.Term, len(e.Args))
	for i, arg := range e.Args {
		args[i] = s.value(arg)
		if args[i] == "" {
			return ""
		}
	}
	t := strict[e.Op](args)
	if t == overflow || len(t) > syntax.MaxToken {
		s.tooLong = true
		t = ""
	}
	return t
}

// decide gives the decisive value if any operand has it, and otherwise an error if any is one.
func decide(decisive term.Term, operands []*syntax.Expr, test func(*syntax.Expr) term.Term) term.Term {
	result := not(decisive)
	for _, operand := range operands {
		if t := test(operand); t == decisive {
			return t
		} else if t == "" {
			result = ""
		}
	}
	return result
}

// strict has the functions that fail if an argument does.
var strict = map[string]func([]term.Term) term.Term{}

// Known reports whether a function that is named by an IRI exists, and takes so many arguments.
func Known(iri string, args int) bool { return strict[iri] != nil && args == 1 }

func unary(f func(term.Term) term.Term) func([]term.Term) term.Term {
	return func(args []term.Term) term.Term { return f(args[0]) }
}

func binary(f func(a, b term.Term) term.Term) func([]term.Term) term.Term {
	return func(args []term.Term) term.Term { return f(args[0], args[1]) }
}

// when gives an error unless a condition holds.
func when(condition bool, t term.Term) term.Term {
	if condition {
		return t
	}
	return ""
}
