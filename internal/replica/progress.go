package replica

import (
	"context"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
)

var (
	// AwaitCall returns whether a node has applied a commit to its ready copies. It
	// waits for that, unless the node is lagging.
	AwaitCall = rpc.Call[Commit, bool]("replica.await")
	// ProgressCall is the controller's question to every node.
	ProgressCall = rpc.Call[Poll, Progress]("replica.progress")
	// CopiesCall describes a node's copies for the user.
	CopiesCall = rpc.Call[schema.Revision, []Copy]("replica.copies")
	// SizesCall asks for the bytes of a node's files.
	SizesCall = rpc.Call[struct{}, map[schema.GenerationID]int64]("replica.sizes")
)

// Commit names a commit by its revision and the generations that it wrote.
type Commit struct {
	Revision    schema.Revision
	Generations []schema.GenerationID
}

// Poll asks how far a node is, once it has seen a revision.
type Poll struct {
	Revision schema.Revision
	GCBounds
}

// GCBounds tells a node what it may remove. Its parts hold only together.
type GCBounds struct {
	// Watermark is the oldest revision at which any node reads; 0 tells nothing.
	Watermark schema.Revision `json:"Horizon"`
	// VacuumLimits keeps, in some generations, the versions that were deleted after a revision. A lagging copy needs them.
	VacuumLimits map[schema.GenerationID]schema.Revision `json:",omitempty"`
}

// Progress is a node's answer to a Poll.
type Progress struct {
	// Oldest is the earliest revision at which the node reads.
	Oldest schema.Revision
	// Behind lists the copies that have not applied their table's head. All others have.
	Behind []Copy
}

// Copy is the state of one zone of one table on a node.
type Copy struct {
	Generation schema.GenerationID
	Zone       schema.Zone
	Applied    schema.Revision
	Rows       int64 `json:",omitempty"`
}

// reportDelay gives a node that is applying the log the time to finish before it reports.
const reportDelay = 250 * time.Millisecond

func (r *Replica) handleProgress() {
	AwaitCall.Handle(r.cfg.Mesh, r.awaitCommit)
	ProgressCall.Handle(r.cfg.Mesh, func(ctx context.Context, poll Poll) (Progress, error) {
		if poll.Watermark > 0 {
			r.gc.Store(&poll.GCBounds)
		}
		s, err := r.cfg.Catalog.Reach(ctx, poll.Revision)
		if err != nil {
			return Progress{}, err
		}
		return Progress{r.cfg.Catalog.Oldest(), r.behindAfterWait(ctx, s)}, nil
	})
	CopiesCall.Handle(r.cfg.Mesh, r.copies)
	SizesCall.Handle(r.cfg.Mesh, func(context.Context, struct{}) (map[schema.GenerationID]int64, error) {
		return r.cfg.Store.Sizes(), nil
	})
}

// behind lists the zones of a table that the placement gives this node and that have not reached a revision.
func (r *Replica) behind(s *catalog.Snapshot, t *schema.Table, revision schema.Revision, onlyReady bool) []Copy {
	var copies []Copy
	ranges := r.cfg.Store.Ranges(t.Generation)
	for _, entry := range s.Placement(t) {
		c, held := entry.Copy(r.cfg.Self)
		if applied := ranges[entry.Zone].Applied; held && (c.Ready || !onlyReady) && applied < revision {
			copies = append(copies, Copy{Generation: t.Generation, Zone: entry.Zone, Applied: applied})
		}
	}
	return copies
}

// Behind lists this node's copies that have not applied their table's head in a snapshot.
func (r *Replica) Behind(s *catalog.Snapshot) []Copy {
	var copies []Copy
	for _, t := range s.Tables() {
		copies = append(copies, r.behind(s, t, s.Head(t.Generation).Revision, false)...)
	}
	return copies
}

// behindAfterWait is Behind, after a short wait for the list to empty.
func (r *Replica) behindAfterWait(ctx context.Context, s *catalog.Snapshot) []Copy {
	const looks = 5
	copies := r.Behind(s)
	for range looks {
		if len(copies) == 0 || catalog.Sleep(ctx, reportDelay/looks) != nil {
			break
		}
		copies = r.Behind(s)
	}
	return copies
}

// awaitCommit answers an AwaitCall.
func (r *Replica) awaitCommit(ctx context.Context, commit Commit) (bool, error) {
	if _, err := r.cfg.Catalog.Reach(ctx, commit.Revision); err != nil {
		return false, err
	}
	start := time.Now()
	for _, generation := range commit.Generations {
		for {
			progress := r.tables.nextProgress()
			s := r.cfg.Catalog.Latest()
			t := s.TableByGeneration(generation)
			if t == nil {
				break
			}
			behind := r.behind(s, t, commit.Revision, true)
			if len(behind) == 0 {
				break
			}
			lagging := slices.ContainsFunc(behind, func(c Copy) bool { return r.lagging(generation, c.Zone) })
			if lagging && time.Since(start) > laggingTimeout {
				return false, nil
			}
			select {
			case <-progress:
			case <-time.After(laggingTimeout):
			case <-ctx.Done():
				return false, context.Cause(ctx)
			}
		}
	}
	return true, nil
}

// copies counts the rows of every zone that this node has, each at the revision that it has applied.
func (r *Replica) copies(ctx context.Context, revision schema.Revision) ([]Copy, error) {
	s, err := r.cfg.Catalog.Reach(ctx, revision)
	if err != nil {
		return nil, err
	}
	r.behindAfterWait(ctx, s)
	var copies []Copy
	for _, t := range s.Tables() {
		ranges, byRevision := r.readable(t.Generation), map[schema.Revision][]schema.Zone{}
		for _, zone := range ranges.Zones() {
			byRevision[ranges[zone].Applied] = append(byRevision[ranges[zone].Applied], zone)
		}
		for applied, zones := range byRevision {
			pin, _ := r.pin(t.Generation, zones, applied, applied)
			if pin == nil {
				continue // dropped or replaced just now
			}
			counts, err := pin.Count(ctx)
			pin.Release()
			r.suspect(t.Generation, err)
			if mayBeDamage(err) {
				continue // so they are shown as stale
			}
			if err != nil {
				return nil, err
			}
			for _, zone := range zones {
				copies = append(copies, Copy{t.Generation, zone, applied, counts[zone]})
			}
		}
	}
	return copies, nil
}
