#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/times.h"

#define EPOCH_SECONDS ((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)

/* The server finds only the next change of the clocks, so the search starts this far back. */
#define LOOK_BACK (250 * ONE_DAY)

typedef struct ServerZone
{
	Zone zone;
	pg_tz *rules;
	struct ServerZone *next;
} ServerZone;

static ZoneSpan
span_at(const Zone *zone, int64 instant)
{
	const pg_tz *rules = ((const ServerZone *) zone)->rules;
	ZoneSpan span = {.until = instant - LOOK_BACK};
	long before, after;

	if (pg_get_timezone_offset(rules, &before))
		return (ZoneSpan){PG_INT64_MIN, END_OF_TIME, before * ONE_SECOND};
	while (span.until <= instant)
	{
		pg_time_t from = floor_div(span.until, ONE_SECOND) + EPOCH_SECONDS, change;
		int summer_before, summer_after;
		int found = pg_next_dst_boundary(&from, &before, &summer_before, &change, &after,
										 &summer_after, rules);

		if (found < 0)
			ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
					errmsg("a time is out of the range of time zone \"%s\"", zone->name));
		span = (ZoneSpan){span.until, found ? (change - EPOCH_SECONDS) * ONE_SECOND : END_OF_TIME,
						  before * ONE_SECOND};
	}
	return span;
}

static int64
resolve(const Zone *zone, int64 wall)
{
	struct pg_tm fields;
	fsec_t fraction;

	if (timestamp2tm(wall, NULL, &fields, &fraction, NULL, NULL) != 0)
		return wall;
	return wall + DetermineTimeZoneOffset(&fields, ((const ServerZone *) zone)->rules) * ONE_SECOND;
}

Zone *
find_zone(const char *name)
{
	static ServerZone *known;
	pg_tz *rules = name ? pg_tzset(name) : session_timezone;

	if (!rules || (name && !pg_tz_acceptable(rules)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time zone \"%s\" not recognized", name),
				errhint("Use a name from pg_timezone_names, such as \"America/New_York\"."));
	for (ServerZone *zone = known; zone; zone = zone->next)
		if (zone->rules == rules)
			return &zone->zone;

	ServerZone *zone = MemoryContextAlloc(TopMemoryContext, sizeof(ServerZone));

	*zone = (ServerZone){{pg_get_timezone_name(rules), span_at, resolve, {0}}, rules, known};
	known = zone;
	return &zone->zone;
}

Zone *
summer_time_zone(int index)
{
	/* One for each schedule of summer time in wide use. */
	static const char *const names[] = {"America/New_York", "Europe/London",	"Australia/Sydney",
										"Pacific/Auckland", "America/Santiago", "Asia/Jerusalem"};
	static Zone *zones[COUNT_OF(names)];

	if (index >= COUNT_OF(names))
		return NULL;
	if (!zones[index])
		zones[index] = find_zone(names[index]);
	return zones[index];
}

bool
time_kind_of(Oid type, TimeKind *kind)
{
	*kind = type == DATEOID			 ? TIME_DATE
			: type == TIMESTAMPOID	 ? TIME_WALL
			: type == TIMESTAMPTZOID ? TIME_INSTANT
									 : TIME_INTEGER;
	return *kind != TIME_INTEGER || type == INT2OID || type == INT4OID || type == INT8OID;
}

int64
time_from_datum(Datum value, Oid type)
{
	switch (type)
	{
		case INT2OID:
			return DatumGetInt16(value);
		case INT4OID:
			return DatumGetInt32(value);
		case DATEOID:
		{
			int64 day = DatumGetDateADT(value);

			if (day > TIME_LIMIT / ONE_DAY)
				return END_OF_TIME;
			return day == DATEVAL_NOBEGIN ? PG_INT64_MIN : day * ONE_DAY;
		}
		default:
			return DatumGetInt64(value);
	}
}

Datum
time_to_datum(int64 time, Oid type)
{
	switch (type)
	{
		case INT2OID:
			return DirectFunctionCall1(int82, Int64GetDatum(time));
		case INT4OID:
			return DirectFunctionCall1(int84, Int64GetDatum(time));
		case DATEOID:
			return DateADTGetDatum((DateADT) floor_div(time, ONE_DAY));
		default:
			return Int64GetDatum(time);
	}
}

TimestampTz
time_as_instant(const Timing *timing, int64 time)
{
	return timing->kind == TIME_INSTANT ? time : instant_of(timing->zone, time);
}

Timestamp
time_as_wall(const Timing *timing, int64 time)
{
	return timing->kind == TIME_INSTANT ? wall_time(timing->zone, time) : time;
}

/* Text without an offset is in the call's zone, which the input function takes from a global. */
static int64
parse_instant(const Timing *timing, const char *text)
{
	pg_tz *saved = session_timezone;
	volatile Datum instant;

	session_timezone = ((const ServerZone *) timing->zone)->rules;
	PG_TRY();
	{
		instant = DirectFunctionCall3(timestamptz_in, CStringGetDatum(text),
									  ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
	}
	PG_FINALLY();
	{
		session_timezone = saved;
	}
	PG_END_TRY();
	return DatumGetTimestampTz(instant);
}

static int64
parse_time(const Timing *timing, const char *text)
{
	if (timing->kind == TIME_INSTANT)
		return parse_instant(timing, text);
	if (timing->kind == TIME_INTEGER)
		return DatumGetInt64(DirectFunctionCall1(int8in, CStringGetDatum(text)));
	return DatumGetTimestamp(DirectFunctionCall3(timestamp_in, CStringGetDatum(text),
												 ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

int64
convert_time(const Timing *timing, Datum value, Oid type, const char *what)
{
	TimeKind kind;

	if (!time_kind_of(type, &kind))
	{
		Oid output;
		bool varlena;

		type = getBaseType(type);
		getTypeOutputInfo(type, &output, &varlena);
		if (TypeCategory(type) == TYPCATEGORY_STRING)
			return parse_time(timing, OidOutputFunctionCall(output, value));
	}
	if (!time_kind_of(type, &kind) || (kind == TIME_INTEGER) != (timing->kind == TIME_INTEGER))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s is of type %s, but the times are %s", what, format_type_be(type),
					   timing->kind == TIME_INTEGER ? "integers" : "dates or timestamps"));

	int64 time = time_from_datum(value, type);

	if (time <= -TIME_LIMIT || time >= TIME_LIMIT ||
		(kind == TIME_INSTANT) == (timing->kind == TIME_INSTANT))
		return time;
	return kind == TIME_INSTANT ? wall_time(timing->zone, time) : instant_of(timing->zone, time);
}
