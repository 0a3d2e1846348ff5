package engine

/*
#include <stdlib.h>
void hyadesFunctionCall(void *, void *, void *);
void hyadesFunctionFree(void *);
*/
import "C"

import (
	"fmt"
	"runtime/cgo"
	"unsafe"

	duck "github.com/duckdb/duckdb-go-bindings"

	"hyades/internal/sqlerr"
)

// Function is a pure scalar function of one or more VARCHAR arguments, written
// in Go. A NULL argument gives NULL without a call; ok false gives NULL too. It
// is called from many threads at once, and must not keep args.
type Function = func(args []string) (result string, ok bool, err error)

func registerFunctions(conn duck.Connection, functions map[string]Function) error {
	for name, call := range functions {
		err := register(conn, name, cgo.NewHandle(call), duck.TypeVarchar, duck.TypeVarchar, func(f duck.ScalarFunction) {
			duck.ScalarFunctionSetFunction(f, C.hyadesFunctionCall)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func register(conn duck.Connection, name string, call cgo.Handle, takes, gives duck.Type, complete func(duck.ScalarFunction)) error {
	argument, result := duck.CreateLogicalType(takes), duck.CreateLogicalType(gives)
	defer duck.DestroyLogicalType(&argument)
	defer duck.DestroyLogicalType(&result)
	handle := (*cgo.Handle)(C.malloc(C.size_t(unsafe.Sizeof(call))))
	*handle = call
	f := duck.CreateScalarFunction()
	defer duck.DestroyScalarFunction(&f)
	duck.ScalarFunctionSetName(f, name)
	duck.ScalarFunctionSetVarargs(f, argument)
	duck.ScalarFunctionSetReturnType(f, result)
	duck.ScalarFunctionSetSpecialHandling(f) // it may return NULL for other arguments too
	duck.ScalarFunctionSetExtraInfo(f, unsafe.Pointer(handle), C.hyadesFunctionFree)
	complete(f)
	if duck.RegisterScalarFunction(conn, f) == duck.StateError {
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
	serveCall(raw, input, output, callOnRows)
}

// serveCall answers the engine's call of a registered function on one chunk.
func serveCall[F any](raw, input, output unsafe.Pointer, run func(F, duck.DataChunk, duck.Vector) error) {
	info := duck.FunctionInfo{Ptr: raw}
	var err error
	defer func() {
		if r := recover(); r != nil { // a panic cannot unwind through the engine's frames
			err = fmt.Errorf("a built-in function failed: %v", r)
		}
		if err != nil {
			e := sqlerr.From(err)
			duck.ScalarFunctionSetError(info, fmt.Sprintf("SQLSTATE %s: %s", e.Code, e.Message))
		}
	}()
	err = run((*cgo.Handle)(duck.ScalarFunctionGetExtraInfo(info)).Value().(F), duck.DataChunk{Ptr: input}, duck.Vector{Ptr: output})
}

func textColumns(input duck.DataChunk) []textColumn {
	columns := make([]textColumn, duck.DataChunkGetColumnCount(input))
	for i := range columns {
		vector := duck.DataChunkGetVector(input, duck.IdxT(i))
		columns[i] = textColumn{unsafe.Slice((*duckString)(duck.VectorGetData(vector)), duck.DataChunkGetSize(input)), duck.VectorGetValidity(vector)}
	}
	return columns
}

func callOnRows(call Function, input duck.DataChunk, output duck.Vector) (err error) {
	rows, columns := duck.DataChunkGetSize(input), textColumns(input)
	duck.VectorEnsureValidityWritable(output)
	validity := duck.VectorGetValidity(output)
	args := make([]string, len(columns))
	for row := range rows {
		result, ok := "", true
		for i := 0; ok && i < len(columns); i++ {
			args[i], ok = columns[i].at(row)
		}
		if ok {
			if result, ok, err = call(args); err != nil {
				return err
			}
		}
		if ok {
			duck.VectorAssignStringElementLen(output, row, []byte(result))
		} else {
			duck.ValiditySetRowInvalid(validity, row)
		}
	}
	return nil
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

func (c textColumn) at(row duck.IdxT) (string, bool) {
	if c.validity != nil && !duck.ValidityMaskValueIsValid(c.validity, row) {
		return "", false
	}
	s := &c.values[row]
	if int(s.length) <= len(s.inline) {
		return string(s.inline[:s.length]), true
	}
	return string(unsafe.Slice(*(**byte)(unsafe.Pointer(&s.inline[4])), s.length)), true
}
