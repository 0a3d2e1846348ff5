package duckdb

// #include "native.h"
import "C"

import (
	"errors"

	duck "github.com/duckdb/duckdb-go-bindings"
)

// registerRealSum adds the aggregate real_sum, which realsum.cc explains.
func (e *Engine) registerRealSum() error {
	single := duck.CreateLogicalType(duck.TypeFloat)
	defer duck.DestroyLogicalType(&single)
	if !C.hyadesRegisterRealSum(e.convert.Ptr, single.Ptr) {
		return errors.New("this version of DuckDB has aggregate functions that cannot be adapted")
	}
	return nil
}
