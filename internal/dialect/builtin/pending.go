package builtin

var patternFunctions = map[string]Function{"pg_like_escape": total(func(s string) string { return s })}
var formatFunctions, jsonFunctions map[string]Function

func NativePattern(p, f string) (string, bool, error) { return p, true, nil }
func NumberDigits(string) (int, int)                  { return 20, 10 }
func JSONString(s string) string                      { return pack([]string{s}) }
