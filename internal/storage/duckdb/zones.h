// DuckDB's tables of time zones, as its icu extension lays them out. See zones.go.
#include <stdint.h>

typedef struct {
	int32_t standard, saving; // in seconds; only their sum matters outside a rule
} hyadesOffset;

// A month counts from 0. A negative weekday, from Sunday as -1, is the first on or after the day.
// A mode of 0 says that the clock is the wall's.
typedef struct {
	int8_t startMonth, startDay, startWeekday;
	int32_t startClock;
	int8_t startMode;
	int8_t endMonth, endDay, endWeekday;
	int32_t endClock;
	int8_t endMode;
	int32_t saving;
} hyadesZoneRule;

typedef struct {
	int64_t *transitions;
	uint32_t transitionCount;
	hyadesOffset *offsets; // the first holds before any transition
	uint16_t offsetCount;
	uint8_t *offsetAfter; // for each transition, its place in offsets
	uint16_t *aliases;
	uint16_t aliasCount;
	int16_t rule; // its place in rules, or -1
	int32_t ruleStandard, ruledFrom;
} hyadesZoneHistory;

typedef struct {
	char *name;
	uint16_t history;
} hyadesZoneName;

typedef struct {
	hyadesZoneName *names; // sorted
	uint64_t nameCount;
	hyadesZoneHistory *histories;
	uint64_t historyCount;
	hyadesZoneRule *rules;
	uint64_t ruleCount;
} hyadesZoneTables;

#ifdef __cplusplus
extern "C"
#endif
hyadesZoneTables *hyadesEngineZones(void);
