package duckdb

import (
	"bytes"
	"unicode/utf8"
	"unsafe"

	duck "github.com/duckdb/duckdb-go-bindings"

	"hyades/internal/base/sqlerr"
	"hyades/internal/base/udf"
)

// layouts gives each type's name in the engine, and the bytes of one value in a vector.
var layouts = [...]struct {
	engineType duck.Type
	width      int
}{
	udf.Text: {duck.TypeVarchar, 16}, udf.Blob: {duck.TypeBlob, 16}, udf.Bool: {duck.TypeBoolean, 1},
	udf.Int4: {duck.TypeInteger, 4}, udf.Int8: {duck.TypeBigInt, 8}, udf.Float8: {duck.TypeDouble, 8},
	udf.Date: {duck.TypeDate, 4}, udf.Time: {duck.TypeTime, 8}, udf.Timestamp: {duck.TypeTimestamp, 8}, udf.TimestampTZ: {duck.TypeTimestampTZ, 8},
	udf.Interval: {duck.TypeInterval, 16}, udf.Decimal: {duck.TypeDecimal, 16},
}

// slot is the bytes of a value in a vector, with zeros after a narrow one's. A long string's has its address.
type slot [2]uint64

// flatVector reads and writes one of the engine's vectors in place, with no call into C.
type flatVector struct {
	typ   udf.Type
	width int
	rows  int
	data  unsafe.Pointer
}

func flatVectorOf(vector duck.Vector, t udf.Type, rows int) flatVector {
	return flatVector{typ: t, width: layouts[t].width, rows: rows, data: duck.VectorGetData(vector)}
}

func (v *flatVector) at(row int) unsafe.Pointer { return unsafe.Add(v.data, row*v.width) }

// isConstant reports whether all rows have the same slot, as they do when the engine has flattened a constant.
func (v *flatVector) isConstant() bool {
	all := unsafe.Slice((*byte)(v.data), v.rows*v.width)
	return bytes.Equal(all[v.width:], all[:len(all)-v.width])
}

func (v *flatVector) slot(row int) slot {
	switch p := v.at(row); v.width {
	case 4:
		return slot{uint64(*(*uint32)(p))}
	case 8:
		return slot{*(*uint64)(p)}
	default:
		return *(*slot)(p)
	}
}

// load reads a row that is not NULL.
func (v *flatVector) load(row int, into *udf.Value) {
	switch p := v.at(row); v.typ {
	case udf.Text, udf.Blob:
		into.Text = (*duckString)(p).inPlace()
	case udf.Int4, udf.Date:
		into.Int = int64(*(*int32)(p))
	case udf.Float8:
		into.Float = *(*float64)(p)
	case udf.Interval:
		span := (*udf.Span)(p)
		into.Months, into.Days, into.Int = span.Months, span.Days, span.Micros
	default:
		into.Int = *(*int64)(p)
	}
}

// resultVector is a flatVector that is being filled, in the order of its rows.
type resultVector struct {
	flatVector
	vector duck.Vector
	valid  []uint64 // nil while no row is NULL
	room   []byte   // what is left of the last block of the vector's heap
}

var (
	errNoRoom  = sqlerr.New(sqlerr.OutOfMemory, "out of memory: the statement needs more than the node's --memory")
	errNotUTF8 = sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
)

func (v *resultVector) writableValidity() []uint64 {
	if v.valid == nil {
		duck.VectorEnsureValidityWritable(v.vector)
		v.valid = validity(v.vector, duck.IdxT(v.rows))
	}
	return v.valid
}

func (v *resultVector) setNull(row int) { v.writableValidity()[row/64] &^= 1 << (row % 64) }

// keepOnly makes NULL the rows that are so in an argument.
func (v *resultVector) keepOnly(valid []uint64) {
	for i, word := range valid {
		v.writableValidity()[i] &= word
	}
}

func (v *resultVector) store(row int, result *udf.Result) error {
	if result.Null {
		v.setNull(row)
		return nil
	}
	switch p := v.at(row); v.typ {
	case udf.Text:
		if !utf8.ValidString(result.Text) {
			return errNotUTF8
		}
		return v.storeString(row, result.Text)
	case udf.Blob:
		return v.storeString(row, result.Text)
	case udf.Bool:
		*(*bool)(p) = result.Int != 0
	case udf.Int4, udf.Date:
		*(*int32)(p) = int32(result.Int)
	case udf.Float8:
		*(*float64)(p) = result.Float
	case udf.Interval:
		*(*udf.Span)(p) = udf.Span{Months: result.Months, Days: result.Days, Micros: result.Int}
	default:
		*(*int64)(p) = result.Int
	}
	return nil
}

// blank is the text of a new block. The C API allocates in a vector's heap only to copy a string there.
var blank = string(make([]byte, 16<<10))

// storeString cuts the room for a string from a block, so that there is one call into C for many rows.
func (v *resultVector) storeString(row int, text string) error {
	s := (*duckString)(v.at(row))
	if len(text) <= len(s.inline) {
		*s = duckString{length: uint32(len(text))}
		copy(s.inline[:], text)
		return nil
	}
	if len(text) > len(blank)/8 { // or much of a block could be left over
		return v.assign(row, text)
	}
	if len(text) > len(v.room) {
		size := min(len(text)*(v.rows-row), len(blank))
		if err := v.assign(row, blank[:size]); err != nil {
			return err
		}
		v.room = unsafe.Slice(*s.pointer(), size)
	}
	s.length = uint32(len(text))
	*(*[4]byte)(s.inline[:]) = [4]byte{text[0], text[1], text[2], text[3]}
	// As an integer, because the collector's write barrier would take the slot's old bytes for a pointer.
	*(*uintptr)(unsafe.Pointer(s.pointer())) = uintptr(unsafe.Pointer(unsafe.SliceData(v.room)))
	v.room = v.room[copy(v.room, text):]
	return nil
}

func (v *resultVector) assign(row int, text string) error {
	if !assignString(v.vector, duck.IdxT(row), text) {
		return errNoRoom
	}
	return nil
}

// repeat gives a row the result of an earlier one. A long string's text is shared.
func (v *resultVector) repeat(row, earlier int) {
	if !isValid(v.valid, earlier) {
		v.setNull(row)
		return
	}
	switch to, from := v.at(row), v.at(earlier); v.width {
	case 1:
		*(*uint8)(to) = *(*uint8)(from)
	case 4:
		*(*uint32)(to) = *(*uint32)(from)
	case 8:
		*(*uint64)(to) = *(*uint64)(from)
	default:
		*(*slot)(to) = *(*slot)(from)
	}
}
