package functions

import (
	"strings"
	"unicode/utf8"

	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
)

// numberScanner reads a text by a format of to_number.
type numberScanner struct {
	*numberFormat
	rest            string
	sign            byte // 0 until one is read
	whole, fraction string
	pointed         bool
}

// scanNumber is to_number.
func scanNumber(args []string) (string, bool, error) {
	f, err := compileNumberFormat(args[1])
	if err != nil || args[1] == "" {
		return "", false, err
	}
	s := &numberScanner{numberFormat: f, rest: args[0]}
	for _, p := range f.pieces {
		s.read(p.field)
	}
	switch {
	case s.whole+s.fraction == "":
		return "", false, sqlerr.New(sqlerr.InvalidTextRepresentation, `invalid input syntax for type numeric: "%s"`, pgvalue.Excerpt([]byte(args[0])))
	case len(strings.TrimLeft(s.whole, "0")) > f.whole:
		return "", false, sqlerr.New(sqlerr.NumericValueOutOfRange, "numeric field overflow")
	}
	number := strings.TrimSuffix("0"+s.whole+"."+s.fraction, ".")
	if s.sign == '-' {
		number = "-" + number
	}
	return number, true, nil
}

var signFields = map[string]string{"MI": "-", "PL": "+", "SG": "+-"}

func (s *numberScanner) read(field string) {
	switch field {
	case "0", "9", ".":
		s.position(field)
	case ",":
		if !s.has.fill && s.at(",") {
			s.skip()
		}
	case "MI", "PL", "SG", "L":
		if !s.acceptSign(signFields[field]) {
			s.skipText()
		}
	case "TH":
		if !s.has.point {
			s.skipText()
			s.skipText()
		}
	case "":
		s.skip()
	}
}

// position reads for a digit or the point. It takes one character, whatever that is, and a space or a sign beside it.
func (s *numberScanner) position(field string) {
	s.rest = strings.TrimPrefix(s.rest, " ")
	if s.sign == 0 && s.whole+s.fraction == "" && field != "." {
		signs := "+-"
		if s.has.brackets {
			signs += "<"
		}
		s.acceptSign(signs)
	}
	used := true
	switch digit := s.at("0123456789"); {
	case digit && !s.pointed:
		s.whole += s.rest[:1]
	case digit && len(s.fraction) < s.scale:
		s.fraction += s.rest[:1]
	case s.at(".") && s.has.point && !s.pointed:
		s.pointed = true
	default:
		used = false
	}
	signMayFollow := s.sign == 0 && s.whole+s.fraction != ""
	if signMayFollow && !used && s.placesSign() && s.acceptSign("+-") {
		return
	}
	s.skip()
	if signMayFollow && used && s.has.sign {
		s.acceptSign("+-")
	}
}

func (s *numberScanner) at(marks string) bool {
	return s.rest != "" && strings.IndexByte(marks, s.rest[0]) >= 0
}

func (s *numberScanner) acceptSign(signs string) bool {
	if !s.at(signs) {
		return false
	}
	s.sign = '-'
	if s.at("+") {
		s.sign = '+'
	}
	s.skip()
	return true
}

func (s *numberScanner) skip() {
	_, size := utf8.DecodeRuneInString(s.rest)
	s.rest = s.rest[size:]
}

// skipText skips a character, unless it could be part of a number.
func (s *numberScanner) skipText() {
	if !s.at("0123456789.,+-") {
		s.skip()
	}
}
