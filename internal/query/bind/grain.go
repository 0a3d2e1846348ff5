package bind

import (
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// coarsely notes in the tree that a value needs a moment's wall clock only to some grain, so
// that a rollup by days or hours can give it. A grain of 0 promises nothing.
func (b *binder) coarsely(value, moment expr, grain time.Duration) expr {
	// The note repeats the moment, and a long one is not the column that a rollup wants.
	const longest = 150
	if grain == 0 || !moment.is(schema.Timestamp, schema.TimestampTZ) || !moment.movable || moment.size() > longest || !tree.HasColumns(moment.node) {
		return value
	}
	value.node = tree.Coarse(value.node, b.convert(moment, timestampType).node, grain)
	return value
}
