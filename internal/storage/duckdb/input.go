package duckdb

/*
#include <stdlib.h>
void hyadesInputBind(void *);
void hyadesInputInit(void *);
void hyadesInputScan(void *, void *);
*/
import "C"

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	duck "github.com/duckdb/duckdb-go-bindings"
	"github.com/puzpuzpuz/xsync/v4"

	"hyades/internal/base/batch"
	"hyades/internal/query/tree"
)

const (
	inputFunction = "hyades_input"
	vectorSize    = 2048
)

// Input makes a stream of batches readable from SQL, once. The engine pulls
// batches from one of its own threads, and cannot be interrupted while it waits
// for one, so the reader must end with the statement's context.
type Input struct {
	id       uint64
	key      unsafe.Pointer // a C copy of id, which DuckDB hands back to the callbacks
	engine   *Engine
	schema   *arrow.Schema
	importer importer
	estimate int64
	started  atomic.Bool
	// again gives each scan a reader of its own; nil if there is only the one.
	again func() batch.Reader

	mu      sync.Mutex
	reader  batch.Reader
	current arrow.RecordBatch // the reader's; rows before offset have been handed over
	offset  int64
	chunk   duck.DataChunk // owns the memory of the vectors last handed over
	err     error
	scans   []*Input // made by again
}

// inputs finds an Input by the number in its SQL.
var (
	inputs    = xsync.NewMap[uint64, *Input]()
	lastInput atomic.Uint64
)

// Input wraps reader, which it owns from now on. The optimizer expects about estimate rows.
// Columns keep their Arrow names and take the nearest engine type, so cast a UUID or a HUGEINT back.
func (e *Engine) Input(reader batch.Reader, estimate int64) (*Input, error) {
	importer, err := newImporter(e.convert, reader.Schema())
	if err != nil {
		reader.Close()
		return nil, err
	}
	in := &Input{id: lastInput.Add(1), engine: e, schema: reader.Schema(), importer: importer, reader: reader, estimate: estimate}
	in.key = C.malloc(8)
	*(*uint64)(in.key) = in.id
	inputs.Store(in.id, in)
	return in, nil
}

// Rows is Input for batches in memory, which may be scanned any number of times. The caller keeps them until Close.
func (e *Engine) Rows(s *arrow.Schema, recs []arrow.RecordBatch) (*Input, error) {
	var n int64
	for _, rec := range recs {
		n += rec.NumRows()
	}
	in, err := e.Input(batch.Of(s, recs...), n)
	if err == nil {
		in.again = func() batch.Reader { return batch.Of(s, recs...) }
	}
	return in, err
}

// SQL returns the input as a FROM item.
func (in *Input) SQL() string { return fmt.Sprintf("%s(%d)", inputFunction, in.id) }

// Relation returns the input as a relation. Its columns keep their Arrow names, unless fields gives them others.
func (in *Input) Relation(alias string, fields ...tree.Field) tree.Relation {
	id := tree.Num(int64(in.id)) //nolint:gosec // a count of inputs
	return &tree.TableFunction{Name: inputFunction, Args: []tree.Scalar{id}, Alias: alias, Fields: fields}
}

