package function

import (
	"crypto"
	_ "crypto/md5"  //nolint:gosec // SPARQL has it
	_ "crypto/sha1" //nolint:gosec // and this
	"crypto/sha256"
	_ "crypto/sha512"
	"encoding/hex"
	"maps"
	"math"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
)

// like gives text the language of a string, or is an error if that is none.
func like(t term.Term, text string) term.Term {
	return when(t.IsString(), term.Tagged(text, t.Language()))
}

// pair is for a function of two strings, the second of which has the first's language or none.
func pair(f func(t term.Term, text, part string) term.Term) func([]term.Term) term.Term {
	return binary(func(a, b term.Term) term.Term {
		return when(a.IsString() && b.IsString() && (b.IsSimple() || a.Language() == b.Language()), f(a, a.Value(), b.Value()))
	})
}

func test(f func(text, part string) bool) func([]term.Term) term.Term {
	return pair(func(_ term.Term, text, part string) term.Term { return term.Bool(f(text, part)) })
}

func side(which int) func([]term.Term) term.Term {
	return pair(func(t term.Term, text, part string) term.Term {
		if before, after, found := strings.Cut(text, part); found {
			return like(t, [...]string{before, after}[which])
		}
		return term.Text("")
	})
}

func is(f func(term.Term) bool) func([]term.Term) term.Term {
	return unary(func(t term.Term) term.Term { return term.Bool(f(t)) })
}

func datatype(t term.Term) term.Term {
	switch {
	case t.IsSimple():
		return term.IRI(term.XSD + "string")
	case t.IsString():
		return term.IRI(term.RDF + "langString")
	}
	return when(t.IsLiteral(), term.IRI(t.Datatype()))
}

func substring(args []term.Term) term.Term {
	bounds := [2]float64{0, math.Inf(1)}
	for i, arg := range args[1:] {
		n, ok := numberOf(arg)
		if !ok {
			return ""
		}
		bounds[i] = round(n.as(double).float)
	}
	position := 0.0
	return like(args[0], strings.Map(func(r rune) rune {
		position++
		if bounds[0] <= position && position < bounds[0]+bounds[1] {
			return r
		}
		return -1
	}, args[0].Value()))
}

func concatenate(args []term.Term) term.Term {
	var text strings.Builder
	tag := ""
	for i, arg := range args {
		text.WriteString(arg.Value())
		switch {
		case !arg.IsString():
			return ""
		case text.Len() > syntax.MaxToken:
			return overflow
		case i == 0:
			tag = arg.Language()
		case tag != arg.Language():
			tag = ""
		}
	}
	return term.Tagged(text.String(), tag)
}

var languageForm = regexp.MustCompile(`^[a-zA-Z]+(-[a-zA-Z0-9]+)*$`)

func matchesLanguage(tag, wanted term.Term) term.Term {
	have, want := strings.ToLower(tag.Value()), strings.ToLower(wanted.Value())
	return when(tag.IsSimple() && wanted.IsSimple(), term.Bool(want == "*" && have != "" || have == want || strings.HasPrefix(have, want+"-")))
}

func resolve(t, base term.Term) term.Term {
	iri := term.Resolve(base.Value(), t.Value())
	return when((t.IsIRI() || t.IsSimple()) && term.ValidIRI(iri), term.IRI(iri))
}

// blank takes a value that is the solution's own, and then any name.
func blank(args []term.Term) term.Term {
	name := args[len(args)-1]
	sum := sha256.Sum256([]byte(args[0] + name))
	return when(name.IsSimple(), term.Term("_b"+hex.EncodeToString(sum[:12])))
}

func init() {
	maps.Copy(strict, map[string]func([]term.Term) term.Term{
		"STR":      unary(func(t term.Term) term.Term { return when(!t.IsBlank(), term.Text(t.Value())) }),
		"LANG":     unary(func(t term.Term) term.Term { return when(t.IsLiteral(), term.Text(t.Language())) }),
		"DATATYPE": unary(datatype), "IRI": binary(resolve), "BNODE": blank,
		"ISIRI": is(term.Term.IsIRI), "ISURI": is(term.Term.IsIRI), "ISBLANK": is(term.Term.IsBlank), "ISLITERAL": is(term.Term.IsLiteral),
		"STRDT": binary(func(t, iri term.Term) term.Term {
			return when(t.IsSimple() && iri.IsIRI(), term.Typed(t.Value(), iri.Value()))
		}),
		"STRLANG": binary(func(t, tag term.Term) term.Term {
			return when(t.IsSimple() && tag.IsSimple() && languageForm.MatchString(tag.Value()), term.Tagged(t.Value(), tag.Value()))
		}),
		"STRLEN": unary(func(t term.Term) term.Term { return when(t.IsString(), whole(utf8.RuneCountInString(t.Value()))) }),
		"UCASE":  unary(func(t term.Term) term.Term { return like(t, cases.Upper(language.Und).String(t.Value())) }),
		"LCASE":  unary(func(t term.Term) term.Term { return like(t, cases.Lower(language.Und).String(t.Value())) }),
		"ENCODE_FOR_URI": unary(func(t term.Term) term.Term {
			return when(t.IsString(), term.Text(strings.ReplaceAll(url.QueryEscape(t.Value()), "+", "%20")))
		}),
		"CONTAINS": test(strings.Contains), "STRSTARTS": test(strings.HasPrefix), "STRENDS": test(strings.HasSuffix), "STRBEFORE": side(0), "STRAFTER": side(1),
		"SUBSTR": substring, "CONCAT": concatenate, "LANGMATCHES": binary(matchesLanguage), "REGEX": matches, "REPLACE": replace,
	})
	for name, kind := range map[string]crypto.Hash{"MD5": crypto.MD5, "SHA1": crypto.SHA1, "SHA256": crypto.SHA256, "SHA384": crypto.SHA384, "SHA512": crypto.SHA512} {
		strict[name] = unary(func(t term.Term) term.Term {
			h := kind.New()
			h.Write([]byte(t.Value()))
			return when(t.IsSimple(), term.Text(hex.EncodeToString(h.Sum(nil))))
		})
	}
}
