package functions

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"hyades/internal/base/numeric"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/base/udf"
)

// numberFormatKernels take a format, and to_char then the number's kind.
var numberFormatKernels = map[string]udf.Function{
	"pg_format_number": charged(withSettings(udf.Text, udf.Text, formatNumber)),
	"pg_scan_number":   withSettings(udf.Text, udf.Text, scanNumber),
}

var numberField = regexp.MustCompile(`^()([,.09]|EEEE|FM|MI|PL|PR|RN|SG|SP|TH|[BCDGLSV]|eeee|fm|mi|pl|pr|rn|sg|sp|th|[bcdglsv])()`)

// numberFormat is a format of to_char or to_number, in the locale C.
type numberFormat struct {
	pieces       []formatPiece
	whole, scale int // digit positions before and after the point
	// Zeros are shown from this position before the point on, and up to this one after it.
	firstZero, lastZero int
	has                 numberMarks
	zeroFraction        string // the point, and a zero for each position after it
	signFirst           bool   // S comes before the last whole digit
	lateSeparator       bool   // a group separator has no whole digit after it
}

// numberMarks says which of FM, the point, S, PR, MI, PL, SG and TH a format has.
type numberMarks struct{ fill, point, sign, brackets, minus, plus, eitherSign, ordinal bool }

func (m *numberMarks) note(field string) {
	marks := map[string]*bool{"FM": &m.fill, ".": &m.point, "S": &m.sign, "PR": &m.brackets, "MI": &m.minus, "PL": &m.plus, "SG": &m.eitherSign, "TH": &m.ordinal}
	if mark := marks[field]; mark != nil {
		*mark = true
	}
}

var numberFormats memo[*numberFormat]

func compileNumberFormat(format string) (*numberFormat, error) {
	return numberFormats.get(format, "", func(format, _ string) (*numberFormat, error) {
		pieces, err := splitFormat(format, numberField)
		f := &numberFormat{pieces: pieces, firstZero: maxFormatBytes}
		for i := 0; err == nil && i < len(pieces); i++ {
			pieces[i].field = strings.Replace(pieces[i].field, "D", ".", 1)
			if pieces[i].field == "G" {
				pieces[i].field = ","
			}
			err = f.note(pieces[i].field)
		}
		f.zeroFraction = "." + strings.Repeat("0", f.scale)
		return f, err
	})
}

func (f *numberFormat) note(field string) error {
	isSign := func(field string) bool { return field == "MI" || field == "PL" || field == "SG" }
	switch isDigit := field == "0" || field == "9"; {
	case field == "EEEE" || field == "RN" || field == "V":
		return sqlerr.Unsupported(`the number format "%s"`, field)
	case field == "." && f.has.point, isDigit && f.has.brackets, isSign(field) && f.has.sign,
		(field == "S" || field == "PR") && (f.has.sign || f.has.brackets || f.placesSign()):
		return sqlerr.New(sqlerr.SyntaxError, `the number format cannot have "%s" there`, field)
	case isDigit && f.has.point:
		f.scale++
		if field == "0" {
			f.lastZero = f.scale
		}
	case isDigit:
		if field == "0" {
			f.firstZero = min(f.firstZero, f.whole)
		}
		f.whole, f.signFirst, f.lateSeparator = f.whole+1, f.has.sign, false
	case field == ",":
		f.lateSeparator = true
	}
	f.has.note(field)
	return nil
}

// placesSign reports whether the sign has a position of its own.
func (f *numberFormat) placesSign() bool { return f.has.minus || f.has.plus || f.has.eitherSign }

// NumberDigits returns how many digits to_number may read by a format, before the point and after it.
func NumberDigits(format string) (whole, scale int) {
	f, err := compileNumberFormat(format)
	if err != nil {
		return 0, 0
	}
	return f.whole, f.scale
}

// decimalDigits rounds a number of a kind for the format. A float shows no more digits than it has.
func (f *numberFormat) decimalDigits(kind schema.Kind, number string) (digits string, negative bool, _ error) {
	if kind != schema.Float4 && kind != schema.Float8 {
		if _, fraction, _ := strings.Cut(number, "."); len(fraction) <= f.scale { // there is nothing to round
			digits, negative = strings.CutPrefix(number, "-")
			if fraction == "" && f.scale > 0 {
				return digits + f.zeroFraction, negative, nil
			}
			return digits + f.zeroFraction[1+len(fraction):], negative, nil
		}
		exact, err := numeric.Parse(number)
		digits, negative = strings.CutPrefix(exact.Round(f.scale, numeric.HalfAway).String(), "-")
		return digits, negative, err
	}
	good, bits := 15, 64
	if kind == schema.Float4 {
		good, bits = 6, 32
	}
	if strings.ContainsAny(number, "NI") {
		return "", false, sqlerr.Unsupported("to_char of NaN or infinity")
	}
	x, _ := strconv.ParseFloat(number, bits)
	whole := len(strconv.FormatFloat(math.RoundToEven(math.Abs(x)), 'f', -1, 64))
	digits, negative = strings.CutPrefix(strconv.FormatFloat(x, 'f', max(0, min(f.scale, good-whole)), 64), "-")
	return digits, negative, nil
}

