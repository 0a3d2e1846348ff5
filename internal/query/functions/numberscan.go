package functions

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"hyades/internal/base/sqlerr"
	"hyades/internal/base/udf"
	"hyades/internal/format/pgvalue"
)

// numberScanner reads a text by a format of to_number.
type numberScanner struct {
	*numberFormat
	rest            string
	sign            byte // 0 until one is read
	whole, fraction []byte
	pointed         bool
}

// scanNumber is to_number.
func scanNumber(settings []string) (udf.Kernel, error) {
	f, err := compileNumberFormat(settings[0])
	s, empty := new(numberScanner), settings[0] == ""
	return func(in []udf.Value, out *udf.Result) error {
		out.Null = empty
		if empty {
			return nil
		}
		*s = numberScanner{numberFormat: f, rest: in[0].Text, whole: s.whole[:0], fraction: s.fraction[:0]}
		for i := range f.pieces {
			s.read(f.pieces[i].field)
		}
		switch {
		case !s.hasDigits():
			return sqlerr.New(sqlerr.InvalidTextRepresentation, `invalid input syntax for type numeric: "%s"`, pgvalue.Excerpt(in[0].Bytes()))
		case len(bytes.TrimLeft(s.whole, "0")) > f.whole:
			return sqlerr.New(sqlerr.NumericValueOutOfRange, "numeric field overflow")
		}
		out.SetBytes(s.appendNumber(out.Buffer()))
		return nil
	}, err
}

func (s *numberScanner) hasDigits() bool { return len(s.whole)+len(s.fraction) > 0 }

func (s *numberScanner) appendNumber(dst []byte) []byte {
	if s.sign == '-' {
		dst = append(dst, '-')
	}
	dst = append(append(dst, '0'), s.whole...)
	if len(s.fraction) > 0 {
		dst = append(append(dst, '.'), s.fraction...)
	}
	return dst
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

// position reads for a digit or the point. As in PostgreSQL it takes one byte, whatever that is, and a space or a sign beside it.
func (s *numberScanner) position(field string) {
	s.rest = strings.TrimPrefix(s.rest, " ")
	if s.sign == 0 && !s.hasDigits() && field != "." {
		signs := "+-"
		if s.has.brackets {
			signs += "<"
		}
		s.acceptSign(signs)
	}
	used := true
	switch digit := s.rest != "" && isDigit(s.rest[0]); {
	case digit && !s.pointed:
		s.whole = append(s.whole, s.rest[0])
	case digit && len(s.fraction) < s.scale:
		s.fraction = append(s.fraction, s.rest[0])
	case s.at(".") && s.has.point && !s.pointed:
		s.pointed = true
	default:
		used = false
	}
	signMayFollow := s.sign == 0 && s.hasDigits()
	if signMayFollow && !used && s.placesSign() && s.acceptSign("+-") {
		return
	}
	s.rest = s.rest[min(1, len(s.rest)):]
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
