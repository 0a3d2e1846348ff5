package bind

import (
	"hyades/internal/base/schema"
	"hyades/internal/format/pgvalue"
)

// When the engine adds days or months to a timestamptz, and comes to a time that occurs twice, it
// keeps the offset that it had. PostgreSQL takes the later of the two. shift avoids the engine's
// sum for + and -, and these functions do so where the engine would make it by itself.

// addsByWallClock reports whether the sum of a value and an interval may depend on a change of the session's offset.
func (b *binder) addsByWallClock(e, span expr) bool {
	if !e.is(schema.TimestampTZ) || pgvalue.ZoneOf(b.env.Values.Zone).Place == nil {
		return false
	}
	if _, known := span.known(); !known {
		return true
	}
	parts := b.intervalParts(span)
	months, _ := parts[0].knownInt()
	days, _ := parts[1].knownInt()
	return months != 0 || days != 0
}

// timeSeries is generate_series over timestamps.
func (b *binder) timeSeries(start, stop, step expr) *rowSet {
	if !b.addsByWallClock(start, step) {
		return b.series(start.dataType, start, stop, step)
	}
	micros := b.builtin(textType.array(), "pg_zoned_series", start, stop, step, b.zone())
	return setOf(b.mapArray(micros, func(e expr) expr { return typed(timestampTZType, "make_timestamptz(CAST($1 AS BIGINT))", e) }), "")
}

// elapsedOffset turns a RANGE frame's offset into the time that it spans from each row's key.
func (b *binder) elapsedOffset(by ordering, offset expr, preceding bool) expr {
	op := "+"
	if preceding != by.descending() {
		op = "-"
	}
	elapsed := "to_microseconds(coalesce(greatest(" + op + "(epoch_us($2) - epoch_us($1)), 0), 0))"
	checked := b.frameOffset(offset)
	return b.expand(intervalType, "CASE WHEN $3 IS NOT NULL THEN "+elapsed+" END", by.key, b.shift(by.key, op, offset), checked)
}
