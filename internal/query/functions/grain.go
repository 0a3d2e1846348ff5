package functions

import (
	"strings"
	"time"
)

// FormatGrain returns the coarsest of a minute, an hour and a day that settles what to_char shows of a timestamp, or 0.
func FormatGrain(format string) time.Duration {
	compiled, err := compileTimeFormat(format)
	if err != nil {
		return 0
	}
	grain := 24 * time.Hour
	for _, p := range compiled.pieces {
		switch field := strings.ReplaceAll(p.field, ".", ""); {
		case isFraction(field) || strings.HasPrefix(field, "SS") || field == "TZ": // a zone may be renamed at any time
			return 0
		case field == "MI":
			grain = time.Minute
		case field == "AM" || field == "PM" || strings.HasPrefix(field, "HH"):
			grain = min(grain, time.Hour)
		}
	}
	return grain
}
