package duckdb

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	duck "github.com/duckdb/duckdb-go-bindings"

	"hyades/internal/base/batch"
)

// cutter converts a chunk to Arrow in batches of about batch.MaxBytes, or of one row. Converting
// copies, so a chunk of large values would otherwise take its memory twice, and overflow Arrow's offsets.
type cutter struct {
	chunk duck.DataChunk // owned
	sizes []int          // of each row's strings and lists; nil if the chunk needs no cutting
	next  int            // the first row that has not been converted
}

func newCutter(chunk duck.DataChunk, columns *arrow.Schema) *cutter {
	c := &cutter{chunk: chunk}
	rows := duck.DataChunkGetSize(chunk)
	var sizers []sizer
	total := 0
	for i := range columns.NumFields() {
		if t := columns.Field(i).Type; varies(t) {
			size := sizerOf(duck.DataChunkGetVector(chunk, duck.IdxT(i)), t, rows)
			sizers = append(sizers, size)
			total += size(0, int(rows))
		}
	}
	if total <= batch.MaxBytes || rows == 1 {
		return c
	}
	c.sizes = make([]int, rows)
	for _, size := range sizers {
		for row := range c.sizes {
			c.sizes[row] += size(row, row+1)
		}
	}
	return c
}

func (c *cutter) close() { duck.DestroyDataChunk(&c.chunk) }

// convert returns the next batch, and whether it is the chunk's last.
func (c *cutter) convert(options duck.ArrowOptions, columns *arrow.Schema) (rec arrow.RecordBatch, last bool, err error) {
	part := c.chunk
	if c.sizes != nil {
		first, bytes := c.next, 0
		for c.next < len(c.sizes) && (c.next == first || bytes+c.sizes[c.next] <= batch.MaxBytes) {
			bytes += c.sizes[c.next]
			c.next++
		}
		part = sliceChunk(c.chunk, first, c.next)
		defer duck.DestroyDataChunk(&part)
	}
	rec, err = chunkToBatch(part, columns, options)
	return rec, c.next == len(c.sizes), err
}

// sliceChunk returns a chunk that refers to some rows of another.
func sliceChunk(chunk duck.DataChunk, first, limit int) duck.DataChunk {
	rows := duck.IdxT(limit - first)
	selection := duck.CreateSelectionVector(rows)
	defer duck.DestroySelectionVector(&selection)
	picks := unsafe.Slice(duck.SelectionVectorGetDataPtr(selection), rows)
	for i := range picks {
		picks[i] = duck.SelT(first + i)
	}
	types := make([]duck.LogicalType, duck.DataChunkGetColumnCount(chunk))
	for i := range types {
		types[i] = duck.VectorGetColumnType(duck.DataChunkGetVector(chunk, duck.IdxT(i)))
		defer duck.DestroyLogicalType(&types[i])
	}
	part := duck.CreateDataChunk(types)
	for i := range duck.IdxT(len(types)) {
		vector := duck.DataChunkGetVector(part, i)
		duck.VectorReferenceVector(vector, duck.DataChunkGetVector(chunk, i))
		duck.SliceVector(vector, selection, rows)
	}
	duck.DataChunkSetSize(part, rows)
	return part
}

func varies(t arrow.DataType) bool {
	switch t.ID() {
	case arrow.STRING, arrow.BINARY, arrow.LIST, arrow.STRUCT:
		return true
	default:
		return false
	}
}

// sizer returns about the bytes that the rows from first up to limit of one vector take in Arrow.
type sizer func(first, limit int) int

// sizerOf reads a flat vector in place.
func sizerOf(vector duck.Vector, t arrow.DataType, rows duck.IdxT) sizer {
	const fixedSize = 16 // the most that a value of any other type takes
	if rows == 0 || !varies(t) || !storedAs(vector, t) {
		return func(first, limit int) int { return (limit - first) * fixedSize }
	}
	valid := validity(vector, rows)
	switch t := t.(type) {
	case *arrow.ListType:
		lists := unsafe.Slice((*struct{ offset, length int })(duck.VectorGetData(vector)), rows)
		elements := sizerOf(duck.ListVectorGetChild(vector), t.Elem(), duck.ListVectorGetSize(vector))
		return func(first, limit int) (bytes int) {
			for row := first; row < limit; row++ {
				if isValid(valid, row) {
					bytes += elements(lists[row].offset, lists[row].offset+lists[row].length)
				}
			}
			return bytes
		}
	case *arrow.StructType:
		fields := make([]sizer, t.NumFields())
		for i := range fields {
			fields[i] = sizerOf(duck.StructVectorGetChild(vector, duck.IdxT(i)), t.Field(i).Type, rows)
		}
		return func(first, limit int) (bytes int) {
			for _, field := range fields {
				bytes += field(first, limit)
			}
			return bytes
		}
	}
	values := unsafe.Slice((*duckString)(duck.VectorGetData(vector)), rows)
	return func(first, limit int) (bytes int) {
		for row := first; row < limit; row++ {
			if isValid(valid, row) {
				bytes += int(values[row].length)
			}
		}
		return bytes
	}
}

// storedAs reports whether a vector is laid out as its Arrow type suggests. A UUID becomes a string, but is none.
func storedAs(vector duck.Vector, t arrow.DataType) bool {
	logical := duck.VectorGetColumnType(vector)
	defer duck.DestroyLogicalType(&logical)
	switch duck.GetTypeId(logical) {
	case duck.TypeVarchar, duck.TypeBlob:
		return t.ID() == arrow.STRING || t.ID() == arrow.BINARY
	case duck.TypeList:
		return t.ID() == arrow.LIST
	case duck.TypeStruct:
		return t.ID() == arrow.STRUCT
	default:
		return false
	}
}
