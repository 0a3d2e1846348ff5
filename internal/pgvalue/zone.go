package pgvalue

import (
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a node may run where the system has no zone files

	"github.com/puzpuzpuz/xsync/v4"
)

// abbreviations gives the minutes east of UTC of the usual abbreviations, with
// the meanings that PostgreSQL picks by default.
var abbreviations = map[string]int64{
	"z": 0, "zulu": 0, "utc": 0, "uct": 0, "ut": 0, "gmt": 0, "wet": 0,
	"hst": -600, "akst": -540, "akdt": -480, "pst": -480, "pdt": -420, "mst": -420, "mdt": -360,
	"cst": -360, "cdt": -300, "est": -300, "edt": -240, "ast": -240, "adt": -180, "nst": -210, "ndt": -150,
	"brt": -180, "brst": -120, "cot": -300, "pet": -300,
	"bst": 60, "cet": 60, "cest": 120, "met": 60, "mest": 120, "mez": 60, "mesz": 120, "eet": 120, "eest": 180,
	"wat": 60, "sast": 120, "eat": 180, "ist": 120, "idt": 180, "pkt": 300, "npt": 345, "ict": 420,
	"hkt": 480, "myt": 480, "pht": 480, "jst": 540, "kst": 540,
	"awst": 480, "acst": 570, "acdt": 630, "aest": 600, "aedt": 660, "nzst": 720, "nzdt": 780,
}

// shiftingAbbreviations have meant more than one offset, which their zone's history gives.
var shiftingAbbreviations = map[string]string{"msk": "Europe/Moscow", "sgt": "Asia/Singapore"}

// zones caches by lower-case name, so the zone database bounds it.
var zones = xsync.NewMap[string, *time.Location]()

var (
	zoneWord    = regexp.MustCompile(`[a-z]+`)
	zoneName    = regexp.MustCompile(`^[a-z][a-z0-9_+-]*(/[a-z][a-z0-9_+-]*){0,2}$`)
	posixOffset = regexp.MustCompile(`^[a-z]+([-+]?)(\d{1,2})(?::([0-5]\d))?$`)
)

// oddWords are the words in zone names that are not simply capitalized.
var oddWords = strings.Fields("UTC UCT GMT US GB NZ CHAT PRC ROC ROK SU CET EET MET WET EST EDT CST CDT MST MDT PST PDT HST " +
	"ACT LHI NSW IN au es of McMurdo DumontDUrville ComodRivadavia DeNoronha EasterIsland BajaNorte BajaSur")

// LoadZone finds a time zone by its name in any case, or by a POSIX offset such as UTC+3 (west).
func LoadZone(name string) (*time.Location, bool) {
	lower := strings.ToLower(name)
	if zone, ok := zones.Load(lower); ok {
		return zone, true
	}
	if zoneName.MatchString(lower) && lower != "local" {
		if zone, err := time.LoadLocation(zoneWord.ReplaceAllStringFunc(lower, capitalize)); err == nil {
			zones.Store(lower, zone)
			return zone, true
		}
	}
	parts := posixOffset.FindStringSubmatch(lower)
	if parts == nil {
		return nil, false
	}
	hours, _ := strconv.Atoi(parts[2])
	minutes, _ := strconv.Atoi(parts[3])
	east := -(hours*3600 + minutes*60)
	if parts[1] == "-" {
		east = -east
	}
	return time.FixedZone(strings.ToUpper(name), east), true
}

func capitalize(word string) string {
	for _, odd := range oddWords {
		if strings.EqualFold(word, odd) {
			return odd
		}
	}
	return strings.ToUpper(word[:1]) + word[1:]
}

// offsetAt returns the seconds east of UTC at an instant.
func offsetAt(zone *time.Location, unix int64) int64 {
	if zone == time.UTC {
		return 0
	}
	_, offset := time.Unix(unix, 0).In(zone).Zone()
	return int64(offset)
}

// abbreviated returns the offset that an abbreviation last stood for in a zone
// at about a time, or else the first that it stood for later.
func abbreviated(zone *time.Location, abbreviation string, unix int64) (offset int64, used bool) {
	const horizon = 1 << 31 // after this, rules only repeat
	from := time.Unix(min(unix, horizon), 0).In(zone)
	for _, backward := range []bool{true, false} {
		for at, more := from, true; more && at.Unix() <= horizon; {
			if name, offset := at.Zone(); strings.EqualFold(name, abbreviation) {
				return int64(offset), true
			}
			if start, end := at.ZoneBounds(); backward {
				at, more = start.Add(-time.Second), !start.IsZero()
			} else {
				at, more = end, !end.IsZero() && end.After(at)
			}
		}
	}
	return 0, false
}

// localOffset returns the offset of a wall-clock time. As in PostgreSQL, a time
// that occurs twice is the later one, and a skipped time keeps the old offset.
func localOffset(zone *time.Location, local int64) int64 {
	if after := offsetAt(zone, local+secondsPerDay); offsetAt(zone, local-after) == after {
		return after
	}
	return offsetAt(zone, local-secondsPerDay)
}
