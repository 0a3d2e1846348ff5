package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/batch"
	"hyades/internal/catalog"
	"hyades/internal/fault"
	"hyades/internal/schema"
	"hyades/internal/store"
)

// replay applies records. A copy that turns out to lack rows is replaced by a peer's.
func (f follower) replay(ctx context.Context, zones []schema.Zone, applied schema.Revision, records catalog.Log) ([]schema.Zone, error) {
	if len(records) > 0 {
		applied = records[len(records)-1].Revision
	}
	g, err := group(records, zones)
	if err == nil {
		err = f.file.Advance(ctx, zones, applied, g.apply)
	}
	if errors.Is(err, store.ErrIncomplete) {
		f.cfg.Log.Error("a copy disagrees with the log; fetching it again", "table", f.table.Name.String(), "zones", zones, "error", err)
		return f.fetchFrom(ctx, zones, 0, applied)
	}
	if err != nil {
		return zones, err
	}
	f.applied.Add(float64(len(records)))
	f.worker.upkeep.changed(g.want)
	return zones, fault.At(fault.Applied)
}

// grouped is the work of several records in some zones.
type grouped struct {
	rows   []arrow.RecordBatch // with _born
	deaths []death
	staged []stagedChange
	want   store.Tally
}

type death struct {
	catalog.RowID
	at schema.Revision
}

type stagedChange struct {
	commit    schema.CommitID
	at        schema.Revision
	tally     store.Tally
	numbering *catalog.Numbering
}

func group(records catalog.Log, zones []schema.Zone) (*grouped, error) {
	g := new(grouped)
	for _, record := range records {
		for _, change := range record.Changes {
			tally := store.TallyIn(change, zones)
			g.want[store.Added] += tally[store.Added]
			g.want[store.Ended] += tally[store.Ended]
			if change.Staged() {
				g.staged = append(g.staged, stagedChange{change.Commit, record.Revision, tally, change.Numbering})
				continue
			}
			if tally[store.Ended] > 0 {
				for _, id := range change.Ends {
					g.deaths = append(g.deaths, death{id, record.Revision})
				}
			}
			if tally[store.Added] > 0 {
				if err := g.addRows(change, record.Revision); err != nil {
					return nil, err
				}
			}
		}
	}
	return g, nil
}

func (g *grouped) addRows(change catalog.Change, born schema.Revision) error {
	recs, err := change.Batches()
	for _, rec := range recs {
		fields := append(rec.Schema().Fields(), arrow.Field{Name: schema.BornColumn, Type: arrow.PrimitiveTypes.Int64})
		cols := append(slices.Clone(rec.Columns()), batch.Constant(rec.NumRows(), int64(born)))
		g.rows = append(g.rows, array.NewRecordBatch(arrow.NewSchema(fields, nil), cols, rec.NumRows()))
	}
	return err
}

var deathSchema = arrow.NewSchema(append(store.Identity.Fields(), arrow.Field{Name: schema.DiedColumn, Type: arrow.PrimitiveTypes.Int64}), nil)

// apply does every birth before any death, since a row may have both in one group.
func (g *grouped) apply(tx *store.Tx) (err error) {
	tx.Small = true
	var got store.Tally
	if got[store.Added], err = g.applyBirths(tx); err != nil {
		return err
	}
	if got[store.Ended], err = g.applyDeaths(tx); err != nil {
		return err
	}
	if got != g.want {
		return fmt.Errorf("added and ended %v rows of %v: %w", got, g.want, store.ErrIncomplete)
	}
	return nil
}

func (g *grouped) applyBirths(tx *store.Tx) (total int64, _ error) {
	for _, run := range store.Runs(g.rows) {
		n, err := tx.Insert(batch.Of(run[0].Schema(), run...))
		if err != nil {
			return 0, err
		}
		total += n
	}
	for _, s := range g.staged {
		if s.numbering != nil {
			if err := tx.Number(s.commit, s.numbering.Base, s.numbering.Time); err != nil {
				return 0, err
			}
		}
		if s.tally[store.Added] == 0 {
			continue
		}
		n, err := tx.Publish(s.commit, s.at)
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

func (g *grouped) applyDeaths(tx *store.Tx) (total int64, err error) {
	if len(g.deaths) > 0 {
		if total, err = tx.End(batch.Of(deathSchema, deathRows(g.deaths))); err != nil {
			return 0, err
		}
	}
	for _, s := range g.staged {
		if s.tally[store.Ended] == 0 {
			continue
		}
		n, err := tx.EndStaged(s.commit, s.at)
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

func deathRows(deaths []death) arrow.RecordBatch {
	n := int64(len(deaths))
	return array.NewRecordBatch(deathSchema, []arrow.Array{
		batch.Integers(n, func(i int64) int32 { return int32(deaths[i].Zone) }),
		batch.Integers(n, func(i int64) int64 { return int64(deaths[i].Commit) }),
		batch.Integers(n, func(i int64) int64 { return deaths[i].Ordinal }),
		batch.Integers(n, func(i int64) int64 { return int64(deaths[i].at) }),
	}, n)
}
