package regex

import (
	"context"
	"errors"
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
