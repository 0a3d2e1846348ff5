package pgcopy

import (
	"cmp"
	"encoding/binary"
	"io"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"

	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
)

const (
	maxArrowMetadata = 4 << 20
	maxArrowBatch    = 256 << 20 // compressed or not
)

func badArrow(format string, args ...any) *sqlerr.Error {
	return badFormat("invalid Arrow stream: "+format, args...)
}

func arrowTooLarge() *sqlerr.Error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "an Arrow batch is larger than the limit of %d MiB", maxArrowBatch>>20).
		WithHint("Send smaller batches.")
}

// messages hands the Arrow library only messages that are safe for it. The
// library allocates and recurses as metadata tells it to, and running out of
// memory or stack would end the process.
type messages struct {
	memory.GoAllocator
	in       io.Reader
	account  *scratch.Account
	columns  int
	inflated int   // bytes that the present message has decompressed to
	failure  error // kept here, because the library wraps errors or takes them for the end
}

func (m *messages) Retain()  {}
func (m *messages) Release() {}

// Allocate serves the library's decompression. The library turns the panic into an error.
func (m *messages) Allocate(size int) []byte {
	if size < 0 || size > maxArrowBatch-m.inflated {
		m.failure = arrowTooLarge()
		panic(m.failure)
	}
	if err := m.account.Charge(inputCost * size); err != nil {
		m.failure = err
		panic(err)
	}
	m.inflated += size
	return m.GoAllocator.Allocate(size)
}

func (m *messages) Message() (*ipc.Message, error) {
	message, err := m.read()
	if !isEnd(err) {
		m.failure = err
	}
	return message, err
}

func (m *messages) read() (*ipc.Message, error) {
	const continuation = 0xffffffff
	prefix := make([]byte, 1, 8)
	if _, err := io.ReadFull(m.in, prefix); err != nil {
		return nil, err // the end marker is optional
	}
	prefix, err := appendExactly(prefix, m.in, 7)
	if err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint32(prefix[4:])
	switch {
	case binary.LittleEndian.Uint32(prefix) != continuation:
		return nil, badArrow("a message does not start with the continuation marker").WithHint("Send the IPC stream format, not the file format.")
	case size == 0:
		return nil, expectEnd(m.in)
	case size > maxArrowMetadata:
		return nil, badArrow("metadata is larger than %d MiB", maxArrowMetadata>>20)
	}
	metadata, err := appendExactly(nil, m.in, int(size))
	if err != nil {
		return nil, err
	}
	bodySize, err := (&inspector{columns: m.columns}).message(metadata)
	if err != nil {
		return nil, err
	}
	if bodySize < 0 || bodySize > maxArrowBatch {
		return nil, arrowTooLarge()
	}
	body, err := appendExactly(nil, m.in, int(bodySize))
	if err != nil {
		return nil, err
	}
	m.inflated = 0
	return ipc.NewMessage(memory.NewBufferBytes(metadata), memory.NewBufferBytes(body[:len(body):len(body)])), nil
}

// The places of fields in the tables of Arrow's Message.fbs and Schema.fbs.
const (
	messageKind, messageHeader, messageBodySize, messageLabels = 1, 2, 3, 4
	schemaFields, schemaLabels                                 = 1, 2
	fieldName, fieldKind, fieldType                            = 0, 2, 3
	fieldDictionary, fieldChildren, fieldLabels                = 4, 5, 6
	labelKey, labelValue                                       = 0, 1
	timestampZone                                              = 1
)

// Values of a field's kind. Those from intKind to listKind are the plain ones.
const intKind, timestampKind, listKind = 2, 10, 12

// table is a flatbuffer table. Reading outside its buffer panics.
type table struct{ flatbuffers.Table }

func slot(place int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*place) }

func (t table) offset(place int) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(t.Offset(slot(place)))
}

func (t table) at(position flatbuffers.UOffsetT) table {
	return table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(position)}}
}

func (t table) child(place int) table { return t.at(t.Pos + t.offset(place)) }

// length returns the length of a vector or string, which may be absent.
func (t table) length(place int) int {
	if t.offset(place) == 0 {
		return 0
	}
	return t.VectorLen(t.offset(place))
}

func (t table) item(place, i int) table {
	return t.at(t.Vector(t.offset(place)) + flatbuffers.UOffsetT(4*i))
}

// inspector walks a message's metadata, and adds up what reading it would cost.
type inspector struct {
	columns int
	cost    int
}

func (in *inspector) message(metadata []byte) (bodySize int64, err error) {
	defer func() {
		if recover() != nil {
			err = badArrow("damaged metadata")
		}
	}()
	message := table{flatbuffers.Table{Bytes: metadata}}.at(0)
	switch kind := ipc.MessageType(message.GetByteSlot(slot(messageKind), 0)); kind {
	case ipc.MessageSchema:
		err = in.schema(message.child(messageHeader))
	case ipc.MessageRecordBatch:
	default:
		err = badArrow("unexpected message of type %s", kind)
	}
	return message.GetInt64Slot(slot(messageBodySize), 0), cmp.Or(err, in.labels(message, messageLabels))
}

func (in *inspector) schema(schema table) error {
	if count := schema.length(schemaFields); count != in.columns {
		return badFormat("the Arrow stream has %d columns, expected %d", count, in.columns)
	}
	for i := range in.columns {
		if err := in.field(schema.item(schemaFields, i), i, 1); err != nil {
			return err
		}
	}
	return in.labels(schema, schemaLabels)
}

func (in *inspector) field(field table, column, childrenAllowed int) error {
	kind, children := field.GetByteSlot(slot(fieldKind), 0), field.length(fieldChildren)
	if kind < intKind || kind > listKind || field.offset(fieldDictionary) != 0 || children > childrenAllowed {
		return sqlerr.Unsupported("the Arrow type of column %d", column+1).
			WithHint("Send the column's own type or utf8: no dictionary, view, large or nested type.")
	}
	in.cost += field.length(fieldName)
	if kind == timestampKind {
		in.cost += field.child(fieldType).length(timestampZone)
	}
	if children == 1 {
		if err := in.field(field.item(fieldChildren, 0), column, 0); err != nil {
			return err
		}
	}
	return in.labels(field, fieldLabels)
}

// labels counts custom metadata, whose entries may all point at one long string.
func (in *inspector) labels(owner table, place int) error {
	const entrySize = 32
	in.cost += entrySize * owner.length(place)
	for i := 0; i < owner.length(place) && in.cost <= maxArrowMetadata; i++ {
		label := owner.item(place, i)
		in.cost += label.length(labelKey) + label.length(labelValue)
	}
	if in.cost > maxArrowMetadata {
		return badArrow("metadata is larger than %d MiB", maxArrowMetadata>>20)
	}
	return nil
}
