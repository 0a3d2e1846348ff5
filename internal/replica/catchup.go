package replica

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/batch"
	"hyades/internal/catalog"
	"hyades/internal/peer"
	"hyades/internal/schema"
	"hyades/internal/sqlerr"
	"hyades/internal/store"
)

var (
	rangesCall  = peer.Call[schema.GenerationID, store.Ranges]("replica.ranges")
	changesCall = peer.Fetch[changesRequest]("replica.changes")
)

// changesRequest asks for the changes to some zones after one revision and
// through another. Since 0 is a full copy, whose history starts at Oldest.
type changesRequest struct {
	Generation             schema.GenerationID
	Zones                  []schema.Zone
	Since, Oldest, Through schema.Revision
	Part                   store.Part
}

func (r *Replica) handleCatchUp() {
	rangesCall.Handle(r.cfg.Mesh, func(_ context.Context, generation schema.GenerationID) (store.Ranges, error) {
		return r.cfg.Store.Ranges(generation), nil
	})
	changesCall.Handle(r.cfg.Mesh, r.sendChanges)
}

func (r *Replica) sendChanges(ctx context.Context, req changesRequest) (batch.Reader, error) {
	pin, _ := r.pin(req.Generation, req.Zones, max(req.Since, req.Oldest), req.Through)
	if pin == nil {
		return nil, sqlerr.New(sqlerr.Unavailable, "node %s no longer has those changes", r.cfg.Name)
	}
	read := pin.Births
	if req.Part == store.Ended {
		read = pin.Deaths
	}
	rows, err := read(ctx, req.Since)
	if err != nil {
		pin.Release()
		r.suspect(req.Generation, err)
		return nil, err
	}
	return batch.OnClose(batch.OnError(rows, func(err error) { r.suspect(req.Generation, err) }), pin.Release), nil
}

var errNoSource = errors.New("no live node is further ahead")

// catchUp moves zones past a revision with what a peer has applied.
func (f follower) catchUp(ctx context.Context, zones []schema.Zone, applied schema.Revision) ([]schema.Zone, error) {
	return f.fetchFrom(ctx, zones, applied, applied+1)
}

// source is a peer's copy of a zone.
type source struct {
	node schema.NodeID
	store.Range
}

// fetchFrom fetches each zone's changes since a revision from the peer that is
// furthest ahead, if that has reached need. With an error it returns the zones that have not moved.
func (f follower) fetchFrom(ctx context.Context, zones []schema.Zone, since, need schema.Revision) (stuck []schema.Zone, err error) {
	f.announce(f.worker, true)
	if err := f.transfers.Acquire(ctx, 1); err != nil {
		return zones, err
	}
	defer f.transfers.Release(1)
	best := f.bestSources(ctx, f.table.Generation)
	bySource := map[source][]schema.Zone{}
	for _, zone := range zones {
		from := best[zone]
		if from.Applied < need {
			stuck, err = append(stuck, zone), errNoSource
			continue
		}
		if since > 0 && from.Oldest <= since {
			from.Oldest = 0 // does not matter, so need not split the zones
		}
		bySource[from] = append(bySource[from], zone)
	}
	for from, zones := range bySource {
		req := changesRequest{Generation: f.table.Generation, Zones: zones, Since: since, Oldest: from.Oldest, Through: from.Applied}
		if from.Oldest > since {
			req.Since = 0
		}
		if failure := f.receive(ctx, from.node, req); failure != nil {
			stuck, err = append(stuck, zones...), errors.Join(err, failure)
		}
	}
	return stuck, err
}

// bestSources asks every live sync node, because one that has left a zone's map may still be the one that has it.
func (r *Replica) bestSources(ctx context.Context, generation schema.GenerationID) map[schema.Zone]source {
	nodes := slices.DeleteFunc(r.cfg.Catalog.Latest().Nodes(), func(n catalog.Node) bool {
		return n.ID == r.cfg.Self || !n.Alive || n.Role != catalog.Sync
	})
	rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] }) // spreads the load among equals
	best := map[schema.Zone]source{}
	for _, answer := range rangesCall.DoAll(ctx, r.cfg.Mesh, nodes, generation) {
		for zone, theirs := range answer.Reply {
			if theirs.Applied > best[zone].Applied {
				best[zone] = source{answer.Node.ID, theirs}
			}
		}
	}
	return best
}

func (f follower) receive(ctx context.Context, node schema.NodeID, req changesRequest) error {
	var got store.Tally
	err := f.file.Advance(ctx, req.Zones, req.Through, func(tx *store.Tx) error {
		steps := []func(batch.Reader) (int64, error){store.Added: tx.Insert, store.Ended: tx.End}
		if req.Since == 0 {
			if err := tx.Clear(req.Oldest); err != nil {
				return err
			}
			steps = steps[:store.Ended]
		}
		for part, apply := range steps {
			req.Part = store.Part(part)
			rows, err := changesCall.Open(ctx, f.cfg.Mesh, node, req)
			if err == nil {
				got[part], err = apply(batch.Observe(rows, func(rec arrow.RecordBatch) error { return f.admit(ctx, rec, req.Since == 0) }))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	f.fetched.Add(float64(got[store.Added] + got[store.Ended]))
	f.worker.upkeep.changed(got)
	f.worker.upkeep.mayHaveDead = true
	peer, _ := f.snapshot.Node(node)
	f.cfg.Log.Info("caught up from a peer", "table", f.table.Name.String(), "zones", req.Zones, "peer", peer.Name,
		"full", req.Since == 0, "rows", got[store.Added], "deaths", got[store.Ended])
	return nil
}

// admit paces the rows of a whole copy, and keeps any from filling the disk.
func (f follower) admit(ctx context.Context, rec arrow.RecordBatch, whole bool) error {
	if room, err := f.cfg.Store.Room(); err == nil && room.Full() {
		return store.ErrFull
	}
	if !whole {
		return nil
	}
	return f.throttle.WaitN(ctx, min(int(batch.Size(rec)), f.throttle.Burst()))
}
