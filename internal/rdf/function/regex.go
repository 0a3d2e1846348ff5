package function

import (
	"regexp"
	"strings"

	"hyades/internal/rdf/syntax"
	"hyades/internal/rdf/term"
)

// XPath's classes are of all Unicode, where RE2's are of ASCII.
var classes = map[byte][2]string{
	'd': {`\p{Nd}`, `\p{Nd}`}, 'D': {`\P{Nd}`, `\P{Nd}`},
	'w': {`[\pL\pM\pN\pS]`, `\pL\pM\pN\pS`}, 'W': {`[^\pL\pM\pN\pS]`, `\pP\pZ\pC`},
}

// Pattern compiles one of XPath's, as far as RE2 goes.
func Pattern(pattern, flags string) (*regexp.Regexp, error) {
	var out strings.Builder
	if modes := strings.NewReplacer("x", "", "q", "").Replace(flags); modes != "" {
		out.WriteString("(?" + strings.Map(func(r rune) rune { return map[bool]rune{true: r, false: '!'}[strings.ContainsRune("smi", r)] }, modes) + ")")
	}
	if strings.Contains(flags, "q") {
		return regexp.Compile(out.String() + regexp.QuoteMeta(pattern))
	}
	for i, inClass := 0, 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\' && i+1 < len(pattern):
			if i++; classes[pattern[i]][0] != "" {
				out.WriteString(classes[pattern[i]][inClass])
			} else {
				out.WriteString(pattern[i-1 : i+1])
			}
		case inClass == 1 && strings.HasPrefix(pattern[i:], "-["): // a subtraction, which RE2 would read as something else
			out.WriteString(`\subtraction\8`)
		case inClass == 0 && strings.Contains(flags, "x") && strings.IndexByte(" \t\r\n", c) >= 0:
		default:
			if out.WriteByte(c); c == '[' || c == ']' {
				inClass = map[byte]int{'[': 1}[c]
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
			if valid = valid && len(s) == 2; s[0] == '$' {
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
		out, last = re.ExpandString(append(out, text[last:match[0]]...), template, text, match), match[1]
	}
	return like(args[0], string(out)+text[last:])
}
