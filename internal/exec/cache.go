package exec

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

const (
	maxResultCache  = 256 << 20
	maxCachedResult = 1 << 20
	// entryOverhead is about what a cache spends on an entry besides its value, and a batch on each column.
	entryOverhead = 256
)

// cachedResult is a copy of a result in Go's memory, which needs no release.
type cachedResult struct {
	schema *arrow.Schema
	recs   []arrow.RecordBatch
	basis  basis
}

// basis is what a result was read from, and when.
type basis struct {
	revision    schema.Revision
	generations []schema.GenerationID
}

// outdated reports whether a snapshot has a later change of definitions, or a later commit to one of the tables.
func (b basis) outdated(s *catalog.Snapshot) bool {
	return s.Version > b.revision || slices.ContainsFunc(b.generations, func(g schema.GenerationID) bool { return s.Head(g).Revision > b.revision })
}

// resultKey names the tables' heads, so a commit makes a new key and no answer depends on invalidation.
func resultKey(req Request) cacheKey {
	state := []int64{int64(req.Snapshot.Version)}
	for _, t := range req.Tables {
		state = append(state, int64(t.ID), int64(t.Generation), int64(req.Snapshot.Head(t.Generation).Revision))
	}
	return keyOf(req.SQL.Encode(), req.TimeZone, string(arrow.GetBytes(state)))
}

func (x *Executor) recall(key cacheKey) (batch.Reader, bool) {
	result, found := x.results.get(key)
	x.metrics.lookedUp("result", found)
	return batch.Of(result.schema, result.recs...), found
}

// remember caches rows if they are read to their end and are few enough.
// Outdated results go first, so that a cache over changing tables does not fill with them.
func (x *Executor) remember(req Request, key cacheKey, rows batch.Reader) batch.Reader {
	x.results.trim(func(r cachedResult) bool { return r.basis.outdated(req.Snapshot) })
	generations := lists.Map(req.Tables, func(t *schema.Table) schema.GenerationID { return t.Generation })
	r := &recorder{Reader: rows, cache: x.results, key: key, basis: basis{req.Snapshot.Revision, generations}}
	r.writer = ipc.NewWriter(&r.stream, ipc.WithSchema(rows.Schema()))
	return r
}

type recorder struct {
	batch.Reader
	cache  *lru[cachedResult]
	key    cacheKey
	basis  basis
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
		r.keep()
	}
	r.writer, r.stream = nil, bytes.Buffer{}
	return rec, err
}

// keep reads the stream back, which leaves the rows in buffers of their own size and not the engine's.
func (r *recorder) keep() {
	if recs, err := batch.Decode(r.stream.Bytes()); err == nil {
		overhead := entryOverhead * (1 + (1+2*len(recs))*r.Schema().NumFields())
		r.cache.put(r.key, cachedResult{r.Schema(), recs, r.basis}, int64(r.stream.Len()+overhead))
	}
}
