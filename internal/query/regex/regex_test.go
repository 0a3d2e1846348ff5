package regex

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
)

// The answers themselves are compared with PostgreSQL's in package dialect.

func TestOrdinaryPatternsUseTheLibrary(t *testing.T) {
	for source, want := range map[string]bool{
		`\d+|\s+`: true, `^https?://(?:www\.)?([^/]+)/.*$`: true, `(\d{4})-(\d\d?)`: true, `id=(.*?)&`: true, `<.*?>`: true,
		`.*?(\d+)`: false, `(a|ab)(c|bcd)`: false, `(a?(?:ab)?)(.*)`: false, `(a*)+`: false, `a*?b*?c`: true, `.*?a.*?b`: false, `\ya`: false,
	} {
		p, err := Compile(source, "")
		if err != nil {
			t.Fatal(err)
		}
		if p.libraryExtracts != want {
			t.Errorf("%s: the library extracts: %t, want %t", source, p.libraryExtracts, want)
		}
	}
}

func TestSimplePatternsAreChains(t *testing.T) {
	for source, want := range map[string]bool{
		`\d+`: true, `^(\w+) (\d{2,4}) .*$`: true, `https?://([^/]*)`: true, `(a*)(b*)c`: true, `a{2}a`: true,
		`a*b?a`: false, `.*x`: false, `a+?`: false, `(a+){1,1}?b*`: false, `a|b`: false, `(a)?`: false, `(a){0}b`: false, `a$b`: false, `a*^b`: false,
	} {
		p, err := Compile(source, "")
		if err != nil {
			t.Fatal(err)
		}
		if got := p.chain != nil; got != want {
			t.Errorf("%s: is a chain: %t, want %t", source, got, want)
		}
	}
}

func TestChainsMatchAsTheAutomatonDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(list ...string) string { return list[random.IntN(len(list))] }
	account := scratch.Open(t.Context(), "a test")
	compared := 0
	for range 3000 {
		source := pick("", "", "^")
		for range 1 + random.IntN(4) {
			item := pick("a", "b", "é", "[ab]", "[^a]", ".") + pick("", "", "*", "+", "?", "{2}", "{1,2}")
			source += pick(item, item, "("+item+")", "(("+item+")c?)")
		}
		p, err := Compile(source+pick("", "", "$"), "")
		if err != nil {
			t.Fatal(err)
		}
		for i := 0; p.chain != nil && i < 20; i++ {
			text := ""
			for range random.IntN(7) {
				text += pick("a", "a", "b", "c", "é")
			}
			from := min(afterCharacter(text, 0)*random.IntN(2), len(text))
			got, _ := p.chain.first(text, from, &p.canStart)
			if want := p.newMatcher(account, text).search(from); !slices.Equal(got, want) {
				t.Fatalf("%s in %q from %d: got %v, want %v", source, text, from, got, want)
			}
			compared++
		}
	}
	if compared < 10_000 {
		t.Errorf("only %d searches were by chains", compared)
	}
}

func TestAChainGivesUpWhereItWouldBeQuadratic(t *testing.T) {
	p, err := Compile(`\d+x`, "")
	if err != nil {
		t.Fatal(err)
	}
	text := strings.Repeat("1", 10_000) + " 2x"
	if _, decided := p.chain.first(text, 0, &p.canStart); decided {
		t.Error("it went on")
	}
	if got, err := p.first(scratch.Open(t.Context(), "a test"), text, 0); !slices.Equal(got, []int{10_001, 10_003}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestLargePatternsAreRefused(t *testing.T) {
	for name, source := range map[string]string{
		"long":     strings.Repeat("a", MaxBytes+1),
		"deep":     strings.Repeat("(", maxDepth+1) + strings.Repeat(")", maxDepth+1),
		"counted":  "(?:(?:a{200}){200}){200}",
		"repeated": strings.Repeat("(", 900) + "a" + strings.Repeat(")+", 900),
		"classes":  strings.Repeat(`[\w]`, 8000),
	} {
		if _, err := Compile(source, ""); err == nil || sqlerr.From(err).Code != sqlerr.InvalidRegularExpression {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// cancelAfter is a context that is cancelled when it has been asked so many times.
type cancelAfter struct {
	context.Context
	cancel context.CancelFunc
	looks  int
}

func (c *cancelAfter) Err() error {
	c.looks--
	if c.looks < 0 {
		c.cancel()
	}
	return c.Context.Err()
}

func TestCancelledSearchGivesNoMatch(t *testing.T) {
	text := strings.Repeat("ab,", 10000) + "x"
	for _, source := range []string{`(.*?,)*(x)`, `((?:a|b|,)+?)+(x)`, `(?=a)((.)b,)+\2?x`} {
		p, err := Compile(source, "")
		if err != nil {
			t.Fatal(err)
		}
		want, err := p.first(scratch.Open(t.Context(), "a test"), text, 0)
		if want == nil || err != nil {
			t.Fatalf("%s: got %v, %v", source, want, err)
		}
		// It is stopped at each of its looks in turn, until it needs no more.
		for looks := 0; ; looks++ {
			ctx, cancel := context.WithCancel(t.Context())
			got, err := p.first(scratch.Open(&cancelAfter{ctx, cancel, looks}, "a test"), text, 0)
			cancel()
			if looks > 0 && err == nil && slices.Equal(got, want) {
				break
			}
			if got != nil || !errors.Is(err, context.Canceled) {
				t.Fatalf("%s, after %d looks: got %v, %v", source, looks, got, err)
			}
		}
	}
}
