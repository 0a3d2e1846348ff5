package duckdb

/*
void hyadesEffectCall(void *, void *, void *);
*/
import "C"

import (
	"context"
	"strings"
	"unsafe"

	duck "github.com/duckdb/duckdb-go-bindings"
)

// Effect is a volatile function of VARCHAR arguments that gives a BIGINT. It is
// given the arguments of many rows at once, in order, and returns a value for each.
// A row with a NULL argument gives NULL and is left out. It may block.
type Effect = func(rows [][]string) ([]int64, error)

func (e *Engine) registerEffects(effects map[string]Effect) error {
	for name, call := range effects {
		err := e.register(name, call, duck.TypeVarchar, duck.TypeBigInt, func(f duck.ScalarFunction) {
			duck.ScalarFunctionSetVolatile(f)
			duck.ScalarFunctionSetFunction(f, C.hyadesEffectCall)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

//export hyadesEffectCall
func hyadesEffectCall(raw, input, output unsafe.Pointer) {
	serveCall(raw, input, output, callOnChunk)
}

func callOnChunk(_ context.Context, call Effect, input duck.DataChunk, output duck.Vector) error {
	size, columns := duck.DataChunkGetSize(input), textColumns(input)
	duck.VectorEnsureValidityWritable(output)
	rows, at := make([][]string, 0, size), make([]duck.IdxT, 0, size)
	var previous []string
	for row := range size {
		args, ok, same := make([]string, 0, 4), true, previous != nil
		for i := 0; ok && i < len(columns); i++ {
			var arg string
			arg, ok = columns[i].at(row)
			args, same = append(args, arg), same && arg == previous[i]
		}
		if !ok {
			duck.ValiditySetRowInvalid(duck.VectorGetValidity(output), row)
			continue
		}
		if !same {
			previous = make([]string, len(args))
			for i, arg := range args {
				previous[i] = strings.Clone(arg)
			}
		}
		rows, at = append(rows, previous), append(at, row)
	}
	values, err := call(rows)
	if err != nil {
		return err
	}
	results := unsafe.Slice((*int64)(duck.VectorGetData(output)), size)
	for i, row := range at {
		results[row] = values[i]
	}
	return nil
}
