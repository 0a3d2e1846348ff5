package control

import (
	"cmp"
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
// their rows with the commits' counts. A copy that is damaged or outvoted is fetched again, and
// found says so. The error is for what that cannot mend.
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
	m, sums := s.Placement(t), map[catalog.Node]replica.Checksums{}
	// One node at a time, so that a zone always has a copy that is not busy with this.
	for _, node := range s.Nodes() {
		zones := slices.DeleteFunc(m.Zones(), func(z schema.Zone) bool { return !slices.Contains(m.Ready(z), node.ID) })
		if len(zones) == 0 {
			continue
		}
		answer, err := replica.ChecksumCall.Do(ctx, c.cfg.Mesh, node.ID, replica.Scan{Table: t, Head: s.Head(t.Generation).Revision, Zones: zones})
		switch {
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
	outvoted, tie := compareChecksums(m.Zones(), sums)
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
	if rows, complete := totalRows(m.Zones(), sums); complete && rows != s.Head(t.Generation).Rows {
		return found, sqlerr.New(sqlerr.DataCorrupted, "table %s has %d rows, and its commits recorded %d", t.Name, rows, s.Head(t.Generation).Rows).
			WithHint("Refresh or restore the table.")
	}
	return found, nil
}

// totalRows counts a table's rows, and reports whether each zone had a copy to count.
func totalRows(zones []schema.Zone, sums map[catalog.Node]replica.Checksums) (rows int64, complete bool) {
	byZone := map[schema.Zone]store.Checksum{}
	for _, answer := range sums {
		maps.Copy(byZone, answer.Zones)
	}
	for _, sum := range byZone {
		rows += sum.Rows
	}
	return rows, len(byZone) == len(zones)
}

// compareChecksums returns, by name, the nodes whose checksum of some zone a majority contradicts, and a zone on which there is no majority.
func compareChecksums(zones []schema.Zone, sums map[catalog.Node]replica.Checksums) (outvoted []catalog.Node, tie schema.Zone) {
	wrong := map[catalog.Node]bool{}
	for _, zone := range zones {
		// Two releases of the engine may hash differently, so each has its own vote.
		byEngine := map[string]map[catalog.Node]store.Checksum{}
		for node, answer := range sums {
			sum, held := answer.Zones[zone]
			if !held {
				continue
			}
			if byEngine[answer.Engine] == nil {
				byEngine[answer.Engine] = map[catalog.Node]store.Checksum{}
			}
			byEngine[answer.Engine][node] = sum
		}
		for _, votes := range byEngine {
			right, found := majority(votes)
			if !found {
				tie = zone
				continue
			}
			for node, sum := range votes {
				if sum != right {
					wrong[node] = true
				}
			}
		}
	}
	return slices.SortedFunc(maps.Keys(wrong), func(a, b catalog.Node) int { return cmp.Compare(a.Name, b.Name) }), tie
}

// majority returns the checksum that more than half of the nodes have.
func majority(votes map[catalog.Node]store.Checksum) (store.Checksum, bool) {
	counts := map[store.Checksum]int{}
	for _, sum := range votes {
		counts[sum]++
		if 2*counts[sum] > len(votes) {
			return sum, true
		}
	}
	return store.Checksum{}, false
}

// scrubDue reports whether a table's time to be scrubbed falls after from, and no later than to.
// It follows from the table's id and the clock alone, so a new leader goes on where the last left off.
func scrubDue(table schema.RelationID, every time.Duration, from, to time.Time) bool {
	const spread = 0x9e3779b97f4a7c15 // Fibonacci hashing, so that neighbouring ids fall far apart
	phase := time.Duration(uint64(table) * spread % uint64(every))
	return !from.Add(phase).Truncate(every).Equal(to.Add(phase).Truncate(every))
}

// Scrub checks every table once in each interval, while this node leads, until ctx ends.
func (c *Controller) Scrub(ctx context.Context) {
	to := time.Now()
	for catalog.Sleep(ctx, min(c.cfg.ScrubEvery/10, time.Minute)) == nil {
		from := to
		to = time.Now()
		if !c.cfg.State.Leading() {
			continue
		}
		for _, t := range c.cfg.Catalog.Latest().Tables() {
			if !scrubDue(t.ID, c.cfg.ScrubEvery, from, to) {
				continue
			}
			if _, err := c.Check(ctx, t.ID); sqlerr.Is(err, sqlerr.DataCorrupted) {
				c.unmended.Inc()
				c.cfg.Log.Error("a table needs attention", "error", err)
			}
		}
	}
}
