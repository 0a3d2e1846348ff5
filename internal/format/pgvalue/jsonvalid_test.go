package pgvalue

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestShallowJSONIsValidAsTheLibrarySays(t *testing.T) {
	tokens := []string{
		"{", "}", "[", "]", ",", ":", " ", "\n", "\f", `"`, `"a"`, `"a":`, `\`, `\"`, `\u`, "00e9", `\/`, `\x`, "é",
		"0", "1", "-", "+", ".", "e", "E", "true", "false", "null", "nul", "[1,", `{"a":`, "1}", "1]",
	}
	random := rand.New(rand.NewPCG(1, 2))
	valid := 0
	for range 300_000 {
		var src []byte
		for range random.IntN(7) {
			src = append(src, tokens[random.IntN(len(tokens))]...)
		}
		want := json.Valid(src)
		if isShallowJSON(src) != want {
			t.Fatalf("%q: want %t", src, want)
		}
		if want {
			valid++
		}
	}
	if valid < 1000 {
		t.Errorf("only %d documents were valid", valid)
	}
	if _, err := parseJSON([]byte(strings.Repeat("[", 100) + strings.Repeat("]", 100))); err != nil {
		t.Errorf("a deep document: %v", err)
	}
}
