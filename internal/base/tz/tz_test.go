package tz

import "testing"

// The engine searches a zone's transitions one by one, so those that the rule gives must be left out.
func TestARuleTakesOverAsEarlyAsItCan(t *testing.T) {
	for name, want := range map[string]int{
		"America/New_York": 2007, "Europe/Paris": 1996, "Europe/Dublin": 1996, "Australia/Sydney": 2008, "Asia/Jerusalem": 2013, "Asia/Tokyo": 0,
	} {
		history, _ := HistoryOf(name)
		if _, got := history.Irregular(); got != want {
			t.Errorf("the rule of %s holds from %d, want %d", name, got, want)
		}
	}
}
