package duckdb

/*
#include <stdlib.h>
#include "native.h"
void hyadesFunctionCall(void *, void *, void *);
void hyadesFunctionFree(void *);
*/
import "C"

import (
	"context"
	"fmt"
	"runtime/cgo"
	"strings"
	"unsafe"

	duck "github.com/duckdb/duckdb-go-bindings"

	"hyades/internal/base/sqlerr"
	"hyades/internal/base/udf"
)

// Function is a pure scalar function written in Go. It is called from many threads at once.
type Function = udf.Function

// registered is what the engine hands back with each call of a function.
type registered struct {
	call    any
	callers *callers
}

func (e *Engine) registerFunctions(functions map[string]Function) error {
	for name, call := range functions {
		err := e.register(name, call, duck.TypeVarchar, duck.TypeVarchar, func(f duck.ScalarFunction) {
			declareTypes(f, call)
			duck.ScalarFunctionSetFunction(f, C.hyadesFunctionCall)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// declareTypes puts a function's operands before its other arguments, and gives it its own type of result.
func declareTypes(f duck.ScalarFunction, call Function) {
	for _, t := range call.Takes {
		operand := duck.CreateLogicalType(layouts[t].engineType)
		duck.ScalarFunctionAddParameter(f, operand)
		duck.DestroyLogicalType(&operand)
	}
	var result duck.LogicalType
	if call.Gives == udf.Decimal {
		result = duck.CreateDecimalType(call.Digits, call.Scale)
	} else {
		result = duck.CreateLogicalType(layouts[call.Gives].engineType)
	}
	duck.ScalarFunctionSetReturnType(f, result)
	duck.DestroyLogicalType(&result)
}

func (e *Engine) register(name string, call any, takes, gives duck.Type, complete func(duck.ScalarFunction)) error {
	argument, result := duck.CreateLogicalType(takes), duck.CreateLogicalType(gives)
	defer duck.DestroyLogicalType(&argument)
	defer duck.DestroyLogicalType(&result)
	handle := (*cgo.Handle)(C.malloc(C.size_t(unsafe.Sizeof(cgo.Handle(0)))))
	*handle = cgo.NewHandle(registered{call, &e.callers})
	f := duck.CreateScalarFunction()
	defer duck.DestroyScalarFunction(&f)
	duck.ScalarFunctionSetName(f, name)
	duck.ScalarFunctionSetVarargs(f, argument)
	duck.ScalarFunctionSetReturnType(f, result)
	duck.ScalarFunctionSetSpecialHandling(f) // it may return NULL for other arguments too
	duck.ScalarFunctionSetExtraInfo(f, unsafe.Pointer(handle), C.hyadesFunctionFree)
	C.hyadesRememberCaller(f.Ptr)
	complete(f)
	if duck.RegisterScalarFunction(e.convert, f) == duck.StateError {
		return fmt.Errorf("register the function %s", name)
	}
	return nil
}

//export hyadesFunctionFree
func hyadesFunctionFree(handle unsafe.Pointer) {
	(*cgo.Handle)(handle).Delete()
	C.free(handle)
}

//export hyadesFunctionCall
func hyadesFunctionCall(raw, input, output unsafe.Pointer) {
	serveCall(raw, input, output, callOnVectors)
}

// serveCall answers the engine's call of a registered function on one chunk.
func serveCall[F any](raw, input, output unsafe.Pointer, run func(context.Context, F, duck.DataChunk, duck.Vector) error) {
	info := duck.FunctionInfo{Ptr: raw}
	err := contain("a built-in function", func() error {
		f := (*cgo.Handle)(duck.ScalarFunctionGetExtraInfo(info)).Value().(registered)
		return run(f.callers.of(info), f.call.(F), duck.DataChunk{Ptr: input}, duck.Vector{Ptr: output})
	})
	if err != nil {
		e := sqlerr.From(err)
		duck.ScalarFunctionSetError(info, fmt.Sprintf("SQLSTATE %s: %s", e.Code, e.Message))
	}
}

// contain runs the body of a call from the engine, and returns a panic as an error.
// A panic cannot unwind through the engine's frames, and would end the process.
func contain(what string, body func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%s failed: %v", what, r)
		}
	}()
	return body()
}

func textColumns(input duck.DataChunk) []textColumn {
	columns := make([]textColumn, duck.DataChunkGetColumnCount(input))
	for i := range columns {
		vector := duck.DataChunkGetVector(input, duck.IdxT(i))
		columns[i] = textColumn{unsafe.Slice((*duckString)(duck.VectorGetData(vector)), duck.DataChunkGetSize(input)), duck.VectorGetValidity(vector)}
	}
	return columns
}

// assignString copies text into a vector, unless the engine has no memory for it.
func assignString(vector duck.Vector, row duck.IdxT, text string) bool {
	return bool(C.hyadesAssignString(vector.Ptr, C.uint64_t(row), (*C.char)(unsafe.Pointer(unsafe.StringData(text))), C.uint64_t(len(text))))
}

// duckString is the C API's duckdb_string_t, read here to spare two C calls for each value.
type duckString struct {
	length uint32
	inline [12]byte // the text itself, or four bytes of it and a pointer to all of it
}

type textColumn struct {
	values   []duckString
	validity unsafe.Pointer // nil when no value is NULL
}

func (c textColumn) isNull(row duck.IdxT) bool {
	return c.validity != nil && !duck.ValidityMaskValueIsValid(c.validity, row)
}

func (c textColumn) at(row duck.IdxT) (string, bool) {
	if c.isNull(row) {
		return "", false
	}
	return strings.Clone(c.values[row].inPlace()), true
}

// inPlace returns the engine's own bytes, which last only as long as the call.
func (s *duckString) inPlace() string {
	if int(s.length) <= len(s.inline) {
		return unsafe.String(&s.inline[0], s.length)
	}
	return unsafe.String(*s.pointer(), s.length)
}

// pointer is where a long string has the address of its text.
func (s *duckString) pointer() **byte { return (**byte)(unsafe.Pointer(&s.inline[4])) }
