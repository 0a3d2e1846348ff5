package functions

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

var numberField = regexp.MustCompile(`^()([,.09]|EEEE|FM|MI|PL|PR|RN|SG|SP|TH|[BCDGLSV]|eeee|fm|mi|pl|pr|rn|sg|sp|th|[bcdglsv])()`)

// numberFormat is a format of to_char or to_number, in the locale C.
type numberFormat struct {
	pieces       []formatPiece
	whole, scale int // digit positions before and after the point
	// Zeros are shown from this position before the point on, and up to this one after it.
	firstZero, lastZero int
	has                 map[string]bool
	signFirst           bool // S comes before the last whole digit
	lateSeparator       bool // a group separator has no whole digit after it
}

var numberFormats memo[string, *numberFormat]

func compileNumberFormat(format string) (*numberFormat, error) {
	return numberFormats.get(format, func() (*numberFormat, error) {
		pieces, err := splitFormat(format, numberField)
		f := &numberFormat{pieces: pieces, firstZero: maxFormatBytes, has: map[string]bool{}}
		for i := 0; err == nil && i < len(pieces); i++ {
			pieces[i].field = strings.Replace(pieces[i].field, "D", ".", 1)
			if pieces[i].field == "G" {
				pieces[i].field = ","
			}
			err = f.note(pieces[i].field)
		}
		return f, err
	})
}

func (f *numberFormat) note(field string) error {
	isSign := func(field string) bool { return field == "MI" || field == "PL" || field == "SG" }
	switch isDigit := field == "0" || field == "9"; {
	case field == "EEEE" || field == "RN" || field == "V":
		return sqlerr.Unsupported(`the number format "%s"`, field)
	case field == "." && f.has["."], isDigit && f.has["PR"], isSign(field) && f.has["S"],
		(field == "S" || field == "PR") && (f.has["S"] || f.has["PR"] || f.placesSign()):
		return sqlerr.New(sqlerr.SyntaxError, `the number format cannot have "%s" there`, field)
	case isDigit && f.has["."]:
		f.scale++
		if field == "0" {
			f.lastZero = f.scale
		}
	case isDigit:
		if field == "0" {
			f.firstZero = min(f.firstZero, f.whole)
		}
		f.whole, f.signFirst, f.lateSeparator = f.whole+1, f.has["S"], false
	case field == ",":
		f.lateSeparator = true
	}
	f.has[field] = true
	return nil
}

// placesSign reports whether the sign has a position of its own.
func (f *numberFormat) placesSign() bool { return f.has["MI"] || f.has["PL"] || f.has["SG"] }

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
	good := map[schema.Kind]int{schema.Float4: 6, schema.Float8: 15}[kind]
	if good == 0 {
		exact, _ := new(big.Rat).SetString(number) // the engine spelled it
		digits = exact.FloatString(f.scale)
		negative = digits[0] == '-' && strings.Trim(digits, "-0.") != ""
		return strings.TrimPrefix(digits, "-"), negative, nil
	}
	if strings.ContainsAny(number, "NI") {
		return "", false, sqlerr.Unsupported("to_char of NaN or infinity")
	}
	x, _ := strconv.ParseFloat(number, map[schema.Kind]int{schema.Float4: 32, schema.Float8: 64}[kind])
	whole := len(strconv.FormatFloat(max(x, -x), 'f', 0, 64))
	digits, negative = strings.CutPrefix(strconv.FormatFloat(x, 'f', max(0, min(f.scale, good-whole)), 64), "-")
	return digits, negative, nil
}

// cells returns the text of each digit position and of the point, in order; a space is a blank.
func (f *numberFormat) cells(digits string) string {
	whole, fraction, pointed := strings.Cut(digits, ".")
	if len(whole) > f.whole {
		return strings.Repeat("#", f.whole) + "." + strings.Repeat("#", len(fraction))
	}
	if f.has["FM"] {
		fraction = fraction[:max(len(strings.TrimRight(fraction, "0")), min(f.lastZero, len(fraction)))]
	}
	if whole == "0" && f.has["."] && f.scale > 0 && fraction != "" {
		whole = ""
	}
	padding := f.whole - len(whole)
	zeros := max(0, padding-f.firstZero)
	cells := strings.Repeat(" ", padding-zeros) + strings.Repeat("0", zeros) + whole
	if pointed {
		cells += "." + fraction
	}
	return cells
}

func formatNumber(args []string) (string, error) {
	f, err := compileNumberFormat(args[2])
	if err != nil {
		return "", err
	}
	digits, negative, err := f.decimalDigits(schema.Kind(args[0]), args[1])
	if err != nil {
		return "", err
	}
	switch {
	case f.lateSeparator && f.has["."] && f.has["FM"]:
		return "", sqlerr.Unsupported("a group separator after the whole digits, in a number format with FM,")
	case f.has["TH"] && f.whole == 0 && !f.has["."]:
		return "", sqlerr.Unsupported("TH in a number format that has no digits")
	}
	// PostgreSQL's result ends at the first position for which the number has no character.
	whole, fraction, _ := strings.Cut(digits, ".")
	needed := f.scale
	if f.has["FM"] {
		needed = f.lastZero
	}
	endsEarly := f.has["."] && (f.scale == 0 || fraction == "" && len(whole) <= f.whole || len(fraction) < needed)
	// choose picks by the sign, and drops a blank in fill mode.
	choose := func(plus, minus string) string {
		if negative {
			plus = minus
		}
		if f.has["FM"] {
			return strings.TrimSpace(plus)
		}
		return plus
	}
	before, after := choose(" ", "-"), ""
	switch {
	case f.has["MI"] || f.has["SG"]:
		before = ""
	case f.has["PR"]:
		before, after = choose(" ", "<"), choose(" ", ">")
	case f.signFirst:
		before = choose("+", "-")
	case f.has["S"]:
		before, after = "", choose("+", "-")
	}
	var out strings.Builder
	cells, started := f.cells(digits), false
	for _, p := range f.pieces {
		switch p.field {
		case "0", "9", ".":
			if cells == "" && endsEarly {
				return out.String(), nil
			}
			if cells == "" {
				continue
			}
			if cells[0] != ' ' && !started {
				started = true
				out.WriteString(before)
			}
			out.WriteString(choose(cells[:1], cells[:1]))
			cells = cells[1:]
			if cells == "" && (fraction != "" || !f.has["."] || p.field == ".") || cells == "." && !f.has["."] {
				out.WriteString(after)
			}
		case ",":
			separator := " "
			if started {
				separator = ","
			}
			out.WriteString(choose(separator, separator))
		case "MI":
			out.WriteString(choose(" ", "-"))
		case "PL":
			out.WriteString(choose("+", " "))
		case "SG":
			out.WriteString(choose("+", "-"))
		case "L":
			out.WriteByte(' ')
		case "TH":
			if !negative && !f.has["."] && len(digits) <= f.whole {
				out.WriteString(ordinalSuffix(digits, p.spelled))
			}
		case "":
			out.WriteString(p.spelled)
		}
	}
	return out.String(), nil
}
