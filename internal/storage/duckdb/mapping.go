package duckdb

/*
void hyadesMappingCall(void *, void *, void *);
*/
import "C"

import (
	"context"
	"unsafe"

	duck "github.com/duckdb/duckdb-go-bindings"
)

// Mapping is a pure function from a BIGINT to another, written in Go, which changes a whole vector in
// place. Any further arguments are its settings, and must be VARCHAR constants. No argument may be NULL.
type Mapping = func(values []int64, settings []string) error

func (e *Engine) registerMappings(functions map[string]Mapping) error {
	for name, call := range functions {
		err := e.register(name, call, duck.TypeVarchar, duck.TypeBigInt, func(f duck.ScalarFunction) {
			value := duck.CreateLogicalType(duck.TypeBigInt)
			defer duck.DestroyLogicalType(&value)
			duck.ScalarFunctionAddParameter(f, value)
			duck.ScalarFunctionSetFunction(f, C.hyadesMappingCall)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

//export hyadesMappingCall
func hyadesMappingCall(raw, input, output unsafe.Pointer) {
	serveCall(raw, input, output, mapVector)
}

func mapVector(_ context.Context, call Mapping, input duck.DataChunk, output duck.Vector) error {
	size := duck.DataChunkGetSize(input)
	if size == 0 {
		return nil
	}
	var settings []string
	for i := duck.IdxT(1); i < duck.DataChunkGetColumnCount(input); i++ {
		settings = append(settings, (*duckString)(duck.VectorGetData(duck.DataChunkGetVector(input, i))).inPlace())
	}
	values := unsafe.Slice((*int64)(duck.VectorGetData(output)), size)
	copy(values, unsafe.Slice((*int64)(duck.VectorGetData(duck.DataChunkGetVector(input, 0))), size))
	return call(values, settings)
}
