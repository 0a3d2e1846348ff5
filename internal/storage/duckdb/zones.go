package duckdb

// #include <stdlib.h>
// #include "zones.h"
import "C"

import (
	"errors"
	"slices"
	"sync"
	"unsafe"

	"hyades/internal/base/tz"
)

// DuckDB has a time zone database of its own, from another release than Go's or the machine's. With
// two, a time that Go has parsed falls on another day when the engine takes it apart. So before the
// first engine opens, we point DuckDB's tables at the zones of package tz. Its own code reads them,
// as fast as it read its own.
//
// The C API does not offer this, so zones.h repeats the tables' layout. If a new DuckDB changes
// that, linking fails, no engine opens, or TestZonesAgreeWithGo fails.

// installZones replaces the tables of every engine in the process.
var installZones = sync.OnceValue(func() error {
	tables := C.hyadesEngineZones()
	if !laidOutAsExpected(tables) {
		return errors.New("this version of DuckDB has time zone tables that cannot be replaced")
	}
	var names []C.hyadesZoneName
	var histories []C.hyadesZoneHistory
	var rules []C.hyadesZoneRule
	for i, name := range tz.Names() {
		history, _ := tz.HistoryOf(name)
		converted := zoneHistory(history)
		if history.Rule != nil {
			converted.rule = C.int16_t(len(rules))
			converted.ruleStandard = C.int32_t(history.Rule.Standard)
			rules = append(rules, zoneRule(history.Rule))
		}
		histories = append(histories, converted)
		names = append(names, C.hyadesZoneName{name: C.CString(name), history: C.uint16_t(i)})
	}
	*tables = C.hyadesZoneTables{
		names: lasting(names), nameCount: C.uint64_t(len(names)),
		histories: lasting(histories), historyCount: C.uint64_t(len(histories)),
		rules: lasting(rules), ruleCount: C.uint64_t(len(rules)),
	}
	return nil
})

// laidOutAsExpected reads from DuckDB's own tables a zone whose rule we know.
func laidOutAsExpected(tables *C.hyadesZoneTables) bool {
	if max(tables.nameCount, tables.historyCount, tables.ruleCount) > 10_000 {
		return false
	}
	for _, zone := range unsafe.Slice(tables.names, tables.nameCount) {
		if C.GoString(zone.name) != "Europe/Paris" {
			continue
		}
		history := unsafe.Slice(tables.histories, tables.historyCount)[zone.history]
		if history.ruleStandard != 3600 || history.rule < 0 {
			return false
		}
		rule := unsafe.Slice(tables.rules, tables.ruleCount)[history.rule]
		return rule.startMonth == 2 && rule.endMonth == 9 && rule.saving == 3600
	}
	return false
}

// zoneHistory leaves to the rule all that it can, because the engine searches transitions one by one.
func zoneHistory(history tz.History) C.hyadesZoneHistory {
	periods, ruledFrom := history.Irregular()
	offsets := []C.hyadesOffset{{standard: C.int32_t(periods[0].Offset)}}
	var transitions []C.int64_t
	var offsetAfter []C.uint8_t
	for _, p := range periods[1:] {
		offset := C.hyadesOffset{standard: C.int32_t(p.Offset)}
		if !slices.Contains(offsets, offset) {
			offsets = append(offsets, offset)
		}
		transitions = append(transitions, C.int64_t(p.Start))
		offsetAfter = append(offsetAfter, C.uint8_t(slices.Index(offsets, offset)))
	}
	return C.hyadesZoneHistory{
		transitions: lasting(transitions), transitionCount: C.uint32_t(len(transitions)),
		offsets: lasting(offsets), offsetCount: C.uint16_t(len(offsets)), offsetAfter: lasting(offsetAfter),
		rule: -1, ruledFrom: C.int32_t(ruledFrom),
	}
}

func zoneRule(r *tz.Rule) C.hyadesZoneRule {
	return C.hyadesZoneRule{
		startMonth: C.int8_t(r.Start.Month - 1), startDay: C.int8_t(r.Start.Day), startWeekday: C.int8_t(-1 - r.Start.Weekday), startClock: C.int32_t(r.Start.Clock),
		endMonth: C.int8_t(r.End.Month - 1), endDay: C.int8_t(r.End.Day), endWeekday: C.int8_t(-1 - r.End.Weekday), endClock: C.int32_t(r.End.Clock),
		saving: C.int32_t(r.Summer - r.Standard),
	}
}

// lasting copies values to C's heap, for good.
func lasting[T any](values []T) *T {
	if len(values) == 0 {
		return nil
	}
	first := (*T)(C.calloc(C.size_t(len(values)), C.size_t(unsafe.Sizeof(values[0]))))
	copy(unsafe.Slice(first, len(values)), values)
	return first
}
