package duckdb

/*
#include <stdint.h>
#include <stdlib.h>

// From duckdb.h. The bindings wrap these only under a build tag, which plain `go build` and editors would lack.
void *duckdb_to_arrow_schema(void *options, void *types, char **names, uint64_t count, void *schema);
void *duckdb_data_chunk_to_arrow(void *options, void *chunk, void *array);
void *duckdb_schema_from_arrow(void *connection, void *schema, void **converted);
void *duckdb_data_chunk_from_arrow(void *connection, void *array, void *converted, void **chunk);
void duckdb_destroy_arrow_converted_schema(void **converted);
*/
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/cdata"
	duck "github.com/duckdb/duckdb-go-bindings"
)

// Rows cross between Go and DuckDB through Arrow's C data interface. Its structs live in C's
// memory. Whoever imports one moves its contents out, so releasing it afterwards is harmless.

// newCSchema returns an empty struct, and the function that releases and frees it.
func newCSchema() (*cdata.CArrowSchema, func()) {
	s := (*cdata.CArrowSchema)(C.calloc(1, C.size_t(unsafe.Sizeof(cdata.CArrowSchema{}))))
	return s, func() {
		cdata.ReleaseCArrowSchema(s)
		C.free(unsafe.Pointer(s))
	}
}

// newCArray is newCSchema for an array.
func newCArray() (*cdata.CArrowArray, func()) {
	a := (*cdata.CArrowArray)(C.calloc(1, C.size_t(unsafe.Sizeof(cdata.CArrowArray{}))))
	return a, func() {
		cdata.ReleaseCArrowArray(a)
		C.free(unsafe.Pointer(a))
	}
}

// conversionError destroys the error data that a conversion returned, and returns its error, if it has one.
func conversionError(raw unsafe.Pointer) error {
	data := duck.ErrorData{Ptr: raw}
	defer duck.DestroyErrorData(&data)
	if !duck.ErrorDataHasError(data) {
		return nil
	}
	return classify("Conversion Error: " + duck.ErrorDataMessage(data))
}

// resultSchema returns the Arrow form of a result's columns.
func resultSchema(result *duck.Result, options duck.ArrowOptions) (*arrow.Schema, error) {
	count := duck.ColumnCount(result)
	names, types := make([]*C.char, count), make([]duck.LogicalType, count)
	for i := range count {
		names[i] = C.CString(duck.ColumnName(result, i))
		defer C.free(unsafe.Pointer(names[i]))
		types[i] = duck.ColumnLogicalType(result, i)
		defer duck.DestroyLogicalType(&types[i])
	}
	exported, free := newCSchema()
	defer free()
	// A LogicalType is only its handle, so the slice is the array that C expects.
	handles := unsafe.Pointer(unsafe.SliceData(types))
	failure := C.duckdb_to_arrow_schema(options.Ptr, handles, unsafe.SliceData(names), C.uint64_t(count), unsafe.Pointer(exported))
	if err := conversionError(failure); err != nil {
		return nil, err
	}
	columns, err := cdata.ImportCArrowSchema(exported)
	if err != nil {
		return nil, fmt.Errorf("import a result's columns from the engine: %w", err)
	}
	return columns, nil
}

// chunkToBatch copies a chunk of a result.
func chunkToBatch(chunk duck.DataChunk, columns *arrow.Schema, options duck.ArrowOptions) (arrow.RecordBatch, error) {
	exported, free := newCArray()
	defer free()
	if err := conversionError(C.duckdb_data_chunk_to_arrow(options.Ptr, chunk.Ptr, unsafe.Pointer(exported))); err != nil {
		return nil, err
	}
	rec, err := cdata.ImportCRecordBatchWithSchema(exported, columns)
	if err != nil {
		return nil, fmt.Errorf("import rows from the engine: %w", err)
	}
	return rec, nil
}

// importer turns batches of one schema into chunks.
type importer struct {
	conn      duck.Connection
	converted unsafe.Pointer
}

func newImporter(conn duck.Connection, columns *arrow.Schema) (importer, error) {
	exported, free := newCSchema()
	defer free()
	cdata.ExportArrowSchema(columns, exported)
	var converted unsafe.Pointer
	err := conversionError(C.duckdb_schema_from_arrow(conn.Ptr, unsafe.Pointer(exported), &converted)) //nolint:gocritic // in cgo's own pointer check
	return importer{conn, converted}, err
}

// chunk returns a chunk that shares the batch's memory, and keeps it until the caller destroys the chunk.
func (im importer) chunk(rec arrow.RecordBatch) (duck.DataChunk, error) {
	exported, free := newCArray()
	defer free()
	cdata.ExportArrowRecordBatch(rec, exported, nil)
	var chunk unsafe.Pointer
	err := conversionError(C.duckdb_data_chunk_from_arrow(im.conn.Ptr, unsafe.Pointer(exported), im.converted, &chunk)) //nolint:gocritic // in cgo's own pointer check
	return duck.DataChunk{Ptr: chunk}, err
}

func (im importer) close() {
	converted := im.converted
	C.duckdb_destroy_arrow_converted_schema(&converted) //nolint:gocritic // in cgo's own pointer check
}
