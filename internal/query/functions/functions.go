// Package functions holds the functions that translated SQL calls where the engine
// has nothing with PostgreSQL's meaning. Each is pure. It knows nothing of SQL or of the engine.
//
// Those that are called on many rows take and give the engine's own types, and compile a format or a path
// once for a vector. The others work on text: a timestamp arrives as microseconds since 1970 or as an
// infinity, and a result is spelled as the engine's cast reads it. An array is always a JSON array of strings.
//
// An argument is the engine's memory. What outlives a call, such as a key of a memo, must be a copy.
package functions

import (
	"encoding/json"
	"maps"
	"strconv"

	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
	"hyades/internal/base/udf"
	"hyades/internal/format/pgvalue"
)

// onText takes arguments that are not NULL. It returns ok false for NULL. It charges
// the account for what it allocates, and gives up when the account's statement has ended.
type onText = func(account *scratch.Account, args []string) (result string, ok bool, err error)

// Plain is a function on text that leaves memory and cancellation to an adapter such as Linear.
type Plain = func(args []string) (result string, ok bool, err error)

// Functions are all of them, by their names in the engine.
var Functions = func() map[string]udf.Function {
	all := map[string]udf.Function{"pg_fail_if": udf.OnText(inPlace(strict(failIf))), "pg_zoned_series": udf.OnText(superlinear(zonedSeries))}
	for _, group := range []map[string]Plain{arrayFunctions, textFunctions, escapeFunctions, timeFunctions, jsonFunctions, catalogFunctions} {
		for name, f := range group {
			all[name] = udf.OnText(linear(f))
		}
	}
	for _, group := range []map[string]onText{joinFunctions, numberFunctions, patternFunctions, jsonWalkers} {
		for name, f := range group {
			all[name] = udf.OnText(f)
		}
	}
	for _, group := range []map[string]udf.Function{inputKernels, outputKernels, textKernels, byteaKernels, timeKernels, timeFormatKernels, jsonKernels, jsonbEditors, numberFormatKernels} {
		maps.Copy(all, group)
	}
	all["pg_numeric_divide"] = withSmallQuotients(all["pg_numeric_divide"])
	return all
}()

// withSettings returns a function of one operand, whose kernel needs no account.
func withSettings(gives, takes udf.Type, prepare func(settings []string) (udf.Kernel, error)) udf.Function {
	return udf.Function{Takes: []udf.Type{takes}, Gives: gives, Prepare: func(_ *scratch.Account, settings []string) (udf.Kernel, error) {
		return prepare(settings)
	}}
}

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
	if s == "" { // for which Atoi would allocate an error
		return 0
	}
	n, _ := strconv.Atoi(s)
	return n
}

// unpack returns the elements of an array; nil is NULL.
func unpack(array string) []*string {
	v := value(array)
	texts := make([]string, v.length())
	elements := make([]*string, 0, len(texts))
	for _, member := range v.members() {
		if member == "null" {
			elements = append(elements, nil)
			continue
		}
		text := &texts[len(elements)]
		*text = member.text()
		elements = append(elements, text)
	}
	return elements
}

func pack[T any](elements []T) string {
	if len(elements) == 0 {
		return "[]"
	}
	text, _ := json.Marshal(elements) // strings cannot fail
	return string(text)
}
