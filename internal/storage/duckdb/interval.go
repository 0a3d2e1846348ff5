package duckdb

import (
	"math"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	duck "github.com/duckdb/duckdb-go-bindings"

	"hyades/internal/base/sqlerr"
	"hyades/internal/base/udf"
)

// checkIntervals refuses an interval whose time part is too long for Arrow's
// nanoseconds. DuckDB would let it wrap around.
func checkIntervals(chunk duck.DataChunk, columns *arrow.Schema) error {
	for i := range columns.NumFields() {
		if t := columns.Field(i).Type; holdsInterval(t) && !intervalsFit(duck.DataChunkGetVector(chunk, duck.IdxT(i)), t, duck.DataChunkGetSize(chunk)) {
			return sqlerr.New(sqlerr.DatetimeFieldOverflow, "interval out of range").
				WithDetail("The time part of an interval must be within 2562047 hours.")
		}
	}
	return nil
}

func holdsInterval(t arrow.DataType) bool {
	if nested, ok := t.(arrow.NestedType); ok {
		for _, field := range nested.Fields() {
			if holdsInterval(field.Type) {
				return true
			}
		}
	}
	return t.ID() == arrow.INTERVAL_MONTH_DAY_NANO
}

func intervalsFit(vector duck.Vector, t arrow.DataType, size duck.IdxT) bool {
	switch t := t.(type) {
	case *arrow.ListType:
		return intervalsFit(duck.ListVectorGetChild(vector), t.Elem(), duck.ListVectorGetSize(vector))
	case *arrow.StructType:
		for i, field := range t.Fields() {
			if !intervalsFit(duck.StructVectorGetChild(vector, duck.IdxT(i)), field.Type, size) {
				return false
			}
		}
	case *arrow.MonthDayNanoIntervalType:
		const limit = math.MaxInt64 / 1000
		validity := duck.VectorGetValidity(vector)
		for row, v := range unsafe.Slice((*udf.Span)(duck.VectorGetData(vector)), size) {
			if (v.Micros > limit || v.Micros < -limit) && duck.ValidityRowIsValid(validity, duck.IdxT(row)) {
				return false
			}
		}
	}
	return true
}