// Close closes the reader. Call it after the statement that reads the input has ended.
func (in *Input) Close() {
	if _, open := inputs.LoadAndDelete(in.id); !open {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.err = ErrClosed
	for _, scan := range in.scans {
		scan.Close()
	}
	duck.DestroyDataChunk(&in.chunk)
	in.importer.close()
	C.free(in.key)
	in.reader.Close()
}

func registerInputFunction(conn duck.Connection) error {
	f := duck.CreateTableFunction()
	defer duck.DestroyTableFunction(&f)
	id := duck.CreateLogicalType(duck.TypeUBigInt)
	defer duck.DestroyLogicalType(&id)
	duck.TableFunctionSetName(f, inputFunction)
	duck.TableFunctionAddParameter(f, id)
	duck.TableFunctionSetBind(f, C.hyadesInputBind)
	duck.TableFunctionSetInit(f, C.hyadesInputInit)
	duck.TableFunctionSetFunction(f, C.hyadesInputScan)
	if duck.RegisterTableFunction(conn, f) == duck.StateError {
		return errors.New("register the input function")
	}
	return nil
}

func findInput(id uint64) *Input {
	in, _ := inputs.Load(id)
	return in
}

var errNoInput = errors.New("no such input")

//export hyadesInputBind
func hyadesInputBind(raw unsafe.Pointer) {
	info := duck.BindInfo{Ptr: raw}
	if err := contain("binding an input", func() error { return bindInput(info) }); err != nil {
		duck.BindSetError(info, Explain(err))
	}
}

func bindInput(info duck.BindInfo) error {
	argument := duck.BindGetParameter(info, 0)
	defer duck.DestroyValue(&argument)
	in := findInput(duck.GetUInt64(argument))
	if in == nil {
		return errNoInput
	}
	if err := in.declareColumns(info); err != nil {
		return err
	}
	duck.BindSetCardinality(info, duck.IdxT(max(in.estimate, 0)), false)
	duck.BindSetBindData(info, in.key, nil)
	return nil
}

// declareColumns learns the engine's types by converting a row of NULLs.
func (in *Input) declareColumns(info duck.BindInfo) error {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, in.schema)
	defer builder.Release()
	for _, field := range builder.Fields() {
		field.AppendNull()
	}
	sample := builder.NewRecordBatch()
	defer sample.Release()
	chunk, err := in.importer.chunk(sample)
	defer duck.DestroyDataChunk(&chunk)
	if err != nil {
		return err
	}
	for i, field := range in.schema.Fields() {
		t := duck.VectorGetColumnType(duck.DataChunkGetVector(chunk, duck.IdxT(i)))
		duck.BindAddResultColumn(info, field.Name, t)
		duck.DestroyLogicalType(&t)
	}
	return nil
}

//export hyadesInputInit
func hyadesInputInit(raw unsafe.Pointer) {
	info := duck.InitInfo{Ptr: raw}
	err := contain("starting to read an input", func() error {
		in := findInput(*(*uint64)(duck.InitGetBindData(info)))
		if in == nil {
			return errNoInput
		}
		scan, err := in.startScan()
		if err == nil {
			duck.InitSetInitData(info, scan.key, nil)
		}
		return err
	})
	if err != nil {
		duck.InitSetError(info, Explain(err))
	}
}

// startScan returns the input that a new scan reads.
func (in *Input) startScan() (*Input, error) {
	if !in.started.Swap(true) {
		return in, nil
	}
	if in.again == nil {
		return nil, errors.New("an input was scanned twice")
	}
	scan, err := in.engine.Input(in.again(), in.estimate)
	if err == nil {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.scans = append(in.scans, scan)
	}
	return scan, err
}

//export hyadesInputScan
func hyadesInputScan(raw, output unsafe.Pointer) {
	info := duck.FunctionInfo{Ptr: raw}
	in := findInput(*(*uint64)(duck.FunctionGetInitData(info)))
	if in == nil {
		duck.FunctionSetError(info, errNoInput.Error())
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.err == nil {
		in.err = contain("a reader of rows", func() error { return in.fill(duck.DataChunk{Ptr: output}) })
	}
	if in.err != nil && !errors.Is(in.err, io.EOF) {
		duck.FunctionSetError(info, fmt.Sprintf("input %d failed", in.id))
	}
}

func (in *Input) fill(output duck.DataChunk) error {
	duck.DestroyDataChunk(&in.chunk)
	for in.current == nil || in.offset == in.current.NumRows() {
		var err error
		in.current, err = in.reader.Next()
		if err != nil {
			return err
		}
		in.offset = 0
	}
	end := min(in.offset+vectorSize, in.current.NumRows())
	slice := in.current.NewSlice(in.offset, end)
	defer slice.Release()
	in.offset = end
	var err error
	in.chunk, err = in.importer.chunk(slice)
	if err != nil {
		return err
	}
	for i := range duck.IdxT(slice.NumCols()) {
		duck.VectorReferenceVector(duck.DataChunkGetVector(output, i), duck.DataChunkGetVector(in.chunk, i))
	}
	duck.DataChunkSetSize(output, duck.IdxT(slice.NumRows()))
	return nil
}

var inputFailed = regexp.MustCompile(`^Invalid Input Error: input (\d+) failed`)

// inputFailure returns the reader's own error when that is what failed a statement.
func inputFailure(raw string) error {
	m := inputFailed.FindStringSubmatch(raw)
	if m == nil {
		return nil
	}
	id, _ := strconv.ParseUint(m[1], 10, 64)
	in := findInput(id)
	if in == nil {
		return nil
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.err
}
