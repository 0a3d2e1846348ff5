package cache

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
	"hyades/internal/query/sqltext"
)

// maxResult bounds the bytes of one cached result.
const maxResult = 1 << 20

// Results caches the rows of queries.
type Results struct{ entries *LRU[result] }

// NewResults returns a cache of the given bytes.
func NewResults(capacity int64) *Results { return &Results{NewLRU[result](capacity)} }

// Size returns the bytes that are in use.
func (c *Results) Size() int64 { return c.entries.Size() }

// result is a copy of a query's rows in Go's memory, which needs no release.
type result struct {
	schema *arrow.Schema
	recs   []arrow.RecordBatch
	// revision is the snapshot's at which generations were read.
	revision    schema.Revision
	generations []schema.GenerationID
}

// outdated reports whether a snapshot has a later change of definitions, or a later commit to one of the tables.
func (r result) outdated(s *catalog.Snapshot) bool {
	return s.Version > r.revision || slices.ContainsFunc(r.generations, func(g schema.GenerationID) bool { return s.Head(g).Revision > r.revision })
}

// Query is all that a result depends on. Its SQL must give the same rows whenever its tables have the same rows.
type Query struct {
	Snapshot *catalog.Snapshot
	// SQL has its parameters' values.
	SQL      sqltext.Text
	Tables   []*schema.Table
	TimeZone string
}

// key names the tables' heads, so a commit makes a new key.
func (q Query) key() Key {
	state := []int64{int64(q.Snapshot.Version)}
	for _, t := range q.Tables {
		state = append(state, int64(t.ID), int64(t.Generation), int64(q.Snapshot.Head(t.Generation).Revision))
	}
	return KeyOf(q.SQL.Encode(), q.TimeZone, string(arrow.GetBytes(state)))
}

// Get returns a query's rows, if they are cached.
func (c *Results) Get(q Query) (_ batch.Reader, found bool) {
	r, found := c.entries.Get(q.key())
	return batch.Of(r.schema, r.recs...), found
}

// Record passes a query's rows on, and caches them if they are read to their end and are few enough.
// Outdated results go first, so that a cache over changing tables does not fill with them.
func (c *Results) Record(q Query, rows batch.Reader) batch.Reader {
	c.entries.trim(func(r result) bool { return r.outdated(q.Snapshot) })
	generations := lists.Map(q.Tables, func(t *schema.Table) schema.GenerationID { return t.Generation })
	r := &recorder{
		Reader: rows, entries: c.entries, key: q.key(),
		result: result{schema: rows.Schema(), revision: q.Snapshot.Revision, generations: generations},
	}
	r.writer = ipc.NewWriter(&r.stream, ipc.WithSchema(rows.Schema()))
	return r
}

// recorder copies the rows that are read through it.
type recorder struct {
	batch.Reader
	entries *LRU[result]
	key     Key
	result  result // as yet without rows
	stream  bytes.Buffer
	writer  *ipc.Writer // nil once the result is cached, or will not be
}

func (r *recorder) Next() (arrow.RecordBatch, error) {
	rec, err := r.Reader.Next()
	if r.writer == nil {
		return rec, err
	}
	if err == nil && int64(r.stream.Len())+batch.Size(rec) <= maxResult && r.writer.Write(rec) == nil {
		return rec, nil
	}
	if errors.Is(err, io.EOF) && r.writer.Close() == nil {
		r.store()
	}
	r.writer, r.stream = nil, bytes.Buffer{}
	return rec, err
}

// store reads the stream back, which leaves the rows in buffers of their own size and not the engine's.
func (r *recorder) store() {
	recs, err := batch.Decode(r.stream.Bytes())
	if err != nil {
		return
	}
	r.result.recs = recs
	overhead := EntryOverhead * (1 + (1+2*len(recs))*r.Schema().NumFields())
	r.entries.Put(r.key, r.result, int64(r.stream.Len()+overhead))
}
