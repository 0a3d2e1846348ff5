package pgvalue

import "bytes"

// isShallowJSON reports whether src is a valid document of at most 64 levels. It is several times as fast as
// the library, which is left to judge the rest and to say what is wrong.
func isShallowJSON(src []byte) bool {
	const levels = 64
	rest, ok := skipJSONValue(src, levels)
	return ok && len(rest) == 0
}

func skipJSONSpace(s []byte) []byte {
	for len(s) > 0 && (s[0] == ' ' || s[0] == '\n' || s[0] == '\t' || s[0] == '\r') {
		s = s[1:]
	}
	return s
}

// skipJSONValue passes over a value and the space around it.
func skipJSONValue(s []byte, levels int) (rest []byte, ok bool) {
	s = skipJSONSpace(s)
	if len(s) == 0 {
		return nil, false
	}
	switch s[0] {
	case '"':
		s, ok = skipJSONString(s)
	case '{':
		s, ok = skipJSONMembers(s[1:], '}', levels)
	case '[':
		s, ok = skipJSONMembers(s[1:], ']', levels)
	case 't':
		s, ok = bytes.CutPrefix(s, []byte("true"))
	case 'f':
		s, ok = bytes.CutPrefix(s, []byte("false"))
	case 'n':
		s, ok = bytes.CutPrefix(s, []byte("null"))
	default:
		s, ok = skipJSONNumber(s)
	}
	return skipJSONSpace(s), ok
}

func skipJSONMembers(s []byte, closing byte, levels int) (rest []byte, ok bool) {
	s = skipJSONSpace(s)
	if len(s) > 0 && s[0] == closing {
		return s[1:], true
	}
	for levels > 0 {
		if closing == '}' {
			s, ok = skipJSONString(skipJSONSpace(s))
			s = skipJSONSpace(s)
			if !ok || len(s) == 0 || s[0] != ':' {
				break
			}
			s = s[1:]
		}
		s, ok = skipJSONValue(s, levels-1)
		if !ok || len(s) == 0 {
			break
		}
		if s[0] != ',' {
			return s[1:], s[0] == closing
		}
		s = s[1:]
	}
	return nil, false
}

func skipJSONString(s []byte) (rest []byte, ok bool) {
	if len(s) == 0 || s[0] != '"' {
		return nil, false
	}
	for i := 1; i < len(s) && s[i] >= ' '; i++ {
		switch s[i] {
		case '"':
			return s[i+1:], true
		case '\\':
			if !isJSONEscape(s[i+1:]) {
				return nil, false
			}
			i++
		}
	}
	return nil, false
}

// isJSONEscape reports whether s may follow a backslash.
func isJSONEscape(s []byte) bool {
	if len(s) > 4 && s[0] == 'u' {
		return digitValue(s[1])|digitValue(s[2])|digitValue(s[3])|digitValue(s[4]) < 16
	}
	return len(s) > 0 && bytes.IndexByte([]byte(jsonLetters+"/"), s[0]) >= 0
}

func skipJSONNumber(s []byte) (rest []byte, ok bool) {
	if s[0] == '-' {
		s = s[1:]
	}
	rest, ok = skipSomeDigits(s)
	if !ok || s[0] == '0' && len(s)-len(rest) > 1 {
		return nil, false
	}
	if len(rest) > 0 && rest[0] == '.' {
		rest, ok = skipSomeDigits(rest[1:])
	}
	if ok && len(rest) > 0 && rest[0]|0x20 == 'e' {
		rest, _ = cutSign(rest[1:])
		rest, ok = skipSomeDigits(rest)
	}
	return rest, ok
}

func skipSomeDigits(s []byte) (rest []byte, ok bool) {
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return s[n:], n > 0
}
