package replica

import (
	"context"
	"errors"
	"maps"
	"slices"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/storage/store"
)

var (
	// RelabelCall has a holder make a transaction's pieces one.
	RelabelCall = rpc.Call[Relabelling, struct{}]("replica.relabel")

	piecesCall = rpc.Call[piecesRequest, pieceCounts]("replica.pieces")
)

// Overlay is changes that have not been committed.
type Overlay struct {
	Changes []Pending
	// NewZones are those that the changes create.
	NewZones []schema.Zone
}

// Pending is a change that has not been committed.
type Pending struct {
	catalog.Change
	// Pieces has the labels of its rows, if they are staged. Without any, Commit is the one label.
	Pieces []store.Span `json:",omitempty"`
}

// Rows returns by how many rows the overlay changes its table.
func (o *Overlay) Rows() (n int64) {
	for _, change := range o.Changes {
		for _, z := range change.Zones {
			n += z.Added - z.Ended
		}
	}
	return n
}

// Relabelling names the pieces that a holder has in sorted zones, and what they are to become.
type Relabelling struct {
	Table  *schema.Table
	Pieces []store.Span
	As     schema.CommitID
	Zones  []schema.Zone
	Want   store.Tally
}

type piecesRequest struct {
	Generation schema.GenerationID
	Pieces     []store.Span
}

// pieceCounts is what a node has of some pieces, by label and zone.
type pieceCounts map[schema.CommitID]map[schema.Zone]store.Tally

func (c pieceCounts) in(zone schema.Zone) (sum store.Tally) {
	for _, zones := range c {
		sum[store.Added] += zones[zone][store.Added]
		sum[store.Ended] += zones[zone][store.Ended]
	}
	return sum
}

func (r *Replica) handlePieces() {
	RelabelCall.Handle(r.cfg.Mesh, func(ctx context.Context, req Relabelling) (struct{}, error) {
		file, err := r.cfg.Store.Ensure(ctx, req.Table)
		if err != nil {
			return struct{}{}, err
		}
		defer file.Release()
		return struct{}{}, file.Relabel(ctx, req.Pieces, req.As, req.Zones, req.Want)
	})
	piecesCall.Handle(r.cfg.Mesh, func(ctx context.Context, req piecesRequest) (pieceCounts, error) {
		file := r.cfg.Store.Find(req.Generation)
		if file == nil {
			return pieceCounts{}, nil
		}
		defer file.Release()
		census, err := file.CountProvisional(ctx)
		maps.DeleteFunc(census.Staged, func(label schema.CommitID, _ map[schema.Zone]store.Tally) bool {
			return !store.Within(req.Pieces, label)
		})
		return census.Staged, err
	})
}

// overlay adds pending changes to a view, fetching the staged rows that this node lacks.
func (r *Replica) overlay(ctx context.Context, view *store.View, changes []Pending) (err error) {
	for _, change := range changes {
		tally := store.TallyIn(change.Change, view.Zones)
		switch {
		case tally == store.Tally{}:
			continue
		case !change.Staged():
			view.Ends = append(view.Ends, change.Ends...)
			if tally[store.Added] > 0 {
				rows, err := batch.Decode(change.Rows)
				if err != nil {
					return err
				}
				view.Rows = append(view.Rows, rows...)
			}
			continue
		case view.File == nil:
			view.File, err = r.cfg.Store.Ensure(ctx, view.Table)
			if err != nil {
				return err
			}
		}
		if len(change.Pieces) == 0 {
			change.Pieces = []store.Span{{First: change.Commit, Last: change.Commit}}
		}
		if err := r.completePieces(ctx, view, change); err != nil {
			return err
		}
		if tally[store.Added] > 0 {
			view.Staged = append(view.Staged, change.Pieces...)
		}
		if tally[store.Ended] > 0 {
			view.StagedEnds = append(view.StagedEnds, change.Pieces...)
		}
	}
	return nil
}

// completePieces makes sure that a view's file has all of a staged change in the view's zones.
func (r *Replica) completePieces(ctx context.Context, view *store.View, change Pending) error {
	zones := slices.DeleteFunc(slices.Clone(change.Zones), func(z catalog.ZoneChange) bool { return !slices.Contains(view.Zones, z.Zone) })
	// A holder has had every piece, so one count shows whether it still has.
	if !slices.ContainsFunc(zones, func(z catalog.ZoneChange) bool { return !slices.Contains(z.Holders, r.cfg.Self) }) {
		got, err := view.File.CountStaged(ctx, change.Pieces, view.Zones)
		if err != nil || got == store.TallyIn(change.Change, view.Zones) {
			return err
		}
	}
	own, err := view.File.CountProvisional(ctx)
	if err != nil {
		return err
	}
	answers := map[schema.NodeID]pieceCounts{}
	for _, zone := range zones {
		whole, err := r.countPieces(ctx, view.Table, change.Pieces, zone, answers)
		if err != nil {
			return err
		}
		for label, tallies := range whole {
			if tally := tallies[zone.Zone]; tally != own.Staged[label][zone.Zone] {
				piece := catalog.ZoneChange{Zone: zone.Zone, Added: tally[store.Added], Ended: tally[store.Ended], Holders: zone.Holders}
				if err := r.adopt(ctx, view.File, Adoption{view.Table, label, piece}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// countPieces learns the pieces' sizes from a holder that has all of a zone's. It asks only those that are not yet in answers.
func (r *Replica) countPieces(ctx context.Context, t *schema.Table, pieces []store.Span, zone catalog.ZoneChange, answers map[schema.NodeID]pieceCounts) (pieceCounts, error) {
	var failure error = sqlerr.New(sqlerr.Unavailable, "no node has all the staged rows of table %s zone %d", t.Name, zone.Zone)
	for _, holder := range zone.Holders {
		if _, asked := answers[holder]; !asked {
			counts, err := piecesCall.Do(ctx, r.cfg.Mesh, holder, piecesRequest{t.Generation, pieces})
			answers[holder] = counts
			failure = errors.Join(failure, err)
		}
		if answers[holder].in(zone.Zone) == (store.Tally{zone.Added, zone.Ended}) {
			return answers[holder], nil
		}
	}
	return nil, failure
}
