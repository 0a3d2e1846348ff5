package functions

import (
	"math"

	"hyades/internal/base/sqlerr"
)

// Arithmetic has the functions of one or two DOUBLE values, by their names in the engine.
// The engine's own operators give infinity or zero where a result does not fit.
var Arithmetic = map[string]func(x, y float64) (float64, error){
	"pg_add":      func(x, y float64) (float64, error) { return finite(x+y, x, y) },
	"pg_subtract": func(x, y float64) (float64, error) { return finite(x-y, x, y) },
	"pg_multiply": multiply,
	"pg_divide":   divide,
	"pg_real":     narrow,
}

var (
	errOverflow  = sqlerr.New(sqlerr.NumericValueOutOfRange, "value out of range: overflow")
	errUnderflow = sqlerr.New(sqlerr.NumericValueOutOfRange, "value out of range: underflow")
	errByZero    = sqlerr.New(sqlerr.DivisionByZero, "division by zero")
)

func infinite(x float64) bool { return math.Abs(x) > math.MaxFloat64 }

func finite(result, x, y float64) (float64, error) {
	if infinite(result) && !infinite(x) && !infinite(y) {
		return 0, errOverflow
	}
	return result, nil
}

func multiply(x, y float64) (float64, error) {
	if x*y == 0 && x != 0 && y != 0 {
		return 0, errUnderflow
	}
	return finite(x*y, x, y)
}

func divide(x, y float64) (float64, error) {
	switch quotient := x / y; {
	case y == 0 && !math.IsNaN(x):
		return 0, errByZero
	case quotient == 0 && x != 0 && !infinite(y):
		return 0, errUnderflow
	default:
		return finite(quotient, x, x)
	}
}

// narrow rounds to single precision. An operator on two such values may be computed in
// double precision first, which has digits enough that rounding twice changes nothing.
func narrow(x, _ float64) (float64, error) {
	result := float64(float32(x))
	if result == 0 && x != 0 {
		return 0, errUnderflow
	}
	return finite(result, x, x)
}
