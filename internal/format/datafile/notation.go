package datafile

import (
	"bytes"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// marks lists the decimal marks. What differs between them is kept in arrays in this order.
var marks = [...]DecimalMark{Point, Comma}

// habit is a set of the ways in which a number, as people write it, differs from a plain one.
type habit uint8

const (
	decimalComma habit = 1 << iota // 12,5
	markedGroups                   // 1,234 or 1.234
	spacedGroups                   // 1 234 or 1'234
	brackets                       // (42)
	otherMinus                     // −42 or 42-
	wideDigits                     // ４２
	dashForZero                    // $ -, as the accounting format shows it
)

// notation is how a number was written.
type notation struct {
	habits habit
	unit   string // a currency, or %
}

// longestNumber bounds the text that is tried as a number in people's notation.
const longestNumber = 100

// read parses a cell that has the given decimal mark. It returns the number's plain
// text, which it may build in buffer, or nil if the cell is not a number.
func (n *number) read(buffer, text []byte, f form, mark DecimalMark) ([]byte, notation) {
	if n.parse(text) && (mark != Comma || f == machine || bytes.IndexByte(text, '.') < 0) {
		n.code = n.code && f != machine
		return text, notation{}
	}
	if f == machine || len(text) > longestNumber || startsWithWord(text) {
		return nil, notation{}
	}
	digits, sign, written := unwrap(text)
	if sign == '-' && !bytes.ContainsAny(digits, "0123456789") {
		if rest, unit := cutUnit(text); string(rest) == "-" && unit != "" && unit != "%" {
			digits, sign, written = []byte("0"), 0, notation{dashForZero, unit}
		}
	}
	if bytes.IndexByte(digits, '/') >= 0 || bytes.Count(digits, []byte("-")) > 1 { // a date
		return nil, notation{}
	}
	plain := buffer[:0]
	if sign != 0 {
		plain = append(plain, sign)
	}
	plain, habits := appendPlain(plain, digits, mark)
	if !n.parse(plain) {
		return nil, notation{}
	}
	if sign == '+' && written.unit != "" { // +5% is no telephone number
		plain = plain[1:]
		n.parse(plain)
	}
	written.habits |= habits
	return plain, written
}

// startsWithWord passes over most text quickly. No currency has four letters.
func startsWithWord(text []byte) bool {
	letters := 0
	for letters < len(text) && letters < 4 && (text[letters]|0x20)-'a' < 26 {
		letters++
	}
	return letters == min(4, len(text))
}

// isNumber reports whether text is a number with either decimal mark.
func isNumber(text []byte) bool {
	return slices.ContainsFunc(marks[:], func(mark DecimalMark) bool {
		plain, _ := new(number).read(nil, text, bare, mark)
		return plain != nil
	})
}

// unwrap takes the sign and the unit from around a number's digits, in whichever order they stand.
func unwrap(text []byte) (digits []byte, sign byte, written notation) {
	const minus = "\u2212"
	if bytes.Contains(text, []byte("\xef\xbc")) { // the block of full-width forms
		text = width.Narrow.Bytes(text)
		written.habits = wideDigits
	}
	for len(text) > 1 && (!isDigit(text[0]) || !isDigit(text[len(text)-1])) {
		first, last := text[0], text[len(text)-1]
		switch {
		case sign == 0 && (first == '-' || first == '+'):
			sign = first
			text = text[1:]
		case sign == 0 && first == '(' && last == ')':
			sign = '-'
			text = bytes.TrimSpace(text[1 : len(text)-1])
			written.habits |= brackets
		case sign == 0 && bytes.HasPrefix(text, []byte(minus)):
			sign = '-'
			text = text[len(minus):]
			written.habits |= otherMinus
		case sign == 0 && last == '-':
			sign = '-'
			text = text[:len(text)-1]
			written.habits |= otherMinus
		case written.unit == "":
			text, written.unit = cutUnit(text)
			if written.unit == "" {
				return text, sign, written
			}
		default:
			return text, sign, written
		}
	}
	return text, sign, written
}

// currencyNames count as currencies when a space parts them from the number.
var currencyNames = []string{"USD", "EUR", "GBP", "JPY", "CNY", "CHF", "CAD", "AUD", "NZD", "INR", "BRL", "MXN", "SEK", "NOK", "DKK", "PLN", "CZK", "ZAR", "kr", "zł", "Kč"}

// cutUnit takes a currency from either end of text, or a percent sign from its end.
func cutUnit(text []byte) (rest []byte, unit string) {
	if last, size := utf8.DecodeLastRune(text); last == '%' || unicode.Is(unicode.Sc, last) {
		return bytes.TrimSpace(text[:len(text)-size]), string(last)
	}
	country := len(text) - len(bytes.TrimLeft(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")) // as in R$ and US$
	if symbol, size := utf8.DecodeRune(text[country:]); unicode.Is(unicode.Sc, symbol) && (country == 0 || country <= 2 && symbol == '$') {
		return bytes.TrimSpace(text[country+size:]), string(text[:country+size])
	}
	if i := bytes.IndexFunc(text, unicode.IsSpace); i > 0 && slices.Contains(currencyNames, string(text[:i])) {
		return bytes.TrimSpace(text[i:]), string(text[:i])
	}
	if i := bytes.LastIndexFunc(text, unicode.IsSpace); i > 0 && slices.Contains(currencyNames, string(bytes.TrimSpace(text[i:]))) {
		return bytes.TrimSpace(text[:i]), string(bytes.TrimSpace(text[i:]))
	}
	return text, ""
}

// appendPlain appends digits without the separators between thousands, and with a
// point for the decimal mark. It returns nil if the separators are misplaced.
func appendPlain(out, digits []byte, mark DecimalMark) ([]byte, habit) {
	decimal, thousands := byte('.'), ','
	if mark == Comma {
		decimal, thousands = ',', '.'
	}
	whole, fraction, hasFraction := bytes.Cut(digits, []byte{decimal})
	if len(digits) == 0 || hasFraction && (len(fraction) == 0 || !isDigit(fraction[0])) {
		return nil, 0
	}
	var (
		habits    habit
		separator rune
		sizes     = make([]int, 1, 8) // of the groups of digits
	)
	for _, r := range string(whole) {
		switch {
		case '0' <= r && r <= '9':
			out = append(out, byte(r))
			sizes[len(sizes)-1]++
			continue
		case separator != 0 && r != separator:
			return nil, 0
		case r == thousands:
			habits = markedGroups
		case r == ' ', r == '\u00a0', r == '\u202f', r == '\u2009', r == '\'', r == '’':
			habits = spacedGroups
		default:
			return nil, 0
		}
		separator = r
		sizes = append(sizes, 0)
	}
	if separator != 0 && (whole[0] == '0' || !inThousands(sizes, separator)) {
		return nil, 0
	}
	if hasFraction {
		out = append(append(out, '.'), fraction...)
		if mark == Comma {
			habits |= decimalComma
		}
	}
	return out, habits
}

// inThousands reports whether groups of digits have the sizes of 12,345,678, or of India's 1,23,45,678.
func inThousands(sizes []int, separator rune) bool {
	first, middle, last := sizes[0], sizes[1:len(sizes)-1], sizes[len(sizes)-1]
	all := func(size int) bool { return !slices.ContainsFunc(middle, func(n int) bool { return n != size }) }
	return first > 0 && last == 3 && (first <= 3 && all(3) || first <= 2 && all(2) && separator == ',')
}
