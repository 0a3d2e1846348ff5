package functions

import (
	"cmp"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
)

// seriesElementBytes is about what an element takes, as a string and then as JSON.
const seriesElementBytes = 96

// zonedSeries is generate_series in a zone whose offset changes. It takes the start, the
// stop, the step and the zone, and gives an array of microseconds. The account bounds it.
func zonedSeries(account *scratch.Account, args []string) (string, error) {
	at, stop, step := timestamp(args[0]), timestamp(args[1]), readInterval(args[2])
	place, err := optionalZone(args[3])
	if err != nil {
		return "", err
	}
	direction := step.sign()
	switch {
	case direction == 0:
		return "", invalid("step size cannot equal zero")
	case max(at, stop) == infinity || min(at, stop) == -infinity:
		return "", sqlerr.Unsupported("generate_series with an infinite bound")
	}
	var elements []string
	for cmp.Compare(at, stop) != direction {
		if err := cmp.Or(account.Err(), account.Charge(seriesElementBytes)); err != nil {
			return "", err
		}
		elements = append(elements, strconv.FormatInt(int64(at), 10))
		at, err = addInterval(at, step, pgvalue.Zone{Place: place})
		if err != nil {
			return "", err
		}
	}
	return pack(elements), nil
}

// sign counts a month as 30 days, and a day as 24 hours.
func (v interval) sign() int {
	days := v.months*30 + v.days + v.micros/day
	return cmp.Or(cmp.Compare(days, 0), cmp.Compare(v.micros%day, 0))
}

// addInterval adds the months and then the days by the wall clock, and then the time.
func addInterval(at arrow.Timestamp, v interval, zone pgvalue.Zone) (_ arrow.Timestamp, err error) {
	for _, part := range []interval{{months: v.months}, {days: v.days}} {
		if part == (interval{}) {
			continue
		}
		local := time.UnixMicro(int64(at)).UTC().Add(time.Duration(zone.OffsetAt(wholeSeconds(at))) * time.Second)
		moved := local.AddDate(0, int(part.months), 0)
		if moved.Day() != local.Day() { // the month is shorter, and AddDate has gone on into the next
			moved = moved.AddDate(0, 0, -moved.Day())
		}
		moved = moved.AddDate(0, 0, int(part.days))
		if !time.UnixMicro(moved.UnixMicro()).Equal(moved) {
			return 0, errTimestampRange
		}
		at, err = fromLocal(arrow.Timestamp(moved.UnixMicro()), zone)
		if err != nil {
			return 0, err
		}
	}
	return addMicros(at, v.micros)
}
