package exec

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"hyades/internal/batch"
	"hyades/internal/catalog"
	"hyades/internal/lists"
	"hyades/internal/schema"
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

// basis is the state of the cluster that a result depends on.
type basis struct {
	version schema.Revision
	heads   []tableHead
}

type tableHead struct {
	generation schema.GenerationID
	revision   schema.Revision
}

func basisOf(req Request) basis {
	return basis{req.Snapshot.Version, lists.Map(req.Tables, func(t *schema.Table) tableHead {
		return tableHead{t.Generation, req.Snapshot.Head(t.Generation).Revision}
	})}
}

// outdated reports whether a snapshot, and so every later one, has moved past the basis.
func (b basis) outdated(s *catalog.Snapshot) bool {
	return s.Version > b.version || slices.ContainsFunc(b.heads, func(h tableHead) bool { return s.Head(h.generation).Revision > h.revision })
}

// resultKey names the basis, so a commit makes a new key and no answer depends on invalidation.
func resultKey(req Request) cacheKey {
	b := basisOf(req)
	state := []int64{int64(b.version)}
	for i, h := range b.heads {
		state = append(state, int64(req.Tables[i].ID), int64(h.generation), int64(h.revision))
	}
	return keyOf(string(req.SQL), req.TimeZone, string(arrow.GetBytes(state)))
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
	r := &recorder{Reader: rows, cache: x.results, key: key, basis: basisOf(req)}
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
