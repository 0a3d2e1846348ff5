package duckdb

// #include "native.h"
import "C"

import (
	"errors"

	duck "github.com/duckdb/duckdb-go-bindings"
)

// registerAggregates adds the aggregates that round as PostgreSQL's do: real_sum, which
// realsum.cc explains, and moments and merge_moments, which moments.cc does.
func (e *Engine) registerAggregates() error {
	single := duck.CreateLogicalType(duck.TypeFloat)
	defer duck.DestroyLogicalType(&single)
	double := duck.CreateLogicalType(duck.TypeDouble)
	defer duck.DestroyLogicalType(&double)
	doubles := duck.CreateListType(double)
	defer duck.DestroyLogicalType(&doubles)
	if !C.hyadesRegisterRealSum(e.convert.Ptr, single.Ptr) || !C.hyadesRegisterMoments(e.convert.Ptr, double.Ptr, doubles.Ptr) {
		return errors.New("this version of DuckDB has aggregate functions that cannot be adapted")
	}
	return nil
}
