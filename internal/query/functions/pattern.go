package functions

import "hyades/internal/query/regex"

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
