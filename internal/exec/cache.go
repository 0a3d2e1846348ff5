package exec

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"hyades/internal/batch"
)

// Results are kept as Arrow streams, whose size is exact and which need no release.
const (
	maxResultCache  = 256 << 20
	maxCachedResult = 1 << 20
	// entryOverhead is about what a cache spends on an entry besides its value.
	entryOverhead = 256
)

// resultKey names the tables' heads, so a commit makes a new key and nothing needs invalidating.
func resultKey(req Request) cacheKey {
	state := fmt.Append(nil, req.Snapshot.Version)
	for _, t := range req.Tables {
		state = fmt.Append(state, " ", t.ID, t.Generation, req.Snapshot.Head(t.Generation).Revision)
	}
	return keyOf(string(req.SQL), req.TimeZone, string(state))
}

func (x *Executor) cachedResult(key cacheKey) (batch.Reader, bool) {
	stream, found := x.results.get(key)
	x.metrics.lookedUp("result", found)
	if !found {
		return nil, false
	}
	reader, err := ipc.NewReader(bytes.NewReader(stream))
	if err != nil {
		return nil, false
	}
	return &replay{reader, reader.Schema()}, true
}

// replay reads a cached result.
type replay struct {
	reader *ipc.Reader // nil once closed
	schema *arrow.Schema
}

func (r *replay) Schema() *arrow.Schema { return r.schema }

func (r *replay) Next() (arrow.RecordBatch, error) { return r.reader.Read() }

func (r *replay) Close() {
	if r.reader != nil {
		r.reader.Release()
		r.reader = nil
	}
}

// remember caches rows if they are read to their end and are few enough.
func (x *Executor) remember(key cacheKey, rows batch.Reader) batch.Reader {
	r := &recorder{Reader: rows, cache: x.results, key: key}
	r.writer = ipc.NewWriter(&r.stream, ipc.WithSchema(rows.Schema()))
	return r
}

type recorder struct {
	batch.Reader
	cache  *lru[[]byte]
	key    cacheKey
	stream bytes.Buffer
	writer *ipc.Writer // nil once the result is cached, or will not be
}

func (r *recorder) Next() (arrow.RecordBatch, error) {
	rec, err := r.Reader.Next()
	if r.writer == nil {
		return rec, err
	}
	if err == nil && int64(r.stream.Len())+batch.Size(rec) <= maxCachedResult && r.writer.Write(rec) == nil {
		return rec, nil
	}
	if errors.Is(err, io.EOF) && r.writer.Close() == nil {
		r.cache.put(r.key, r.stream.Bytes(), int64(r.stream.Cap())+entryOverhead)
	}
	r.writer, r.stream = nil, bytes.Buffer{}
	return rec, err
}
