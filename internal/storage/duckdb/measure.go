package duckdb

/*
void hyadesMeasureCall(void *, void *, void *);
*/
import "C"

import (
	"context"
	"unsafe"

	duck "github.com/duckdb/duckdb-go-bindings"
)

// Measure is a pure function from one VARCHAR to a BIGINT, written in Go. It reads the
// engine's text in place, and must not keep it. A NULL argument gives NULL without a call.
type Measure = func(text string) int64

func (e *Engine) registerMeasures(functions map[string]Measure) error {
	for name, call := range functions {
		err := e.register(name, call, duck.TypeVarchar, duck.TypeBigInt, func(f duck.ScalarFunction) {
			duck.ScalarFunctionSetFunction(f, C.hyadesMeasureCall)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

//export hyadesMeasureCall
func hyadesMeasureCall(raw, input, output unsafe.Pointer) {
	serveCall(raw, input, output, measure)
}

func measure(_ context.Context, call Measure, input duck.DataChunk, output duck.Vector) error {
	size := duck.DataChunkGetSize(input)
	texts := textColumns(input)[0].values
	valid := validity(duck.DataChunkGetVector(input, 0), size)
	if valid != nil {
		duck.VectorEnsureValidityWritable(output)
		copy(validity(output, size), valid)
	}
	results := unsafe.Slice((*int64)(duck.VectorGetData(output)), size)
	for row := range results {
		if isValid(valid, row) {
			results[row] = call(texts[row].inPlace())
		}
	}
	return nil
}
