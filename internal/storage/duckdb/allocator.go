package duckdb

// #include "native.h"
import "C"

import "errors"

// meterVectors counts the engine's memory outside its pool, as allocator.cc explains.
// With a headroom, this engine's pool pays for what all engines use beyond that.
func (e *Engine) meterVectors(headroom int64) error {
	if !C.hyadesMeterAllocators(e.convert.Ptr) {
		return errors.New("this version of DuckDB has an allocator that cannot be metered")
	}
	if headroom > 0 {
		C.hyadesChargePool(e.convert.Ptr, C.int64_t(headroom))
	}
	return nil
}

// allowOverdraft keeps rollbacks from running out of memory, as overdraft.cc explains.
func (e *Engine) allowOverdraft() error {
	if !C.hyadesAllowOverdraft(e.convert.Ptr) {
		return errors.New("this version of DuckDB has a buffer pool that cannot be overdrawn")
	}
	return nil
}

// stopPaying must come before the engine's pool is destroyed.
func (e *Engine) stopPaying() { C.hyadesSparePool(e.convert.Ptr) }
