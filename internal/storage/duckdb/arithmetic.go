package duckdb

/*
void hyadesArithmeticCall(void *, void *, void *);
*/
import "C"

import (
	"context"
	"unsafe"

	duck "github.com/duckdb/duckdb-go-bindings"
)

// Arithmetic is a pure function of two DOUBLE arguments, written in Go, which
// reads the engine's vectors in place. Given one argument, it gets that twice.
// A NULL argument gives NULL without a call.
type Arithmetic = func(x, y float64) (float64, error)

func (e *Engine) registerArithmetic(functions map[string]Arithmetic) error {
	for name, call := range functions {
		err := e.register(name, call, duck.TypeDouble, duck.TypeDouble, func(f duck.ScalarFunction) {
			duck.ScalarFunctionSetFunction(f, C.hyadesArithmeticCall)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

//export hyadesArithmeticCall
func hyadesArithmeticCall(raw, input, output unsafe.Pointer) {
	serveCall(raw, input, output, compute)
}

func compute(_ context.Context, call Arithmetic, input duck.DataChunk, output duck.Vector) (err error) {
	size := duck.DataChunkGetSize(input)
	first, last := duck.DataChunkGetVector(input, 0), duck.DataChunkGetVector(input, duck.DataChunkGetColumnCount(input)-1)
	var valid []uint64 // nil when no value is NULL
	for _, argument := range []duck.Vector{first, last} {
		if mask := validity(argument, size); mask != nil {
			duck.VectorEnsureValidityWritable(output)
			valid = validity(output, size)
			for i := range valid {
				valid[i] &= mask[i]
			}
		}
	}
	x, y, results := doubles(first, size), doubles(last, size), doubles(output, size)
	for row := range results {
		if isValid(valid, row) {
			results[row], err = call(x[row], y[row])
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func isValid(mask []uint64, row int) bool { return mask == nil || mask[row/64]>>(row%64)&1 == 1 }

func doubles(v duck.Vector, size duck.IdxT) []float64 {
	return unsafe.Slice((*float64)(duck.VectorGetData(v)), size)
}

func validity(v duck.Vector, size duck.IdxT) []uint64 {
	if mask := duck.VectorGetValidity(v); mask != nil {
		return unsafe.Slice((*uint64)(mask), (size+63)/64)
	}
	return nil
}
