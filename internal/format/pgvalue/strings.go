package pgvalue

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// CheckText refuses bytes that are not UTF-8, or that hold a NUL.
func CheckText(s []byte) error {
	if isPlainASCII(s) || utf8.Valid(s) && bytes.IndexByte(s, 0) < 0 {
		return nil
	}
	for {
		r, size := utf8.DecodeRune(s)
		if r == 0 || r == utf8.RuneError && size == 1 {
			return sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8": % #x`, s[:min(len(s), promisedLength(s[0]))])
		}
		s = s[size:]
	}
}

// isPlainASCII reports whether every byte is in 1..127.
func isPlainASCII(s []byte) bool {
	const ones = 0x0101010101010101
	var seen uint64
	for ; len(s) >= 8; s = s[8:] {
		word := binary.LittleEndian.Uint64(s)
		seen |= word | (word - ones)
	}
	for _, c := range s {
		seen |= uint64(c | (c - 1))
	}
	return seen&(0x80*ones) == 0
}

// promisedLength returns the length of the UTF-8 sequence that a byte starts.
func promisedLength(first byte) int {
	switch {
	case first&0xe0 == 0xc0:
		return 2
	case first&0xf0 == 0xe0:
		return 3
	case first&0xf8 == 0xf0:
		return 4
	}
	return 1
}

// Excerpt returns the start of a user's bytes as text that is fit for a message.
func Excerpt(s []byte) string {
	const limit = 100
	more := ""
	if len(s) > limit {
		end := limit
		for end > limit-utf8.UTFMax && !utf8.RuneStart(s[end]) {
			end--
		}
		s = s[:end]
		more = "..."
	}
	return strings.ReplaceAll(strings.ToValidUTF8(string(s), "\uFFFD"), "\x00", "\uFFFD") + more
}

func parseString(src []byte, t schema.Type) ([]byte, error) {
	if err := CheckText(src); err != nil {
		return nil, err
	}
	if t.Kind == schema.Char && !t.BareChar() {
		src = bytes.TrimRight(src, " ")
	}
	if t.Length == 0 || len(src) <= t.Length {
		return src, nil
	}
	// Only spaces may be cut off.
	excess := max(0, utf8.RuneCount(src)-t.Length)
	if len(src)-len(bytes.TrimRight(src, " ")) < excess {
		return nil, sqlerr.New(sqlerr.StringDataRightTruncation, "value too long for type %s", t)
	}
	return src[:len(src)-excess], nil
}

func appendPadded(dst []byte, s string, length int) []byte {
	dst = append(dst, s...)
	for range length - utf8.RuneCountInString(s) {
		dst = append(dst, ' ')
	}
	return dst
}

func parseBytea(dst, src []byte) ([]byte, error) {
	if err := CheckText(src); err != nil {
		return nil, err
	}
	if digits, ok := bytes.CutPrefix(src, []byte(`\x`)); ok {
		return parseHex(dst, digits)
	}
	for s := src; len(s) > 0; {
		switch {
		case s[0] != '\\':
			dst = append(dst, s[0])
			s = s[1:]
		case len(s) >= 2 && s[1] == '\\':
			dst = append(dst, '\\')
			s = s[2:]
		case len(s) >= 4 && s[1]-'0' < 4 && s[2]-'0' < 8 && s[3]-'0' < 8:
			dst = append(dst, (s[1]-'0')<<6|(s[2]-'0')<<3|(s[3]-'0'))
			s = s[4:]
		default:
			return nil, sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type bytea")
		}
	}
	return dst, nil
}

func parseHex(dst, s []byte) ([]byte, error) {
	var high byte
	half := false
	for i, c := range s {
		d := digitValue(c)
		switch {
		case d < 16 && half:
			dst = append(dst, high<<4|d)
			half = false
		case d < 16:
			high, half = d, true
		case half || !strings.ContainsRune(" \t\r\n", rune(c)):
			r, _ := utf8.DecodeRune(s[i:])
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, `invalid hexadecimal digit: "%c"`, r)
		}
	}
	if half {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "invalid hexadecimal data: odd number of digits")
	}
	return dst, nil
}

// uuidBytes reads 32 digits, with optional braces and a hyphen after any group of four.
func uuidBytes[S string | []byte](s S) (id [16]byte, ok bool) {
	if len(s) > 2 && s[0] == '{' && s[len(s)-1] == '}' {
		s = s[1 : len(s)-1]
	}
	for i := range id {
		if i > 0 && i%2 == 0 && len(s) > 0 && s[0] == '-' {
			s = s[1:]
		}
		if len(s) < 2 || digitValue(s[0])|digitValue(s[1]) > 15 {
			return id, false
		}
		id[i] = digitValue(s[0])<<4 | digitValue(s[1])
		s = s[2:]
	}
	return id, len(s) == 0
}

func parseUUID(dst, src []byte) ([]byte, error) {
	id, ok := uuidBytes(src)
	if !ok {
		return nil, badInput(sqlerr.InvalidTextRepresentation, "uuid", src)
	}
	return appendUUID(dst, id[:]), nil
}

func appendUUID(dst, id []byte) []byte {
	for _, size := range [...]int{4, 2, 2, 2} {
		dst = append(hex.AppendEncode(dst, id[:size]), '-')
		id = id[size:]
	}
	return hex.AppendEncode(dst, id)
}
