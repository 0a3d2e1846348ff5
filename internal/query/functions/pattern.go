package functions

import (
	"strings"

	"hyades/internal/query/regex"
)

var patterns = memo[*regex.Pattern]{weigh: func(p *regex.Pattern) int { return 1 + p.Size*memoSize/regex.MaxSize }}

func compile(source, flags string) (*regex.Pattern, error) {
	return patterns.get(source, flags, regex.Compile)
}

// compileOnce is compile for a function that has no use for the flag g.
func compileOnce(function, source, flags string) (*regex.Pattern, error) {
	p, err := compile(source, flags)
	if err == nil && p.Global {
		return nil, invalid(`%s() does not support the "global" option`, function)
	}
	return p, err
}

// NativeExtraction returns a regular expression in RE2's syntax, for finding its first match, and its count of groups.
// It returns false if that is better left to a function here, as it is if it has an error or the flag g.
func NativeExtraction(source, flags string) (pattern string, groups int, ok bool) {
	p, err := compile(source, flags)
	if err != nil || p.Global {
		return "", 0, false
	}
	return p.RE2Extracting()
}

// IsNativeReplacement reports whether RE2 reads a replacement as PostgreSQL does: its only escapes are of groups that
// exist. They must be few, since nothing bounds the engine's result.
func IsNativeReplacement(replacement string, groups int) bool {
	const most = 2
	afterEscapes := strings.Split(replacement, `\`)[1:]
	for _, rest := range afterEscapes {
		if rest == "" || !isDigit(rest[0]) || rest[0] == '0' || int(rest[0]-'0') > groups {
			return false
		}
	}
	return len(afterEscapes) <= most
}

// NativePattern returns a regular expression in RE2's syntax, for testing whether
// it matches at all. It returns false if RE2 cannot say the same.
func NativePattern(source, flags string) (string, bool, error) {
	p, err := compileOnce("regexp_like", source, flags)
	if err != nil {
		return "", false, err
	}
	native, ok := p.RE2()
	return native, ok, nil
}