// appendCells appends the text of each digit position and of the point, in order; a space is a blank.
func (f *numberFormat) appendCells(cells []byte, digits string) []byte {
	whole, fraction, pointed := strings.Cut(digits, ".")
	if len(whole) > f.whole {
		return append(cells, strings.Repeat("#", f.whole)+"."+strings.Repeat("#", len(fraction))...)
	}
	if f.has.fill {
		fraction = fraction[:max(len(strings.TrimRight(fraction, "0")), min(f.lastZero, len(fraction)))]
	}
	if whole == "0" && f.has.point && f.scale > 0 && fraction != "" {
		whole = ""
	}
	for position := range f.whole - len(whole) {
		if position < f.firstZero {
			cells = append(cells, ' ')
		} else {
			cells = append(cells, '0')
		}
	}
	cells = append(cells, whole...)
	if pointed {
		cells = append(append(cells, '.'), fraction...)
	}
	return cells
}

func formatNumber(settings []string) (udf.Kernel, error) {
	f, err := compileNumberFormat(settings[0])
	kind := schema.Kind(settings[1])
	return func(in []udf.Value, out *udf.Result) error {
		text, err := f.write(out.Buffer(), kind, in[0].Text)
		out.SetBytes(text)
		return err
	}, err
}

func (f *numberFormat) write(out []byte, kind schema.Kind, number string) ([]byte, error) {
	digits, negative, err := f.decimalDigits(kind, number)
	if err != nil {
		return nil, err
	}
	switch {
	case f.lateSeparator && f.has.point && f.has.fill:
		return nil, sqlerr.Unsupported("a group separator after the whole digits, in a number format with FM,")
	case f.has.ordinal && f.whole == 0 && !f.has.point:
		return nil, sqlerr.Unsupported("TH in a number format that has no digits")
	}
	// PostgreSQL's result ends at the first position for which the number has no character.
	whole, fraction, _ := strings.Cut(digits, ".")
	needed := f.scale
	if f.has.fill {
		needed = f.lastZero
	}
	endsEarly := f.has.point && (f.scale == 0 || fraction == "" && len(whole) <= f.whole || len(fraction) < needed)
	// choose picks by the sign, and drops a blank in fill mode.
	choose := func(plus, minus string) string {
		if negative {
			plus = minus
		}
		if f.has.fill && plus == " " {
			return ""
		}
		return plus
	}
	before, after := choose(" ", "-"), ""
	switch {
	case f.has.minus || f.has.eitherSign:
		before = ""
	case f.has.brackets:
		before, after = choose(" ", "<"), choose(" ", ">")
	case f.signFirst:
		before = choose("+", "-")
	case f.has.sign:
		before, after = "", choose("+", "-")
	}
	var short [64]byte
	cells, started := f.appendCells(short[:0], digits), false
	for i := range f.pieces {
		switch p := &f.pieces[i]; p.field {
		case "0", "9", ".":
			if len(cells) == 0 && endsEarly {
				return out, nil
			}
			if len(cells) == 0 {
				continue
			}
			if cells[0] != ' ' && !started {
				started = true
				out = append(out, before...)
			}
			if cells[0] != ' ' || !f.has.fill {
				out = append(out, cells[0])
			}
			cells = cells[1:]
			if len(cells) == 0 && (fraction != "" || !f.has.point || p.field == ".") || string(cells) == "." && !f.has.point {
				out = append(out, after...)
			}
		case ",":
			separator := " "
			if started {
				separator = ","
			}
			out = append(out, choose(separator, separator)...)
		case "MI":
			out = append(out, choose(" ", "-")...)
		case "PL":
			out = append(out, choose("+", " ")...)
		case "SG":
			out = append(out, choose("+", "-")...)
		case "L":
			out = append(out, ' ')
		case "TH":
			if !negative && !f.has.point && len(digits) <= f.whole {
				out = append(out, ordinalSuffix(digits, p.spelled)...)
			}
		case "":
			out = append(out, p.spelled...)
		}
	}
	return out, nil
}
