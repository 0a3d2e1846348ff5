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
	// It is left alone for pause after lookedAt. These two belong to Run.
	lookedAt time.Time
	pause    time.Duration
}

// Missed counts a query that found no rollup, and took some time to scan.
func (m *Manager) Missed(want Want, took time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ask(want, took)
}

// ask counts a query towards the rollups that would serve it. The caller holds mu.
func (m *Manager) ask(want Want, took time.Duration) {
	m.count(want.Shape.Identity(), want, took)
	// A chart with many optional filters seldom has the same ones set, so it also asks for a rollup by them all.
	chart := m.count("chart "+want.Shape.Unfiltered().Identity(), want, took)
	chart.shape = chart.shape.WithKeysOf(want.Shape)
}

// count adds a query to the demand of some name, and returns that. The caller holds mu.
func (m *Manager) count(name string, want Want, took time.Duration) *demand {
	key := fmt.Sprint(want.Table.ID, want.Zones, name)
	d, found := m.demands.Get(key)
	if !found {
		d = &demand{table: want.Table.ID, zones: want.Zones, shape: want.Shape, scanTime: took}
		m.demands.Add(key, d)
	}
	d.count++
	d.recurs = d.recurs || d.count >= recurrence
	d.scanTime += (took - d.scanTime) / 4
	return d
}

// takeDemand returns the demand to look at next, or nil. That is the one with most keys, since the others may then
// be made from its rollup. It also returns its shape, and that shape widened by their measures.
func (m *Manager) takeDemand(now time.Time) (taken *demand, shape, widened rollup.Shape) {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := m.demands.Values()
	for _, d := range all {
		if d.count >= recurrence && now.Sub(d.lookedAt) >= d.pause && (taken == nil || len(d.shape.Keys) > len(taken.shape.Keys)) {
			taken = d
		}
	}
	if taken == nil {
		return nil, shape, widened
	}
	taken.count = 0
	widened = taken.shape
	for _, d := range all {
		if d.recurs && d.table == taken.table && slices.Equal(d.zones, taken.zones) && taken.shape.CoversKeys(d.shape) {
			widened = widened.WithMeasuresOf(d.shape)
		}
	}
	return taken, taken.shape, widened
}
