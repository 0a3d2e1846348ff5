package replica

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/disk"
	"hyades/internal/base/sched"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/storage/store"
)

// One request serves a node that was away, a new copy and an async node: "send the changes to
// these zones since revision r".
//
//  1. The receiver asks every live sync node for its ranges, and picks for each zone the one that is
//     furthest ahead. If that one has vacuumed past r, or there is no copy here yet, r is 0: a full copy.
//  2. It fetches the versions inserted in the range, and then the deletes. The sender pins the range
//     for each call, and refuses if it no longer has it all.
//  3. The receiver writes them in pieces, counts the rows, and only then moves the zones' ranges.
//
// A failure at any point leaves the ranges as they were, so no reader sees part of a transfer, and
// the next attempt starts from them. If the counts do not add up after a partial fetch, the copy
// here was wrong already, and a full one replaces it.

var (
	rangesCall  = rpc.Call[schema.GenerationID, store.Ranges]("replica.ranges")
	changesCall = rpc.Fetch[changesRequest]("replica.changes")
)

// changesRequest asks for one part of a transfer.
type changesRequest struct {
	Generation schema.GenerationID
	store.Transfer
	Part store.Part
}

func (r *Replica) handleCatchUp() {
	rangesCall.Handle(r.cfg.Mesh, func(ctx context.Context, generation schema.GenerationID) (store.Ranges, error) {
		// A peer may give up its own copy on the strength of the answer.
		if err := r.withFile(generation, func(file *store.File) error { return file.Load(ctx) }); err != nil {
			return nil, err
		}
		return r.readable(generation), nil
	})
	changesCall.Handle(r.cfg.Mesh, r.sendChanges)
}

// readable returns the ranges of the zones that this node can answer for.
func (r *Replica) readable(generation schema.GenerationID) store.Ranges {
	file := r.cfg.Store.Find(generation)
	if file == nil {
		return nil
	}
	defer file.Release()
	return file.Readable()
}

// sendChanges answers a changesCall.
func (r *Replica) sendChanges(ctx context.Context, req changesRequest) (batch.Reader, error) {
	pin, _ := r.pin(req.Generation, req.Zones, max(req.Since, req.Oldest), req.Through)
	if pin == nil {
		return nil, sqlerr.New(sqlerr.Unavailable, "node %s no longer has those changes", r.cfg.Name)
	}
	read := pin.Inserts
	if req.Part == store.Ended {
		read = pin.Deletes
	}
	var rows batch.Reader
	var err error
	if req.Since == 0 { // the receiver has no counts of its own to check these rows by
		err = pin.Recount(ctx)
	}
	if err == nil {
		rows, err = read(ctx, req.Since)
	}
	if err != nil {
		pin.Release()
		r.suspect(req.Generation, err)
		return nil, err
	}
	return batch.OnClose(batch.OnError(rows, func(err error) { r.suspect(req.Generation, err) }), pin.Release), nil
}

var errNoSource = errors.New("no live node is further ahead")

// source is a peer's copy of a zone.
type source struct {
	node schema.NodeID
	store.Range
}

// catchUp fetches each zone's changes since a revision from the peer that is
// furthest ahead, if that has reached need. With an error it returns the zones that have not moved.
func (t transfer) catchUp(ctx context.Context, since, need schema.Revision) (stuck []schema.Zone, err error) {
	best := t.bestSources(ctx, t.table.Generation)
	bySource := map[source][]schema.Zone{}
	for _, zone := range t.zones {
		from := best[zone]
		if from.Applied < need {
			stuck = append(stuck, zone)
			err = errNoSource
			continue
		}
		if since > 0 && from.Oldest <= since {
			from.Oldest = 0 // does not matter, so need not split the zones
		}
		bySource[from] = append(bySource[from], zone)
	}
	byFirstZone := func(a, b source) int { return cmp.Compare(bySource[a][0], bySource[b][0]) }
	for _, from := range slices.SortedFunc(maps.Keys(bySource), byFirstZone) {
		zones := bySource[from]
		changes := store.Transfer{Zones: zones, Since: since, Oldest: from.Oldest, Through: from.Applied}
		if from.Oldest > since {
			changes.Since = 0
		}
		failure := t.receive(ctx, from.node, changes)
		if errors.Is(failure, store.ErrIncomplete) && changes.Since > 0 {
			t.logDisagreement(zones, failure)
			_, failure = t.only(zones).catchUp(ctx, 0, need)
		}
		if failure != nil {
			stuck = append(stuck, zones...)
			err = errors.Join(err, failure)
		}
	}
	return stuck, err
}

// bestSources asks every live sync node, because one that has left a zone's placement may still be the one that has it.
func (r *Replica) bestSources(ctx context.Context, generation schema.GenerationID) map[schema.Zone]source {
	nodes := slices.DeleteFunc(r.cfg.Catalog.Latest().Nodes(), func(n catalog.Node) bool {
		return n.ID == r.cfg.Self || !n.Alive || n.Role != catalog.Sync
	})
	sched.Shuffle(ctx, len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] }) // spreads the load among equals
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

// receive fetches some changes from one peer, and writes them.
func (t transfer) receive(ctx context.Context, node schema.NodeID, changes store.Transfer) error {
	// The peer may have applied rows with a column that is newer than the transfer's snapshot.
	s, err := t.cfg.Catalog.Reach(ctx, changes.Through)
	if err != nil {
		return err
	}
	table := s.TableByGeneration(t.table.Generation)
	if table == nil {
		return errUnwanted
	}
	got, err := t.file.Receive(ctx, changes, func(part store.Part) (batch.Reader, error) {
		rows, err := changesCall.Open(ctx, t.cfg.Mesh, node, changesRequest{t.table.Generation, changes, part})
		if err == nil {
			rows, err = t.file.Accept(ctx, table, rows)
		}
		if err != nil {
			return nil, err
		}
		return batch.Observe(rows, func(rec arrow.RecordBatch) error { return t.throttle(ctx, rec, changes.Since == 0) }), nil
	})
	t.noteReceived(got)
	if err != nil {
		return err
	}
	peer, _ := t.snapshot.Node(node)
	t.cfg.Log.Info("caught up from a peer", "table", t.table.Name.String(), "zones", changes.Zones, "peer", peer.Name,
		"full", changes.Since == 0, "rows", got[store.Added], "deaths", got[store.Ended])
	return nil
}

// throttle paces the rows of a new copy, keeps any from filling the disk, and ends a transfer that is no longer wanted.
func (t transfer) throttle(ctx context.Context, rec arrow.RecordBatch, whole bool) error {
	if room, err := t.cfg.Store.Room(); err == nil && room.Full() {
		return disk.ErrFull
	}
	if !t.wanted() {
		return errUnwanted
	}
	if !whole || t.exists && t.ready {
		return nil
	}
	for left := int(batch.Size(rec)); left > 0; left -= t.transfers.moveRate.Burst() {
		if err := t.transfers.moveRate.WaitN(ctx, min(left, t.transfers.moveRate.Burst())); err != nil {
			return err
		}
	}
	return nil
}
