package duckdb

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"hyades/internal/base/batch"
)

// fileReaderMemory is the default of FileReader.Memory.
const fileReaderMemory = 2 << 30

// FileReader runs queries that read a user's files, such as Parquet, on an engine of its own that may
// open any path. That engine is opened by the first query. The zero FileReader is ready for one goroutine.
type FileReader struct {
	// Memory bounds the engine.
	Memory int64
	engine *Engine
}

// Query runs a query in UTC.
func (r *FileReader) Query(ctx context.Context, sql string) (batch.Reader, error) {
	if r.engine == nil {
		engine, err := Open(Config{AnyFile: true, Memory: cmp.Or(r.Memory, fileReaderMemory)})
		if err != nil {
			return nil, err
		}
		r.engine = engine
	}
	return r.engine.Query(ctx, "UTC", sql)
}

// Undecodable reports whether the engine failed in a way that it cannot explain, as it does on a damaged file.
func (*FileReader) Undecodable(err error) bool { return KindOf(err) == Internal }

// Reason returns the engine's own words for a failure, which may name the file; empty if the error is not the engine's.
func (*FileReader) Reason(err error) string {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return ""
	}
	line, _, _ := strings.Cut(e.Raw, "\n")
	return line
}

// Close frees the engine. A later query opens another.
func (r *FileReader) Close() {
	if r.engine != nil {
		r.engine.Close()
		r.engine = nil
	}
}
