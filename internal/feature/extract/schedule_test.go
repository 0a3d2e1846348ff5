package extract

import (
	"testing"
	"time"

	"hyades/internal/base/schema"
)

func TestWhenARefreshIsDue(t *testing.T) {
	at := func(text string) time.Time {
		when, _ := time.Parse(time.DateTime, text)
		return when
	}
	every := schema.Options{{Name: "every", Value: "15 minutes"}, {Name: "retries", Value: "2"}}
	paris := func(cron string) schema.Options {
		return schema.Options{{Name: "cron", Value: cron}, {Name: "timezone", Value: "Europe/Paris"}}
	}
	for _, c := range []struct {
		name              string
		options           schema.Options
		last, retry, want string
		failures          int
	}{
		{"no schedule", nil, "2024-01-01 10:07:00", "2024-01-01 10:08:00", "", 1},
		{"equal intervals coincide", every, "2024-01-01 10:07:00", "", "2024-01-01 10:15:00", 0},
		{"on the dot", every, "2024-01-01 10:15:00", "", "2024-01-01 10:30:00", 0},
		{"a retry comes first", every, "2024-01-01 10:00:00", "2024-01-01 10:00:04", "2024-01-01 10:00:04", 2},
		{"no retries left", every, "2024-01-01 10:00:00", "2024-01-01 10:00:08", "2024-01-01 10:15:00", 3},
		{"the back-off outlasts the interval", every, "2024-01-01 10:14:00", "2024-01-01 10:19:00", "2024-01-01 10:19:00", 9},
		{"winter", paris("30 2 * * *"), "2024-01-01 10:00:00", "", "2024-01-02 01:30:00", 0},
		{"summer weekdays", paris("0 6 * * MON-FRI"), "2024-07-05 10:00:00", "", "2024-07-08 04:00:00", 0},
		{"an hour that is skipped", paris("30 2 * * *"), "2024-03-30 10:00:00", "", "2024-03-31 01:30:00", 0},
		{"an hour that comes twice", paris("30 2 * * *"), "2024-10-27 00:30:01", "", "2024-10-27 01:30:00", 0},
		{"a recent change of rules", schema.Options{{Name: "cron", Value: "0 6 * * *"}, {Name: "timezone", Value: "America/Vancouver"}}, "2027-01-15 00:00:00", "", "2027-01-15 13:00:00", 0},
		{"either day, as in cron", paris("0 1 1 * MON"), "2024-01-02 10:00:00", "", "2024-01-08 00:00:00", 0},
	} {
		r, err := readRules(c.options)
		if got := due(r, Freshness{Scheduled: at(c.last), Retry: at(c.retry), Failures: c.failures}); err != nil || !got.Equal(at(c.want)) {
			t.Errorf("%s: got %v (%v), want %s", c.name, got.UTC(), err, c.want)
		}
	}
}
