package tree

import "time"

// The functions of time that later steps recognize.
var (
	// AtZone takes the name of a place, as a Constant, and gives a TIMESTAMPTZ as its TIMESTAMP there, or the reverse.
	AtZone = Named("timezone")
	// AddMonths and AddDays move a TIMESTAMP, and keep its time of day.
	AddMonths = Template("", "($1 + to_months($2))")
	AddDays   = Template("", "($1 - to_days(-$2))")
	// coarse is its first argument. See Coarse.
	coarse = Template("coarse", "$1")
)

// Coarse returns a value with a promise: it reads no column but those of a TIMESTAMP, which it needs only to the
// grain, a minute, an hour or a day. If that TIMESTAMP is the wall clock of an instant, it may also read the clock's offset.
func Coarse(value, timestamp Scalar, grain time.Duration) Scalar {
	return coarse.Call(value.Type(), value, timestamp, Num(grain))
}

// CoarseOf returns what Coarse was given, if it made s.
func CoarseOf(s Scalar) (timestamp Scalar, grain time.Duration, ok bool) {
	call, ok := s.(*Call)
	if !ok || call.Function != coarse {
		return nil, 0, false
	}
	return call.Args[1], time.Duration(call.Args[2].(*Number).Value), true
}

// GrainOf returns the coarsest of a minute, an hour and a day that settles a unit or field of a TIMESTAMP, or 0.
func GrainOf(unit string) time.Duration {
	switch unit {
	case "minute":
		return time.Minute
	case "hour":
		return time.Hour
	case "day", "week", "month", "quarter", "year", "decade", "century", "millennium", "dow", "isodow", "doy", "isoyear":
		return 24 * time.Hour
	}
	return 0
}
