package function

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
)

// XPath's classes are of all Unicode, where RE2's are of ASCII.
var classes = map[byte]struct{ alone, inBrackets string }{
	'd': {`\p{Nd}`, `\p{Nd}`}, 'D': {`\P{Nd}`, `\P{Nd}`},
	'w': {`[\pL\pM\pN\pS]`, `\pL\pM\pN\pS`}, 'W': {`[^\pL\pM\pN\pS]`, `\pP\pZ\pC`},
}

// Pattern compiles one of XPath's, as far as RE2 goes.
func Pattern(pattern, flags string) (*regexp.Regexp, error) {
	var out strings.Builder
	if modes := strings.NewReplacer("x", "", "q", "").Replace(flags); modes != "" {
		if strings.Trim(modes, "smi") != "" {
			return nil, fmt.Errorf("unknown flags %q", flags)
		}
		out.WriteString("(?" + modes + ")")
	}
	if strings.Contains(flags, "q") {
		return regexp.Compile(out.String() + regexp.QuoteMeta(pattern))
	}
	for i, inClass := 0, false; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\' && i+1 < len(pattern):
			i++
			switch class, differs := classes[pattern[i]]; {
			case !differs:
				out.WriteString(pattern[i-1 : i+1])
			case inClass:
				out.WriteString(class.inBrackets)
			default:
				out.WriteString(class.alone)
			}
		case inClass && strings.HasPrefix(pattern[i:], "-["): // which RE2 would read as something else
			return nil, errors.New("a class is subtracted")
		case !inClass && strings.Contains(flags, "x") && strings.IndexByte(" \t\r\n", c) >= 0:
		default:
			out.WriteByte(c)
			if c == '[' || c == ']' {
				inClass = c == '['
			}
		}
	}
	return regexp.Compile(out.String())
}

var patterns memo[*regexp.Regexp]

// compiled returns nil unless a pattern and any flags are right.
func compiled(pattern term.Term, flags []term.Term) *regexp.Regexp {
	options := term.Text("")
	if len(flags) > 0 {
		options = flags[0]
	}
	if !pattern.IsSimple() || !options.IsSimple() || strings.Contains(options.Value(), `"`) {
		return nil
	}
	return patterns.get(options.Value()+string(pattern), func(both string) *regexp.Regexp {
		flags, pattern, _ := strings.Cut(both, `"`)
		re, _ := Pattern(pattern, flags)
		return re
	})
}

func matches(args []term.Term) term.Term {
	re := compiled(args[1], args[2:])
	return when(re != nil && args[0].IsString(), term.Bool(re != nil && re.MatchString(args[0].Value())))
}

var references = regexp.MustCompile(`\\[\\$]|\$\d|[\\$]`)

func replace(args []term.Term) term.Term {
	re, text, valid := compiled(args[1], args[3:]), args[0].Value(), args[2].IsSimple()
	template := strings.ReplaceAll(args[2].Value(), "$", "$$")
	if len(args) < 4 || !strings.Contains(args[3].Value(), "q") {
		template = references.ReplaceAllStringFunc(args[2].Value(), func(s string) string {
			valid = valid && len(s) == 2
			if s[0] == '$' {
				return "${" + s[1:] + "}"
			}
			return strings.ReplaceAll(s[1:], "$", "$$")
		})
	}
	if re == nil || !valid || re.MatchString("") {
		return ""
	}
	var out []byte
	last := 0
	for _, match := range re.FindAllStringSubmatchIndex(text, -1) {
		if len(out)+strings.Count(template, "$")*(match[1]-match[0]) > 4*syntax.MaxToken {
			return overflow
		}
		out = re.ExpandString(append(out, text[last:match[0]]...), template, text, match)
		last = match[1]
	}
	return like(args[0], string(out)+text[last:])
}
