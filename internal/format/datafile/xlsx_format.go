package datafile

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// cellFormat is the part of a number's display that says what the number is. The rest, such as its rounding, is ignored.
type cellFormat struct {
	calendar, clock bool
	elapsed         bool // the clock goes past 24 hours
	// digits is the width of a format such as 00000, which restores the leading zeros of a postal code.
	digits int
}

func (x *xlsx) readFormats(name string) error {
	var styles struct {
		Codes []struct {
			ID   int    `xml:"numFmtId,attr"`
			Code string `xml:"formatCode,attr"`
		} `xml:"numFmts>numFmt"`
		Cells []struct {
			ID int `xml:"numFmtId,attr"`
		} `xml:"cellXfs>xf"`
	}
	if err := x.decode(name, &styles); err != nil {
		return err
	}
	codes := map[int]string{}
	for _, format := range styles.Codes {
		codes[format.ID] = format.Code
	}
	for _, style := range styles.Cells {
		x.formats = append(x.formats, newCellFormat(style.ID, codes[style.ID]))
	}
	return nil
}

// literals matches the parts of a format code that are not placeholders, except elapsed time.
var literals = regexp.MustCompile(`(?i)"[^"]*"|[\\_*].|\[[^\]hms][^\]]*\]|\[magenta\]|general|am/pm`)

// newCellFormat goes by a format's code, or by its id if it is built in and so has none.
func newCellFormat(id int, code string) cellFormat {
	within := func(low, high int) bool { return code == "" && low <= id && id <= high }
	placeholders := strings.ToLower(literals.ReplaceAllString(code, ""))
	switch {
	case len(code) > 1 && strings.Trim(code, "0") == "":
		return cellFormat{digits: len(code)}
	case strings.ContainsAny(placeholders, "yd"):
		return cellFormat{calendar: true}
	case strings.ContainsAny(placeholders, "hs"), within(18, 21), within(32, 33), within(45, 47):
		return cellFormat{clock: true, elapsed: within(46, 46) || strings.Contains(placeholders, "[")}
	case strings.Contains(placeholders, "m"), within(14, 22), within(27, 36), within(50, 58):
		return cellFormat{calendar: true}
	}
	return cellFormat{}
}

// A workbook's dates are from the year 1 to 9999. Excel has none before 1900, but other programs count back from it.
const (
	firstSerial = -693_593
	lastSerial  = 2_958_466
)

// number spells a stored number as its format means it.
func (x *xlsx) number(stored string, format cellFormat) (string, form) {
	stored = strings.TrimSpace(stored)
	value, err := strconv.ParseFloat(stored, 64)
	switch {
	case err != nil:
		return stored, bare
	case (format.calendar && value >= firstSerial || format.clock && value >= 0) && value < lastSerial:
		// A format that shows only the time of day may hide a date.
		return x.moment(value, format.calendar || !format.elapsed && value > 366), machine
	case strings.ContainsAny(stored, ".eE"):
		stored = strconv.FormatFloat(value, 'f', -1, 64)
	}
	if len(stored) < format.digits && isWhole(stored) {
		return strings.Repeat("0", format.digits-len(stored)) + stored, bare
	}
	return stored, machine
}

// moment spells a serial number of days. A workbook keeps time to the millisecond.
func (x *xlsx) moment(serial float64, calendar bool) string {
	const day = 24 * 60 * 60 * 1000
	ms := int64(math.Round(serial * day))
	if !calendar {
		return fmt.Sprintf("%02d:%s", ms/3_600_000, time.UnixMilli(ms).UTC().Format("04:05.999"))
	}
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if x.epoch1904 {
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if 0 <= serial && serial < 60 { // the format counts a 29 February 1900
		ms += day
	}
	layout := "2006-01-02 15:04:05.999"
	if ms%day == 0 {
		layout = time.DateOnly
	}
	return time.UnixMilli(epoch.UnixMilli() + ms).UTC().Format(layout)
}
