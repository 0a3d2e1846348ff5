package term

import (
	"regexp"
	"strings"
)

// Absolute reports whether an IRI has a scheme.
func Absolute(iri string) bool {
	for i, c := range []byte(iri) {
		switch {
		case 'a' <= c|0x20 && c|0x20 <= 'z':
		case i > 0 && ('0' <= c && c <= '9' || c == '+' || c == '-' || c == '.'):
		default:
			return i > 0 && c == ':'
		}
	}
	return false
}

// InIRI reports whether an IRI may have a byte.
func InIRI(c byte) bool {
	return c > ' ' && c != '<' && c != '>' && c != '"' && c != '{' && c != '}' && c != '|' && c != '^' && c != '`' && c != '\\'
}

// ValidIRI reports whether text is an absolute IRI that can be written between angle brackets.
func ValidIRI(text string) bool {
	return Absolute(text) && !strings.ContainsFunc(text, func(r rune) bool { return r < 0x80 && !InIRI(byte(r)) })
}

var iriParts = regexp.MustCompile(`(?s)^([^:/?#]+:)?(//[^/?#]*)?([^?#]*)(\?[^#]*)?(#.*)?$`)

// Resolve follows RFC 3986. The standard library would also escape the characters that make it an IRI.
func Resolve(base, reference string) string {
	if Absolute(reference) {
		return reference
	}
	b, r := iriParts.FindStringSubmatch(base), iriParts.FindStringSubmatch(reference)
	authority, path, query := b[2], r[1]+r[3], r[4]
	switch {
	case r[2] != "":
		authority = r[2]
	case path == "" && query == "":
		return b[1] + authority + b[3] + b[4] + r[5]
	case path == "":
		return b[1] + authority + b[3] + query + r[5]
	case path[0] == '/':
	case authority != "" && b[3] == "":
		path = "/" + path
	default:
		path = b[3][:strings.LastIndexByte(b[3], '/')+1] + path
	}
	var kept []string
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if segment == ".." && len(kept) > 0 && (len(kept) > 1 || kept[0] != "") {
			kept = kept[:len(kept)-1]
		}
		if segment != "." && segment != ".." {
			kept = append(kept, segment)
		} else if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return b[1] + authority + strings.Join(kept, "/") + query + r[5]
}
