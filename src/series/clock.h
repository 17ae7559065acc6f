/*
 * Times and zones. A time is an int64: microseconds from 2000-01-01, as in PostgreSQL, or a plain
 * integer. A date is its midnight.
 */
#ifndef SERIES_CLOCK_H
#define SERIES_CLOCK_H

#include "base/arena.h"

#define ONE_SECOND INT64_C(1000000)
#define ONE_MINUTE (60 * ONE_SECOND)
#define ONE_HOUR (60 * ONE_MINUTE)
#define ONE_DAY (24 * ONE_HOUR)
#define ONE_WEEK (7 * ONE_DAY)
#define A_MONDAY (2 * ONE_DAY)

/* Usable times lie strictly within this of zero, so that their differences cannot overflow. */
#define TIME_LIMIT INT64_C(4000000000000000000)
#define END_OF_TIME INT64_MAX

typedef enum TimeKind
{
	TIME_INTEGER,
	TIME_DATE,
	TIME_WALL,	  /* timestamp */
	TIME_INSTANT, /* timestamptz */
} TimeKind;

/* The instants from `from` to before `until`, over which a zone's offset is constant. */
typedef struct ZoneSpan
{
	int64_t from;
	int64_t until;
	int64_t offset;
} ZoneSpan;

/* A zone's rules come from the host, so only the main thread may use one. NULL is UTC. */
typedef struct Zone
{
	const char *name;
	ZoneSpan (*span_at)(const struct Zone *zone, int64_t instant);
	int64_t (*resolve)(const struct Zone *zone, int64_t wall);
	ZoneSpan latest; /* spares most lookups */
} Zone;

static inline int64_t
wall_time(Zone *zone, int64_t instant)
{
	if (!zone)
		return instant;
	if (instant < zone->latest.from || instant >= zone->latest.until)
		zone->latest = zone->span_at(zone, instant);
	return instant + zone->latest.offset;
}

int64_t instant_of(Zone *zone, int64_t wall);

static inline int64_t
floor_div(int64_t value, int64_t divisor)
{
	return value / divisor - (value % divisor < 0);
}

static inline int64_t
floor_mod(int64_t value, int64_t divisor)
{
	return value % divisor + (value % divisor < 0 ? divisor : 0);
}

static inline int64_t
round_div(int64_t value, int64_t divisor)
{
	return floor_div(value + divisor / 2, divisor);
}

/* How many of the ascending times are at or before `time`. */
int count_through(const int64_t *times, int count, int64_t time);

/* Days count from 2000-01-01, months from January 2000, and weekdays from Monday, all from 0. */
int64_t month_of_day(int64_t day);
int64_t first_day_of_month(int64_t month);
int weekday_of(int64_t day);

/* From 1. */
int day_of_month(int64_t day);

enum
{
	MONDAY,
	THURSDAY = 3,
	FRIDAY,
	SATURDAY,
};

/* In ISO form, for messages. */
char *time_text(Arena *arena, TimeKind kind, Zone *zone, int64_t time);

#endif
