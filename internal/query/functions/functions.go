// Package functions holds the functions that translated SQL calls where the engine
// has nothing with PostgreSQL's meaning. Each is pure and, but for Arithmetic and Measures,
// takes and returns text. It knows nothing of SQL or of the engine.
//
// A timestamp arrives as microseconds since 1970 or as an infinity, an interval
// as "months days microseconds", bytea as hexadecimal, and an array as a JSON
// array of strings. Results are spelled as the engine's casts read them.
package functions

import (
	"encoding/json"
	"maps"
	"strconv"

	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
)

// Function takes arguments that are not NULL. It returns ok false for NULL. It charges
// the account for what it allocates, and gives up when the account's statement has ended.
type Function = func(account *scratch.Account, args []string) (result string, ok bool, err error)

// Plain is a Function that leaves memory and cancellation to an adapter such as Linear.
type Plain = func(args []string) (result string, ok bool, err error)

// Functions are all of them, by their names in the engine.
var Functions = func() map[string]Function {
	all := map[string]Function{"pg_fail_if": inPlace(strict(failIf)), "pg_zoned_series": superlinear(zonedSeries)}
	for _, group := range []map[string]Plain{
		castFunctions, textFunctions, escapeFunctions, timeFunctions, formatFunctions, jsonFunctions, catalogFunctions,
	} {
		for name, f := range group {
			all[name] = Linear(f)
		}
	}
	for _, group := range []map[string]Function{joinFunctions, numberFunctions, patternFunctions, jsonWalkers} {
		maps.Copy(all, group)
	}
	return all
}()

func failIf(args []string) (string, error) {
	if args[0] == "true" {
		return "", sqlerr.New(sqlerr.Code(args[1]), "%s", args[2])
	}
	return "", nil
}

// total adapts a function of one argument that always has a result.
func total(f func(string) string) Plain {
	return func(args []string) (string, bool, error) { return f(args[0]), true, nil }
}

// strict adapts a function that never returns NULL.
func strict(f func(args []string) (string, error)) Plain {
	return func(args []string) (string, bool, error) {
		result, err := f(args)
		if err == nil && len(result) > pgvalue.MaxValueSize {
			err = errTooLong
		}
		return result, true, err
	}
}

var errTooLong = sqlerr.New(sqlerr.ProgramLimitExceeded, "the result is larger than %d MB", pgvalue.MaxValueSize>>20)

func invalid(format string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

// integer reads an argument that the engine spelled from an integer.
func integer(s string) int {
	n, _ := strconv.Atoi(s)
	return n
}

func unpack(array string) (elements []*string) {
	_ = json.Unmarshal([]byte(array), &elements) // the engine wrote it
	return elements
}

func pack[T any](elements []T) string {
	if len(elements) == 0 {
		return "[]"
	}
	text, _ := json.Marshal(elements) // strings cannot fail
	return string(text)
}
