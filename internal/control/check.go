package control

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/replica"
	"hyades/internal/storage/store"
)

// Check has each live copy of a table read its whole file, compares their checksums, and compares
// their rows with the commits' counts. A copy that is damaged or outvoted is fetched again, and found says so. The error is for what that cannot mend.
func (c *Controller) Check(ctx context.Context, id schema.RelationID) (found []string, err error) {
	s, release, err := c.cfg.Catalog.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	t := s.TableByID(id)
	if t == nil {
		return nil, nil
	}
	m, sums := s.ZoneMap(t), map[catalog.Node]replica.Checksums{}
	// One node at a time, so that a zone always has a copy that is not busy with this.
	for _, node := range s.Nodes() {
		zones := slices.DeleteFunc(m.Zones(), func(z schema.Zone) bool { return !slices.Contains(m.Ready(z), node.ID) })
		if len(zones) == 0 {
			continue
		}
		switch answer, err := replica.ChecksumCall.Do(ctx, c.cfg.Mesh, node.ID, replica.Scan{Table: t, Head: s.Head(t.Generation).Revision, Zones: zones}); {
		case sqlerr.Is(err, sqlerr.Unavailable, sqlerr.IOError):
			found = append(found, fmt.Sprintf("table %s was not checked on node %s: %v", t.Name, node.Name, err))
		case err != nil:
			return found, err
		case answer.Damaged:
			found = append(found, fmt.Sprintf("table %s was damaged on node %s, which is fetching it again", t.Name, node.Name))
		default:
			sums[node] = answer
		}
	}
	outvoted, tie := compare(m.Zones(), sums)
	for _, node := range outvoted {
		c.cfg.Log.Error("a copy differs from the others; fetching it again", "table", t.Name.String(), "peer", node.Name)
		found = append(found, fmt.Sprintf("table %s differed on node %s, which is fetching it again", t.Name, node.Name))
		if _, err := replica.RefetchCall.Do(ctx, c.cfg.Mesh, node.ID, t.Generation); err != nil {
			return found, err
		}
	}
	if tie != 0 {
		return found, sqlerr.New(sqlerr.DataCorrupted, "the copies of table %s zone %d differ, and nothing shows which is right", t.Name, tie).
			WithHint("Refresh or restore the table, or stop the node that you distrust and delete its file.")
	}
	for _, node := range outvoted {
		delete(sums, node)
	}
	if rows, complete := total(m.Zones(), sums); complete && rows != s.Head(t.Generation).Rows {
		return found, sqlerr.New(sqlerr.DataCorrupted, "table %s has %d rows, and its commits recorded %d", t.Name, rows, s.Head(t.Generation).Rows).
			WithHint("Refresh or restore the table.")
	}
	return found, nil
}

// total counts a table's rows, and reports whether each zone had a copy to count.
func total(zones []schema.Zone, sums map[catalog.Node]replica.Checksums) (rows int64, complete bool) {
	byZone := map[schema.Zone]store.Checksum{}
	for _, answer := range sums {
		maps.Copy(byZone, answer.Zones)
	}
	for _, sum := range byZone {
		rows += sum.Rows
	}
	return rows, len(byZone) == len(zones)
}

// compare returns the nodes whose checksum of some zone a majority contradicts, and a zone on which there is no majority.
func compare(zones []schema.Zone, sums map[catalog.Node]replica.Checksums) (outvoted []catalog.Node, tie schema.Zone) {
	type ballot struct {
		engine string // two releases may hash differently
		sum    store.Checksum
	}
	wrong := map[catalog.Node]bool{}
	for _, zone := range zones {
		votes, cast := map[ballot][]catalog.Node{}, map[string]int{}
		for node, answer := range sums {
			if sum, held := answer.Zones[zone]; held {
				votes[ballot{answer.Engine, sum}] = append(votes[ballot{answer.Engine, sum}], node)
				cast[answer.Engine]++
			}
		}
		for b, nodes := range votes {
			if 2*len(nodes) > cast[b.engine] {
				continue
			}
			if !slices.ContainsFunc(slices.Collect(maps.Keys(votes)), func(o ballot) bool { return o.engine == b.engine && 2*len(votes[o]) > cast[b.engine] }) {
				tie = zone
				continue
			}
			for _, node := range nodes {
				wrong[node] = true
			}
		}
	}
	return slices.Collect(maps.Keys(wrong)), tie
}

// Scrub checks every table once in each interval, while this node leads, until ctx ends.
func (c *Controller) Scrub(ctx context.Context) {
	// Which table is due follows from the clock, so a new leader goes on where the last left off.
	for last := time.Now(); catalog.Sleep(ctx, min(c.cfg.ScrubEvery/10, time.Minute)) == nil; {
		from, now := last, time.Now()
		last = now
		if !c.cfg.State.Leading() {
			continue
		}
		for _, t := range c.cfg.Catalog.Latest().Tables() {
			phase := time.Duration(uint64(t.ID) * 0x9e3779b97f4a7c15 % uint64(c.cfg.ScrubEvery))
			if from.Add(phase).Truncate(c.cfg.ScrubEvery).Equal(now.Add(phase).Truncate(c.cfg.ScrubEvery)) {
				continue
			}
			if _, err := c.Check(ctx, t.ID); sqlerr.Is(err, sqlerr.DataCorrupted) {
				c.unmended.Inc()
				c.cfg.Log.Error("a table needs attention", "error", err)
			}
		}
	}
}
