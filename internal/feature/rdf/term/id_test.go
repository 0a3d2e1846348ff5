package term

import "testing"

// These are in stored data, and can never change.
func TestIDsAreFrozen(t *testing.T) {
	for term, want := range map[Term]ID{
		IRI("http://example.org/"):   3406135992853528843,
		Text("a"):                    6604222598748334829,
		Tagged("a", "EN"):            8499709996177002512,
		"_b1":                        -8370459955921569770,
		Schema("01", "integer"):      -6464711585837318599,
		Schema("-1", "integer"):      -3458764513820540929,
		Schema("2024-02-29", "date"): -1729382255201105664,
		Schema("1969-12-31T23:59:59", "dateTime"): -576460752303423489,
	} {
		if got := term.ID(); got != want || got.IsInline() && got.Inline() != term {
			t.Errorf("%s has the id %d", term, got)
		}
	}
}
