package stream

import (
	"context"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
	"hyades/internal/query/tree"
	"hyades/internal/sql/stmt"
)

// retainEvery is how often retention is applied, at most.
const retainEvery = 2 * time.Second

// Retain removes the rows that streams need no longer keep, until ctx ends.
func (s *Service) Retain(ctx context.Context) {
	// oldest has times that no row of each stream is older than.
	oldest := map[schema.RelationID]time.Time{}
	for catalog.Sleep(ctx, retainEvery) == nil {
		latest, was := s.Catalog.Latest(), oldest
		oldest = map[schema.RelationID]time.Time{}
		if latest.Coordinator() != s.Self {
			continue
		}
		for _, t := range latest.NumberedTables() {
			oldest[t.ID] = was[t.ID]
			keepFor := retentionOf(t).KeepFor
			tooYoung := keepFor > 0 && time.Since(was[t.ID]) <= keepFor
			if tooYoung || removable(latest, t) <= latest.OldestOffset(t) {
				continue
			}
			err := s.Runner.RunInBackground(ctx, schema.AdminRole, func(w *stmt.Context) (err error) {
				oldest[t.ID], err = trim(ctx, w, t.ID)
				return err
			})
			if err != nil {
				oldest[t.ID] = time.Time{}
				s.Log.Debug("could not apply a stream's retention", "stream", t.Name.String(), "error", err)
			}
		}
	}
}

// removable returns the offset before which a stream may lose rows, if they are old enough.
// It keeps what an engine that is running has yet to read, or would need after a failure.
func removable(s *catalog.Snapshot, t *schema.Table) int64 {
	end := s.Tail(t.ID).Next - retentionOf(t).KeepRows
	switch {
	case t.Kind == EngineKind:
		return ProgressOf(s, t).Saved[fromOwnStream]
	case retentionOf(t) == retention{}:
		return 0
	}
	for _, id := range s.UsedBy(t.ID) {
		if user := s.TableByID(id); user != nil && user.Kind == EngineKind && engineOf(user).Input == t.ID {
			if p := ProgressOf(s, user); p.Error == nil || p.Next != p.Saved {
				end = min(end, p.Saved[fromStream])
			}
		}
	}
	return end
}

// trim applies a stream's retention. It returns a time that none of the rows left is older than.
func trim(ctx context.Context, w *stmt.Context, id schema.RelationID) (oldest time.Time, err error) {
	s := w.Snapshot
	t := s.TableByID(id)
	if t == nil {
		return oldest, nil
	}
	end := removable(s, t)
	if retentionOf(t).KeepFor > 0 {
		// Times never go back, so the rows that are too old come first.
		rows, err := w.Writer().Query(ctx, firstSince(t, time.Now().Add(-retentionOf(t).KeepFor)))
		if err == nil {
			err = batch.Each(rows, func(rec arrow.RecordBatch) error {
				if first := rec.Column(0).(*array.Int64); rec.NumRows() > 0 && first.IsValid(0) && first.Value(0) <= end {
					end, oldest = first.Value(0), time.UnixMicro(rec.Column(1).(*array.Int64).Value(0))
				}
				return nil
			})
		}
		if err != nil {
			return oldest, err
		}
	}
	return oldest, deleteWhere(ctx, w, t, fmt.Sprintf("%s < %d", schema.Offset.Name, end))
}

// firstSince is the query for the offset of the first row that was appended at or after a time, and for its time in microseconds.
func firstSince(t *schema.Table, since time.Time) *bind.Query {
	offset, appended := tree.StoredColumn("t", schema.Offset), tree.StoredColumn("t", schema.Appended)
	limit := tree.Named("make_timestamptz").Call(appended.Typ, tree.Num(since.UnixMicro()))
	recent := tree.Where(&tree.Scan{Table: t, Alias: "t"}, tree.Cmp(appended, tree.Ge, limit))
	q := bind.QueryOf(tree.Summarize(recent, tree.Min(offset), epochMicros.Call(tree.Bigint, tree.Min(appended))))
	q.Clock = true
	return q
}
