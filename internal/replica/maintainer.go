package replica

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/store"
)

// maintainer makes one round of a table that exists. Its goroutine is the table's writer.
type maintainer struct {
	localTable
	*maintenanceState
	// watermark is the oldest revision that any snapshot, or the manifest, reads.
	watermark schema.Revision
	// vacuumThrough <= watermark. It is less while a lagging copy needs the versions between.
	vacuumThrough schema.Revision
	// until is when steps that can be resumed stop.
	until time.Time
}

func (m maintainer) round(ctx context.Context) error {
	if err := m.checkRoom(); err != nil {
		return err
	}
	for _, step := range []struct {
		doing string
		run   func(context.Context) error
	}{
		{"discard the abandoned staged rows", m.discardAbandoned},
		{"drop the unassigned zones", m.dropZones},
		{"roll back the unassigned zones", m.rollBackUnassigned},
		{"vacuum the rows", m.vacuum},
		{"compact the file", m.compact},
		{"count the rows", m.recountIfDue},
		{"check the visibility", m.checkAllVisible},
		{"checkpoint the file", m.checkpointIfDue},
	} {
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("%s of table %s: %w", step.doing, m.table.Name, err)
		}
	}
	return nil
}

func (m maintainer) discardAbandoned(ctx context.Context) error {
	log := m.snapshot.Log(m.table.Generation)
	abandoned := slices.DeleteFunc(slices.Sorted(maps.Keys(m.provisional.Staged)), func(commit schema.CommitID) bool {
		return m.snapshot.Staging(commit) || hasCommit(log, commit)
	})
	if len(abandoned) == 0 {
		return nil
	}
	if err := m.file.Discard(ctx, abandoned, m.until); err != nil {
		return err
	}
	m.sinceCheckpoint += checkpointRows
	return nil
}

func hasCommit(log catalog.Log, commit schema.CommitID) bool {
	return slices.ContainsFunc(log, func(record *catalog.Record) bool {
		return slices.ContainsFunc(record.Changes, func(c catalog.Change) bool { return c.Commit == commit })
	})
}

// wantedZones returns the zones that the placement gives this node, or that are with a transfer.
func (m maintainer) wantedZones() map[schema.Zone]bool {
	wanted := map[schema.Zone]bool{}
	for zone := range m.assignedZones(m.snapshot, m.table) {
		wanted[zone] = true
	}
	for _, zone := range m.tables.status(m.table.Generation).transferring {
		wanted[zone] = true
	}
	return wanted
}

// dropZones deletes the copies that the placement no longer gives this node. It waits until the
// records that they applied are truncated: until then this node may be the only one that has their staged rows.
func (m maintainer) dropZones(ctx context.Context) error {
	wanted, log, ranges := m.wantedZones(), m.snapshot.Log(m.table.Generation), m.file.Ranges()
	var drop []schema.Zone
	for _, zone := range ranges.Zones() {
		if wanted[zone] {
			delete(m.unassignedBy, zone)
			continue
		}
		if m.unassignedBy[zone] == 0 {
			m.unassignedBy[zone] = m.snapshot.Revision
		}
		truncated := len(log.After(ranges[zone].Applied)) == len(log)
		if m.watermark >= m.unassignedBy[zone] && truncated {
			drop = append(drop, zone)
			delete(m.unassignedBy, zone)
			m.removed += ranges[zone].Rows
		}
	}
	if len(drop) == 0 {
		return nil
	}
	return m.file.DropZones(ctx, drop)
}

// rollBackUnassigned deletes the rows of zones that have been dropped, or were given up before their first transfer ended.
func (m maintainer) rollBackUnassigned(ctx context.Context) error {
	unfinished := m.file.Unfinished()
	if len(unfinished) == 0 {
		return nil
	}
	wanted, ranges := m.wantedZones(), m.file.Ranges()
	abandoned := slices.DeleteFunc(slices.Sorted(maps.Keys(unfinished)), func(zone schema.Zone) bool {
		_, kept := ranges[zone]
		return kept || wanted[zone]
	})
	if len(abandoned) == 0 {
		return nil
	}
	m.sinceCheckpoint += checkpointRows
	return m.file.RollBack(ctx, abandoned, m.until)
}

// idleZones lists the zones that have a range, and that are neither with a transfer nor part of the way through a change.
func (m maintainer) idleZones() []schema.Zone {
	transferring := m.tables.status(m.table.Generation).transferring
	unfinished := m.file.Unfinished()
	return slices.DeleteFunc(m.file.Ranges().Zones(), func(zone schema.Zone) bool {
		_, marked := unfinished[zone]
		return marked || slices.Contains(transferring, zone)
	})
}

// vacuum removes the versions that nothing needs, if that is due.
func (m maintainer) vacuum(ctx context.Context) error {
	if !m.mayHaveDead {
		return nil
	}
	dead, err := m.file.Dead(ctx, schema.Never)
	if err != nil {
		return err
	}
	m.mayHaveDead = dead > 0
	live := m.snapshot.Head(m.table.Generation).Rows
	if dead == 0 || dead*deadShare < live+dead && time.Since(m.lastVacuum) < vacuumInterval {
		return nil
	}
	n, err := m.file.Vacuum(ctx, m.idleZones(), m.vacuumThrough, m.until)
	if err != nil {
		return err
	}
	m.metrics.vacuumed.Add(float64(n))
	m.sinceCheckpoint += n
	m.removed += n
	if time.Now().Before(m.until) {
		m.lastVacuum = time.Now()
	} else {
		m.lastVacuum = time.Time{} // so that the next round goes on
	}
	return nil
}

// compact frees the space of removed rows where the engine does not, once they outnumber the rest.
func (m maintainer) compact(ctx context.Context) error {
	if m.compaction == nil {
		if !m.file.NeedsCompact(m.removed) {
			return nil
		}
		m.compaction = new(store.Compaction)
		m.removed = 0
	}
	finished, err := m.file.Compact(ctx, m.idleZones(), m.compaction, m.until)
	if finished {
		m.compaction = nil
		m.noteChanged(store.Tally{store.Added: checkpointRows})
	}
	return err
}

func (m maintainer) recountIfDue(ctx context.Context) error {
	start := time.Now()
	if !m.uncounted || start.Before(m.recountDue) {
		return m.file.Failure()
	}
	err := m.file.Recount(ctx)
	m.uncounted = err != nil
	m.recountDue = start.Add(recountShare * time.Since(start))
	return err
}

// checkAllVisible lets scans skip the filter on versions, if the file has no dead or provisional row.
func (m maintainer) checkAllVisible(ctx context.Context) error {
	if m.mayHaveDead || m.loading(m.snapshot) {
		return nil
	}
	return m.file.CheckAllVisible(ctx, m.snapshot.Head(m.table.Generation).Revision)
}

func (m maintainer) checkpointIfDue(ctx context.Context) error {
	trickled := m.sinceCheckpoint > 0 && time.Since(m.lastCheckpoint) > checkpointInterval && m.file.LogSize() > checkpointLog
	if m.sinceCheckpoint < checkpointRows && !trickled || m.loading(m.snapshot) {
		return nil
	}
	if err := m.file.Checkpoint(ctx); err != nil {
		return err
	}
	m.sinceCheckpoint = 0
	m.lastCheckpoint = time.Now()
	return nil
}
