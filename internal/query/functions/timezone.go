package functions

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/udf"
	"hyades/internal/format/pgvalue"
)

// optionalZone finds a session's zone; an empty name gives nil.
func optionalZone(name string) (*time.Location, error) {
	if name == "" {
		return nil, nil
	}
	if zone, ok := pgvalue.LoadZone(name); ok {
		return zone, nil
	}
	return nil, invalid(`time zone "%s" not recognized`, pgvalue.Excerpt([]byte(name)))
}

// ZoneReading says what an abbreviation stands for if it has had several meanings.
type ZoneReading string

const (
	// ByMeaning is AT TIME ZONE's reading: MSK is Moscow's standard time, in summer too.
	ByMeaning ZoneReading = "meaning"
	// ByPlace is date_trunc's: MSK is whatever time Moscow kept.
	ByPlace ZoneReading = "place"
)

// FindZone finds the zone that a function's argument names.
func FindZone(name string, reading ZoneReading, session *time.Location) (pgvalue.Zone, error) {
	zone, err := pgvalue.FindZone(name, pgvalue.Settings{Zone: session})
	if reading == ByPlace && zone.Shifts() {
		return pgvalue.Zone{Place: zone.Place}, nil
	}
	return zone, err
}

// atZone takes a zone, a ZoneReading and the session's zone.
func atZone(convert func(arrow.Timestamp, pgvalue.Zone) (arrow.Timestamp, error)) func(settings []string) (udf.Kernel, error) {
	return func(settings []string) (udf.Kernel, error) {
		session, err := optionalZone(settings[2])
		if err != nil {
			return nil, err
		}
		zone, err := FindZone(settings[0], ZoneReading(settings[1]), session)
		return func(in []udf.Value, out *udf.Result) error {
			out.Int = in[0].Int
			if isInfinite(out.Int) {
				return nil
			}
			converted, err := convert(arrow.Timestamp(out.Int), zone)
			out.Int = int64(converted)
			return err
		}, err
	}
}

// toLocal returns an instant's wall-clock time in a zone.
func toLocal(at arrow.Timestamp, zone pgvalue.Zone) (arrow.Timestamp, error) {
	return addMicros(at, zone.OffsetAt(wholeSeconds(at))*second)
}

// fromLocal reads a wall-clock time in a zone.
func fromLocal(local arrow.Timestamp, zone pgvalue.Zone) (arrow.Timestamp, error) {
	return addMicros(local, -zone.LocalOffset(wholeSeconds(local))*second)
}

func wholeSeconds(micros arrow.Timestamp) int64 { return time.UnixMicro(int64(micros)).Unix() }

func addMicros(at arrow.Timestamp, micros int64) (arrow.Timestamp, error) {
	sum := at + arrow.Timestamp(micros)
	overflowed := (sum < at) != (micros < 0)
	if overflowed || sum < pgvalue.FirstTimestamp || sum == infinity {
		return 0, errTimestampRange
	}
	return sum, nil
}
