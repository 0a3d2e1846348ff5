package functions

import (
	"cmp"
	"regexp"
	"strings"

	"hyades/internal/base/udf"
)

// timeFormatKernels take a format. All but that of an interval then take a zone, which is empty if the type has none.
var timeFormatKernels = map[string]udf.Function{
	"pg_format_timestamp":   withSettings(udf.Text, udf.Timestamp, formatTimestamp),
	"pg_format_timestamptz": withSettings(udf.Text, udf.TimestampTZ, formatTimestamp),
	"pg_format_date":        withSettings(udf.Text, udf.Date, formatDate),
	"pg_format_interval":    withSettings(udf.Text, udf.Interval, formatInterval),
	"pg_scan_date":          withSettings(udf.Date, udf.Text, scanMoment),
	"pg_scan_timestamptz":   withSettings(udf.TimestampTZ, udf.Text, scanMoment),
}

// timeField matches a prefix, a field and a suffix. Longer fields come before their beginnings.
var timeField = func() *regexp.Regexp {
	const fields = `A\.D\.|A\.M\.|B\.C\.|P\.M\.|AD|AM|BC|PM|CC|DAY|DDD|DD|DY|FF[1-6]|FX|HH24|HH12|HH|IDDD|ID|IW|IYYY|IYY|IY|I|J|MI|MM|MONTH|MON|MS|OF|Q|RM|` +
		`SSSSS|SSSS|SS|TZH|TZM|TZ|US|WW|W|Y,YYY|YYYY|YYY|YY|Y`
	return regexp.MustCompile(`^(FM|fm|TM|tm)?(?:(Month|Mon|Day|Dy|` + fields + `|` + strings.ToLower(fields) + `|D|d)(TH|th|SP)?)?`)
}()

// timeFormat is a compiled format of to_char, to_date or to_timestamp.
type timeFormat struct {
	pieces []formatPiece
	// steps and then ending write a value.
	steps  []writingStep
	ending string
	// calendarField is the first that an interval lacks, as it was written.
	calendarField string
	// reading has what each piece reads, and fixed is set if the format has a fixedLayout.
	reading []readingStep
	fixed   *fixedLayout
}

// writingStep is some literal text and the field after it.
type writingStep struct {
	text  string
	field fieldWriter
}

var timeFormats memo[*timeFormat]

func compileTimeFormat(format string) (*timeFormat, error) {
	return timeFormats.get(format, "", func(format, _ string) (*timeFormat, error) {
		pieces, err := splitFormat(format, timeField)
		f := &timeFormat{pieces: pieces, reading: readingSteps(pieces), fixed: fixedLayoutOf(pieces)}
		var text strings.Builder
		for _, p := range pieces {
			if p.field == "" {
				text.WriteString(p.spelled)
				continue
			}
			field, ofInterval := writerOf(p)
			if !ofInterval {
				f.calendarField = cmp.Or(f.calendarField, p.spelled)
			}
			f.steps = append(f.steps, writingStep{text.String(), field})
			text.Reset()
		}
		f.ending = text.String()
		return f, err
	})
}

func isFraction(field string) bool {
	return field == "MS" || field == "US" || strings.HasPrefix(field, "FF")
}
