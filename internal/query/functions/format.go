package functions

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"hyades/internal/base/sqlerr"
)

// maxFormatBytes bounds the format of to_char and its inverses.
const maxFormatBytes = 4096

// formatPiece is one field of a format, or one character of its literal text.
type formatPiece struct {
	field   string // in upper case; empty for text
	spelled string // the field or the character as written
	quoted  bool
	fill    bool   // FM, or TM before a name: no padding
	ordinal string // TH or th
}

// splitFormat cuts a format into fields, which the expression finds, and text.
func splitFormat(format string, field *regexp.Regexp) (pieces []formatPiece, _ error) {
	if len(format) > maxFormatBytes {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a format may have at most %d bytes", maxFormatBytes)
	}
	for quoted := false; format != ""; {
		if m := field.FindStringSubmatch(format); !quoted && m != nil && m[0] != "" {
			format = format[len(m[0]):]
			if m[2] != "" {
				name := strings.ToUpper(m[2])
				fill := strings.EqualFold(m[1], "FM") || m[1] != "" && (name == "MONTH" || name == "DAY")
				pieces = append(pieces, formatPiece{field: name, spelled: m[2], fill: fill, ordinal: strings.TrimPrefix(m[3], "SP")})
			}
			continue
		}
		if format[0] == '"' {
			quoted, format = !quoted, format[1:]
			continue
		}
		if len(format) > 1 && format[0] == '\\' && (quoted || format[1] == '"') {
			format = format[1:]
		}
		_, size := utf8.DecodeRuneInString(format)
		pieces = append(pieces, formatPiece{spelled: format[:size], quoted: quoted})
		format = format[size:]
	}
	return pieces, nil
}

func ordinalSuffix(digits, like string) string {
	if like == "" {
		return ""
	}
	suffix := "th"
	if last := digits[len(digits)-1]; '1' <= last && last <= '3' && (len(digits) == 1 || digits[len(digits)-2] != '1') {
		suffix = [...]string{"st", "nd", "rd"}[last-'1']
	}
	if like == "TH" {
		return strings.ToUpper(suffix)
	}
	return suffix
}
