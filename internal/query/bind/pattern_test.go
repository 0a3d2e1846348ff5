package bind

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"

	"hyades/internal/base/quote"
)

// patternMaker writes random regular expressions over a few letters, so that their parts compete for the same text.
type patternMaker struct {
	*generator
	atoms, constraints, quantifiers, openings []string
}

var (
	greedy = []string{"*", "+", "?", "{2}", "{0,2}", "{1,2}", "{2,}", "{1,1}"}
	lazy   = []string{"*?", "+?", "??", "{2}?", "{0,2}?", "{1,2}?", "{2,}?", "{1,1}?", "{0}"}
)

func (m patternMaker) pattern(depth int) string {
	var out strings.Builder
	for range 1 + m.IntN(3) {
		switch choice := m.IntN(16); {
		case choice == 0:
			out.WriteString(pick(m.generator, m.constraints))
			continue
		case choice == 1:
			out.WriteString("|")
			continue
		case choice < 9 && depth > 0:
			out.WriteString(pick(m.generator, m.openings) + m.pattern(depth-1) + ")")
			if m.IntN(2) == 0 {
				continue
			}
		default:
			out.WriteString(pick(m.generator, m.atoms))
		}
		if m.IntN(3) > 0 {
			out.WriteString(pick(m.generator, m.quantifiers))
		}
	}
	return out.String()
}

func (g *generator) jumble(most int, pieces ...string) string {
	var out strings.Builder
	for range g.IntN(most + 1) {
		out.WriteString(pick(g, pieces))
	}
	return out.String()
}

func TestRandomPatternsEqualPostgres(t *testing.T) {
	d, p := newDatabase(t), newPostgres(t)
	g := &generator{Rand: rand.New(rand.NewPCG(*seed, 0))}
	letters, both := []string{"a", "a", "b", "b", "c", ".", ".", "[ab]", "[^a]", "é", `\w`, `\W`}, slices.Concat(greedy, lazy)
	plain := patternMaker{g, letters, []string{"^", "$"}, greedy, []string{"(", "(", "(?:"}}
	reluctant := patternMaker{g, letters, plain.constraints, lazy, plain.openings}
	mixed := patternMaker{g, letters, []string{"^", "$", `\y`, `\m`, `\M`, `\Y`, "(?=a)", "(?!b+c)", "(?<=a|(b))", "(?<!a.)"}, both, plain.openings}
	referring := patternMaker{g, []string{"a", "b", ".", `\1`, `\1`}, plain.constraints, both, plain.openings}
	similar := patternMaker{g, []string{"a", "b", "_", "%", "[ab]", "[^]%]", "#%", "."}, []string{""}, both, []string{"("}}
	const extract = `regexp_match(s, P, F), regexp_replace(s, P, '<\&|\1>', 'g' || F), regexp_like(s, P, F)`
	kinds := []struct {
		name, calls string
		pattern     func() string
	}{
		{"greedy", extract, func() string { return plain.pattern(1 + g.IntN(2)) }},
		{"lazy", extract, func() string { return reluctant.pattern(1) }},
		{"mixed", extract, func() string { return mixed.pattern(1 + g.IntN(3)) }},
		{"back references", extract, func() string { return "(" + plain.pattern(0) + ")" + referring.pattern(g.IntN(2)) }},
		{"similar", "substring(s similar P escape '#'), s similar to P escape '#'", func() string {
			return similar.pattern(1) + `#"` + similar.pattern(1) + pick(g, []string{`#"`, `#"`, ""}) + similar.pattern(0)
		}},
		{"syntax", extract, func() string {
			return g.jumble(6, strings.Split(`a b A é - - [ [ ] ] [^ ( ) (?: (?#a) (?i) { } {1 ,2 * ? | ^ $ \ \d \D \S \n \12 \141 \x61 \cJ [:alpha:] [:upper:] # `+"\n \t", " ")...)
		}},
	}
	count := map[bool]int{false: 100, true: 2500}[*long]
	for _, kind := range kinds {
		answered := 0
		for range count {
			texts := make([]string, 12)
			for i := range texts {
				texts[i] = "(" + quote.String(g.jumble(8, "a", "a", "a", "a", "b", "b", "b", "c", "é", " ", "A", "\n")) + ")"
			}
			flags := pick(g, []string{"", "", "", "", "i", "n", "x"})
			calls := strings.NewReplacer("P", quote.String(kind.pattern()), "F", quote.String(flags)).Replace(kind.calls)
			query := fmt.Sprintf("select s, %s from (values %s) v(s)", calls, commas(texts))
			got, want := d.run(query), p.run(query)
			if !got.agrees(want, false, 0) {
				t.Errorf("seed %d: %s\n got %s\nwant %s", *seed, query, got.without(want), want.without(got))
			}
			if got.Code == "" {
				answered++
			}
		}
		if answered < count/4 {
			t.Errorf("%s: only %d of %d patterns were valid", kind.name, answered, count)
		}
	}
}

// The servers may know different versions of Unicode, so this keeps to scripts that have long been settled.
func TestCharacterClassesEqualPostgres(t *testing.T) {
	d, p := newDatabase(t), newPostgres(t)
	var characters []rune
	for _, block := range [][2]rune{{1, 0x2ff}, {0x370, 0x52f}, {0x5d0, 0x6ff}, {0x900, 0x97f}, {0xe01, 0xe5b}, {0x1e00, 0x218b}, {0x2460, 0x24ff}, {0x3000, 0x30ff}} {
		for r := block[0]; r <= block[1]; r++ {
			if !unicode.Is(unicode.Cn, r) {
				characters = append(characters, r)
			}
		}
	}
	tests := []string{"upper(c)", "lower(c)", "initcap(c || 'a')", "c ~* '[a-zα-ω]'", "c ~* 'k|s|i|σ|ß'", "c ~ 'a|[Aa]'", "c ilike 'k'", "c ilike 'i'", "c ilike upper(c) escape ''"}
	for _, class := range strings.Fields("alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit") {
		tests = append(tests, "c ~ '[[:"+class+":]]'")
	}
	query := "select ascii(c), " + commas(tests) + " from string_to_table(" + quote.String(string(characters)) + ", null) c order by 1"
	got, want := d.run(query), p.run(query)
	if len(got.Rows) != len(characters) || len(want.Rows) != len(characters) {
		t.Fatalf("got %s\nwant %s", got, want)
	}
	for i, r := range characters {
		for j, test := range tests {
			if got.Rows[i][j+1] != want.Rows[i][j+1] {
				t.Errorf("%s of %U: got %q, want %q", test, r, got.Rows[i][j+1], want.Rows[i][j+1])
			}
		}
	}
}

// without leaves out the rows that another answer has too.
func (a answer) without(other answer) answer {
	a.Rows = slices.DeleteFunc(slices.Clone(a.Rows), func(row []string) bool {
		return slices.ContainsFunc(other.Rows, func(theirs []string) bool { return slices.Equal(row, theirs) })
	})
	return a
}
