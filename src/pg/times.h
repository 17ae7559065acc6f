/* Between the server's times and zones and those of series/clock.h. */
#ifndef PG_TIMES_H
#define PG_TIMES_H

#include "datatype/timestamp.h"

#include "series/grid.h"

/* `type` is a base type. Returns false if it cannot be a time. */
bool time_kind_of(Oid type, TimeKind *kind);

/* Infinite and far-off times come out at or past TIME_LIMIT. */
int64 time_from_datum(Datum value, Oid type);
Datum time_to_datum(int64 time, Oid type);

/* A time as the `ts` and `local_ts` columns show it. Not for integer times. */
TimestampTz time_as_instant(const Timing *timing, int64 time);
Timestamp time_as_wall(const Timing *timing, int64 time);

/* A value of any time type, or text, as a time of the series' kind. `what` is for errors. */
int64 convert_time(const Timing *timing, Datum value, Oid type, const char *what);

/* NULL names the session's zone. Zones last as long as the backend. */
Zone *find_zone(const char *name);

/* For Timing.other_zone. */
Zone *summer_time_zone(int index);

#endif
