package settings

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"hyades/internal/base/sqlerr"
	"hyades/internal/base/tz"
	"hyades/internal/format/pgvalue"
)

// change is a value offered for a parameter.
type change struct {
	name, value string
	server      *Server
}

func (c change) invalid() *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for parameter %q: %q", c.name, c.value)
}

// refused is for a value that PostgreSQL would take.
func (c change) refused(supported string) error {
	return sqlerr.Unsupported("%s = %q", c.name, c.value).WithHint("Hyades supports only %s.", supported)
}

func anyText(c change) (string, error) { return c.value, nil }

// only narrows a check to the one value that Hyades has.
func only(check func(change) (string, error), want string) func(change) (string, error) {
	return func(c change) (string, error) {
		value, err := check(c)
		if err == nil && value != want {
			err = c.refused(strconv.Quote(want))
		}
		return value, err
	}
}

func oneOf(choices ...string) func(change) (string, error) {
	return func(c change) (string, error) {
		value := strings.ToLower(c.value)
		if !slices.Contains(choices, value) {
			return "", c.invalid().WithHint("Available values: %s.", strings.Join(choices, ", "))
		}
		return value, nil
	}
}

// ParseBool reads the usual spellings of true and false.
func ParseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case on, "true", "t", "yes", "y", "1":
		return true, true
	case off, "false", "f", "no", "n", "0":
		return false, true
	}
	return false, false
}

func boolean(c change) (string, error) {
	switch value, ok := ParseBool(c.value); {
	case !ok:
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "parameter %q requires a Boolean value", c.name)
	case value:
		return on, nil
	}
	return off, nil
}

func integer(least, most int) func(change) (string, error) {
	return func(c change) (string, error) {
		n, err := strconv.Atoi(strings.TrimSpace(c.value))
		if err != nil || n < least || n > most {
			return "", c.invalid().WithHint("It takes an integer from %d to %d.", least, most)
		}
		return strconv.Itoa(n), nil
	}
}

var durationUnits = []struct {
	name string
	size time.Duration
}{{"d", 24 * time.Hour}, {"h", time.Hour}, {"min", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}, {"us", time.Microsecond}, {"", time.Millisecond}}

func parseDuration(text string) (time.Duration, bool) {
	text = strings.TrimSpace(text)
	number := strings.TrimRight(text, "dhminsu")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	for _, unit := range durationUnits {
		if err == nil && text[len(number):] == unit.name {
			ms := math.RoundToEven(n * float64(unit.size) / float64(time.Millisecond))
			return time.Duration(ms) * time.Millisecond, ms >= 0 && ms <= math.MaxInt32
		}
	}
	return 0, false
}

func duration(c change) (string, error) {
	d, ok := parseDuration(c.value)
	if !ok {
		return "", c.invalid().WithHint("It takes 0 to %d milliseconds, or a number with the unit us, ms, s, min, h or d.", math.MaxInt32)
	}
	for _, unit := range durationUnits {
		if d > 0 && d%unit.size == 0 {
			return fmt.Sprintf("%d%s", d/unit.size, unit.name), nil
		}
	}
	return "0", nil
}

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]`)

func encoding(c change) (string, error) {
	switch notAlphanumeric.ReplaceAllString(strings.ToLower(c.value), "") {
	case "utf8", "unicode":
		return "UTF8", nil
	case "sqlascii": // asks for no conversion
		return "SQL_ASCII", nil
	}
	return "", c.refused("UTF8")
}

func dateStyle(c change) (string, error) {
	for word := range strings.SplitSeq(strings.ToLower(c.value), ",") {
		switch strings.TrimSpace(word) {
		case "iso", "mdy", "us", "noneuro", "noneuropean", "default":
		case "sql", "postgres", "german", "dmy", "ymd", "euro", "european":
			return "", c.refused(`"ISO, MDY"`)
		default:
			return "", c.invalid()
		}
	}
	return "ISO, MDY", nil
}

func isolation(c change) (string, error) {
	level, err := oneOf("serializable", "repeatable read", "read committed", "read uncommitted")(c)
	if level == "serializable" {
		return "", sqlerr.Unsupported("isolation level SERIALIZABLE").
			WithHint("Transactions have snapshot isolation, which PostgreSQL calls REPEATABLE READ.")
	}
	return level, err
}

func nameList(c change) (string, error) {
	if _, ok := SplitNames(c.value); !ok {
		return "", c.invalid().WithDetail("List syntax is invalid.")
	}
	return c.value, nil
}

// timeZone returns a zone's name as PostgreSQL shows it.
func timeZone(c change) (string, error) {
	name := c.value
	if hours, err := strconv.Atoi(name); err == nil { // which count eastward, unlike a POSIX offset
		name = fmt.Sprintf("<%+03d>%+03d", hours, -hours)
		if hours == 0 {
			name = "<+00>-00"
		}
	}
	zone, found := pgvalue.LoadZone(name)
	if !found {
		return "", c.invalid()
	}
	if _, known := tz.DatabaseName(zone); !known {
		return "", c.refused("named zones, such as Asia/Kolkata, and offsets of whole hours")
	}
	return zone.String(), nil
}
