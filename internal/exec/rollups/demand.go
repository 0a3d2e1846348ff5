package rollups

import (
	"fmt"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/query/rollup"
)

const (
	// recurrence is how many queries must have wanted a shape before it is looked at.
	recurrence = 3
	maxDemands = 1024
)

// demand is a shape that queries have wanted, and for which there was no rollup or only a large one.
type demand struct {
	table schema.RelationID
	zones []schema.Zone
	shape rollup.Shape
	// count is of the queries since it was last looked at, and recurs is set once there have been enough.
	count  int
	recurs bool
	// scanTime is a moving mean of what they took.
	scanTime time.Duration
	// notBefore is when it may be looked at again.
	notBefore time.Time
}

// Missed counts a query that found no rollup, and took some time to scan.
func (m *Manager) Missed(want Want, took time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.count(want, took)
}

// count is Missed for a caller that holds mu.
func (m *Manager) count(want Want, took time.Duration) {
	key := fmt.Sprint(want.Table.ID, want.Zones, want.Shape.Identity())
	d, found := m.demands.Get(key)
	if !found {
		d = &demand{table: want.Table.ID, zones: want.Zones, shape: want.Shape, scanTime: took}
		m.demands.Add(key, d)
	}
	d.count++
	d.recurs = d.recurs || d.count >= recurrence
	d.scanTime += (took - d.scanTime) / 4
}

// takeDemand returns the demand to look at next, or nil. That is the one with most keys, since the others may then
// be made from its rollup. Its shape is widened by their measures.
func (m *Manager) takeDemand(now time.Time) (taken *demand, widened rollup.Shape) {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := m.demands.Values()
	for _, d := range all {
		if d.count >= recurrence && !now.Before(d.notBefore) && (taken == nil || len(d.shape.Keys) > len(taken.shape.Keys)) {
			taken = d
		}
	}
	if taken == nil {
		return nil, widened
	}
	taken.count = 0
	widened = taken.shape
	for _, d := range all {
		if d.recurs && d.table == taken.table && slices.Equal(d.zones, taken.zones) && taken.shape.CoversKeys(d.shape) {
			widened = widened.WithMeasuresOf(d.shape)
		}
	}
	return taken, widened
}

// postpone keeps a demand from being looked at for some time.
func (m *Manager) postpone(d *demand, by time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	d.notBefore = time.Now().Add(by)
}
